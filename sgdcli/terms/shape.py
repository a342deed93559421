"""Curves and the crosses that the search finds. Each is a sum of grids over the columns of other terms.

Coarse grids carry the broad shape and fine ones the detail. A stronger penalty on the fine ones then keeps the sum
smooth, although it is a plain penalty on each weight. `kernels/curves.py` says how a grid is read.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import accumulate
from operator import add
from typing import Any, Self

import numpy as np

from sgdcli.kernels import curves
from sgdcli.kernels.arrays import Codes, Doubles, Doubles2, Floats, Ints, Ints2
from sgdcli.read.arrays import doubles_of
from sgdcli.read.batch import Request
from sgdcli.terms.base import TRAINING_ONLY, Arrays, Entries, SparseTerm, Term
from sgdcli.terms.expression import Expression, Line, Table
from sgdcli.terms.number import Number

Points = list[Any]  # of one axis, in order: a number's knots or a category's codes. Point i is node i + 1
Values = Sequence[Doubles | Codes]  # [axis][row]


def node_table(codes: Points) -> Ints:
    """The node of each code. The last place is for all later codes."""
    table = np.zeros(codes[-1] + 2, np.int64)
    table[codes] = np.arange(1, len(codes) + 1)
    return table


def positions_of(values: Doubles | Codes, points: Points) -> Doubles:
    if values.dtype != float:
        return node_table(points).astype(float).take(values.view(np.uint32), mode="clip")
    positions = np.empty(len(values))
    curves.locate_all(np.ascontiguousarray(values), np.array(points), positions)
    return positions


def grid_table(axes: Sequence[int], points: Sequence[Points], smooth: Sequence[bool]) -> Ints2:
    """For the kernels. `axes` says which rows of the positions are the grid's."""
    strides = [size_of(points[at + 1 :]) for at in range(len(points))]
    return np.array(list(zip(axes, strides, smooth, strict=True)), np.int64)


def size_of(points: Sequence[Points]) -> int:
    return math.prod(len(own) + 1 for own in points)


def joined(tables: Sequence[Ints2], first_features: Sequence[int]) -> curves.Grids:
    axes = np.concatenate([np.empty((0, 3), np.int64), *tables])
    return curves.Grids(axes, np.cumsum([0, *map(len, tables)]), np.array(first_features, np.int64))


@dataclass
class Shape(SparseTerm):
    """Its features are the nodes of each grid in turn, with the last axis running fastest."""

    kind = "cross"
    heading = "crosses"
    stored_as = "grids"
    made_of: list[list[str]] = field(default_factory=list)  # the kind and name of each axis's term
    grids: list[list[Points]] = field(default_factory=list)  # [grid][axis]
    penalties: list[float] = field(default_factory=list)  # [grid], as multiples of the term's
    means: Floats = field(default_factory=lambda: np.zeros(0, np.float32))  # of the features, on a sample of training
    sources: list[Term] = field(default_factory=list, metadata=TRAINING_ONLY, repr=False, compare=False)

    @classmethod
    def over(cls, sources: list[Term], grids: list[list[Points]], penalties: list[float], sample: Values) -> Self:
        name, made_of = ":".join(source.name for source in sources), [[source.kind, source.name] for source in sources]
        shape = cls(name, made_of, grids, penalties, sources=sources)
        entries = shape.entries(sample)
        shape.means = (np.bincount(entries.codes, entries.values, shape.size) / len(sample[0])).astype(np.float32)
        return shape

    def link(self, terms: Mapping[tuple[str, str], Term]) -> None:
        self.sources = [terms[kind, name] for kind, name in self.made_of]

    @property
    def smooth(self) -> list[bool]:
        return [isinstance(source, Number) for source in self.sources]

    @property
    def requests(self) -> list[Request]:
        return list(dict.fromkeys(request for source in self.sources for request in source.requests))

    @property
    def starts(self) -> list[int]:
        """Each grid's first feature, and the end of the last."""
        return list(accumulate(map(size_of, self.grids), initial=0))

    @property
    def size(self) -> int:
        return self.starts[-1]

    @property
    def row_entries(self) -> int:
        return len(self.grids) << sum(self.smooth)

    def units(self) -> Doubles:
        return np.repeat(np.sqrt(self.penalties), np.diff(self.starts))

    def encode(self, columns: Arrays) -> Entries:
        values = [source.transform(source.encode(columns), False) for source in self.sources]
        return self.entries([own.codes if isinstance(own, Entries) else doubles_of(own) for own in values])

    def entries(self, values: Values) -> Entries:
        """Of rows that have these numbers and codes on the axes."""
        positions = [positions_of(own, points) for grid in self.grids for own, points in zip(values, grid, strict=True)]
        axes = np.arange(len(positions)).reshape(len(self.grids), -1).tolist()
        tables = [grid_table(own, grid, self.smooth) for own, grid in zip(axes, self.grids, strict=True)]
        rows, width = len(values[0]), self.row_entries
        scratch = np.empty((width, curves.PADDED), np.uint32), np.empty((width, curves.PADDED))
        codes, shares = np.empty((rows, width), np.uint32), np.empty((rows, width))
        curves.fill_entries(np.array(positions), joined(tables, self.starts[:-1]), *scratch, codes, shares)
        return Entries(codes.ravel(), np.arange(rows + 1) * width, shares.ravel())

    def at(self, coef: Doubles2, values: Values) -> Doubles2:
        """[output, row]: what it adds to the scores of rows that have these numbers and codes on the axes."""
        entries = self.entries(values)
        return np.array([self.contribution(entries, coef, np.array([output])) for output in range(len(coef))])

    def points(self, axis: int) -> Points:
        """Those of all the grids. Between these knots the term is linear in the axis's number."""
        return sorted({point for grid in self.grids for point in grid[axis]})

    def training_rows(self) -> tuple[list[Doubles | Codes], Doubles]:
        """The nodes of the finest grid as values for `at`, and about what share of the training rows each has."""
        finest = int(np.diff(self.starts).argmax())
        shares = self.means[self.starts[finest] : self.starts[finest + 1]].astype(float)
        axes = [
            np.array([np.nan, *points]) if smooth else np.array([points[-1] + 1, *points], np.uint32)
            for points, smooth in zip(self.grids[finest], self.smooth, strict=True)
        ]
        return [axis.ravel() for axis in np.meshgrid(*axes, indexing="ij")], shares

    def usual_contribution(self, coef: Doubles2) -> Doubles:
        return coef @ self.means

    def spreads(self) -> Doubles:
        """The mean square of a node's share is about 2/3 of its mean, for each smooth axis."""
        return np.sqrt(np.maximum(self.means * (2 / 3) ** sum(self.smooth) - self.means**2, 0), dtype=float)

    def feature_names(self, features: Ints) -> list[str]:
        names = []
        for number, grid in enumerate(self.grids, 1):
            axes = [_node_names(source, points) for source, points in zip(self.sources, grid, strict=True)]
            cells = reduce(lambda left, right: [f"{one} & {other}" for one in left for other in right], axes)
            names += [f"{cell} (grid {number})" for cell in cells]
        return [names[feature] for feature in features]

    def expression(self, coef: Doubles2) -> Expression:
        tables: list[Any] = [
            Table(
                tuple(_position(source, points) for source, points in zip(self.sources, grid, strict=True)),
                tuple(self.smooth),
                weights.reshape(-1, *(len(points) + 1 for points in grid)),
            )
            for grid, weights in zip(self.grids, np.split(coef, self.starts[1:-1], axis=1), strict=True)
        ]
        return reduce(add, tables)

    def summary(self) -> list[tuple[str, str]]:
        return [(self.heading, self.name)]


@dataclass
class Curve(Shape):
    """How one number bends away from its straight line."""

    kind = "curve"
    heading = "curves"

    def expression(self, coef: Doubles2) -> Expression:
        (number,), knots = self.sources, self.points(0)
        assert isinstance(number, Number)
        heights = self.at(coef, [np.array([np.nan, *knots])])
        return Line(number.limited_value(), knots, heights[:, 1:]).fill(heights[:, 0])


def _node_names(source: Term, points: Points) -> list[str]:
    if isinstance(source, Number):
        return [f"{source.name} is missing", *(f"{source.name} near {knot:.7g}" for knot in points)]
    return [f"{source.name} is rare", *source.feature_names(np.array(points))]


def _position(source: Term, points: Points) -> Expression:
    if isinstance(source, Number):
        return Line(source.limited_value(), points, np.arange(1.0, len(points) + 1)[None]).fill(0.0)
    return source.expression(node_table(points).take(np.arange(source.size), mode="clip")[None].astype(float))
