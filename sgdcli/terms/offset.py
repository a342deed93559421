"""A number whose weight is not learned: it is 1."""

import sys
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyarrow as pa

from sgdcli.kernels.arrays import Doubles, Doubles2
from sgdcli.read import arrays
from sgdcli.read.arrays import doubles_of
from sgdcli.read.batch import Batch, Kind, Request
from sgdcli.settings.training import Settings
from sgdcli.terms.base import Arrays, Term
from sgdcli.terms.expression import Cell, Expression
from sgdcli.terms.number import Number
from sgdcli.terms.target import refuse_values


@dataclass
class Offset(Number):
    """value - centre. Learners see a feature of 0, and get the value apart, as `Block.offsets`."""

    kind = "offset"
    heading = "offset"
    rule: ClassVar[str] = "an --offset must be a number"
    above: ClassVar[float] = -np.inf
    column: str = ""

    @property
    def requests(self) -> list[Request]:
        return [(self.column, Kind.NUMBER)]

    @property
    def factor(self) -> float:
        return 0.0

    def factors(self) -> Doubles:
        return np.ones(1)

    def check(self, batch: Batch, column: pa.Array) -> None:
        """No value could stand in for a gap: the prediction would be for another amount than the row's."""
        values = doubles_of(column)
        wrong = ~((values > self.above) & (values < np.inf))
        if batch.bad is not None:
            wrong[arrays.true_at(batch.bad)] = False
        refuse_values(batch, self.column, values, wrong, self.rule)

    def expression(self, coef: Doubles2) -> Expression:
        return (self.value() - self.centre) * coef[:, 0]

    def summary(self) -> list[tuple[str, str]]:
        return [(self.heading, self.name)]


@dataclass
class Exposure(Offset):
    """The logarithm of a column, so that the prediction is in proportion to it."""

    kind = "exposure"
    rule = "an --exposure must be a number above 0"
    above = 0.0

    def encode(self, columns: Arrays) -> pa.Array:
        return arrays.from_numpy(np.log(doubles_of(columns[self.requests[0]])))

    def value(self) -> Expression:
        return Cell(self.column, Kind.NUMBER).within(sys.float_info.min, np.inf).log()


def offset_terms(settings: Settings) -> list[Term]:
    terms: list[Term] = [Offset(settings.offset, column=settings.offset)] if settings.offset else []
    return terms + ([Exposure(f"log({settings.exposure})", column=settings.exposure)] if settings.exposure else [])
