"""Loops over numeric columns, read where Arrow left them: into records to train, into scores to predict."""

import math

import numpy as np

from sgdcli.kernels.arrays import Doubles, Doubles2, Floats2, Ints, Ints2
from sgdcli.kernels.compiler.intrinsics import array_at, prefetch, transpose
from sgdcli.kernels.compiler.native import helper, kernel

# A column is four numbers: where its values and its validity bits are, its first place in both, and its type.
VALUES, VALIDITY, OFFSET, TYPE = range(4)
TYPES = ("float32", "float64", "int64", "int32", "uint8")
ITEM_SIZES = np.array([np.dtype(name).itemsize for name in TYPES])
ABREAST = 4  # columns handled at once: as many as `transpose` moves
COUNT, WEIGHT, SUM, SQUARES = range(4)
GAP_OR_ZERO = np.array([math.nan, 0.0])
TILE = 256  # rows handled at once: ABREAST columns of them take 8 KB, and so stay in the nearest cache


@helper
def load(column: Ints, first: int, out: Doubles) -> None:
    """Copies values from row `first` on. A gap becomes NaN."""
    rows, at, kind = len(out), column[OFFSET] + first, column[TYPE]
    if kind == 0:
        singles = array_at(column[VALUES] + 4 * at, rows, np.float32)
        for row in range(rows):
            out[row] = singles[row]
    elif kind == 1:
        doubles = array_at(column[VALUES] + 8 * at, rows, np.float64)
        for row in range(rows):
            out[row] = doubles[row]
    elif kind == 2:
        longs = array_at(column[VALUES] + 8 * at, rows, np.int64)
        for row in range(rows):
            out[row] = longs[row]
    elif kind == 3:
        ints = array_at(column[VALUES] + 4 * at, rows, np.int32)
        for row in range(rows):
            out[row] = ints[row]
    else:
        small = array_at(column[VALUES] + at, rows, np.uint8)
        for row in range(rows):
            out[row] = np.int32(small[row])
    if column[VALIDITY]:
        bits = array_at(column[VALIDITY], (at + rows + 7) >> 3, np.uint8)
        for row in range(rows):  # adding spares a branch that could not be foreseen
            out[row] += GAP_OR_ZERO[bits[(at + row) >> 3] >> ((at + row) & 7) & 1]


@helper
def expect(column: Ints, first: int) -> None:
    """Starts to bring a tile of the column into the cache."""
    size = ITEM_SIZES[column[TYPE]]
    tile = array_at(column[VALUES] + size * (column[OFFSET] + first), size * TILE, np.uint8)
    for line in range(0, len(tile), 64):  # the bytes in a cache line
        prefetch(tile, line)


@helper
def put_columns(columns: Floats2, count: int, rows: int, records: Floats2, at: int) -> None:
    """records[row, at + k] = columns[k, row], for `count` columns, which is at most four."""
    whole = rows // 4 * 4 if count == 4 else 0
    for row in range(0, whole, 4):
        transpose(columns, (0, 1, 2, 3), row, records, (row, row + 1, row + 2, row + 3), at)
    for k in range(count):
        for row in range(whole, rows):
            records[row, at + k] = columns[k, row]


@helper
def add_rows(records: Floats2, weight_at: int, first_slot: int, moments: Doubles2) -> None:
    """To the sums of the slots from `first_slot` on, in order. If rows have weights, their sum is kept too."""
    weights, sums, squares = moments[WEIGHT], moments[SUM], moments[SQUARES]
    for row in range(len(records)):
        weight, slots = np.float64(records[row, weight_at]) if weight_at else 1.0, records[row, first_slot:]
        for j in range(len(sums)):
            value = np.float64(np.float32(0) if math.isnan(slots[j]) else slots[j])
            sums[j] += weight * value
            squares[j] += weight * value * value
        for j in range(len(sums) if weight_at else 0):
            weights[j] += 0.0 if math.isnan(slots[j]) else weight


@kernel
def add_band(records: Floats2, weight_at: int, first_slot: int, moments: Doubles2) -> float:
    add_rows(records, weight_at, first_slot, moments)
    return 0.0


@kernel
def pack_numbers(
    columns: Ints2,
    offsets: Doubles,
    factors: Doubles,
    records: Floats2,
    counts: Doubles,
    weight_at: int,
    moments: Doubles2,
    tile: Doubles,
    narrow: Floats2,
) -> float:
    """records[row, j] = (value - offsets[j]) * factors[j], and adds these to counts[j], and to moments[4, j] if any.

    An offset that is NaN becomes the column's first value, so that float32 keeps the digits that vary.
    `tile` is scratch space for one column of a tile, and `narrow` for ABREAST of them.
    """
    for first in range(0, len(records), TILE):
        values, packed = tile[: min(TILE, len(records) - first)], records[first:]
        for lead in range(0, len(columns), ABREAST):
            abreast = min(ABREAST, len(columns) - lead)
            for k in range(abreast):
                j = lead + k
                expect(columns[min(j + 1, len(columns) - 1)], first)
                for slot in range(j * TILE, (j + 1) * TILE, 16):  # a share of the next tile, by cache lines
                    prefetch(records[min(first + TILE, len(records) - 1)], slot)
                load(columns[j], first, values)
                for row in range(len(values)):
                    if not math.isnan(offsets[j]):
                        break
                    offsets[j] = values[row]
                offset, factor, count = offsets[j], factors[j], 0
                for row in range(len(values)):
                    narrow[k, row] = (values[row] - offset) * factor
                    count += not math.isnan(values[row])
                counts[j] += count
            put_columns(narrow, abreast, len(values), packed, lead)
        add_rows(packed[: len(values)], weight_at, 0, moments)
    return 0.0


@kernel
def pack_codes(addresses: Ints, records: Floats2, at: int, narrow: Floats2) -> float:
    """records[row, at + j] = the row's code in the array at addresses[j]. Codes are only moved, so floats will do."""
    for first in range(0, len(records), TILE):
        rows = min(TILE, len(records) - first)
        for lead in range(0, len(addresses), ABREAST):
            abreast = min(ABREAST, len(addresses) - lead)
            for k in range(abreast):
                codes = array_at(addresses[lead + k] + 4 * first, rows, np.float32)
                for row in range(rows):
                    narrow[k, row] = codes[row]
            put_columns(narrow, abreast, rows, records[first:], at + lead)
    return 0.0


@helper
def score_gaps(values: Doubles, gap_scores: Doubles, sums: Doubles2) -> None:
    """Adds what the gaps are worth, and makes their values 0."""
    for output in range(len(sums)):
        gap_score = gap_scores[output]
        for row in range(len(values)):
            sums[output, row] += gap_score if math.isnan(values[row]) else 0.0
    for row in range(len(values)):
        values[row] = 0.0 if math.isnan(values[row]) else values[row]


@kernel
def score_numbers(
    columns: Ints2,
    centres: Doubles,
    slopes: Doubles2,
    gap_scores: Doubles2,
    scores: Doubles2,
    gaps: Ints,
    tiles: Doubles2,
    sums: Doubles2,
) -> float:
    """scores[output, row] += slopes[j, output] * (value - centres[j]), or gap_scores[j, output] for a gap.

    Counts gaps[j]. `slopes` is padded with zeros to whole sets of ABREAST columns.
    `tiles` is scratch space for ABREAST columns of a tile, and `sums` for its outputs. They start as zeros.
    """
    last = len(columns) - 1
    for first in range(0, scores.shape[1], TILE):
        rows = min(TILE, scores.shape[1] - first)
        padded = (rows + 15) // 16 * 16  # in whole vectors, so that a row's last digit does not depend on its place
        for lead in range(0, len(columns), ABREAST):
            for j in range(lead, min(lead + ABREAST, len(columns))):
                values, centre, missing = tiles[j - lead, :rows], centres[j], 0
                expect(columns[min(j + 1, last)], first)
                load(columns[j], first, values)
                for row in range(rows):
                    missing += math.isnan(values[row])
                    values[row] -= centre
                if missing:
                    gaps[j] += missing
                    score_gaps(values, gap_scores[j], sums)
            for output in range(len(scores)):
                a, b = slopes[lead, output], slopes[lead + 1, output]
                c, d = slopes[lead + 2, output], slopes[lead + 3, output]
                for row in range(padded):
                    sums[output, row] += a * tiles[0, row] + b * tiles[1, row] + c * tiles[2, row] + d * tiles[3, row]
        for output in range(len(scores)):
            for row in range(rows):
                scores[output, first + row] += sums[output, row]
                sums[output, row] = 0
    return 0.0
