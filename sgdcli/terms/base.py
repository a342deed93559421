"""A term is one readable part of a model: some columns, and the features that are made of them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
import pyarrow as pa

from sgdcli.kernels.arrays import UNSEEN, Codes, Doubles, Doubles2, Floats, Ints
from sgdcli.read.batch import Request
from sgdcli.terms.expression import Expression

Arrays = Mapping[Request, pa.Array]
KINDS: dict[str, type["Term"]] = {}  # by the name that a model file knows them by
TRAINING_ONLY = {"saved": False}  # the metadata of a field that is not saved


@dataclass
class Term(ABC):
    """Its fields are its saved form: JSON values, arrays or a vocabulary.

    A subclass is either a `Number`, which every row has a value of, or a `SparseTerm`.
    Where a method takes `coef`, that is [output, feature] for this term's features, in their own units.
    """

    kind: ClassVar[str]
    heading: ClassVar[str]  # of its line in the summary
    name: str
    penalty: float = field(default=1.0, kw_only=True)  # its L2 strength as a multiple of alpha; L1's is the root

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            KINDS[cls.kind] = cls

    @property
    @abstractmethod
    def requests(self) -> list[Request]:
        """The columns that it reads, each with the form that it wants."""

    @property
    def columns(self) -> list[str]:
        return list(dict(self.requests))

    @property
    @abstractmethod
    def size(self) -> int:
        """How many features it has."""

    @abstractmethod
    def encode(self, columns: Arrays) -> Any:
        """The work on a batch that changes nothing, and so runs on the reading threads."""

    def transform(self, encoded: Any, learning: bool) -> Any:
        """A number's values, or a sparse term's `Entries`. Batches come in order while `learning`."""
        return encoded

    def merge(self, later: Self) -> None:  # noqa: B027
        """Adds what a copy has learned from other rows."""

    def settle(self, scaled: bool) -> None:  # noqa: B027
        """Called once the training rows have been read."""

    def units(self) -> Doubles:
        """What each feature is divided by in training. 0 for one that has never varied."""
        return np.ones(self.size)

    def factors(self) -> Doubles:
        """What each is multiplied by. Half a feature needs twice the weight, and so pays four times the L2."""
        units = self.units() * self.penalty**0.5
        return np.divide(1, units, out=np.zeros(len(units)), where=units > 0)

    @abstractmethod
    def spreads(self) -> Doubles:
        """Each feature's standard deviation over the training rows, in its own units."""

    @abstractmethod
    def feature_names(self, features: Ints) -> list[str]: ...

    @abstractmethod
    def contribution(self, transformed: Any, coef: Doubles2, outputs: Ints) -> Doubles:
        """What it adds to each row's score. `outputs` says which score, for each row or for all."""

    def usual_contribution(self, coef: Doubles2) -> Doubles:
        """For each output, the mean of `contribution` over the training rows. A reason is measured from it."""
        return np.zeros(len(coef))

    @abstractmethod
    def expression(self, coef: Doubles2) -> Expression: ...

    @property
    def unknown_share(self) -> float:
        """Of the values of new rows, how many should be gaps, or unseen in training. 1 if any share is ordinary."""
        return 1.0

    def summary(self) -> list[tuple[str, str]]:
        """The summary's headings that it is listed under, and how."""
        return [(self.heading, f"{self.name} ({self.size:,})")]

    def warnings(self) -> list[str]:
        return []


class Entries(NamedTuple):
    """A batch's features within one sparse term. A code is a feature's number there, or UNSEEN for none."""

    codes: Codes
    starts: Ints = np.empty(0, np.int64)  # row i has codes[starts[i]:starts[i + 1]]; empty if each row has one
    values: Doubles = np.empty(0)  # empty if all are 1

    def rows(self) -> Ints:
        """Which row each entry is in."""
        starts = self.starts
        return np.repeat(np.arange(len(starts) - 1), np.diff(starts)) if len(starts) else np.arange(len(self.codes))

    def amounts(self, coef: Doubles2, outputs: Ints) -> Doubles:
        """What each entry adds to its row's score."""
        if not (known := self.codes != UNSEEN).any():
            return np.zeros(len(known))
        amounts = coef[outputs[self.rows()] if len(outputs) > 1 else outputs, self.codes * known] * known
        return amounts * self.values if len(self.values) else amounts


@dataclass
class SparseTerm(Term):
    """Features of which a row has only a few. New ones join at the end."""

    # What a stored row holds of it: one code; (code, value) pairs; or nothing, as it is made from other terms' slots
    # by `edges` or `grids`.
    stored_as: ClassVar[Literal["code", "pairs", "edges", "grids"]] = "code"
    counted_rows: int = field(default=0, kw_only=True)
    counts: Floats = field(default_factory=lambda: np.zeros(0, np.float32), kw_only=True)  # rows with each feature

    @property
    def row_entries(self) -> int:
        """How many features a row has of it, besides those that are stored as pairs."""
        return int(self.stored_as != "pairs")

    def link(self, terms: Mapping[tuple[str, str], Term]) -> None:
        """Finds the terms that it is made from, by their kinds and names."""

    def count(self, counts: Floats, rows: int) -> None:
        """Takes note of how many of these training rows had each feature."""
        self.counts = counts + np.pad(self.counts, (0, len(counts) - len(self.counts)))
        self.counted_rows += rows

    def spreads(self) -> Doubles:
        shares = np.full(self.size, 1 / max(self.size, 1))  # for a feature that was never counted
        shares[: len(self.counts)] = np.minimum(self.counts / max(self.counted_rows, 1), 1)
        # Pairs have values of about one unit; the other features are 0 or 1.
        return np.sqrt(shares if self.stored_as == "pairs" else shares * (1 - shares)) * self.units()

    def contribution(self, transformed: Entries, coef: Doubles2, outputs: Ints) -> Doubles:
        amounts, starts = transformed.amounts(coef, outputs), transformed.starts
        return np.bincount(transformed.rows(), amounts, len(starts) - 1).astype(float) if len(starts) else amounts

    def usual_contribution(self, coef: Doubles2) -> Doubles:
        """Words and other pairs are measured from a row that has none."""
        counts = self.counts[:0] if self.stored_as == "pairs" else self.counts
        return coef[:, : len(counts)] @ counts / max(self.counted_rows, 1)

    def for_shard(self) -> Self:
        """The term for a worker that reads a part of the input."""
        return self

    def codes_of(self, shards: Self) -> Codes | None:
        """Our code for each of a merged shard's, unless they are the same."""
        return None
