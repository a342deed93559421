"""Loops over the rows of a caller's own matrix, which is read where it lies."""

from typing import NamedTuple

import numpy as np

from sgdcli.kernels.arrays import Codes, Doubles, Doubles2, Floats, Floats2, Ints
from sgdcli.kernels.compiler.intrinsics import prefetch
from sgdcli.kernels.compiler.native import helper, kernel

ROWS_AHEAD = 8  # a row that is prefetched this far ahead has time to come from main memory


class Cells(NamedTuple):
    """A dense matrix of either precision, or a compressed sparse one. The other forms are empty."""

    doubles: Doubles2
    singles: Floats2
    starts: Ints  # [rows + 1] into columns and values
    columns: Codes
    values: Doubles


@helper
def expect_row(cells: Cells, order: Ints, at: int) -> None:
    """Starts to bring a coming row into the cache, a line of 64 bytes at a time."""
    row = order[min(at + ROWS_AHEAD, len(order) - 1)]
    if len(cells.starts):
        prefetch(cells.starts, order[min(at + 2 * ROWS_AHEAD, len(order) - 1)])
        for entry in range(cells.starts[row], cells.starts[row + 1] + 7, 8):
            prefetch(cells.values, entry)
            prefetch(cells.columns, entry)
    elif len(cells.doubles):
        for column in range(0, cells.doubles.shape[1] + 7, 8):
            prefetch(cells.doubles[row], column)
    else:
        for column in range(0, cells.singles.shape[1] + 15, 16):
            prefetch(cells.singles[row], column)


@kernel
def add_column_sums(cells: Cells, weights: Doubles, origins: Doubles, sums: Doubles, squares: Doubles) -> float:
    """Of each dense column, measured from its origin, so that no digits are lost."""
    for row in range(len(weights)):
        weight = weights[row]
        for j in range(len(origins) if len(cells.doubles) else 0):
            value = cells.doubles[row, j] - origins[j]
            sums[j] += weight * value
            squares[j] += weight * value * value
        for j in range(len(origins) if len(cells.singles) else 0):
            value = cells.singles[row, j] - origins[j]
            sums[j] += weight * value
            squares[j] += weight * value * value
    return 0.0


@kernel
def add_entry_sums(cells: Cells, weights: Doubles, origins: Doubles, sums: Doubles2) -> float:
    """sums[4, column], over a sparse matrix's entries: their count, and weighted, 1, their values and the squares."""
    for row in range(len(weights)):
        for entry in range(cells.starts[row], cells.starts[row + 1]):
            j = cells.columns[entry]
            value = cells.values[entry] - origins[j]
            sums[0, j] += cells.values[entry] != 0
            sums[1, j] += weights[row]
            sums[2, j] += weights[row] * value
            sums[3, j] += weights[row] * value * value
    return 0.0


@kernel
def fill_rows(cells: Cells, order: Ints, centres: Doubles, factors: Doubles, blank: Floats, dense: Floats2) -> float:
    """dense[i, 1 + j] = (the cell in row order[i] - centres[j]) * factors[j]. `blank` is the result for zeros."""
    for at in range(len(order)):
        expect_row(cells, order, at)
        row, x = order[at], dense[at]
        for j in range(len(blank)):
            x[j] = blank[j]
        numbers = x[1:]
        for j in range(len(centres) if len(cells.doubles) else 0):
            numbers[j] = (cells.doubles[row, j] - centres[j]) * factors[j]
        for j in range(len(centres) if len(cells.singles) else 0):
            numbers[j] = (cells.singles[row, j] - centres[j]) * factors[j]
        if len(cells.starts):
            for entry in range(cells.starts[row], cells.starts[row + 1]):
                column = cells.columns[entry]
                numbers[column] = (cells.values[entry] - centres[column]) * factors[column]
    return 0.0


@kernel
def fill_entries(cells: Cells, order: Ints, factors: Doubles, features: Codes, values: Floats) -> float:
    """The entries of the rows in this order, end to end. Feature 0 is the intercept."""
    place = 0
    for at in range(len(order)):
        expect_row(cells, order, at)
        for entry in range(cells.starts[order[at]], cells.starts[order[at] + 1]):
            column = cells.columns[entry]
            features[place], values[place] = column + np.uint32(1), cells.values[entry] * factors[column]
            place += 1
    return 0.0
