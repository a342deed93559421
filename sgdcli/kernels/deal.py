"""From stored records to a block: choose the rows, shuffle them, scale them, and list their sparse features."""

import math
from typing import NamedTuple

import numpy as np

from sgdcli.kernels.arrays import UNSEEN, Block, Codes, Codes2, Doubles, Floats, Floats2, Ints, Ints2
from sgdcli.kernels.memory import prefetch
from sgdcli.kernels.native import helper, kernel
from sgdcli.kernels.words import mix

DRAW = 0  # the first word of a record; the recipe says where the others are
CENTRE, FACTOR, FILL = range(3)
WORD, FIRST_FEATURE = range(2)
AHEAD = 12  # how many rows ahead a record is prefetched


class Recipe(NamedTuple):
    """How a record becomes a row."""

    words: int  # in a record, of 32 bits each
    target_at: int
    weight_at: int  # 0 if rows have no weight
    numbers_at: int
    tail_at: int  # 0 if rows have no tail
    class_of_label: Doubles  # empty to regress
    weight_of_label: Doubles
    target_centre: float
    target_factor: float
    weight_factor: float
    scaling: Floats2  # [3, dense width] a feature is (word - CENTRE) * FACTOR, or FILL if that is NaN
    gapped: Codes  # the words that have a gap indicator
    # Sparse groups, [group, 2]: a WORD of the record, and the group's FIRST_FEATURE.
    coded: Codes2  # the word is a code
    binned: Codes2  # the word is a number
    paired: Codes2  # the word counts the group's pairs in the tail
    edges: Floats2  # [binned group, edge], padded with infinity
    factors: Floats  # [features] for the values of pairs; empty if all are 1
    rarity: Floats  # [features] rows / the rows that have it


class Stored(NamedTuple):
    """Records and tails, each seen as numbers and as codes; and where the chosen records start."""

    numbers: Floats
    codes: Codes
    tail_numbers: Floats
    tail_codes: Codes
    chosen: Ints


@kernel
def choose_rows(
    records: Floats, pages: Ints2, words: int, low: float, width: float, inside: int, chosen: Ints
) -> float:
    """Lists where the records start whose draw is inside, or outside, the range. Returns their count.

    A page is a start and an end in `records`.
    """
    count = 0
    for page in range(len(pages)):
        for start in range(pages[page, 0], pages[page, 1], max(words, 1)):
            chosen[count] = start
            # This look at each record in turn also brings it into the cache, faster than the shuffled ones could.
            ahead = records[start + DRAW] - low
            count += (ahead + (ahead < 0) < width) == inside
    return count


@kernel
def shuffle(items: Ints, seed: int) -> float:
    """Fisher-Yates, with SplitMix64 for random numbers."""
    start = mix(np.uint64(seed))
    for i in range(1, len(items)):
        random = mix(start + np.uint64(i) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32)
        other = (random * np.uint64(i + 1)) >> np.uint64(32)
        items[i], items[other] = items[other], items[i]
    return 0.0


@helper
def fill_dense(stored: Stored, recipe: Recipe, block: Block, first: int, end: int) -> None:
    """Targets, weights and dense features."""
    records, chosen, scaling, gapped = stored.numbers, stored.chosen, recipe.scaling, recipe.gapped
    for row in range(np.uint64(first), np.uint64(end)):
        coming = chosen[min(row + np.uint64(AHEAD), np.uint64(len(chosen) - 1))]
        for word in range(0, min(recipe.words + 15, 64), 16):
            prefetch(records, coming + word)
        start = np.uint64(chosen[row])
        weight = recipe.weight_factor * (records[start + np.uint64(recipe.weight_at)] if recipe.weight_at else 1)
        target = records[start + np.uint64(recipe.target_at)]
        if len(recipe.class_of_label):
            label = np.uint32(target)
            block.targets[row], block.weights[row] = (
                recipe.class_of_label[label],
                weight * recipe.weight_of_label[label],
            )
        else:
            block.targets[row], block.weights[row] = (target - recipe.target_centre) * recipe.target_factor, weight
        # The intercept and the padding read neighbouring words. Their centre is NaN, so they get their fill.
        x, before = block.dense[row], start + np.uint64(recipe.numbers_at - 1)
        for j in range(np.uint64(len(x))):
            value, fill = (records[before + j] - scaling[CENTRE, j]) * scaling[FACTOR, j], scaling[FILL, j]
            x[j] = fill if math.isnan(value) else value
        for j in range(np.uint64(len(gapped))):
            x[np.uint64(block.dense_features - len(gapped)) + j] = math.isnan(records[start + gapped[j]])


@helper
def fill_sparse(stored: Stored, recipe: Recipe, block: Block, first: int, end: int) -> None:
    """Leaves feature numbers in the slots."""
    coded, binned, paired, slots, values = recipe.coded, recipe.binned, recipe.paired, block.slots, block.values
    at, one = np.uint64(block.row_starts[first]), np.uint64(1)
    for row in range(first, end):
        if len(paired):  # the next row's tail is somewhere else in memory
            pointer = np.uint64(stored.chosen[min(row + 1, end - 1)] + recipe.tail_at)
            for word in range(0, 64, 16):
                prefetch(stored.tail_codes, stored.codes[pointer] + word)
        start = np.uint64(stored.chosen[row])
        for group in range(len(coded)):
            code = stored.codes[start + coded[group, WORD]]
            slots[at], values[at] = coded[group, FIRST_FEATURE] + code, 1
            at += np.uint64(code != UNSEEN)
        for group in range(len(binned)):
            number, below = stored.numbers[start + binned[group, WORD]], np.uint32(0)
            for edge in range(recipe.edges.shape[1]):
                below = np.uint32(below + (recipe.edges[group, edge] <= number))
            slots[at], values[at] = binned[group, FIRST_FEATURE] + below, 1
            at += np.uint64(not math.isnan(number))
        pointer = start + np.uint64(recipe.tail_at)
        pair = np.uint64(stored.codes[pointer]) + (np.uint64(stored.codes[pointer + one]) << np.uint64(32))
        for group in range(len(paired)):
            for _ in range(stored.codes[start + paired[group, WORD]]):
                code = stored.tail_codes[pair]
                slots[at], values[at] = paired[group, FIRST_FEATURE] + code, stored.tail_numbers[pair + one]
                at, pair = at + np.uint64(code != UNSEEN), pair + np.uint64(2)
        block.row_starts[row + 1] = at
    if len(recipe.factors):
        for entry in range(np.uint64(block.row_starts[first]), at):
            values[entry] *= recipe.factors[slots[entry]]


@helper
def list_features(block: Block, batch: int, first: int, end: int, rarity: Floats, tickets: Codes) -> None:
    """Turns the feature numbers in a batch's slots into places in its list of features.

    A feature takes the next ticket when a batch first has it, so its place is its ticket less the batch's
    first. tickets[0] belongs to the intercept, which is never sparse, and holds the last ticket given out.
    """
    listed = block.batch_starts[batch]
    features, shares = block.features[listed:], block.shares[listed:]
    slots = block.slots[block.row_starts[first] : block.row_starts[end]]
    for entry in range(len(slots)):
        prefetch(tickets, slots[entry])
        shares[entry] = 0
    opening, count = np.uint64(tickets[0]) + np.uint64(1), np.uint64(0)
    for entry in range(len(slots)):
        feature = slots[entry]
        prefetch(rarity, feature)
        place = min(np.uint64(tickets[feature]) - opening, count)  # an older ticket wraps round to a huge number
        tickets[feature], slots[entry], features[place] = opening + place, place, feature
        shares[place] += 1
        count += np.uint64(place == count)
    tickets[0] += count
    for j in range(count):
        shares[j] *= rarity[features[j]]
    block.batch_starts[batch + 1] = listed + np.int64(count)


@kernel
def deal_rows(stored: Stored, recipe: Recipe, tickets: Codes, counts: Ints, block: Block) -> float:
    """Fills the block from the chosen records; or, given `counts`, just adds up how often each sparse feature comes."""
    block.row_starts[0] = block.batch_starts[0] = 0
    for batch in range(len(block.batch_starts) - 1):
        first = batch * block.batch_rows
        end = min(first + block.batch_rows, len(stored.chosen))
        if not len(counts):
            fill_dense(stored, recipe, block, first, end)
        fill_sparse(stored, recipe, block, first, end)
        if len(counts):
            for entry in range(block.row_starts[first], block.row_starts[end]):
                counts[block.slots[entry]] += 1
            block.row_starts[end] = 0
        else:
            list_features(block, batch, first, end, recipe.rarity, tickets)
    return 0.0
