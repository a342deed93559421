"""The numbered features of a LIBSVM file."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pyarrow as pa

from sgdcli.kernels.arrays import UNSEEN, Doubles, Doubles2, Ints
from sgdcli.kernels.tails import add_squares
from sgdcli.read.arrays import values_of
from sgdcli.read.batch import Kind, Request, Survey
from sgdcli.settings.training import Settings
from sgdcli.terms.base import UNSAVED, Arrays, Entries, SparseTerm, Term
from sgdcli.terms.expression import Cell, Expression, Lookup


@dataclass
class Indexed(SparseTerm):
    """Each feature is divided by its typical size, and none is centred."""

    kind = "indexed"
    heading = "sparse"
    stored_as = "pairs"
    scales: Doubles = field(default_factory=lambda: np.zeros(0))  # 0 for a feature that has not had a value
    # Of the rows that are being learned from, each feature's count of values and their sum of squares:
    moments: Doubles2 = field(default_factory=lambda: np.zeros((2, 0)), metadata=UNSAVED)
    known: int = 0

    @property
    def requests(self) -> list[Request]:
        return [(self.name, Kind.PAIRS)]

    @property
    def size(self) -> int:
        return self.known

    def encode(self, columns: Arrays) -> Entries:
        rows = columns[self.name, Kind.PAIRS]
        starts = values_of(rows.offsets).astype(np.int64)
        pairs: pa.StructArray = rows.values[int(starts[0]) : int(starts[-1])]
        return Entries(values_of(pairs.field(0)).view(np.uint32), starts - starts[0], values_of(pairs.field(1)))

    def transform(self, encoded: Entries, learning: bool) -> Entries:
        codes, _, values = encoded
        if not learning:
            return encoded._replace(codes=np.where(codes < self.known, codes, np.uint32(UNSEEN)))
        self._grow(int(codes.max()) + 1 if len(codes) else 0)
        add_squares(codes, values, *self.moments)
        return encoded

    def _grow(self, size: int) -> None:
        self.known = max(self.known, size)
        if self.known > (room := self.moments.shape[1]):
            self.moments = np.pad(self.moments, [(0, 0), (0, 2 * self.known - room)])

    def merge(self, later: Self) -> None:
        self._grow(later.known)
        theirs = later.moments[:, : later.known]
        self.moments[:, : theirs.shape[1]] += theirs

    def settle(self, scaled: bool) -> None:
        """Gives a scale to each feature that has had its first values: their root mean square."""
        counts, squares = self.moments[:, : self.known]
        scales = np.pad(self.scales, (0, self.known - len(self.scales)))
        self.scales = np.where(scales > 0, scales, np.sqrt(squares / np.maximum(counts, 1)) if scaled else 1.0)

    def units(self) -> Doubles:
        return self.scales

    def expression(self, coef: Doubles2) -> Expression:
        return Lookup(Cell(self.name, Kind.PAIRS), list(range(self.known)), coef)

    def feature_names(self, features: Ints) -> list[str]:
        return list(map(str, features.tolist()))


def indexed_terms(name: str, survey: Survey, settings: Settings) -> list[Term]:
    return [Indexed(name)]
