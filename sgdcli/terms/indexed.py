"""The numbered features of a LIBSVM file, or of a column of sparse vectors."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pyarrow as pa

from sgdcli.kernels.arrays import UNSEEN, Codes, Doubles, Doubles2, Ints
from sgdcli.kernels.tails import add_squares
from sgdcli.read.arrays import values_of
from sgdcli.read.batch import Kind, Request, Survey
from sgdcli.settings.training import Settings
from sgdcli.terms.base import TRAINING_ONLY, Arrays, Entries, SparseTerm, Term
from sgdcli.terms.expression import Cell, Expression, Lookup
from sgdcli.terms.views import Texts
from sgdcli.terms.vocabulary import Hashed, Vocabulary

DIRECT = 1 << 16  # so many unused features cost a few megabytes, and spare the looking up of each index


@dataclass
class Indexed(SparseTerm):
    """Each feature is divided by its typical size, and none is centred.

    A feature's number is its index, until a large index comes. From then on a vocabulary numbers those that occur.
    """

    kind = "indexed"
    heading = "sparse"
    stored_as = "pairs"
    scales: Doubles = field(default_factory=lambda: np.zeros(0))  # 0 for a feature that has not had a value
    # Of the rows that are being learned from, each feature's count of values and their sum of squares:
    moments: Doubles2 = field(default_factory=lambda: np.zeros((2, 0)), metadata=TRAINING_ONLY)
    known: int = 0
    direct: int = field(default=DIRECT, metadata=TRAINING_ONLY)  # the first index that is large
    vocabulary: Vocabulary = field(default_factory=Vocabulary)  # of all the indexes, or of none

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
        if not learning:
            return encoded._replace(codes=self._find(encoded.codes))
        codes = self._learn(encoded.codes)
        add_squares(codes, encoded.values, *self.moments)
        return encoded._replace(codes=codes)

    def indexes(self) -> Codes:
        """Of each feature."""
        if self.vocabulary.size:
            return self.vocabulary.values().text.view(np.uint32)
        return np.arange(self.known, dtype=np.uint32)

    def _find(self, indexes: Codes) -> Codes:
        if self.vocabulary.size:
            return self.vocabulary.find(_hashed(indexes))
        return np.where(indexes < self.known, indexes, np.uint32(UNSEEN))

    def _learn(self, indexes: Codes) -> Codes:
        """The numbers depend on the order of the entries, and not on how they are cut into batches."""
        if not self.vocabulary.size:
            if _span(indexes) <= (large := max(self.direct, self.known)):
                self._grow(_span(indexes))
                return indexes
            self._grow(_span(indexes[: (indexes >= large).argmax()]))
            self.vocabulary.learn(_hashed(self.indexes()), UNSEEN)
        codes = self.vocabulary.learn(_hashed(indexes), UNSEEN)
        self._grow(self.vocabulary.size)
        return codes

    def _grow(self, size: int) -> None:
        self.known = max(self.known, size)
        if self.known > (room := self.moments.shape[1]):
            self.moments = np.pad(self.moments, [(0, 0), (0, 2 * self.known - room)])

    def for_shard(self) -> Self:
        """A shard lists its indexes in the order in which they came, for `merge` to go through."""
        return replace(self, known=0, direct=0, moments=np.zeros((2, 0)), vocabulary=Vocabulary())

    def merge(self, later: Self) -> None:
        codes = self._learn(later.indexes())
        self.moments[:, codes] += later.moments[:, : later.known]

    def codes_of(self, shards: Self) -> Codes:
        return self._find(shards.indexes())

    def settle(self, scaled: bool) -> None:
        """Gives a scale to each feature that has had its first values: their root mean square."""
        counts, squares = self.moments[:, : self.known]
        scales = np.pad(self.scales, (0, self.known - len(self.scales)))
        self.scales = np.where(scales > 0, scales, np.sqrt(squares / np.maximum(counts, 1)) if scaled else 1.0)

    def units(self) -> Doubles:
        return self.scales

    def expression(self, coef: Doubles2) -> Expression:
        return Lookup(Cell(self.name, Kind.PAIRS), self.indexes().tolist(), coef)

    def feature_names(self, features: Ints) -> list[str]:
        return list(map(str, self.indexes()[features].tolist()))


def _span(indexes: Codes) -> int:
    return int(indexes.max()) + 1 if len(indexes) else 0


def _hashed(indexes: Codes) -> Hashed:
    """Each index is spelled by its four bytes."""
    bounds = np.arange(0, 4 * len(indexes) + 1, 4)
    return Hashed.of_texts(Texts(indexes.view(np.uint8), bounds[:-1], bounds[1:]))


def indexed_terms(name: str, survey: Survey, settings: Settings) -> list[Term]:
    return [Indexed(name)]
