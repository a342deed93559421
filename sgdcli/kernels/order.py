"""Which stored rows a window has, and in what order."""

import numpy as np

from sgdcli.kernels.arrays import Codes, Doubles, Floats, Ints, Ints2
from sgdcli.kernels.compiler.native import kernel
from sgdcli.kernels.hashing import mix

FOLD_KEY = 0  # the first slot of a record


@kernel
def spread_keys(strata: Codes, counts: Ints, shift: float, fold_keys: Doubles) -> float:
    """Gives each row a fold key in [0, 1). Those of one stratum are evenly spread, and have no period."""
    for row in range(len(strata)):
        turn = shift + counts[strata[row]] * 0.6180339887498949 + strata[row] * 0.4142135623730951  # φ - 1, √2 - 1
        fold_keys[row] = (turn - np.floor(turn)) * 0.9999999  # stays under 1 as a float32
        counts[strata[row]] += 1
    return 0.0


@kernel
def choose_rows(
    records: Floats, pages: Ints2, slots: int, low: float, width: float, inside: int, chosen: Ints
) -> float:
    """Lists where the records start whose fold key is inside, or outside, a range. Returns their count.

    The range runs from `low` for `width`, and wraps round at 1. A page is a start and an end in `records`.
    """
    count = 0
    for page in range(len(pages)):
        for start in range(pages[page, 0], pages[page, 1], max(slots, 1)):
            chosen[count] = start
            ahead = records[start + FOLD_KEY] - low if width else 0.0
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
