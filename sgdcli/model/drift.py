"""Numbers whose level or spread is far from training's, as when cents come for dollars.

Any slice of ordinary rows has a level and a spread of its own, so a mere difference says nothing. What counts is that
the typical value is one that training had seldom or never. Zeros are left aside, for they are the same in any unit.
"""

from collections.abc import Sequence

import numpy as np

from sgdcli.kernels.arrays import Doubles, Doubles2
from sgdcli.kernels.picking import pick_rows
from sgdcli.terms.limits import limited
from sgdcli.terms.number import LEVELS, Number
from sgdcli.terms.views import Numbers

FEWEST_VALUES = 10  # fewer can be odd by chance
SAME_LEVEL = 1.25  # a year or a timestamp moves on by a smaller factor than this, and any change of unit by a larger
FAR_LEVEL = 8  # a factor of ten, less some noise
WIDER = 1.5  # Fahrenheit spreads 1.8 times as wide as Celsius
HUNDREDFOLD = 30  # less much noise. Within a heavy tail, a slice may be off by any smaller factor
TAIL = 0.02  # the share of training's values that lie at least as far out as a drifted column's median


class NumberSample:
    """Every `stride`th row of an input, whatever batches it came in. The stride doubles as the rows go by."""

    def __init__(self, columns: int) -> None:
        self.values: Doubles2 = np.empty((columns, 0))  # [number, row]
        self._most = min(max((1 << 19) // max(columns, 1), 64), 1024)  # rows
        self._rows, self._stride = 0, 1

    def add(self, numbers: Numbers) -> None:
        if not numbers.arrays:
            return
        before, rows = self._rows, len(numbers.arrays[0])
        self._grow(rows)
        places = np.arange(-before % self._stride, rows, self._stride)
        picked = np.empty((len(self.values), len(places)))
        pick_rows(numbers.table, places, picked)
        self.values = np.hstack([self.values, picked])

    def merge(self, later: "NumberSample") -> None:
        self._grow(later._rows)
        self.values = np.hstack([self.values, later.values[:, :: self._stride // later._stride]])

    def _grow(self, rows: int) -> None:
        self._rows += rows
        while self._rows > self._most * self._stride:
            self.values, self._stride = self.values[:, ::2], 2 * self._stride


def shifts(numbers: Sequence[Number], sample: Doubles2) -> dict[str, str]:
    """For each column that has drifted, how."""
    found = {}
    for number, values in zip(numbers, sample, strict=True):
        values = limited(values, number.limits)
        if number.kind == "number" and number.scale and number.quantiles and _may_be_far(values, number.quantiles):
            values = np.sort(values[np.abs(values) > 0])
            usual = np.interp(np.linspace(0, 1, 201), LEVELS, number.quantiles)
            if _is_far(values, usual[usual != 0], number):
                new, old = (" to ".join(f"{end:.4g}" for end in _middle(each)) for each in (values, usual[usual != 0]))
                found[number.name] = f"most of its values are {new}, and were {old} in training. Is the unit the same?"
    return found


def _may_be_far(values: Doubles, quantiles: list[float]) -> bool:
    """A quick look, which spares most columns a sort."""
    sizes = np.abs(values)
    count = np.count_nonzero(sizes > 0)
    if count < max(FEWEST_VALUES, TAIL * len(values)):
        return False
    low, high = quantiles[2], quantiles[-3]
    ordinary = (low <= values) & (values <= high) & (sizes > max(-low, high) / HUNDREDFOLD)
    return bool(2 * np.count_nonzero(ordinary) <= count) and any(quantiles)


def _is_far(values: Doubles, usual: Doubles, number: Number) -> bool:
    """`values` and `usual` are sorted, and have no zeros."""
    sizes, usual_sizes = np.sort(np.abs(values)), np.sort(np.abs(usual))
    typical, quantiles = sizes[len(sizes) // 2], number.quantiles
    factor = np.exp(abs(np.log(typical) - np.log(usual_sizes[len(usual) // 2])))

    # A slice, such as one large shop, may have one far value in all its rows. A unit changes many different ones.
    is_varied = np.count_nonzero(np.diff(values)) + 1 >= FEWEST_VALUES
    is_described = np.count_nonzero(quantiles) >= 5  # a column that is nearly all zeros has few quantiles to go by
    below = np.searchsorted(usual_sizes, typical) / len(usual)
    if factor >= HUNDREDFOLD and is_varied and is_described and min(below, 1 - below) <= TAIL:
        return True

    # A counter or a season goes on from the end of training's range. A unit leaps past it, or widens the spread.
    lowest, highest = quantiles[0], quantiles[-1]
    if factor > SAME_LEVEL and values[len(values) // 2] in number.limits:  # where far values are held
        return True
    beyond = np.sort(np.maximum(lowest - values, values - highest))[len(values) // 2]
    is_wider = np.ptp(_middle(values)) > WIDER * np.ptp(_middle(usual)) > 0
    return bool(beyond > 0 and factor > SAME_LEVEL and (beyond > highest - lowest or is_wider or factor >= FAR_LEVEL))


def _middle(ordered: Doubles) -> Doubles:
    """The ends of the middle 80%."""
    return ordered[[len(ordered) // 10, -1 - len(ordered) // 10]]
