"""Batches into records."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
import pyarrow as pa

from sgdcli.errors import DataError
from sgdcli.fit.load.labels import Labels
from sgdcli.kernels.arrays import Codes, Doubles, Floats, Floats2, Ints, Keys
from sgdcli.kernels.columns import ABREAST, TILE, pack_codes
from sgdcli.kernels.compiler.native import address_of
from sgdcli.kernels.order import GOLDEN
from sgdcli.kernels.tails import pack_pairs
from sgdcli.read.arrays import DTYPES, doubles_of, from_numpy, without_point_zero
from sgdcli.read.batch import Batch, Kind, Request, Survey
from sgdcli.read.source import Source
from sgdcli.settings.training import Settings
from sgdcli.store.layout import Layout
from sgdcli.store.store import CHUNK_SLOTS, Store
from sgdcli.store.sums import Moments, Sums
from sgdcli.system.threads import in_order, parts, shared_out
from sgdcli.terms.base import Entries
from sgdcli.terms.date import days_of
from sgdcli.terms.design import Design, encode, refuse_extremes
from sgdcli.terms.number import Number
from sgdcli.terms.target import Target, only_rows, refuse_unfit_targets, refuse_values, with_target
from sgdcli.terms.views import Numbers
from sgdcli.terms.vocabulary import Hashed
from sgdcli.wording import quoted

SAMPLE_PAGES = 4096  # enough to be fair to a sorted input, and few enough to read from a disk at once
CELLS_OF_A_THREAD = 1 << 18  # fewer are stored in less time than it takes to start one

Result = TypeVar("Result")


class Prepared(NamedTuple):
    whole: Batch
    batch: Batch  # its rows that have a target
    encoded: list[Any]  # by stored term
    labels: Hashed | None
    weightless: int


class Piles(Protocol):
    """The rows that a cluster's workers hold."""

    def gather(self, of_records: Callable[[Floats2], Result]) -> Iterable[Result]: ...

    def rewrite(self, change: Callable[[Floats2], None]) -> None: ...


class Rows:
    """Stored rows, and what was added up over them. While the task is open, a record has both a label and a value."""

    def __init__(
        self,
        settings: Settings,
        design: Design,
        target: Target,
        *,
        labels: bool,
        values: bool,
        split: Request | None = None,
        grow: bool = True,
    ) -> None:
        """`split` is the column that gives the fold keys. Without one, they are given later, if they are needed."""
        self.settings, self.design, self.target, self.split, self.grow = settings, design, target, split, grow
        self.keyed, self.has_copies = bool(split), False
        self.original_share = 1.0  # of the rows, that are no copy of another
        self.piles: Piles | None = None
        self.terms = [*design.numbers, *design.stored_sparse]
        precise = settings.solver == "exact"
        self.layout = layout = Layout(design, label=labels, value=values, weight=bool(settings.weight), precise=precise)
        self.store = Store(layout, settings.budget, settings.temp_dir)
        head = (
            [split[0] if split else ""]
            + [target.name] * (labels + values)
            + [str(settings.weight)] * bool(settings.weight)
        )
        self.names = head + [number.name for number in design.numbers]  # of the numeric slots

        self.requests: list[Request] = [target.request]
        if labels and target.numeric:
            self.requests.append((target.name, Kind.TEXT))
        self._label_column = len(self.requests) - 1
        if settings.weight:
            self.requests.append((settings.weight, Kind.NUMBER))
        self._weight_column = len(self.requests) - 1
        self.requests += [split] if split else []
        self._first_feature_column = len(self.requests)
        self.requests += design.requests()

        self.sums = Sums(layout.numeric, layout.weight if settings.weights_are_counts else 0)
        self.labels = Labels(target, may_regress=values)
        self._root_weights = np.zeros(2)  # the count of the weights above 0, and the sum of their roots
        self.without_target = self.bad = self.weightless = 0
        self.added = 0  # rows that were made by splitting the lines of a table of counts
        self.remote_rows = 0  # rows that are in the sums but not in the store: a cluster keeps only a sample here

    def __getstate__(self) -> dict[str, Any]:
        """The sums travel, and the rows stay."""
        return vars(self) | {"store": Store.of([], self.layout), "remote_rows": self.count, "piles": None}

    def gather(self, of_records: Callable[[Floats2], Result]) -> Iterable[Result]:
        """The results for all the rows, a chunk at a time, wherever they are."""
        return self.piles.gather(of_records) if self.piles else map(of_records, self.store.chunks())

    def rewrite(self, change: Callable[[Floats2], None]) -> None:
        for records in self.store.chunks(writing=True):
            change(records)
        if self.piles:
            self.piles.rewrite(change)

    def sample(self, count: int) -> "Rows":
        """About so many of the rows in their order, as pages from all over the input; or these very rows."""
        stored = self.store.rows
        if count >= stored:
            return self
        page_rows = max(count // SAMPLE_PAGES, 1)
        pages = count // page_rows
        bounds = np.arange(pages + 1) * stored // pages
        turns = np.modf(np.arange(pages) * GOLDEN)[0]  # lest the input have a period
        first_rows = bounds[:-1] + (turns * (np.diff(bounds) - page_rows + 1)).astype(np.int64)
        store = Store(self.layout, self.settings.budget, self.settings.temp_dir)
        for some in np.array_split(first_rows, min(count * self.store.size // stored // CHUNK_SLOTS + 1, pages)):
            store.append(self.store.packed(some, page_rows))
        return self.holding(store)

    def holding(self, store: Store) -> "Rows":
        """A sample that has the rows of this store, and the sums of all."""
        sample = object.__new__(Rows)
        vars(sample).update(vars(self), store=store, remote_rows=self.count - store.rows, piles=None)
        return sample

    @property
    def count(self) -> int:
        return self.store.rows + self.remote_rows

    def moments(self, number: Number) -> Moments:
        return Moments(0, 0, 0) if number.dormant else self.sums.moments(self.layout.slot(number))

    def stays_dormant(self, number: Number) -> bool:
        return number.kind == "number" and not (number.present or self.moments(number).count)

    @property
    def mean_weight(self) -> float:
        return float(self.labels.weights.sum()) / max(self.count, 1) if self.settings.weight else 1.0

    @property
    def typical_weight(self) -> float:
        """As a share of the mean weight, which a few heavy rows can make large."""
        if not self.settings.weight or self.added:
            return 1.0
        rows, roots = self._root_weights
        return min((roots / rows) ** 2 / self.mean_weight, 1.0)

    def suit(self, surveys: Mapping[str, Survey]) -> None:
        """Chooses how each number is stored. Those that will not be standardised must stay exactly the user's."""
        plain = {0, self.layout.label} - ({0} if self.settings.split_time and self.split else set())
        logarithmic = bool(self.settings.loss and self.settings.loss_info.logarithmic)
        ratios = self.layout.weight, self.layout.value * logarithmic  # their small values need every digit
        for slot, name in enumerate(self.names):
            if slot in plain:
                continue
            centred = not slot or (self.settings.standardises and slot not in ratios)
            self.sums.suit(slot, numbers_in(surveys[name].values) if name in surveys else np.empty(0), centred)

    def read(self, source: Source, progress: Callable[[int], None]) -> None:
        # One more thread stores the batches, in order, while this one reads on.
        storing = min(self.settings.cores - 1, 1)
        for size in in_order(self.add, source.batches(self.requests, self.prepare), storing, spare=1):
            progress(size)
        self.check(source.label)

    def prepare(self, whole: Batch) -> Prepared:
        """Takes a batch of `requests`. Changes nothing, so it runs on the reading threads."""
        batch, weightless = with_target(whole), 0
        if self.settings.weight:
            weights = doubles_of(batch.columns[self._weight_column])
            refuse_values(
                batch, self.settings.weight, weights, ~(weights >= 0), "a --weight must be a number, 0 or more"
            )
            if self.settings.standardises:  # rows of weight 0 must not move the scales
                batch, weightless = only_rows(batch, weights > 0), int((weights == 0).sum())
        refuse_unfit_targets(batch, self.settings, self.target.name)
        labels = Hashed.of(batch.columns[self._label_column]) if self.layout.label else None
        encoded = encode(self.terms, self.requests[self._first_feature_column :], batch, self._first_feature_column)
        return Prepared(whole, batch, encoded, labels, weightless)

    def add(self, prepared: Prepared) -> int:
        """Returns the bytes of input that the batch stood for."""
        whole, batch, encoded, labels, weightless = prepared
        self.weightless += weightless
        self.bad += whole.bad_rows
        self.without_target += whole.rows - batch.rows - whole.bad_rows - weightless
        if not batch.rows:
            return whole.size
        # The other half of the cores is reading. Each term keeps its own vocabulary, so terms can go side by side.
        threads = max(min(self.settings.cores // 2, batch.rows * len(self.terms) // CELLS_OF_A_THREAD), 1)
        dense = self.layout.numeric - self.layout.head

        def transformed(place: int) -> Any:
            return self.terms[place].transform(encoded[place], self.grow)

        numbers = Numbers([*self._head_columns(batch, labels), *map(transformed, range(dense))])
        entries = list(shared_out(transformed, range(dense, len(self.terms)), threads, len(self.terms)))
        self._pack(batch.rows, numbers, entries, threads)
        if slots := self.sums.overflowed():
            raise refuse_extremes([self.names[slots[0]]], [numbers.arrays[slots[0]]], batch.locate)
        return whole.size

    def _head_columns(self, batch: Batch, labels: Hashed | None) -> list[pa.Array]:
        codes = self.labels.codes(labels, batch.columns[0])
        head = {0: self._fold_keys(batch)}
        head.setdefault(self.layout.label, from_numpy(codes.view(np.int32)))
        head.setdefault(self.layout.value, batch.columns[0])
        if self.settings.weight:
            head[self.layout.weight] = batch.columns[self._weight_column]
            weights = doubles_of(head[self.layout.weight])
            np.add.at(self.labels.weights, codes, weights)
            np.add.at(self._root_weights, np.tile([0, 1], len(weights)), np.c_[weights > 0, np.sqrt(weights)].ravel())
        return list(head.values())

    def _fold_keys(self, batch: Batch) -> pa.Array:
        if not self.split:
            return from_numpy(np.zeros(batch.rows, np.uint8))
        column = batch.columns[self._first_feature_column - 1]
        if self.split[1] is not Kind.TEXT:
            return from_numpy(numbers_in(column))
        return from_numpy(self.keys_from(Hashed.of(without_point_zero(column)).row_keys()))

    def keys_from(self, hashes: Keys) -> Floats:
        return (hashes * np.uint64(2 * self.settings.seed + 1) >> np.uint64(40)).astype(np.float32) / np.float32(2**24)

    def _pack(self, rows: int, numbers: Numbers, entries: list[Entries], threads: int) -> None:
        slots = [np.diff(each.starts).astype(np.uint32) if len(each.starts) else each.codes for each in entries]
        addresses = np.array([address_of(each) for each in slots], np.int64)
        paired = [each for each in entries if len(each.starts)]
        bounds = 2 * sum((each.starts for each in paired), start=np.zeros(1, np.int64))
        with self.store.appending(rows, np.diff(bounds) if paired else None) as (records, tails):
            self.sums.pack(numbers, records, threads)
            list(shared_out(partial(self._pack_codes, addresses, records), parts(rows, threads), threads))
            for each in paired:
                pack_pairs(*each, bounds[:-1], tails, tails.view(np.uint32))
            if self.layout.precise:
                self.layout.copies(records)[:] = np.stack([doubles_of(array) for array in numbers.arrays], axis=1)

    def _pack_codes(self, addresses: Ints, records: Floats2, rows: slice) -> None:
        pack_codes(
            addresses + 4 * rows.start, records[rows], self.layout.numeric, np.empty((ABREAST, TILE), np.float32)
        )

    def check(self, where: str) -> None:
        if (self.count or self.weightless) and not self.mean_weight:
            raise DataError(f"{where}: every weight in column {quoted(self.settings.weight)} is 0")
        if not self.count:
            raise self.target.absent(where)

    def merge(self, later: "Rows") -> Codes:
        """Adds the sums of rows that were read apart, in the same units. Returns our code for each of their labels."""
        self.sums.merge(later.sums)
        self._root_weights += later._root_weights
        self.remote_rows += later.count
        self.without_target += later.without_target
        self.bad += later.bad
        self.weightless += later.weightless
        return self.labels.merge(later.labels)


def numbers_in(column: pa.Array) -> Doubles:
    """Dates are numbers of days."""
    if pa.types.is_timestamp(column.type):
        return days_of(column)
    return doubles_of(column) if column.type in DTYPES else np.empty(0)
