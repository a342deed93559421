"""What a worker does with a shard: parses it once, codes its rows as all shards do, and cuts out parts of them."""

import copy
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from sgdcli.cluster import wire
from sgdcli.cluster.pile import Held
from sgdcli.fit.load.rows import Rows
from sgdcli.fit.select.keys import give_fold_keys
from sgdcli.kernels.arrays import Codes, Floats
from sgdcli.kernels.hashing import recode_slot
from sgdcli.read.source import Shard, Source
from sgdcli.store.sampler import permutation
from sgdcli.store.store import Packed, Store
from sgdcli.store.sums import Sums

CACHED_SLOTS = 1 << 17  # they stay in the processor's cache while each of their columns is recoded
PART_PAGES = 1024  # enough to be fair to a sorted shard, and few enough to read from a disk at once


class Summary(NamedTuple):
    rows: Rows  # their sums and terms, without the records
    slots: int  # that the records take
    notes: list[str]


def parse(shard: Shard, new_rows: Callable[[], Rows], sums: Sums, room: int) -> tuple[bytes, Held]:
    """The packed summary, and the rows. Past `room` slots, those go to a scratch file."""
    rows = new_rows()
    rows.sums, rows.store = copy.deepcopy(sums), Store.with_room(rows.layout, room, rows.settings.temp_dir)
    with Source(shard, rows.settings) as source:
        for prepared in source.batches(rows.requests, rows.prepare):
            rows.add(prepared)
    if rows.settings.holds_out_all_over and rows.store.rows:
        give_fold_keys(rows)
    return wire.packed(Summary(rows, rows.store.size, source.notes)), Held(rows.store)


class Recoding(NamedTuple):
    """From a shard's own offsets and codes to those of the whole input."""

    shifts: Floats  # for the first slots
    label_at: int  # 0 if there is no label
    labels: Codes
    codes: dict[int, Codes]  # by slot
    paired: list[int]  # the slots that count pairs in the tail


def merge(rows: Rows, later: Rows) -> Recoding:
    """Adds a shard's sums and values to the input's. Later shards change none of the codes that it gets."""
    labels, layout, codes = rows.merge(later), rows.layout, {}
    for term, own in zip(rows.terms, later.terms, strict=True):
        term.merge(own)
    for sparse, theirs in zip(rows.design.stored_sparse, later.design.sparse, strict=True):
        if (ours := sparse.codes_of(theirs)) is not None and (ours != np.arange(len(ours))).any():
            codes[layout.slot(sparse)] = ours
    paired = [layout.slot(term) for term in rows.design.stored_sparse if term.stored_as == "pairs"]
    return Recoding(later.sums.shifts_to(rows.sums.offsets).astype(np.float32), layout.label, labels, codes, paired)


def recode(recoding: Recoding, store: Store) -> None:
    store.rewrite(partial(_recode, recoding))


def _recode(recoding: Recoding, packed: Packed) -> None:
    records, paired = packed.records, recoding.paired
    for slot in np.flatnonzero(recoding.shifts).tolist():
        records[:, slot] += recoding.shifts[slot]
    if recoding.label_at:
        records[:, recoding.label_at] = recoding.labels[records[:, recoding.label_at].astype(int)]
    slots, pair_codes = records.view(np.uint32), packed.tails.view(np.uint32)[::2]
    if paired:
        owners = np.repeat(np.tile(np.array(paired, np.int32), len(slots)), slots[:, paired].ravel())  # of each pair
        for slot in recoding.codes.keys() & paired:
            pair_codes[owners == slot] = recoding.codes[slot].take(pair_codes[owners == slot])
    for block in np.array_split(slots, slots.size // CACHED_SLOTS + 1):
        for slot in recoding.codes.keys() - paired:
            recode_slot(block, slot, recoding.codes[slot])


def part(number: int, parts: int, seed: int, piece: int, pieces: int, store: Store) -> Packed:
    """One page from each run of `parts` pages. Runs are turned at random, lest the input have that period."""
    page_rows = max(store.rows // (parts * PART_PAGES), 1)
    turns = permutation(-(-store.rows // (parts * page_rows)), seed)
    first_rows = (np.arange(len(turns)) * parts + (turns + number + seed) % parts) * page_rows
    return store.packed(np.array_split(first_rows[first_rows < store.rows], pieces)[piece], page_rows)
