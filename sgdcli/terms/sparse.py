"""What all groups of sparse features have in common, and those that come from numbers."""

import itertools
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pyarrow as pa

from sgdcli.kernels.arrays import UNSEEN, Codes, Doubles, Ints
from sgdcli.kernels.tails import add_squares
from sgdcli.read.arrays import doubles_of, values_of
from sgdcli.read.batch import Kind, Request
from sgdcli.terms.numbers import Arrays

ONE_A_ROW = np.empty(0, np.int64)
ALL_ONES = np.empty(0)


class Entries(NamedTuple):
    """A batch's features within one group. Row i has codes[starts[i]:starts[i + 1]]."""

    codes: Codes
    starts: Ints = ONE_A_ROW
    values: Doubles = ALL_ONES


@dataclass
class Group(ABC):
    """Features of which a row has only a few. A group only grows at its end."""

    # How training stores it: one code in each record, pairs in each record's tail, or not at all.
    stored_as: ClassVar[str]
    name: str

    @property
    @abstractmethod
    def size(self) -> int: ...

    @property
    @abstractmethod
    def requests(self) -> list[Request]: ...

    @abstractmethod
    def encode(self, columns: Arrays) -> Any:
        """The work that needs no state, for the reading threads."""

    @abstractmethod
    def entries(self, encoded: Any, learning: bool) -> Entries:
        """While learning, the group grows to hold what is new."""

    @abstractmethod
    def feature_names(self) -> list[str]: ...

    def merge(self, other: Self) -> None:  # noqa: B027
        """Adds the sums that a copy has made over other rows."""

    def settle(self, scaled: bool) -> None:  # noqa: B027
        """Called once the training rows have been read."""

    def factors(self) -> Doubles | float:
        """A feature is its entry's value times this."""
        return 1.0


@dataclass
class Bins(Group):
    """Which stretch between edges a number is in. A value on an edge is in the one above; a gap is in none."""

    stored_as = "nothing"
    edges: list[float] = field(default_factory=list)

    @property
    def size(self) -> int:
        return len(self.edges) + 1

    @property
    def requests(self) -> list[Request]:
        return [(self.name, Kind.NUMBER)]

    def encode(self, columns: Arrays) -> Entries:
        values = doubles_of(columns[self.name, Kind.NUMBER])
        return Entries(
            np.where(np.isnan(values), UNSEEN, np.searchsorted(self.edges, values, "right")).astype(np.uint32)
        )

    def entries(self, encoded: Entries, learning: bool) -> Entries:
        return encoded

    def feature_names(self) -> list[str]:
        bounds = [-np.inf, *self.edges, np.inf]
        return [f"{self.name} in [{low:.15g}, {high:.15g})" for low, high in itertools.pairwise(bounds)]


def bin_edges(values: Doubles, bins: int) -> list[float]:
    """Of bins with about equal counts. A value that fills a bin alone leaves the other bins to the other values."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    totals, edges, done = np.cumsum(counts), [], 0
    for left in range(bins, 1, -1):
        if len(distinct) < 3:
            break
        last = int(np.searchsorted(totals, done + (totals[-1] - done) / left))
        if last and totals[last - 1] > done and counts[last] > (totals[-1] - done) / left:
            last -= 1  # a common value starts a bin of its own
        if last + 1 >= len(distinct):
            break
        edges.append(_round_number_between(distinct[last], distinct[last + 1]))
        done = totals[last]
    return edges


def _round_number_between(low: float, high: float) -> float:
    """Well clear of both, so that rounding cannot move a value across it."""
    candidates = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(1, 18))
    return next(edge for edge in candidates if abs(edge - (low + high) / 2) <= (high - low) / 4)


@dataclass
class Indexed(Group):
    """The numbered features of a LIBSVM file. Each is divided by its typical size, and none is centred."""

    stored_as = "pairs"
    scales: Doubles = field(default_factory=lambda: np.zeros(0))  # 0 for a feature that has not had a value
    # Of the rows that are being learned from:
    counts: Doubles = field(default_factory=lambda: np.zeros(0), metadata={"saved": False})
    squares: Doubles = field(default_factory=lambda: np.zeros(0), metadata={"saved": False})
    known: int = 0

    @property
    def size(self) -> int:
        return self.known

    @property
    def requests(self) -> list[Request]:
        return [(self.name, Kind.PAIRS)]

    def encode(self, columns: Arrays) -> Entries:
        rows = columns[self.name, Kind.PAIRS]
        starts = values_of(rows.offsets).astype(np.int64)
        pairs: pa.StructArray = rows.values[int(starts[0]) : int(starts[-1])]
        return Entries(values_of(pairs.field(0)).view(np.uint32), starts - starts[0], values_of(pairs.field(1)))

    def entries(self, encoded: Entries, learning: bool) -> Entries:
        codes, _, values = encoded
        if not learning:
            return encoded._replace(codes=np.where(codes < self.known, codes, np.uint32(UNSEEN)))
        self._grow(int(codes.max()) + 1 if len(codes) else 0)
        add_squares(codes, values, self.counts, self.squares)
        return encoded

    def _grow(self, size: int) -> None:
        self.known = max(self.known, size)
        if self.known > len(self.counts):
            more = (0, 2 * self.known - len(self.counts))
            self.counts, self.squares = np.pad(self.counts, more), np.pad(self.squares, more)

    def merge(self, other: Self) -> None:
        self._grow(other.known)
        known = min(other.known, len(other.counts))
        self.counts[:known] += other.counts[:known]
        self.squares[:known] += other.squares[:known]

    def settle(self, scaled: bool) -> None:
        """Gives a scale to each feature that has had its first values: their root mean square."""
        sizes = np.sqrt(self.squares[: self.known] / np.maximum(self.counts[: self.known], 1))
        scales = np.pad(self.scales, (0, self.known - len(self.scales)))
        self.scales = np.where(scales > 0, scales, sizes if scaled else 1.0)

    def factors(self) -> Doubles | float:
        return np.divide(1, self.scales, out=np.zeros(self.known), where=self.scales > 0)

    def feature_names(self) -> list[str]:
        return [str(number) for number in range(self.known)]
