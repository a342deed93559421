"""A column of names, each with a weight."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa

from sgdcli.kernels.arrays import UNSEEN, Codes, Doubles2, Floats, Ints
from sgdcli.read.arrays import without_point_zero
from sgdcli.read.batch import Kind, Request, Survey
from sgdcli.settings.training import Settings
from sgdcli.terms.base import TRAINING_ONLY, Arrays, Entries, SparseTerm, Term
from sgdcli.terms.expression import Cell, Expression, Lookup
from sgdcli.terms.vocabulary import Hashed, Vocabulary
from sgdcli.wording import quoted

BUCKETS = 1 << 18  # weights shared by the values past --max-categories. Models depend on it: it cannot change


@dataclass
class Category(SparseTerm):
    """One feature for each value. A gap is a value too, the empty one.

    Once training is over, a new value that differs from just one known value only in case or width is that value.
    A subclass gives other values through `requests` and `encode`, and says the same in `key`.
    """

    kind = "category"
    heading = "categories"
    limit: int
    numbered: list[str] = field(default_factory=list)  # its columns that hold numbers, where 7.0 is 7
    hashed: bool = False  # more than `limit` values came
    any_case: int = 0  # how many of the values are known in other letter case: those of finished runs
    novelty: float = 0.0  # the share of new entries that are expected to be unseen
    named_entries: int = field(default=0, metadata=TRAINING_ONLY)  # that came before the vocabulary was full
    vocabulary: Vocabulary = field(default_factory=Vocabulary)

    @property
    def requests(self) -> list[Request]:
        return [(self.name, Kind.TEXT)]

    @property
    def size(self) -> int:
        return self.vocabulary.size + BUCKETS * self.hashed

    def text(self, columns: Arrays, name: str) -> pa.Array:
        return without_point_zero(columns[name, Kind.TEXT]) if name in self.numbered else columns[name, Kind.TEXT]

    def cell(self, name: str) -> Cell:
        return Cell(name, Kind.TEXT, name in self.numbered)

    def encode(self, columns: Arrays) -> Any:
        return Hashed.of(self.text(columns, self.name))

    def key(self) -> Expression:
        return self.cell(self.name)

    def transform(self, encoded: Any, learning: bool) -> Entries:
        return Entries(self.codes(encoded, learning))

    def codes(self, values: Hashed, learning: bool) -> Codes:
        if learning and self.vocabulary.size < self.limit:
            codes = self._learn(values)
            full = self.vocabulary.size == self.limit
            self.named_entries += int((codes == self.limit - 1).argmax()) + 1 if full else len(codes)
        else:
            codes = self.vocabulary.find(values, self.any_case)
        if self.vocabulary.size == self.limit and (learning or self.hashed) and (late := codes == UNSEEN).any():
            self.hashed = True
            codes[late] = self.limit + (values.row_keys()[late] >> np.uint64(32)) % BUCKETS
        return codes

    def _learn(self, values: Hashed) -> Codes:
        if not self.any_case:
            return self.vocabulary.learn(values, self.limit)
        codes = self.vocabulary.find(values, self.any_case)
        if len(new := np.flatnonzero(codes == UNSEEN)):
            codes[new] = self.vocabulary.learn(values.at(new), self.limit)
        return codes

    def settle(self, scaled: bool) -> None:
        self.any_case = self.vocabulary.size

    def for_shard(self) -> Self:
        """A shard names every value that it meets: only the whole input can tell which come too late for a name."""
        return replace(self, limit=UNSEEN, any_case=0, vocabulary=Vocabulary())

    def merge(self, later: Self) -> None:
        """In shard order, values get the codes that one machine would give them."""
        if self.vocabulary.size < self.limit:  # repeats, which prove that the column is no id
            self.named_entries += later.named_entries - later.vocabulary.size
        self.codes(later.vocabulary.hashed(), learning=True)

    def codes_of(self, shards: Self) -> Codes:
        return self.codes(shards.vocabulary.hashed(), learning=False)

    def count(self, counts: Floats, rows: int) -> None:
        """Good and Turing: new rows bring unseen values about as often as these had values that came only once."""
        super().count(counts, rows)
        self.novelty = float(np.count_nonzero((counts > 0) & (counts < 1.5)) / max(counts.sum(), 1))

    @property
    def unknown_share(self) -> float:
        return self.novelty

    def feature_name(self, value: str) -> str:
        return f"{self.name}={value}"

    def feature_names(self, features: Ints) -> list[str]:
        named = self.vocabulary.size
        values = iter(self.vocabulary.values().copied(features[features < named]).strings())
        return [
            self.feature_name(next(values)) if code < named else f"{self.name}#{code - named}"
            for code in features.tolist()
        ]

    def expression(self, coef: Doubles2) -> Expression:
        return Lookup(self.key(), self.vocabulary.values().strings(), coef, any_case=bool(self.any_case))

    def warnings(self) -> list[str]:
        too_many = f"has more than --max-categories {self.limit:,} values; later ones share weights"
        return [f"column {quoted(self.name)} {too_many}"] * self.hashed


def category_terms(name: str, survey: Survey, settings: Settings) -> list[Term]:
    return [Category(name, settings.max_categories, [name] * (survey.kind is Kind.NUMBER))]
