"""The one read of the input: rows go into a store, and what training must know of them is added up."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sgdcli.errors import DataError, quoted
from sgdcli.features.arrow import Numbers, doubles_of
from sgdcli.features.encoder import Encoded, Encoder, refuse_extremes
from sgdcli.features.sparse import Bins, Group
from sgdcli.features.target import MOST_CLASSES, Target, label_value, only_rows, with_target
from sgdcli.features.vocabulary import Vocabulary, Words, keys_of, unseen
from sgdcli.kernels.arrays import Codes, Doubles
from sgdcli.kernels.columns import ABREAST, COUNT, SQUARES, SUM, TILE, pack_codes, pack_numbers
from sgdcli.kernels.native import address_of
from sgdcli.kernels.order import draw_lots
from sgdcli.kernels.tails import pack_pairs
from sgdcli.read.arrays import from_numpy
from sgdcli.read.batch import Batch, Kind, Request
from sgdcli.read.source import Source
from sgdcli.settings.training import Settings
from sgdcli.spool.store import TAIL_WORDS, Store
from sgdcli.threads import in_order


@dataclass(frozen=True)
class Moments:
    count: float  # of values that are not gaps
    mean: float
    spread: float  # the standard deviation


class Prepared(NamedTuple):
    whole: Batch
    batch: Batch  # its rows that have a target
    encoded: Encoded
    labels: Words | None
    weightless: int


class Rows:
    """Stored rows.

    A record is: a draw, [a label's code], [the target's value], [a weight], the numbers, then a word for each group.
    While the task is open, it holds both the label and the value.
    """

    def __init__(
        self, settings: Settings, encoder: Encoder, target: Target, *, labels: bool, values: bool, grow: bool = True
    ) -> None:
        self.settings, self.encoder, self.target, self.grow = settings, encoder, target, grow
        head = {"draw": True, "label": labels, "value": values, "weight": bool(settings.weight)}
        self.head = [part for part, wanted in head.items() if wanted]
        self.names = ["", *([target.name] * (labels + values)), *filter(None, [settings.weight])]
        self.names += [column.name for column in encoder.numbers]
        self.groups = [group for group in encoder.groups if group.stored_as != "nothing"]
        has_tails = any(group.stored_as == "pairs" for group in self.groups)
        tail_at = len(self.names) + len(self.groups)
        words = tail_at + TAIL_WORDS * has_tails
        self.doubles_at = words  # the exact solver needs every digit: it gets the numbers again, as float64
        words += 2 * len(self.names) * (settings.solver == "exact")
        self.store = Store(words, tail_at * has_tails, settings.budget, settings.temp_dir)

        self.requests: list[Request] = [target.request, *[(target.name, Kind.TEXT)] * (target.numeric and labels)]
        self._label_column = len(self.requests) - 1
        self.requests += [(settings.weight, Kind.NUMBER)] if settings.weight else []
        self._first_feature_column = len(self.requests)
        self.requests += encoder.requests()
        self._encode = encoder.encoding(grow, self.groups)

        self._shifted = settings.scale or settings.schedule == "auto"  # else the rows must be exactly the user's
        self.offsets = np.full(len(self.names), np.nan if self._shifted else 0.0)
        self.offsets[[place for place, part in enumerate(self.head) if part != "value"]] = 0
        self.units = np.ones(len(self.names))
        self._sums = np.zeros((3, len(self.names)))
        self.labels = Vocabulary()
        self.too_many_labels = False
        self.label_counts = np.zeros(MOST_CLASSES + 1, np.int64)
        self.label_weights = np.zeros(MOST_CLASSES + 1)  # the sum of its rows' weights
        self._root_weights = np.zeros(2)  # the count of the weights that are 0, and the sum of the others' roots
        self.without_target = self.bad = self.weightless = 0
        self._label_values = np.zeros(MOST_CLASSES + 1)  # as the reader understood each label
        self.elsewhere = 0  # rows that are in the sums but not in the store: a cluster keeps only a sample here

    def __getstate__(self) -> dict[str, Any]:
        """The sums travel, and the rows stay."""
        kept = {name: value for name, value in vars(self).items() if name != "_encode"}
        return kept | {"store": Store.of([], self.store.words, self.store.tail_at), "elsewhere": self.count}

    @property
    def count(self) -> int:
        return self.store.rows + self.elsewhere

    def word(self, part: str) -> int:
        """Where a record has this part of its head; 0 if it has none."""
        return self.head.index(part) if part in self.head else 0

    def word_of(self, group: Group) -> int:
        if isinstance(group, Bins):
            return self.names.index(group.name, len(self.head))
        return len(self.names) + next(place for place, each in enumerate(self.groups) if each is group)

    def moments(self, word: int) -> Moments:
        sums, offset, unit = self._sums[:, word].tolist(), float(self.offsets[word]), float(self.units[word])
        count, mean, mean_square = sums[COUNT], sums[SUM] / (sums[COUNT] or 1), sums[SQUARES] / (sums[COUNT] or 1)
        spread = math.sqrt(max(mean_square - mean * mean, 0))
        return Moments(count, offset + mean * unit if count else 0.0, spread * unit)

    @property
    def typical_weight(self) -> float:
        """As a share of the mean weight, which a few heavy rows can make large."""
        if not self.settings.weight:
            return 1.0
        zeros, roots = self._root_weights
        return min((roots / (self.count - zeros)) ** 2 / self.moments(self.word("weight")).mean, 1.0)

    @property
    def fingerprint(self) -> float:
        """Other rows would give another number."""
        return float(self._sums.sum())

    def set_units(self, typical: Callable[[str], float]) -> None:
        """Stores each column in a power of two near its typical size, so that float32 holds any units."""
        for word, name in enumerate(self.names):
            if name and (word >= len(self.head) or self.head[word] != "label"):
                size = typical(name)
                self.units[word] = 2.0 ** math.frexp(size)[1] if 1e-300 < size < 1e300 else 1.0

    def prepare(self, whole: Batch) -> Prepared:
        """Takes a batch of `requests`. Changes nothing, so it runs on the reading threads."""
        batch, weightless = with_target(whole), 0
        if self.settings.weight:
            weights = doubles_of(batch.columns[self._first_feature_column - 1])
            _refuse(batch, self.settings.weight, weights, ~(weights >= 0), "a --weight must be a number, 0 or more")
            if self._shifted:  # such rows must not move the scales
                batch, weightless = only_rows(batch, weights > 0), int((weights == 0).sum())
        labels = Words.of(batch.columns[self._label_column]) if "label" in self.head else None
        return Prepared(whole, batch, self._encode(batch.columns[self._first_feature_column :]), labels, weightless)

    def add(self, prepared: Prepared) -> int:
        """Returns the bytes of input that the batch stood for."""
        whole, batch, encoded, labels, weightless = prepared
        self.weightless += weightless
        bad = whole.bad.true_count if whole.bad is not None else 0
        self.bad += bad
        self.without_target += whole.rows - batch.rows - bad - weightless
        if batch.rows:
            self._append(batch, encoded, labels)
        return whole.size

    def read(self, source: Source, progress: Callable[[int], None]) -> None:
        # One more thread stores the batches, in order, while this one reads on.
        for size in in_order(self.add, source.batches(self.requests, self.prepare), min(self.settings.cores - 1, 1)):
            progress(size)
        self.check(source.label)

    def check(self, where: str) -> None:
        if self.settings.weight and (self.count or self.weightless) and not self.moments(self.word("weight")).mean:
            raise DataError(f"{where}: every weight in column {quoted(self.settings.weight)} is 0")
        if not self.count:
            raise self.target.absent(where)

    def label_names(self) -> list[str]:
        """By code, as they were written. A number such as 1,5 or $3 is spelled again, so that its value shows."""
        pairs = zip(self.labels.values().strings(), self._label_values.tolist(), strict=False)
        return [name if not self.target.numeric or label_value(name) == value else repr(value) for name, value in pairs]

    def shifts_to(self, offsets: Doubles) -> Doubles:
        """What to add to each stored number, for it to count from these offsets instead."""
        return np.nan_to_num((self.offsets - offsets) / self.units)

    def merge(self, later: "Rows") -> Codes:
        """Adds the sums of rows that were read apart, in the same units. Returns our code for each of their labels."""
        self.offsets = np.where(np.isnan(self.offsets), later.offsets, self.offsets)
        (count, total, squares), shift = later._sums, later.shifts_to(self.offsets)
        self._sums += count, total + count * shift, squares + shift * (2 * total + count * shift)
        self._root_weights += later._root_weights
        self.elsewhere += later.count
        self.without_target += later.without_target
        self.bad += later.bad
        self.weightless += later.weightless
        codes, labels = np.full(MOST_CLASSES + 1, MOST_CLASSES, np.uint32), later.labels.values()
        codes[: later.labels.size] = self._label_codes(later.labels.size, Words(keys_of(labels), labels))
        self._label_values[codes] = later._label_values
        np.add.at(self.label_counts, codes, later.label_counts)
        np.add.at(self.label_weights, codes, later.label_weights)
        return codes

    def clear(self) -> None:
        """Drops the rows, and what was added up over them."""
        self.store.clear()
        for sums in (self._sums, self.label_counts, self.label_weights, self._root_weights):
            sums[:] = 0
        self.weightless = 0

    def _label_codes(self, rows: int, labels: Words | None) -> Codes:
        if labels is None or self.too_many_labels:
            return np.full(rows, MOST_CLASSES, np.uint32)
        codes = self.labels.learn(labels, MOST_CLASSES)
        self.too_many_labels = self.labels.size == MOST_CLASSES and bool(unseen(codes).any())
        if self.too_many_labels and "value" not in self.head:
            raise DataError(
                f"column {quoted(self.target.name)} has more than {MOST_CLASSES:,} classes. Is it the right --target?"
                + (" To predict a number, use --task regress." if self.target.numeric else "")
            )
        return np.minimum(codes, MOST_CLASSES) if self.too_many_labels else codes

    def _append(self, batch: Batch, encoded: Encoded, labels: Words | None) -> None:
        known = self.labels.size
        label_codes, draws = self._label_codes(batch.rows, labels), np.empty(batch.rows)
        if self.labels.size > known and self.target.numeric:
            self._label_values[label_codes] = doubles_of(batch.columns[0])
        draw_lots(label_codes, self.label_counts, self.settings.seed * 0.7548776662466927 % 1, draws)
        head = {"draw": from_numpy(draws), "label": from_numpy(label_codes.view(np.int32)), "value": batch.columns[0]}
        if self.settings.weight:
            head["weight"] = batch.columns[self._first_feature_column - 1]
            weights = doubles_of(head["weight"])
            np.add.at(self.label_weights, label_codes, weights)
            np.add.at(self._root_weights, (weights > 0).view(np.uint8), np.where(weights > 0, np.sqrt(weights), 1))
        if self.settings.loss == "poisson":
            counts = doubles_of(batch.columns[0])
            _refuse(batch, self.target.name, counts, counts < 0, "--loss poisson needs a target of 0 or more")

        numbers = Numbers([head[part] for part in self.head] + encoded.numbers)
        for number, values in zip(self.encoder.numbers, encoded.numbers, strict=True) if self.grow else ():
            number.learn(values)
        entries = [group.entries(each, self.grow) for group, each in zip(self.groups, encoded.groups, strict=True)]
        codes = [np.diff(each.starts).astype(np.uint32) if len(each.starts) else each.codes for each in entries]
        paired = [each for each in entries if len(each.starts)]
        bounds = 2 * sum((each.starts for each in paired), start=np.zeros(1, np.int64))
        with self.store.appending(batch.rows, np.diff(bounds) if paired else None) as (records, tails):
            scratch = np.empty(TILE), np.empty((ABREAST, TILE), np.float32)
            pack_numbers(numbers.table, self.offsets, 1 / self.units, records, self._sums, *scratch)
            pack_codes(np.array([address_of(each) for each in codes], np.int64), records, len(self.names), scratch[1])
            for each in paired:
                pack_pairs(*each, bounds[:-1], tails, tails.view(np.uint32))
            if self.store.words > self.doubles_at:
                doubles = np.stack([doubles_of(array) for array in numbers.arrays], axis=1)
                records.view(np.uint32)[:, self.doubles_at :] = doubles.view(np.uint32)
        if len(words_at := np.flatnonzero(~np.isfinite(self._sums[SQUARES]) | np.isinf(self.offsets))):
            raise refuse_extremes([self.names[words_at[0]]], [numbers.arrays[words_at[0]]], batch.locate)


def _refuse(batch: Batch, column: str, values: Doubles, wrong: np.ndarray, rule: str) -> None:
    if wrong.any():
        row = int(wrong.argmax())
        found = "a gap" if math.isnan(values[row]) else f"{values[row]:g}"
        raise DataError(f"{batch.locate(row)}, column {quoted(column)}: {rule}, not {found}")
