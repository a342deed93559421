"""Which stored rows a window has, and in what order."""

import numpy as np

from sgdcli.kernels.arrays import Codes, Codes2, Doubles, Floats, Ints, Ints2, Keys
from sgdcli.kernels.compiler.native import kernel
from sgdcli.kernels.hashing import mix

FOLD_KEY = 0  # the first slot of a record
GOLDEN = 0.6180339887498949  # its multiples are spread evenly over [0, 1), with no period
BELOW_ONE = 0.9999999  # even as a float32


@kernel
def block_keys(classes: Codes, totals: Doubles, cycles: Doubles, shifts: Doubles, seen: Doubles, keys: Floats) -> float:
    """Along the rows of each class, the key rises evenly through [0, 1) `cycles` times, from another start each time.

    So any range of keys is some blocks of neighbouring rows from all over the input, and a fair share of each class.
    """
    for row in range(len(classes)):
        own = classes[row]
        turns = (seen[own] + 0.5) / totals[own] * cycles[own]
        key = turns + np.floor(turns) * GOLDEN + shifts[own]
        keys[row] = (key - np.floor(key)) * BELOW_ONE
        seen[own] += 1
    return 0.0


@kernel
def hash_rows(records: Codes2, slots: Ints, tails: Codes, tail_starts: Ints, hashes: Keys) -> float:
    """Of these slots of each record, and of its tail unless `tail_starts` is empty."""
    for row in range(len(records)):
        total = np.uint64(0)
        for slot in slots:
            total += mix(np.uint64(records[row, slot]) + (np.uint64(slot + 1) << np.uint64(32)))
        if len(tail_starts):
            for at in range(tail_starts[row], tail_starts[row + 1]):
                total = mix(total ^ np.uint64(tails[at]))
        hashes[row] = total
    return 0.0


@kernel
def choose_rows(records: Floats, pages: Ints2, slots: int, low: float, high: float, inside: int, chosen: Ints) -> float:
    """Lists where the records start whose fold key is inside, or outside, [low, high). Returns their count.

    A page is a start and an end in `records`.
    """
    count = 0
    for page in range(len(pages)):
        for start in range(pages[page, 0], pages[page, 1], max(slots, 1)):
            chosen[count] = start
            key = records[start + FOLD_KEY] if low < high else high  # an empty range needs no look at the record
            count += ((low <= key) & (key < high)) == inside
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
