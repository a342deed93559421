"""Where a column's ordinary values end, judged by its sorted values alone."""

import math

import numpy as np

from sgdcli.kernels.arrays import Doubles, Ints
from sgdcli.terms.expression import LARGEST

FEW_VALUES = 10  # distinct ones, too few to show how a tail thins out
FEWEST_UNUSUAL = 100  # values other than the median: their spread is then known to a fifth or so
VERY_FAR = 30  # times the range of the ordinary values


def shows_a_scale(ordered: Doubles) -> bool:
    """A column that is nearly always one value, as a pixel at the edge is, does not: any other value may be far."""
    usual = ordered[len(ordered) // 2 :][:1]
    return bool(np.count_nonzero(ordered != usual) > min(FEWEST_UNUSUAL, len(ordered) / 10))


def bulk_of(ordered: Doubles) -> tuple[float, float] | None:
    """The lowest and the highest ordinary value, if there are others that at least double the variance."""
    steps = np.diff(ordered)
    if len(steps) < FEW_VALUES or not steps.max() > (ordered[-1] - ordered[0]) / 6:
        return None
    firsts = np.append(0, np.flatnonzero(steps) + 1)
    values, counts = ordered[firsts], np.diff(firsts, append=len(ordered))
    low, high = -_last_ordinary(-values[::-1], counts[::-1]), _last_ordinary(values, counts)
    ordinary = ordered[(low <= ordered) & (ordered <= high)]
    if not shows_a_scale(ordered):  # then it takes more to be far
        varied = np.count_nonzero((low <= values) & (values <= high)) >= FEW_VALUES
        if not (varied and np.ptp(values) > VERY_FAR * (high - low)):
            return None
    return (low, high) if low < high and ordered.var() > 2 * ordinary.var() else None


def _last_ordinary(values: Doubles, counts: Ints) -> float:
    """Of distinct values in ascending order, the last before a gap that is far wider than all that lies below it."""
    distances = values - values[len(values) // 10 + (len(values) > 3)]  # from a low one, lest that side be far too
    above = np.cumsum(counts[::-1])[::-1]
    with np.errstate(all="ignore"):
        ratios = np.where(distances[:-1] > 0, np.diff(values) / distances[:-1], 0)
    for last in np.flatnonzero(ratios > 0.5).tolist():
        ratio, far_values, far_rows = ratios[last], len(values) - 1 - last, above[last + 1]
        few = last + 1 < FEW_VALUES
        repeated = far_values <= 3 and 3 * far_values <= far_rows <= 0.99 * above[0]
        if repeated and (ratio > 5 or (not few and _look_made_up(values, last))):
            return float(values[last])  # placeholders
        rare = far_rows <= max(0.05 * above[0], 1)
        if rare and far_values <= 3 and ratio > 3 and is_nines(values[-1]):
            return float(values[last])
        if rare and ratio > (1000 if few else 3):
            # In a heavy tail, the k-th step from the top is 1 / k of a typical one, on a scale of logarithms.
            steps = np.log1p(ratios[max(last - 20, last // 2) : last])[::-1]
            if few or far_values * math.log1p(ratio) > 10 * np.mean(steps * np.arange(1, len(steps) + 1)):
                return float(values[last])
    return float(values[-1])


def _look_made_up(values: Doubles, last: int) -> bool:
    """Whether those after `last` alone have their sign, or are nines."""
    return bool(values[last] <= 0 < values[last + 1] or is_nines(values[last + 1]))


def is_nines(value: float) -> bool:
    """Whether it is written as 99, -998 or 9997 are, but for the rounding of a stored value."""
    size = round(abs(value))
    return math.isclose(size, abs(value), rel_tol=1e-6) and 10 ** len(str(size)) - size <= 3 < size / 10


def fence(low: float, high: float, far: float) -> float:
    """Between `high` and `far`, with room for ordinary values that training did not have."""
    return far if far == LARGEST else low + math.sqrt(high - low) * math.sqrt(far - low)
