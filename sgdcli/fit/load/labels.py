"""The target's values, each with a code, and the rows that have it."""

import numpy as np
import pyarrow as pa

from sgdcli.errors import DataError
from sgdcli.kernels.arrays import UNSEEN, Codes
from sgdcli.read.arrays import doubles_of
from sgdcli.terms.target import MOST_CLASSES, Target, label_value
from sgdcli.terms.vocabulary import Hashed, Vocabulary
from sgdcli.wording import quoted

NO_LABEL = MOST_CLASSES  # the code of every row of a regression


class Labels:
    def __init__(self, target: Target, may_regress: bool) -> None:
        self._target, self._may_regress = target, may_regress
        self._vocabulary = Vocabulary()
        self._values = np.zeros(MOST_CLASSES + 1)  # as the reader understood each label
        self.too_many = False
        self.counts = np.zeros(MOST_CLASSES + 1, np.int64)
        self.weights = np.zeros(MOST_CLASSES + 1)  # the sum of its rows' weights

    def __len__(self) -> int:
        return self._vocabulary.size

    def codes(self, hashed: Hashed | None, targets: pa.Array) -> Codes:
        """`hashed` spells the targets, unless they are only numbers to regress."""
        known = len(self)
        codes = self._learn(hashed, len(targets))
        self.counts += np.bincount(codes, minlength=len(self.counts))
        if len(self) > known and self._target.numeric:
            self._values[codes] = doubles_of(targets)
        return codes

    def _learn(self, hashed: Hashed | None, rows: int) -> Codes:
        if hashed is None or self.too_many:
            return np.full(rows, NO_LABEL, np.uint32)
        codes = self._vocabulary.learn(hashed, MOST_CLASSES)
        self.too_many = len(self) == MOST_CLASSES and UNSEEN in codes
        if self.too_many and not self._may_regress:
            raise DataError(
                f"column {quoted(self._target.name)} has more than {MOST_CLASSES:,} classes.{self._target.advice}"
            )
        return np.minimum(codes, NO_LABEL) if self.too_many else codes

    def names(self) -> list[str]:
        """By code, as they were written. A number such as 1,5 or $3 is spelled again, so that its value shows."""
        names = self._vocabulary.values().strings()
        if not self._target.numeric:
            return names
        pairs = zip(names, self._values.tolist(), strict=False)
        return [name if label_value(name) == value else repr(value) for name, value in pairs]

    def merge(self, later: "Labels") -> Codes:
        """Returns our code for each of theirs."""
        codes = np.full(MOST_CLASSES + 1, NO_LABEL, np.uint32)
        codes[: len(later)] = self._learn(later._vocabulary.hashed(), len(later))
        self._values[codes] = later._values
        np.add.at(self.counts, codes, later.counts)
        np.add.at(self.weights, codes, later.weights)
        return codes
