"""Two columns that get features together."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pyarrow as pa

from sgdcli.errors import UsageError
from sgdcli.kernels.arrays import Doubles, Doubles2
from sgdcli.kernels.tails import add_squares
from sgdcli.read import arrays
from sgdcli.read.arrays import doubles_of
from sgdcli.read.batch import Kind, Request, Survey
from sgdcli.terms.base import TRAINING_ONLY, Arrays, Entries, Term
from sgdcli.terms.category import Category
from sgdcli.terms.expression import Call, Cell, Expression
from sgdcli.terms.number import Number
from sgdcli.terms.vocabulary import Hashed
from sgdcli.wording import quoted

JOINT = "\x1f"  # between the two values of a pair


@dataclass
class Product(Number):
    """Of two columns' distances from typical values. That keeps it apart from the columns themselves."""

    kind = "product"
    heading = "crosses"
    origins: dict[str, float] = field(default_factory=dict)  # by column; one column is squared

    @property
    def requests(self) -> list[Request]:
        return [(name, Kind.NUMBER) for name in self.origins]

    def encode(self, columns: Arrays) -> pa.Array:
        distances = [doubles_of(columns[name, Kind.NUMBER]) - origin for name, origin in self.origins.items()]
        with np.errstate(all="ignore"):  # an infinity is reported later
            return arrays.from_numpy(distances[0] * distances[-1])

    def value(self) -> Expression:
        distances = [Cell(name, Kind.NUMBER) - origin for name, origin in self.origins.items()]
        return distances[0] * distances[-1]


@dataclass
class Pair(Category):
    """One feature for each pair of two categories' values."""

    kind = "pair"
    heading = "crosses"
    pair: list[str] = field(default_factory=list)

    @property
    def requests(self) -> list[Request]:
        return [(name, Kind.TEXT) for name in self.pair]

    def encode(self, columns: Arrays) -> Hashed:
        return Hashed.of(arrays.joined([arrays.decoded(self.text(columns, name)) for name in self.pair], JOINT))

    def key(self) -> Expression:
        return Call("join", (self.cell(self.pair[0]), JOINT, self.cell(self.pair[1])))

    def feature_name(self, value: str) -> str:
        return f"{self.name}={value.replace(JOINT, ':')}"


@dataclass
class Slopes(Category):
    """One feature for each value of a category: a number's distance from a typical value, or 0 for a gap."""

    kind = "slopes"
    heading = "crosses"
    stored_as = "pairs"
    category: str = ""
    number: str = ""
    origin: float = 0.0
    scale: float = 0.0  # the distances' root mean square
    moments: Doubles = field(default_factory=lambda: np.zeros(2), metadata=TRAINING_ONLY)

    @property
    def requests(self) -> list[Request]:
        return [(self.category, Kind.TEXT), (self.number, Kind.NUMBER)]

    def encode(self, columns: Arrays) -> tuple[Hashed, Doubles]:
        distances = doubles_of(columns[self.number, Kind.NUMBER]) - self.origin
        return Hashed.of(self.text(columns, self.category)), np.where(np.isnan(distances), 0, distances)

    def key(self) -> Expression:
        return self.cell(self.category)

    def expression(self, coef: Doubles2) -> Expression:
        return super().expression(coef) * (Cell(self.number, Kind.NUMBER) - self.origin).fill(0.0)

    def transform(self, encoded: tuple[Hashed, Doubles], learning: bool) -> Entries:
        values, distances = encoded
        if learning:
            add_squares(np.zeros(len(distances), np.uint32), distances, self.moments[:1], self.moments[1:])
        return Entries(self.codes(values, learning), np.arange(len(distances) + 1), distances)

    def merge(self, later: Self) -> None:
        super().merge(later)
        self.moments = self.moments + later.moments

    def settle(self, scaled: bool) -> None:
        super().settle(scaled)
        self.scale = self.scale or (float(np.sqrt(self.moments[1] / max(self.moments[0], 1))) if scaled else 1.0)

    def units(self) -> Doubles:
        return np.full(self.size, self.scale)

    def feature_name(self, value: str) -> str:
        return f"{self.category}={value}*{_less(self.number, self.origin)}"


def halves(cross: str, names: Container[str]) -> tuple[str, str] | None:
    """Of A:B, where a name may itself have a colon."""
    splits = [(cross[:at], cross[at + 1 :]) for at, mark in enumerate(cross) if mark == ":"]
    return next((pair for pair in splits if all(name in names for name in pair)), None)


def cross_terms(cross: str, terms: Mapping[str, list[Term]], surveys: Mapping[str, Survey], limit: int) -> list[Term]:
    """`terms` are those of each column and of each part of a date. A part's cross is made once the rows are read."""
    if not (pair := halves(cross, terms)):
        raise UsageError(f"--cross takes auto, or two columns other than the target as A:B, not {quoted(cross)}")
    kinds = {name: terms[name][0].kind if terms[name] else None for name in pair}
    for name, kind in kinds.items():
        if kind == "trend":
            raise UsageError(f"--cross takes a part of a date, such as {quoted(name + '.month')}, not the whole of it")
        if kind not in ("number", "category", "date_part"):
            raise UsageError(f"--cross needs numbers or categories. Name {quoted(name)} in --categorical or --numeric.")
    if "date_part" in kinds.values():
        return []
    origins = {name: _typical_value(surveys[name]) for name in pair if kinds[name] == "number"}
    numbered = [name for name in pair if name not in origins and surveys[name].kind is Kind.NUMBER]
    if not origins:
        return [Pair(cross, limit, numbered, pair=list(pair))]
    if all(name in origins for name in pair):
        return [Product("*".join(_less(name, origins[name]) for name in pair), origins=origins)]
    category, number = sorted(pair, key=origins.__contains__)
    return [Slopes(cross, limit, numbered, category=category, number=number, origin=origins[number])]


def _less(name: str, origin: float) -> str:
    return f"({name}{-origin:+.15g})" if origin else name


def _typical_value(survey: Survey) -> float:
    """A round number near the mean."""
    values = doubles_of(survey.values) if survey.kind is Kind.NUMBER else np.zeros(0)
    values = values[np.isfinite(values)]
    if not len(values) or not values.std():
        return 0.0
    return round(float(values.mean()), -int(np.floor(np.log10(values.std())))) + 0.0
