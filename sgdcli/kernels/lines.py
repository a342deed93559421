"""Columns to lines of text. Library writers spend several times longer on a number than scoring its row takes."""

import math

import numpy as np

from sgdcli.kernels.arrays import Bytes, Codes, Doubles, Ints, Ints2
from sgdcli.kernels.compiler.intrinsics import array_at
from sgdcli.kernels.compiler.native import helper, kernel

# A column is three addresses. Numbers have only the first.
VALUES, STARTS, ENDS = range(3)
NUMBER_BYTES = 40  # the most that writing one number touches
SMALLEST_POWER = -294  # the power of ten that leaves the largest float 15 digits
POWERS = np.array([float(f"1e{power}") for power in range(SMALLEST_POWER, 309)])
_DIGITS = np.arange(10_000)[:, None] // np.array([1000, 100, 10, 1]) % 10 + ord("0")
QUARTETS = _DIGITS.astype(np.uint8).view(np.uint32).ravel()  # "0000" to "9999"
ZERO, POINT, MINUS, LETTER_E, QUOTE, LINE_FEED, RETURN = b'0.-e"\n\r'


@helper
def put_digits(address: int, number: int, quartets: Codes) -> None:
    """Writes sixteen digits."""
    out = array_at(address, 4, np.uint32)
    high, low = np.uint64(number) // np.uint64(10**8), np.uint64(number) % np.uint64(10**8)
    out[0], out[1] = quartets[high // np.uint64(10**4)], quartets[high % np.uint64(10**4)]
    out[2], out[3] = quartets[low // np.uint64(10**4)], quartets[low % np.uint64(10**4)]


@helper
def put_number(address: int, value: float, powers: Doubles, quartets: Codes) -> int:
    """Writes a finite number to 15 significant digits, less trailing zeros. Returns the length."""
    out, size = array_at(address, NUMBER_BYTES, np.uint8), abs(value)
    out[0], at = MINUS, int(value < 0)
    if size < 1e-290:  # near here, the power of ten that gives it 15 digits overflows
        out[0] = ZERO
        return 1
    exponent = (int(np.float64(size).view(np.int64) >> 52) - 1023) * 78913 >> 18  # log10(2) * 2**18; may be 1 short
    digits = int(size * powers[14 - exponent - SMALLEST_POWER] + 0.5)
    if digits >= 10**15:
        exponent += 1
        digits = int(size * powers[14 - exponent - SMALLEST_POWER] + 0.5)
    plain = -5 <= exponent < 15
    whole = exponent + 1 if plain else 1  # digits before the point
    # The sixteenth digit is a leading zero: it makes room for the point.
    for place in range(6):
        out[at + place] = ZERO
    first = at + max(1 - whole, 0)
    put_digits(address + first, digits, quartets)
    for place in range(whole):
        out[at + place] = out[at + place + 1]
    point = at + max(whole, 1)
    out[point], end = POINT, first + 16
    while out[end - 1] == ZERO:
        end -= 1
    end -= int(end == point + 1)
    if plain:
        return end
    out[end], out[end + 1] = LETTER_E, MINUS
    end += 1 + int(exponent < 0)
    put_digits(address + end, abs(exponent) * 10**13 * (1 if abs(exponent) > 99 else 10), quartets)
    return end + 2 + int(abs(exponent) > 99)


@helper
def put_text(address: int, source: int, length: int, separator: int) -> int:
    """Copies text; as a CSV field, unless the separator is 0. Returns the length."""
    out, text, plain = array_at(address, 2 * length + 2, np.uint8), array_at(source, length, np.uint8), True
    for place in range(length):
        byte = out[place] = text[place]
        plain &= (byte != QUOTE) & (byte != separator) & (byte != LINE_FEED) & (byte != RETURN)
    if plain or not separator:
        return length
    out[0], at = QUOTE, 1
    for place in range(length):
        out[at], out[at + 1] = text[place], QUOTE
        at += 2 if text[place] == QUOTE else 1
    out[at] = QUOTE
    return at + 1


@helper
def put_glue(address: int, glue: Bytes, ends: Ints, piece: int) -> int:
    length = ends[piece + 1] - ends[piece]
    out = array_at(address, length, np.uint8)
    for place in range(length):
        out[place] = glue[ends[piece] + place]
    return length


@kernel
def write_lines(
    columns: Ints2, rows: int, glue: Bytes, glue_ends: Ints, separator: int, powers: Doubles, quartets: Codes, out: int
) -> float:
    """Writes rows at the address `out`, and returns their length.

    `glue` holds the text before each column, then the text that ends a line, then the text for a number's gap.
    """
    at, width = out, len(columns)
    for row in range(rows):
        for j in range(width):
            at += put_glue(at, glue, glue_ends, j)
            if columns[j, STARTS]:
                start = array_at(columns[j, STARTS], rows, np.int64)[row]
                end = array_at(columns[j, ENDS], rows, np.int64)[row]
                at += put_text(at, columns[j, VALUES] + start, end - start, separator)
                continue
            value = array_at(columns[j, VALUES], rows, np.float64)[row]
            if math.isfinite(value):
                at += put_number(at, value, powers, quartets)
            else:
                at += put_glue(at, glue, glue_ends, width + 1)
        at += put_glue(at, glue, glue_ends, width)
    return at - out
