"""From stored records to a block: scale their numbers, spell out their sparse entries, and list those by batch."""

import math
from typing import NamedTuple

import numpy as np

from sgdcli.kernels.arrays import UNSEEN, VECTOR, Codes, Codes2, Doubles, Floats, Floats2, Ints, Ints2
from sgdcli.kernels.compiler.intrinsics import prefetch
from sgdcli.kernels.compiler.native import helper, kernel
from sgdcli.kernels.curves import TILE, Corners, Grids, fill_all_corners, locate

CENTRE, FACTOR, FILL = range(3)
SLOT, FIRST_FEATURE = range(2)
TICKET, RARITY = range(2)
# What is prefetched this far ahead has time to come from main memory.
ROWS_AHEAD, SLOTS_AHEAD, ENTRIES_AHEAD = 12, 1024, 192


class DenseRecipe(NamedTuple):
    """How a record gives a target, a weight and the dense features. A record is a run of 32-bit slots."""

    target_at: int
    weight_at: int  # 0 if rows have no weight
    runs: Ints2  # [run, 3] features that lie side by side: the first, the end, and their slots less their numbers
    class_of_label: Doubles  # empty to regress
    weight_of_label: Doubles
    target_centre: float
    target_factor: float
    weight_factor: float
    features: int
    scaling: Floats2  # [3, padded features] a feature is (number - CENTRE) * FACTOR, or FILL if that is NaN
    gapped: Codes  # the slots of the numbers that have a gap indicator


class GridRecipe(NamedTuple):
    """How a record gives the corners of the grids of curves and crosses."""

    axes: Ints2  # [axis, 4] a slot, where its points start and end, and whether it is smooth
    points: Floats  # a number's knots, or the node of each of a category's codes
    grids: Grids
    corners: int  # of a row, in all


class GridScratch(NamedTuple):
    numbers: Floats  # [TILE]
    positions: Floats2  # [axis, TILE]
    corners: Corners

    @classmethod
    def of(cls, recipe: GridRecipe) -> "GridScratch":
        positions = np.empty((len(recipe.axes), TILE), np.float32)
        return cls(np.empty(TILE, np.float32), positions, Corners.of(recipe.corners))


class SparseRecipe(NamedTuple):
    """How a record and its tail give sparse entries."""

    sparse_at: int
    tail_at: int  # 0 if rows have no tail
    coded: Codes  # the first feature of each term that has a code in the record
    runs: Ints2  # [run, 2] where those codes lie side by side: a first slot, and how many
    binned: Codes2  # [term, 2] the SLOT of a number, and the term's FIRST_FEATURE
    paired: Codes2  # likewise, but the slot holds how many pairs the term has in the tail
    edges: Floats2  # [binned term, edge], padded with infinity
    factors: Floats  # [features] for the values of pairs; empty if all are 1
    gridded: GridRecipe


class Stored(NamedTuple):
    """Records and tails, each seen as numbers and as codes."""

    numbers: Floats
    codes: Codes
    tail_numbers: Floats
    tail_codes: Codes


@kernel
def fill_dense(
    records: Floats, starts: Ints, order: Ints, recipe: DenseRecipe, targets: Doubles, weights: Doubles, dense: Floats2
) -> float:
    """The record at starts[i] becomes row order[i]. To read in turn and write at random is quicker than the reverse."""
    centres, factors, fills = recipe.scaling[CENTRE], recipe.scaling[FACTOR], recipe.scaling[FILL]
    width = dense.shape[1]
    ahead = 1 + SLOTS_AHEAD // max(width, VECTOR)
    for i in range(len(starts)):
        coming = min(i + ahead, len(starts) - 1)
        far, far_row = starts[coming], dense[order[coming]]
        for slot in range(0, width, VECTOR):
            prefetch(records, far + slot)
            prefetch(far_row, slot)
        prefetch(records, far + width)
        row, start = order[i], starts[i]
        target = records[start + recipe.target_at]
        weight = recipe.weight_factor * (records[start + recipe.weight_at] if recipe.weight_at else 1)
        if len(recipe.class_of_label):
            label = int(target)
            targets[row], weights[row] = recipe.class_of_label[label], weight * recipe.weight_of_label[label]
        else:
            targets[row], weights[row] = (target - recipe.target_centre) * recipe.target_factor, weight
        # The intercept and the padding read nearby slots, or the store's slack. Their centre is NaN: they get FILL.
        x = dense[row]
        for run in range(len(recipe.runs)):
            before = start + recipe.runs[run, 2]
            for j in range(recipe.runs[run, 0], recipe.runs[run, 1]):
                value, fill = (records[before + j] - centres[j]) * factors[j], fills[j]
                x[j] = fill if math.isnan(value) else value
        for j in range(len(recipe.gapped)):
            x[recipe.features - len(recipe.gapped) + j] = math.isnan(records[start + recipe.gapped[j]])
    return 0.0


@helper
def fill_grid_corners(stored: Stored, starts: Ints, recipe: GridRecipe, scratch: GridScratch) -> None:
    """For a tile of records."""
    numbers = scratch.numbers[: len(starts)]
    for axis in range(len(recipe.axes)):
        slot, points = recipe.axes[axis, 0], recipe.points[recipe.axes[axis, 1] : recipe.axes[axis, 2]]
        positions = scratch.positions[axis]
        if recipe.axes[axis, 3]:
            for row in range(len(starts)):
                numbers[row] = stored.numbers[starts[row] + slot]
            locate(numbers, points, positions)
        else:
            for row in range(len(starts)):
                positions[row] = points[min(stored.codes[starts[row] + slot], len(points) - 1)]
    fill_all_corners(scratch.positions, 0, len(starts), recipe.grids, scratch.corners.nodes, scratch.corners.shares)


@kernel
def fill_sparse(
    stored: Stored,
    starts: Ints,
    recipe: SparseRecipe,
    scratch: GridScratch,
    row_starts: Ints,
    features: Codes,
    values: Floats,
) -> float:
    """The record at starts[row] gets the entries from row_starts[row]. Returns how many there are in all."""
    coded, binned, paired, at, last = recipe.coded, recipe.binned, recipe.paired, 0, len(starts) - 1
    for row in range(len(starts)):
        for slot in (0, 16, len(coded) + len(paired)):
            prefetch(stored.codes, starts[min(row + ROWS_AHEAD, last)] + recipe.sparse_at + slot)
        start, done = starts[row], 0
        for run in range(len(recipe.runs)):
            slot, length = start + recipe.runs[run, 0], recipe.runs[run, 1]
            for k in range(length):  # a code with no weight gets the value 0, which lets this use SIMD
                code = stored.codes[slot + k]
                features[at + k] = (coded[done + k] + code) * (code != UNSEEN)
                values[at + k] = np.float32(1) if code != UNSEEN else np.float32(0)
            at, done = at + length, done + length
        for term in range(len(binned)):
            number, below = stored.numbers[start + binned[term, SLOT]], np.uint32(0)
            for edge in range(recipe.edges.shape[1]):
                below = np.uint32(below + (recipe.edges[term, edge] <= number))
            features[at], values[at] = binned[term, FIRST_FEATURE] + below, 1
            at += not math.isnan(number)
        if recipe.gridded.corners:
            (nodes, shares), place = scratch.corners, row % TILE
            if place == 0:
                fill_grid_corners(stored, starts[row : row + TILE], recipe.gridded, scratch)
            for corner in range(recipe.gridded.corners):
                features[at], values[at] = nodes[corner, place], shares[corner, place]
                at += shares[corner, place] > 0
        if len(paired):
            for slot in (0, 16, 32, 48):
                prefetch(stored.tail_codes, stored.codes[starts[min(row + 2, last)] + recipe.tail_at] + slot)
            pair = stored.codes[start + recipe.tail_at] + (np.int64(stored.codes[start + recipe.tail_at + 1]) << 32)
            for term in range(len(paired)):
                for _ in range(stored.codes[start + paired[term, SLOT]]):
                    code = stored.tail_codes[pair]
                    features[at], values[at] = paired[term, FIRST_FEATURE] + code, stored.tail_numbers[pair + 1]
                    at, pair = at + (code != UNSEEN), pair + 2
        row_starts[row + 1] = at
    for entry in range(at if len(recipe.factors) else 0):
        values[entry] *= recipe.factors[features[entry]]
    return at


@kernel
def list_features(
    indices: Codes, bounds: Ints, notes: Codes, batch_starts: Ints, features: Codes, shares: Floats
) -> float:
    """Lists each batch's features once, and turns the feature numbers in its indices into places in that list.

    Batch b has the indices from bounds[b]. `notes` holds a TICKET and a RARITY for each feature. A feature takes the
    next ticket when a batch first has it, so its place is its ticket less the batch's first.
    The last ticket given out is kept at the end of `notes`.
    """
    for batch in range(len(bounds) - 1):
        listed, own_shares = features[batch_starts[batch] :], shares[batch_starts[batch] :]
        opening, count = np.uint64(notes[len(notes) - 1] + 1), np.uint64(0)
        for entry in range(bounds[batch], bounds[batch + 1]):
            prefetch(notes, 2 * indices[min(entry + ENTRIES_AHEAD, len(indices) - 1)])
            feature = listed[count] = indices[entry]
            place = min(np.uint64(notes[2 * feature + TICKET]) - opening, count)  # an old ticket wraps round
            notes[2 * feature + TICKET], indices[entry] = opening + place, place
            count += np.uint64(place == count)
        notes[len(notes) - 1] += count
        for j in range(count):
            own_shares[j] = 0
        for entry in range(bounds[batch], bounds[batch + 1]):
            own_shares[indices[entry]] += 1
        for j in range(count):
            own_shares[j] *= np.uint32(notes[2 * listed[j] + RARITY]).view(np.float32)
        batch_starts[batch + 1] = batch_starts[batch] + np.int64(count)
    return 0.0


@kernel
def add_counts(features: Codes, counts: Ints) -> float:
    whole = len(features) // 4 * 4
    for at in range(0, whole, 4):  # four at a time, as in `textbook.add`
        places = features[at], features[at + 1], features[at + 2], features[at + 3]
        for k in range(4):
            prefetch(counts, features[min(at + ENTRIES_AHEAD, whole - 4) + k])
        for k in range(4):
            counts[places[k]] += 1
    for at in range(whole, len(features)):
        counts[features[at]] += 1
    return 0.0
