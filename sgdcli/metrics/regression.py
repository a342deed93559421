"""RMSE, MAE and R squared."""

import math
from typing import Any

import numpy as np

from sgdcli.kernels.arrays import Doubles
from sgdcli.metrics.sketch import Sketch


class RegressionMetrics:
    def __init__(self) -> None:
        self._targets = Sketch(1 << 19)
        self._rows, self._origin = 0, 0.0
        self._sums = np.zeros(4)

    def add(self, targets: Doubles, predicted: Doubles) -> None:
        if not self._rows:
            self._origin = targets[0]  # sums about a value from the data keep their digits
        errors, shifted = predicted - targets, targets - self._origin
        self._sums += np.square(errors).sum(), np.abs(errors).sum(), shifted.sum(), np.square(shifted).sum()
        self._rows += len(targets)
        self._targets.add(targets)

    def merge(self, other: "RegressionMetrics") -> None:
        if not self._rows:
            self._origin = other._origin
        (squared, absolute, total, squares), rows, shift = other._sums, other._rows, other._origin - self._origin
        self._sums += squared, absolute, total + rows * shift, squares + shift * (2 * total + rows * shift)
        self._rows += rows
        self._targets.merge(other._targets)

    def targets(self) -> tuple[Doubles, Doubles]:
        """The targets' values, and how many rows each stands for."""
        return self._targets.sorted()

    def report(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The model's metrics, and those of the constant that is best for each."""
        squared, absolute, mean, mean_square = (self._sums / self._rows).tolist()
        variance = max(mean_square - mean * mean, 0.0)
        values, counts = self.targets()
        median = values[np.searchsorted(np.cumsum(counts), self._rows / 2)]
        deviation = float((np.abs(values - median) * counts).sum() / self._rows)
        r2 = 1 - squared / variance if variance else float(squared == 0)
        return {"rmse": math.sqrt(squared), "mae": absolute, "r2": r2}, {
            "rmse": math.sqrt(variance),
            "mae": deviation,
            "r2": 0.0,
        }
