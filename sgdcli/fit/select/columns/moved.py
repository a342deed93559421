"""The limits of a model's numbers, for rows that it has not seen. A column that has moved takes its limits along."""

import numpy as np

from sgdcli.fit.load.data import Data
from sgdcli.fit.select.columns.bulk import FEW_VALUES, bulk_of, fence, is_nines
from sgdcli.fit.select.columns.far import limit_far_values, set_limits
from sgdcli.fit.select.columns.table import Table
from sgdcli.kernels.arrays import Doubles
from sgdcli.model.drift import shifts
from sgdcli.read.batch import Doubt
from sgdcli.terms.bins import Bins
from sgdcli.terms.date import Trend
from sgdcli.terms.design import Design
from sgdcli.terms.expression import LARGEST
from sgdcli.terms.number import Number
from sgdcli.terms.roles import may_change
from sgdcli.wording import quoted

MOST_SLIPS = 0.05  # of a column's different values
WILD, WILD_NINES = 100, 3  # times the learned range, past its end: for any value, and for one such as -999
WILD_DAYS = 50 * 365  # a model of one day's rows may well be updated after many


def carry_limits(data: Data, model: Design) -> None:
    """The rows were stored with no limits. Changes the design, and the rows to match it."""
    if not data.design.numbers:
        return
    table, pairs = Table.of(data), list(zip(model.numbers, data.design.numbers, strict=True))
    if limits := [(new, _moved(old, table.ordered(new))) for old, new in pairs if old.limits]:
        table = set_limits(table, limits)
    table = limit_far_values(table, _usual_targets(data))
    if limits := [(new, own) for old, new in pairs if (own := _against_wild(old, table.ordered(new), data))]:
        table = set_limits(table, limits)
    _doubt_units(table, pairs)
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


def _usual_targets(data: Data) -> tuple[float, float] | None:
    """Those that the model has learned, with room for a long tail. It knows them if it has centred them."""
    centre, scale = data.target.centre, data.target.scale
    if not centre or data.settings.loss_info.logarithmic or data.design.offsets:
        return None
    return centre - 10 * scale, centre + 10 * scale


def _doubt_units(table: Table, pairs: list[tuple[Number, Number]]) -> None:
    """Cents for dollars would spoil the column's weight for good."""
    data = table.data
    if watched := [(old, new) for old, new in pairs if may_change(old.name, data.settings)]:
        values = np.array([table.values(new) for _, new in watched])
        for name, how in shifts([old for old, _ in watched], values).items():
            data.notes.append(Doubt(f"column {quoted(name)} has drifted: {how}"))


def _against_wild(old: Number, ordered: Doubles, data: Data) -> list[float]:
    """New rows that are few, or all alike, show no scale of their own, so they are held against the learned one."""
    if len(set(old.quantiles)) < FEW_VALUES or not (len(ordered) and may_change(old.name, data.settings)):
        return []
    low, high = old.quantiles[0], old.quantiles[-1]
    if low <= ordered[0] and ordered[-1] <= high:
        return []
    beyond = np.maximum(low - ordered, ordered - high)
    far = np.unique(ordered[beyond > max(WILD_NINES * (high - low), WILD_DAYS * isinstance(old, Trend))]).tolist()
    if len(far) >= FEW_VALUES:  # the column has moved
        return []
    wild = [value for value in far if is_nines(value) or max(low - value, value - high) > WILD * (high - low)]
    below = max((value for value in wild if value < low), default=-LARGEST)
    above = min((value for value in wild if value > high), default=LARGEST)
    return [-fence(-high, -low, -below), fence(low, high, above), -LARGEST, LARGEST] if wild else []


def _moved(old: Number, ordered: Doubles) -> list[float]:
    if not old.quantiles:  # a model of format 1 does not know where its values lay
        return old.limits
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
