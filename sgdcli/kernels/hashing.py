"""Text values to codes: a 64-bit hash of each, then an open-addressing table of the hashes."""

import numpy as np

from sgdcli.kernels.arrays import UNSEEN, Bytes, Codes, Codes2, Ints, Keys, Keys2
from sgdcli.kernels.compiler.intrinsics import array_at, prefetch
from sgdcli.kernels.compiler.native import helper, kernel

KEY, CODE = range(2)  # of a bucket of the table; a free one has key 0
AHEAD = 128  # keys: a bucket that is prefetched this far ahead has time to come from main memory


@helper
def mix(state: np.uint64) -> np.uint64:
    """The finaliser of SplitMix64: one-to-one, and each bit moves every other."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@helper
def last_bytes(text: Bytes, address: int, at: int, end: int) -> np.uint64:
    """text[at:end], which is one to eight bytes, as a number."""
    if end >= 8:
        return array_at(address + end - 8, 1, np.uint64)[0] >> np.uint64(8 * (at + 8 - end))
    number = np.uint64(0)
    while end > at:
        number, end = number << np.uint64(8) | np.uint64(text[end - 1]), end - 1
    return number


@kernel
def hash_text(text: Bytes, address: int, starts: Ints, ends: Ints, keys: Keys) -> float:
    """keys[i] = the hash of text[starts[i]:ends[i]], never 0. Models depend on this function: it cannot change."""
    for i in range(len(keys)):
        at, end = starts[i], ends[i]
        state = np.uint64(end - at + 1) * np.uint64(0x9E3779B97F4A7C15)
        while at + 8 < end:
            state, at = mix(state ^ array_at(address + at, 1, np.uint64)[0]), at + 8
        if at < end:
            state = mix(state ^ last_bytes(text, address, at, end))
        keys[i] = max(state, np.uint64(1))
    return 0.0


@kernel
def find_codes(table: Keys2, keys: Keys, codes: Codes, known: int, room: int, fresh: Ints) -> float:
    """Looks each key up. The first `room` new ones get the codes from `known` on, and the rest UNSEEN.

    Returns how many joined; `fresh` lists their places among the keys.
    """
    mask, joined = np.uint64(len(table) - 1), 0
    for i in range(len(keys)):
        prefetch(table, keys[min(i + AHEAD, len(keys) - 1)] & mask)
        key = keys[i]
        bucket = key & mask
        while table[bucket, KEY] != key and table[bucket, KEY] != 0:
            bucket = (bucket + np.uint64(1)) & mask
        if table[bucket, KEY] == 0 and joined < room:
            table[bucket, KEY], table[bucket, CODE], fresh[joined] = key, known + joined, i
            joined += 1
        codes[i] = table[bucket, CODE] if table[bucket, KEY] == key else UNSEEN
    return joined


@kernel
def recode_slot(records: Codes2, slot: int, codes: Codes) -> float:
    """records[row, slot] = codes[records[row, slot]]"""
    for row in range(len(records)):
        prefetch(codes, records[min(row + AHEAD, len(records) - 1), slot])
        records[row, slot] = codes[records[row, slot]]
    return 0.0


@kernel
def join_text(text: Bytes, starts: Ints, ends: Ints, joined: Bytes) -> float:
    """Copies each text[starts[i]:ends[i]], end to end."""
    at = 0
    for i in range(len(starts)):
        for place in range(starts[i], ends[i]):
            joined[at] = text[place]
            at += 1
    return 0.0
