"""The dense term: one feature that every row has."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from sgdcli.kernels.arrays import Doubles, Doubles2, Ints
from sgdcli.read import arrays
from sgdcli.read.arrays import doubles_of
from sgdcli.read.batch import Kind, Request, Survey
from sgdcli.settings.training import Settings
from sgdcli.terms.base import Arrays, Term
from sgdcli.terms.expression import Cell, Expression
from sgdcli.terms.limits import in_words, limited, limited_expression

LEVELS = (0, 0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 1)


@dataclass
class Number(Term):
    """(value - centre) / scale. A gap gets the mean, and a second feature if training had gaps.

    A subclass gives other values through `requests` and `encode`, and says the same in `value`.
    """

    kind = "number"
    heading = "numbers"
    mean: float = 0.0
    centre: float = 0.0
    scale: float = 0.0  # 0 while the column has been constant: its feature is then 0
    gap_share: float = 0.0
    quantiles: list[float] = field(default_factory=list)  # in training, at LEVELS; none in a model of format 1
    limits: list[float] = field(default_factory=list)  # none, unless training had far values
    reach: list[float] = field(default_factory=list)  # if it has a curve: the range that its values are held within
    present: bool = False  # it has had a value
    dormant: bool = False  # it had none in training, so it might hold anything, and is not looked at

    @property
    def requests(self) -> list[Request]:
        return [(self.name, Kind.RAW if self.dormant else Kind.NUMBER)]

    @property
    def size(self) -> int:
        return 1 + bool(self.gap_share)

    @property
    def factor(self) -> float:
        return 1 / (self.scale * self.penalty**0.5) if self.scale else 0.0

    @property
    def skew(self) -> float:
        """Its scale over the spread of its ordinary values. Its weight may have to be as many times the usual size."""
        ordinary = self.quantiles[2:-2]
        return self.scale / (ordinary[-1] - ordinary[0]) if len(set(ordinary)) > 3 else 0.0  # not if it is mostly 0

    def encode(self, columns: Arrays) -> pa.Array:
        values = columns[self.requests[0]]
        return arrays.from_numpy(np.zeros(len(values), np.uint8)) if self.dormant else values

    def transform(self, encoded: pa.Array, learning: bool) -> pa.Array:
        return arrays.from_numpy(self._limited(doubles_of(encoded))) if self.limits or self.reach else encoded

    def _limited(self, values: Doubles) -> Doubles:
        values = limited(values, self.limits)
        return values.clip(self.reach[0], self.reach[1]) if self.reach else values

    def value(self) -> Expression:
        return Cell(self.name, Kind.NUMBER)

    def scaled(self, values: Doubles) -> Doubles:
        """The feature, with every digit. The kernels compute the same, for all numbers at once."""
        values = self._limited(values)
        return (np.where(np.isnan(values), self.mean, values) - self.centre) * self.factor

    def factors(self) -> Doubles:
        return np.array([self.factor, 1.0][: self.size])

    def spreads(self) -> Doubles:
        return np.sqrt((1 - self.gap_share) * np.array([1, self.gap_share][: self.size])) * [self.scale, 1][: self.size]

    def feature_names(self, features: Ints) -> list[str]:
        return [f"{self.name} is missing" if feature else self.name for feature in features]

    def contribution(self, transformed: pa.Array, coef: Doubles2, outputs: Ints) -> Doubles:
        amounts = doubles_of(transformed)
        amounts -= self.mean
        amounts *= coef[:, 0][outputs]
        np.copyto(amounts, coef[:, 1:].sum(axis=1)[outputs], where=np.isnan(amounts))
        return amounts

    def limited_value(self) -> Expression:
        value = limited_expression(self.value(), self.limits)
        return value.clip(*self.reach) if self.reach else value

    def expression(self, coef: Doubles2) -> Expression:
        slopes = coef[:, 0]
        return ((self.limited_value() - self.centre) * slopes).fill(
            slopes * (self.mean - self.centre) + coef[:, 1:].sum(axis=1)
        )

    @property
    def unknown_share(self) -> float:
        return self.gap_share

    def summary(self) -> list[tuple[str, str]]:
        gaps = [("with gaps", f"{self.name} ({self.gap_share:.2%})")] if self.gap_share else []
        far = [("far values", f"{self.name} is {limit}") for limit in in_words(self.limits, self.spelled)]
        return [(self.heading if self.scale else "constant", self.name), *gaps, *far]

    def spelled(self, value: float) -> str:
        return f"{value:.6g}"


def number_terms(name: str, survey: Survey, settings: Settings) -> list[Term]:
    return [Number(name)]
