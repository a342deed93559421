"""The errors of a regression: intervals for new rows, and a table of how predictions fare from low to high."""

from typing import NamedTuple

import numpy as np

from sgdcli.kernels.arrays import Doubles
from sgdcli.metrics.sketch import as_count, band_starts, fine_in_the_tails

LEVELS = 101  # of the errors' quantiles; the outermost lie 0.025% apart
BAND_ROWS = 150  # which give the size of a band's errors to within about 7%
MOST_BANDS = 30
SHOWN_BANDS = 10


class ErrorTable(NamedTuple):
    """An error is the usual size of errors at that prediction, times a draw from one shared distribution."""

    predictions: list[float]  # ascending
    sizes: list[float]  # at each of those
    quantiles: list[float]  # of (target - prediction) / size
    never_negative: bool

    @classmethod
    def of(cls, predicted: Doubles, targets: Doubles, weights: Doubles) -> "ErrorTable":
        predicted, targets, weights = _by_prediction(predicted, targets, weights)
        starts = band_starts(predicted, weights, min(max(len(targets) // BAND_ROWS, 1), MOST_BANDS))
        errors = targets - predicted
        # A mean of roots is hardly moved by one wild error.
        centres, sizes = _means(predicted, weights, starts), _means(np.abs(errors) ** 0.5, weights, starts) ** 2
        sizes = np.maximum(sizes, sizes.max() * 1e-6 or 1.0)
        never_negative = bool(targets.min() >= -1e-6 * targets.max())  # training stores a 0 to float32's precision
        table = cls(centres.tolist(), sizes.tolist(), [], never_negative)
        scaled = _quantiles(errors / table.size_at(predicted), weights, fine_in_the_tails(LEVELS))
        return table._replace(quantiles=scaled.tolist())

    def size_at(self, predicted: Doubles) -> Doubles:
        """Past either end, errors go on growing as they did from the middle to that end."""
        centres, sizes, middle = self.predictions, self.sizes, len(self.sizes) // 2
        found = np.interp(predicted, centres, sizes)
        for end, inner in ((0, middle), (-1, middle - (len(sizes) == 2))):
            if sizes[end] > sizes[inner]:
                beyond = (predicted - centres[end]) / (centres[end] - centres[inner])
                found += np.maximum(beyond, 0) * (sizes[end] - sizes[inner])
        return found

    def bounds(self, predicted: Doubles, share: float) -> tuple[Doubles, Doubles]:
        """They miss as many targets above as below, unless they would then leave out the prediction itself."""
        levels = fine_in_the_tails(len(self.quantiles))
        below = float(np.interp(0, self.quantiles, levels))
        first = min(max((1 - share) / 2, below - share), below)
        sizes, floor = self.size_at(predicted), 0 if self.never_negative else -np.inf
        lower, upper = np.interp([first, first + share], levels, self.quantiles)
        return np.maximum(predicted + lower * sizes, floor), np.maximum(predicted + upper * sizes, floor)


def bands(predicted: Doubles, targets: Doubles, weights: Doubles) -> list[dict[str, float]]:
    """For bands of equal weight, from the lowest predictions up: the means, and where 8 in 10 of the targets lie."""
    predicted, targets, weights = _by_prediction(predicted, targets, weights)
    starts = band_starts(predicted, weights, SHOWN_BANDS)
    table = []
    for rows in map(slice, starts, [*starts[1:], None]):
        own = weights[rows]
        order = targets[rows].argsort()
        ranks = np.cumsum(own[order]) / own.sum()
        low, high = targets[rows][order[np.searchsorted(ranks, [0.1, 0.9])]].tolist()  # so those of counts are whole
        expected, actual = (float(np.average(each[rows], weights=own)) for each in (predicted, targets))
        table.append({"rows": as_count(own.sum()), "predicted": expected, "actual": actual, "low": low, "high": high})
    return table


def _by_prediction(predicted: Doubles, targets: Doubles, weights: Doubles) -> tuple[Doubles, Doubles, Doubles]:
    order = np.argsort(predicted, kind="stable")
    return predicted[order], targets[order], weights[order]


def _means(values: Doubles, weights: Doubles, starts: np.ndarray) -> Doubles:
    return np.add.reduceat(values * weights, starts) / np.add.reduceat(weights, starts)


def _quantiles(values: Doubles, weights: Doubles, levels: Doubles) -> Doubles:
    """The kth of n values is at the level k / (n + 1): that is the chance that a new one falls below it."""
    order, step = np.argsort(values, kind="stable"), weights.mean()
    ranks = np.cumsum(weights[order])
    return np.interp(levels, (ranks - weights[order] / 2 + step / 2) / (ranks[-1] + step), values[order])
