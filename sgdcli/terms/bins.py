"""A number cut into intervals, each with a weight."""

from dataclasses import dataclass, field

import numpy as np

from sgdcli.kernels.arrays import UNSEEN, Doubles, Doubles2, Ints
from sgdcli.read.arrays import doubles_of
from sgdcli.read.batch import Kind, Request
from sgdcli.terms.base import Arrays, Entries, SparseTerm
from sgdcli.terms.expression import Cell, Expression, Steps
from sgdcli.terms.limits import limited, limited_expression


@dataclass
class Bins(SparseTerm):
    """A value on an edge is in the bin above; a gap is in none."""

    kind = heading = "bins"
    stored_as = "edges"
    edges: list[float] = field(default_factory=list)
    limits: list[float] = field(default_factory=list)  # its number's

    @property
    def requests(self) -> list[Request]:
        return [(self.name, Kind.NUMBER)]

    @property
    def size(self) -> int:
        return len(self.edges) + 1

    def encode(self, columns: Arrays) -> Entries:
        values = limited(doubles_of(columns[self.name, Kind.NUMBER]), self.limits)
        codes = np.where(np.isnan(values), UNSEEN, np.searchsorted(self.edges, values, "right"))
        return Entries(codes.astype(np.uint32))

    def expression(self, coef: Doubles2) -> Expression:
        return Steps(limited_expression(Cell(self.name, Kind.NUMBER), self.limits), self.edges, coef)

    def feature_names(self, features: Ints) -> list[str]:
        bounds = [-np.inf, *self.edges, np.inf]
        return [f"{self.name} in [{bounds[at]:.15g}, {bounds[at + 1]:.15g})" for at in features]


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
