"""The limits of a model's numbers, for rows that it has not seen. A column that has moved takes its limits along."""

import numpy as np

from sgdcli.fit.load.data import Data
from sgdcli.fit.select.columns.far import FEW_VALUES, bulk_of, fence, limit_far_values, set_limits
from sgdcli.fit.select.columns.table import Table
from sgdcli.kernels.arrays import Doubles
from sgdcli.terms.bins import Bins
from sgdcli.terms.date import Trend
from sgdcli.terms.design import Design
from sgdcli.terms.number import Number

MOST_SLIPS = 0.05  # of a column's different values


def carry_limits(data: Data, model: Design) -> None:
    """The rows were stored with no limits. Changes the design, and the rows to match it."""
    if not data.design.numbers:
        return
    table, pairs = Table.of(data), list(zip(model.numbers, data.design.numbers, strict=True))
    if limits := [(new, _moved(old, table.ordered(new))) for old, new in pairs if old.limits]:
        table = set_limits(table, limits)
    table = limit_far_values(table)
    for old, new in pairs:
        if old.reach:
            ends = np.append(old.reach, table.ordered(new))
            new.reach = [float(ends.min()), float(ends.max())]
        if isinstance(old, Trend) and isinstance(new, Trend) and new.limits and old.earliest is not None:
            ends = np.append([old.earliest, old.latest or 0], table.ordered(new))
            new.earliest, new.latest = float(ends.min()), float(ends.max())
    by_name = {number.name: number for number in data.design.numbers}
    for term in data.design.sparse:
        if isinstance(term, Bins):
            term.limits = by_name[term.name].limits


def _moved(old: Number, ordered: Doubles) -> list[float]:
    gap_below, gap_above, floor, ceiling = old.limits
    low, high = old.quantiles[0], old.quantiles[-1]
    gap_above, ceiling = _upper(ordered, low, gap_above, ceiling, isinstance(old, Trend))
    gap_below, floor = _upper(-ordered[::-1], -high, -gap_below, -floor, False)
    return [-gap_below, gap_above, -floor, ceiling]


def _upper(ordered: Doubles, low: float, gap_above: float, ceiling: float, is_time: bool) -> tuple[float, float]:
    """A placeholder is one value, and slips are few. Many different values past a limit are ordinary ones.

    So are most of the rows' dates, as a day's file may have only one.
    """
    limit, distinct = min(gap_above, ceiling), np.unique(ordered)
    many = (distinct > limit).sum() >= max(FEW_VALUES, MOST_SLIPS * len(distinct))
    if not (many or (is_time and 2 * (ordered > limit).sum() > len(ordered))):
        return gap_above, ceiling
    high = (bulk_of(ordered) or ordered[[0, -1]].tolist())[1]
    far = float(ordered[ordered > high].min(initial=high + 3 * (high - low)))
    if high <= limit:
        return gap_above, ceiling
    return max(gap_above, fence(low, high, far)), max(ceiling, high)
