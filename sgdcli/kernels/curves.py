"""Grids: tables of weights over one or more columns, which are read between their nodes by linear interpolation.

A row has a position on each axis of a grid. A category's is a whole number, its node. A number's is smooth: 2.25 is a
quarter of the way from node 2 to node 3. Node 0 is for gaps and rare values. So a row touches two nodes of each smooth
axis, and its features are the corners of its cell. The loops run over a tile of rows, so that they use SIMD.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from sgdcli.kernels.arrays import Codes2, Doubles, Doubles2, Floats, Floats2, Ints, Ints2
from sgdcli.kernels.compiler.native import helper, kernel

TILE = 128  # rows: their corners stay in the first cache
PADDED = TILE + 16  # a scratch row. At a power of two, the rows would compete for a few lines of that cache
AXIS, STRIDE, SMOOTH = range(3)  # a grid is a table of these: a row of the positions, a step in the nodes, 0 or 1
SLOPE, MASS, CURVATURE, SQUARE = range(4)  # a node's sums of g v, h v, h v^2 and (g v)^2, where v is a row's share


class Grids(NamedTuple):
    axes: Ints2  # the tables of all the grids, end to end
    starts: Ints  # [grids + 1] into axes
    first_features: Ints  # [grids]


class Corners(NamedTuple):
    nodes: Codes2  # [corner, PADDED]
    shares: Floats2

    @classmethod
    def of(cls, corners: int) -> "Corners":
        return cls(np.empty((corners, PADDED), np.uint32), np.empty((corners, PADDED), np.float32))


@helper
def locate(values: Any, knots: Any, positions: Any) -> None:
    """Adds up how much of each interval lies below a value. For the usual few knots that beats a binary search."""
    for row in range(len(values)):
        positions[row] = not math.isnan(values[row])
    for knot in range(len(knots) - 1):
        low = knots[knot]
        per_width = np.float32(1) / (knots[knot + 1] - low)
        for row in range(len(values)):
            way = (values[row] - low) * per_width
            way = way if way > 0 else np.float32(0)  # NaN too: of a gap, or of two knots that rounding has made one
            positions[row] += way if way < 1 else np.float32(1)


@kernel
def locate_all(values: Doubles, knots: Doubles, positions: Doubles) -> float:
    for first in range(0, len(values), TILE):
        locate(values[first : first + TILE], knots, positions[first:])
    return 0.0


@helper
def fill_corners(positions: Any, first: int, rows: int, grid: Ints2, feature: int, nodes: Codes2, shares: Any) -> int:
    """For some rows from `first` on, with the nodes numbered from `feature`. Returns how many corners each row has."""
    for row in range(rows):
        nodes[0, row], shares[0, row] = feature, 1
    corners = 1
    for axis in range(len(grid)):
        own, stride = positions[grid[axis, AXIS], first:], np.uint32(grid[axis, STRIDE])
        for corner in range(corners):
            lower, lower_shares = nodes[corner], shares[corner]
            for row in range(rows):
                lower[row] += stride * np.int32(own[row])
            if grid[axis, SMOOTH]:
                upper, upper_shares = nodes[corners + corner], shares[corners + corner]
                for row in range(rows):
                    way = own[row] - np.floor(own[row])
                    upper[row] = lower[row] + stride * (way > 0)
                    upper_shares[row] = share = lower_shares[row] * way
                    lower_shares[row] -= share
        corners <<= grid[axis, SMOOTH]
    return corners


@helper
def fill_all_corners(positions: Any, first: int, rows: int, grids: Grids, nodes: Codes2, shares: Any) -> None:
    done = 0
    for at in range(len(grids.first_features)):
        grid = grids.axes[grids.starts[at] : grids.starts[at + 1]]
        done += fill_corners(positions, first, rows, grid, grids.first_features[at], nodes[done:], shares[done:])


@kernel
def fill_entries(
    positions: Doubles2, grids: Grids, nodes: Codes2, shares: Doubles2, codes: Codes2, values: Doubles2
) -> float:
    """codes[row, corner] and values[row, corner] for prediction, which keeps every digit."""
    for first in range(0, len(codes), TILE):
        rows = min(TILE, len(codes) - first)
        fill_all_corners(positions, first, rows, grids, nodes, shares)
        for corner in range(len(nodes)):
            for row in range(rows):
                codes[first + row, corner], values[first + row, corner] = nodes[corner, row], shares[corner, row]
    return 0.0


@helper
def add_four(sums: Floats, at: Any, parts: tuple[Any, Any, Any, Any]) -> None:
    """All the loads come before the stores, so that they become one vector."""
    totals = sums[at] + parts[0], sums[at + 1] + parts[1], sums[at + 2] + parts[2], sums[at + 3] + parts[3]
    sums[at], sums[at + 1], sums[at + 2], sums[at + 3] = totals


@kernel
def add_node_sums(
    positions: Floats2, grid: Ints2, slopes: Floats2, curvatures: Floats2, sums: Floats2, scratch: Corners
) -> float:
    """Adds the rows that have positions to sums[output, 4 * node + part]."""
    nodes, shares = scratch
    for first in range(0, positions.shape[1], TILE):
        rows = min(TILE, positions.shape[1] - first)
        corners = fill_corners(positions, first, rows, grid, 0, nodes, shares)
        for output in range(len(slopes)):
            own, own_slopes, own_curvatures = sums[output], slopes[output, first:], curvatures[output, first:]
            for row in range(rows):
                slope, curvature = own_slopes[row], own_curvatures[row]
                for corner in range(corners):
                    share = shares[corner, row]
                    pull, mass = slope * share, curvature * share
                    add_four(own, 4 * np.int64(nodes[corner, row]), (pull, mass, mass * share, pull * pull))
    return 0.0


@kernel
def add_grid_scores(positions: Floats2, grid: Ints2, weights: Floats2, scores: Doubles2, scratch: Corners) -> float:
    """scores[output, row] += the grid's value at the row, for weights[output, node]."""
    nodes, shares = scratch
    for first in range(0, scores.shape[1], TILE):
        rows = min(TILE, scores.shape[1] - first)
        corners = fill_corners(positions, first, rows, grid, 0, nodes, shares)
        for output in range(len(scores)):
            own, out = weights[output], scores[output, first:]
            for corner in range(corners):
                for row in range(rows):
                    out[row] += own[nodes[corner, row]] * shares[corner, row]
    return 0.0
