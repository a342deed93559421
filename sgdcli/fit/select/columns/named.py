"""The terms that flags ask for by name. One reading of the rows serves runs that ask for different ones."""

import numpy as np

from sgdcli.fit.objective.problem import Problem
from sgdcli.fit.select.columns.table import Table
from sgdcli.kernels.arrays import UNSEEN
from sgdcli.terms.bins import Bins, bin_edges
from sgdcli.terms.cross import halves
from sgdcli.terms.design import Design
from sgdcli.terms.number import Number
from sgdcli.terms.shape import Points, Shape

MOST_VALUES = 10_000  # of a category that is crossed with a part of a date. Rarer ones share their weights


def with_named_terms(problem: Problem) -> Design:
    """The design with the run's bins and crosses of dates, and without the crosses that are other runs'."""
    settings, design = problem.settings, problem.design
    wanted = [set(halves(cross, dict(design.requests())) or ()) for cross in settings.cross]
    terms = [term for term in design.terms if term.heading != "crosses" or set(term.columns) in wanted]
    by_name = {term.name: term for term in terms}
    pairs = [[by_name[name] for name in halves(cross, by_name) or ()] for cross in dict.fromkeys(settings.cross)]
    dated = [pair for pair in pairs if any(term.kind == "date_part" for term in pair)]
    if settings.bins or dated:
        table = Table.of(problem.data)
        for number in design.numbers if settings.bins else ():
            if number.kind == "number" and (edges := bin_edges(table.ordered(number), settings.bins or 0)):
                terms.append(Bins(number.name, edges, limits=number.limits))
        for pair in dated:
            values = [table.values(term) if isinstance(term, Number) else table.codes(term) for term in pair]  # type: ignore[arg-type]
            if all(grid := list(map(_points, values))):
                terms.append(Shape.over(pair, [grid], [1.0], values))
    return Design.of(terms, design.left_out)


def _points(values: np.ndarray) -> Points:
    """A number gets a straight line across its range, and a category each of its values."""
    is_number = values.dtype == float
    distinct, counts = np.unique(values[~np.isnan(values) if is_number else values != UNSEEN], return_counts=True)
    if is_number:
        return distinct[[0, -1]].tolist() if len(distinct) > 1 else []
    return np.sort(distinct[np.argsort(-counts, kind="stable")[:MOST_VALUES]]).tolist()
