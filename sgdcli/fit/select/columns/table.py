"""A sample of the stored rows, column by column."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sgdcli.fit.load.data import Data
from sgdcli.fit.load.rows import Rows
from sgdcli.fit.select.keys import give_fold_keys
from sgdcli.kernels.arrays import Codes, Doubles, Doubles2, Floats2
from sgdcli.kernels.order import FOLD_KEY
from sgdcli.terms.base import SparseTerm
from sgdcli.terms.number import Number

MOST_ROWS, MOST_SLOTS, FEWEST_ROWS = 1 << 15, 1 << 21, 1000  # it takes a few hundredths of a second to look at them
MOST_CLASSES = 8  # the commonest stand for all


@dataclass(frozen=True)
class Table:
    data: Data
    sample: Rows
    records: Floats2  # in the input's order

    @classmethod
    def of(cls, data: Data) -> "Table":
        sample = data.rows.sample(max(min(MOST_ROWS, MOST_SLOTS // data.rows.store.slots), FEWEST_ROWS))
        return cls(data, sample, np.concatenate(list(sample.store.chunks())))

    def __len__(self) -> int:
        return len(self.records)

    @cached_property
    def _columns(self) -> Floats2:
        return np.ascontiguousarray(self.records.T)

    @cached_property
    def _sorted(self) -> Floats2:
        return np.sort(self._columns[: self.sample.layout.numeric])

    def values(self, number: Number) -> Doubles:
        return self.at(self.sample.layout.slot(number))

    def at(self, slot: int) -> Doubles:
        return self.sample.sums.values(self._columns[slot], slot)

    def ordered(self, number: Number) -> Doubles:
        """Its values, ascending and without gaps."""
        slot = self.sample.layout.slot(number)
        return self.sample.sums.values(self._sorted[slot, : np.searchsorted(self._sorted[slot], np.nan)], slot)

    def codes(self, term: SparseTerm) -> Codes:
        return self._columns[self.sample.layout.slot(term)].view(np.uint32)

    @cached_property
    def halves(self) -> np.ndarray:
        """Which of two folds each row is in."""
        give_fold_keys(self.sample)
        keys = self.sample.store.column(FOLD_KEY)
        return keys < np.median(np.nan_to_num(keys))

    @cached_property
    def targets(self) -> Doubles2:
        """[row, 1] values; or [row, class], 1 for the row's own and else 0."""
        layout, target = self.sample.layout, self.data.target
        if not target.classes:
            return self.at(layout.value)[:, None]
        classes = np.array(target.class_numbers(self.data.labels))[self._columns[layout.label].astype(int)]
        commonest = np.argsort(-np.bincount(classes), kind="stable")[: min(target.outputs, MOST_CLASSES)]
        return (classes[:, None] == commonest).astype(float)
