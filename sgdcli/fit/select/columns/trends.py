"""Whether a date's trend goes on past the training rows, or is held where they end."""

import numpy as np

from sgdcli.fit.select.columns.pilot import MOST_NUMBERS, goes_on
from sgdcli.fit.select.columns.table import Table
from sgdcli.terms.date import Trend

SAME_CLOCK = 0.98  # the share of a date's variance that other numbers explain, if they tell the time too


def settle_trends(table: Table) -> None:
    if table.data.settings.trend == "auto":
        for trend in table.data.design.numbers:
            if isinstance(trend, Trend):
                trend.held = not (_has_twin(table, trend) or goes_on(table, trend))


def _has_twin(table: Table, trend: Trend) -> bool:
    """Such as a second date, or a year and a month. Their weights may cancel, so one cannot be held alone."""
    days = table.values(trend)
    if not (known := ~np.isnan(days)).any() or not np.ptp(days[known]):
        return False

    def centred(values: np.ndarray) -> np.ndarray:
        present = values[known & ~np.isnan(values)]
        values = np.nan_to_num(values[known] - (present.mean() if len(present) else 0))
        return values / (np.linalg.norm(values) or 1)

    days = centred(days)
    others = [centred(table.values(number)) for number in table.data.design.numbers if number is not trend]
    others.sort(key=lambda each: -abs(each @ days))
    x = np.reshape(others[: min(MOST_NUMBERS, len(days) // 4)], (-1, len(days)))
    return bool((x @ days) @ np.linalg.solve(x @ x.T + 1e-9 * np.eye(len(x)), x @ days) > SAME_CLOCK)
