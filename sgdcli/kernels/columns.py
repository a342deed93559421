"""Loops over numeric columns, read where Arrow left them: into records to train, into scores to predict."""

import math

import numpy as np

from sgdcli.kernels.arrays import Codes, Codes2, Doubles, Doubles2, Floats2, Ints, Ints2
from sgdcli.kernels.memory import array_at
from sgdcli.kernels.native import helper, kernel

# A column is four numbers: where its values and its validity bits are, its first place in both, and its type.
VALUES, VALIDITY, OFFSET, TYPE = range(4)
TYPES = ("float32", "float64", "int64", "int32", "uint8")
ABREAST = 8
COUNT, SUM, SQUARES = range(3)
TILE = 256  # rows handled at once, so that they stay in the nearest cache; the length of `tile`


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
        for row in range(rows):
            out[row] = out[row] if bits[np.uint64(at + row) >> np.uint64(3)] >> ((at + row) & 7) & 1 else math.nan


@helper
def transpose(narrow: Floats2, abreast: int, rows: int, packed: Floats2, lead: int) -> None:
    at = np.uint64(lead)
    if abreast == ABREAST:  # a constant count unrolls
        for row in range(rows):
            for k in range(ABREAST):
                packed[row, at + np.uint64(k)] = narrow[k, row]
    else:
        for k in range(abreast):
            for row in range(rows):
                packed[row, at + np.uint64(k)] = narrow[k, row]


@kernel
def pack_numbers(
    columns: Ints2,
    offsets: Doubles,
    factors: Doubles,
    records: Floats2,
    moments: Doubles2,
    tile: Doubles,
    narrow: Floats2,
) -> float:
    """records[row, j] = (value - offsets[j]) * factors[j], and moments[3, j] sum these over the rows in order.

    An offset that is NaN becomes the column's first value, so that float32 keeps the digits that vary.
    `narrow` is scratch space for ABREAST columns of a tile.
    """
    counts, sums, squares = moments[COUNT], moments[SUM], moments[SQUARES]
    for first in range(0, len(records), TILE):
        values, packed = tile[: min(TILE, len(records) - first)], records[first:]
        for lead in range(0, len(columns), ABREAST):
            abreast = min(ABREAST, len(columns) - lead)
            for k in range(abreast):
                j = lead + k
                load(columns[j], first, values)
                for row in range(len(values)):
                    if not math.isnan(offsets[j]):
                        break
                    offsets[j] = values[row]
                offset, factor = offsets[j], factors[j]
                for row in range(len(values)):
                    narrow[k, row] = (values[row] - offset) * factor
            transpose(narrow, abreast, len(values), packed, lead)
        for row in range(len(values)):
            for j in range(len(columns)):
                gap = math.isnan(packed[row, j])
                value = 0.0 if gap else np.float64(packed[row, j])
                counts[j] += 0.0 if gap else 1.0
                sums[j] += value
                squares[j] += value * value
    return 0.0


@kernel
def pack_codes(codes: Codes2, records: Codes2, at: int) -> float:
    """records[row, at + j] = codes[j, row]"""
    for row in range(len(records)):
        packed = records[row, at:]
        for j in range(len(codes)):
            packed[j] = codes[j, row]
    return 0.0


@kernel
def draw_lots(strata: Codes, counts: Ints, shift: float, draws: Doubles) -> float:
    """Gives each row a number in [0, 1). Those of one stratum are evenly spread, and have no period."""
    for row in range(len(strata)):
        turn = shift + counts[strata[row]] * 0.6180339887498949 + strata[row] * 0.4142135623730951  # φ - 1, √2 - 1
        draws[row] = (turn - np.floor(turn)) * 0.9999999  # stays under 1 as a float32
        counts[strata[row]] += 1
    return 0.0


@kernel
def score_numbers(
    columns: Ints2,
    centres: Doubles,
    slopes: Doubles2,
    gap_scores: Doubles2,
    scores: Doubles2,
    gaps: Ints,
    tile: Doubles,
) -> float:
    """scores[lane, row] += slopes[j, lane] * (value - centres[j]), or gap_scores[j, lane] for a gap. Counts gaps[j]."""
    rows = scores.shape[1]
    for first in range(0, rows, TILE):
        values = tile[: min(TILE, rows - first)]
        for j in range(len(columns)):
            load(columns[j], first, values)
            centre, missing = centres[j], 0
            for row in range(len(values)):
                missing += math.isnan(values[row])
            gaps[j] += missing
            for lane in range(len(scores)):
                out, slope, gap_score = scores[lane, first:], slopes[j, lane], gap_scores[j, lane]
                for row in range(len(values)):
                    out[row] += gap_score if math.isnan(values[row]) else slope * (values[row] - centre)
    return 0.0
