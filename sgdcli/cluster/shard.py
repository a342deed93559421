"""What a worker does with a shard: parses it once, then cuts its rows into parts that all shards code alike."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sgdcli.errors import DataError
from sgdcli.fit.load.rows import Rows
from sgdcli.kernels.arrays import Codes, Doubles, Floats
from sgdcli.kernels.order import shuffle
from sgdcli.read.source import Shard, Source
from sgdcli.store.store import Packed, Store
from sgdcli.terms.named import Category
from sgdcli.terms.sparse import Group
from sgdcli.terms.views import Texts
from sgdcli.terms.vocabulary import Hashed, Vocabulary, keys_of


class Summary(NamedTuple):
    rows: Rows
    values: dict[int, Texts]  # of each group that has a vocabulary, by its place
    slots: int  # that its rows take
    notes: list[str]


def parse(shard: Shard, new_rows: Callable[[], Rows], units: Doubles) -> tuple[Summary, Store]:
    rows = new_rows()
    rows.sums.units, store = units, rows.store
    with Source(shard, rows.settings) as source:
        for prepared in source.batches(rows.requests, rows.prepare):
            rows.add(prepared)
            if store.size > store.room:
                raise DataError(
                    f"{source.label}: a shard's rows do not fit in --memory. Raise that, or --shards."
                    " A compressed text file is never cut, so save a large one as several."
                )
    rows.store, rows.remote_rows, values = Store.of([], store.slots, store.tail_at), store.rows, {}
    for place, group in enumerate(rows.groups):
        if isinstance(group, Category):  # its hash table is several times the size of its values
            values[place], group.vocabulary = group.vocabulary.values(), Vocabulary()
    return Summary(rows, values, store.size, source.notes), store


def codes_in(group: Group, values: Texts, learning: bool) -> Codes:
    assert isinstance(group, Category)
    return Category.entries(group, Hashed(keys_of(values), values), learning).codes


class Recoding(NamedTuple):
    """From a shard's own offsets and codes to those of the whole input. Hashed are places in a record."""

    shifts: Floats  # for the first slots
    label_at: int  # 0 if there is no label
    labels: Codes
    codes: dict[int, Codes]  # by slot
    paired: list[int]  # the slots that count pairs in the tail


def recoding(labels: Codes, offsets: Doubles, summary: Summary, groups: list[Group]) -> Recoding:
    rows, first = summary.rows, len(offsets)
    codes = {first + place: codes_in(groups[place], values, False) for place, values in summary.values.items()}
    paired = [slot for slot, group in enumerate(groups, first) if group.stored_as == "pairs"]
    return Recoding(rows.sums.shifts_to(offsets).astype(np.float32), rows.slot("label"), labels, codes, paired)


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
