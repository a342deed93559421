"""What a worker does with a shard: parses it once, then cuts its rows into parts that all shards code alike."""

import copy
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sgdcli.errors import DataError
from sgdcli.fit.load.rows import Rows
from sgdcli.fit.select.keys import give_fold_keys
from sgdcli.kernels.arrays import Codes, Doubles, Floats
from sgdcli.kernels.order import shuffle
from sgdcli.read.source import Shard, Source
from sgdcli.store.store import Packed, Store
from sgdcli.store.sums import Sums
from sgdcli.terms.base import SparseTerm


class Summary(NamedTuple):
    rows: Rows  # their sums and terms, without the records
    slots: int  # that the records take
    notes: list[str]


def parse(shard: Shard, new_rows: Callable[[], Rows], sums: Sums) -> tuple[Summary, Store]:
    rows = new_rows()
    rows.sums, store = copy.deepcopy(sums), rows.store
    with Source(shard, rows.settings) as source:
        for prepared in source.batches(rows.requests, rows.prepare):
            rows.add(prepared)
            if store.size > store.room:
                raise DataError(
                    f"{source.label}: a shard's rows do not fit in --memory. Raise that, or --shards."
                    " A compressed text file is never cut, so save a large one as several."
                )
    if rows.settings.holds_out_all_over and store.rows:
        give_fold_keys(rows)
    return Summary(copy.deepcopy(rows), store.size, source.notes), store


class Recoding(NamedTuple):
    """From a shard's own offsets and codes to those of the whole input. Hashed are places in a record."""

    shifts: Floats  # for the first slots
    label_at: int  # 0 if there is no label
    labels: Codes
    codes: dict[int, Codes]  # by slot
    paired: list[int]  # the slots that count pairs in the tail


def recoding(labels: Codes, offsets: Doubles, summary: Summary, terms: list[SparseTerm]) -> Recoding:
    rows, layout = summary.rows, summary.rows.layout
    codes = {layout.slot(term): term.codes_of(own) for term, own in zip(terms, rows.design.sparse, strict=True)}
    paired = [layout.slot(term) for term in terms if term.stored_as == "pairs"]
    changed = {slot: own for slot, own in codes.items() if own is not None}
    return Recoding(rows.sums.shifts_to(offsets).astype(np.float32), layout.label, labels, changed, paired)


def part(number: int, parts: int, seed: int, parsed: tuple[Summary, Store], recoding: Recoding) -> Packed:
    """One row from each run of `parts` rows. Runs are turned at random, lest the input have that period."""
    store = parsed[1]
    turns = np.arange(-(-store.rows // parts))
    shuffle(turns, seed)
    chosen = np.arange(len(turns)) * parts + (turns + number + seed) % parts
    packed = store.packed(chosen[chosen < store.rows])
    _recode(packed, recoding)
    return packed


def _recode(packed: Packed, recoding: Recoding) -> None:
    records, paired = packed.records, recoding.paired
    records[:, : len(recoding.shifts)] += recoding.shifts
    if recoding.label_at:
        records[:, recoding.label_at] = recoding.labels[records[:, recoding.label_at].astype(int)]
    slots, pair_codes = records.view(np.uint32), packed.tails.view(np.uint32)[::2]
    owners = np.repeat(np.tile(np.array(paired, np.int32), len(slots)), slots[:, paired].ravel())  # of each pair
    for slot, codes in recoding.codes.items():
        if slot in paired:
            pair_codes[owners == slot] = codes.take(pair_codes[owners == slot])
        else:
            slots[:, slot] = codes.take(slots[:, slot])
