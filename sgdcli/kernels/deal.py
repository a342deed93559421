"""From stored records to a block: choose the rows, shuffle them, scale them, and list their sparse features."""

import math
from typing import NamedTuple

import numpy as np

from sgdcli.kernels.arrays import UNSEEN, Block, Codes, Doubles, Floats, Floats2, Ints, Ints2
from sgdcli.kernels.memory import prefetch
from sgdcli.kernels.native import helper, kernel
from sgdcli.kernels.words import mix

DRAW = 0  # the first word of a record; the recipe says where the others are
CENTRE, FACTOR, FILL = range(3)
AHEAD = 8  # how many rows ahead a record is prefetched


class Recipe(NamedTuple):
    """How a record becomes a row."""

    words: int  # in a record, of 32 bits each
    target_at: int
    weight_at: int  # 0 if rows have no weight
    numbers_at: int
    codes_at: Codes  # for each category column
    scaling: Floats2  # [3, dense width] a feature is (word - CENTRE) * FACTOR, or FILL if that is NaN
    gapped: Codes  # the words that have a gap indicator
    first_features: Codes  # of each category column
    rarity: Floats  # [features] rows / the rows that have it
    class_of_label: Doubles  # empty to regress
    weight_of_label: Doubles
    target_centre: float
    target_factor: float
    weight_factor: float


@kernel
def choose_rows(
    records: Floats, pages: Ints2, words: int, low: float, width: float, inside: int, chosen: Ints
) -> float:
    """Lists where the records start whose draw is inside, or outside, the range. Returns their count.

    A page is a start and an end in `records`.
    """
    count, everything = 0, width == 0 and not inside
    for page in range(len(pages)):
        for start in range(pages[page, 0], pages[page, 1], max(words, 1)):
            chosen[count] = start
            if everything:  # without a look at the record, which is far away in memory
                count += 1
            else:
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
def fill_dense(record: Floats, recipe: Recipe, dense_features: int, x: Floats) -> None:
    # The intercept and the padding read neighbouring words. Their centre is NaN, so they get their fill.
    numbers, scaling = record[recipe.numbers_at - 1 :], recipe.scaling
    for j in range(len(x)):
        value = (numbers[j] - scaling[CENTRE, j]) * scaling[FACTOR, j]
        fill = scaling[FILL, j]
        x[j] = fill if math.isnan(value) else value
    indicators = x[dense_features - len(recipe.gapped) :]
    for j in range(len(recipe.gapped)):
        indicators[j] = math.isnan(record[recipe.gapped[j]])


@helper
def list_features(block: Block, batch: int, first: int, end: int, rarity: Floats, place_of: Codes) -> None:
    """Turns the feature numbers in a batch's slots into places in its list of features."""
    listed = block.batch_starts[batch]
    features, shares, count = block.features[listed:], block.shares[listed:], np.uint32(0)
    slots = block.slots[block.row_starts[first] : block.row_starts[end]]
    for entry in range(len(slots)):
        feature = slots[entry]
        features[count], shares[count] = feature, 0
        # `place_of` is never cleared: a place counts only if the list agrees.
        place = min(place_of[feature], count)
        place = place if features[place] == feature else count
        place_of[feature], slots[entry] = place, place
        shares[place] += 1
        count = np.uint32(count + (place == count))
    for place in range(count):
        shares[place] *= rarity[features[place]]
    block.batch_starts[batch + 1] = listed + count


@kernel
def deal_rows(records: Floats, codes: Codes, chosen: Ints, recipe: Recipe, place_of: Codes, block: Block) -> float:
    """Fills the block from the chosen records. `codes` is `records`, seen as integers."""
    rows, entries = len(chosen), np.uint64(0)
    block.row_starts[0] = block.batch_starts[0] = 0
    for batch in range(len(block.batch_starts) - 1):
        first = batch * block.batch_rows
        end = min(first + block.batch_rows, rows)
        for row in range(first, end):
            coming = chosen[min(row + AHEAD, rows - 1)]
            for word in range(0, min(recipe.words + 15, 64), 16):
                prefetch(records, coming + word)
            record = records[chosen[row] :]
            weight = recipe.weight_factor * (record[recipe.weight_at] if recipe.weight_at else 1)
            if len(recipe.class_of_label):
                label = np.uint32(record[recipe.target_at])
                block.targets[row] = recipe.class_of_label[label]
                block.weights[row] = weight * recipe.weight_of_label[label]
            else:
                block.targets[row] = (record[recipe.target_at] - recipe.target_centre) * recipe.target_factor
                block.weights[row] = weight
            fill_dense(record, recipe, block.dense_features, block.dense[row])
            own = codes[chosen[row] :]
            for j in range(len(recipe.codes_at)):
                code = own[recipe.codes_at[j]]
                if code != UNSEEN:
                    feature = recipe.first_features[j] + code
                    prefetch(place_of, feature)
                    block.slots[entries], block.values[entries] = feature, 1
                    entries += np.uint64(1)
            block.row_starts[row + 1] = entries
        list_features(block, batch, first, end, recipe.rarity, place_of)
    return 0.0


@kernel
def count_features(codes: Codes, chosen: Ints, recipe: Recipe, counts: Ints) -> float:
    """Adds up how many of the chosen records have each sparse feature."""
    for row in range(len(chosen)):
        own = codes[chosen[row] :]
        for j in range(len(recipe.codes_at)):
            code = own[recipe.codes_at[j]]
            if code != UNSEEN:
                counts[recipe.first_features[j] + code] += 1
    return 0.0
