"""RMSE, MAE, R squared, the means, and the share of targets that are covered."""

import math
from typing import Any

import numpy as np

from sgdcli.kernels.arrays import Doubles
from sgdcli.metrics.sketch import Sketch, Weights, weighted_sum


class RegressionMetrics:
    def __init__(self) -> None:
        self._targets = Sketch(1 << 19)
        self.sketches = [self._targets]
        self.weight, self._origin = 0.0, 0.0
        self._errors = np.zeros(4)  # sums of the errors, their squares and sizes, and of those that are not negative
        self._moments = np.zeros(2)  # sums of the targets' distances from the origin, and of their squares

    def add(self, targets: Doubles, weights: Weights, predicted: Doubles) -> None:
        if not self.weight:
            self._origin = float(targets[0])  # sums about a value from the data keep their digits
        errors, shifted = predicted - targets, targets - self._origin
        self._errors += [weighted_sum(each, weights) for each in (errors, errors**2, np.abs(errors), errors >= 0)]
        self._moments += [weighted_sum(each, weights) for each in (shifted, shifted**2)]
        self.weight += len(targets) if weights is None else float(weights.sum())
        self._targets.add(targets, weights)

    def merge(self, other: "RegressionMetrics") -> None:
        if not self.weight:
            self._origin = other._origin
        (total, squares), weight, shift = other._moments, other.weight, other._origin - self._origin
        self._moments += total + weight * shift, squares + shift * (2 * total + weight * shift)
        self._errors += other._errors
        self.weight += weight
        self._targets.merge(other._targets)

    def targets(self) -> tuple[Doubles, Doubles]:
        """The targets' values, and the weight that each stands for."""
        return self._targets.sorted()

    def report(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The model's metrics, and those of the constant that is best for each."""
        bias, squared, absolute, covered = (self._errors / self.weight).tolist()
        mean, mean_square = (self._moments / self.weight).tolist()
        variance = max(mean_square - mean * mean, 0.0)
        values, weights = self.targets()
        median = values[np.searchsorted(np.cumsum(weights), self.weight / 2)]
        deviation = float(weighted_sum(np.abs(values - median), weights) / self.weight)
        model = {
            "rmse": math.sqrt(squared),
            "mae": absolute,
            "r2": 1 - squared / variance if variance else float(squared == 0),
            "coverage": covered,
            "mean_prediction": self._origin + mean + bias,
            "mean_target": self._origin + mean,
        }
        return model, {"rmse": math.sqrt(variance), "mae": deviation, "r2": 0.0}
