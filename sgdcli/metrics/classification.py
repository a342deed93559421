"""Accuracy, precision, recall, F1, AUC, average precision, log loss, the Brier score and the confusion matrix.

With two classes the headline figures are the second class's. With more, they are plain means over the classes.
"""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from sgdcli.kernels.arrays import Doubles, Doubles2, Ints
from sgdcli.metrics.ranking import Ranking, ratio
from sgdcli.metrics.sketch import Sketch, Weights, as_count, weighted_sum, weights_at

PER_CLASS = ("precision", "recall", "f1", "auc", "average_precision")


class ClassificationMetrics:
    def __init__(self, names: list[str]) -> None:
        self.names = names
        self.confusion = np.zeros((len(names), len(names)))  # [actual, predicted]
        ranked = len(names) if len(names) > 2 else 1
        capacity, run = max((1 << 19) // ranked, 1 << 12), min((1 << 22) // ranked, 1 << 16)
        self.sketches = [Sketch(capacity, run) for _ in range(2 * ranked)]  # for each class: its rows; the others
        self._expected = np.zeros(len(names))  # the sum of each class's probabilities
        self._log_loss = self._brier = 0.0

    @property
    def weight(self) -> float:
        return float(self.confusion.sum())

    def add(
        self, actual: Ints, weights: Weights, predicted: np.ndarray, scores: Doubles2, probabilities: Doubles2 | None
    ) -> None:
        np.add.at(self.confusion.ravel(), actual * len(self.names) + predicted, 1.0 if weights is None else weights)
        ranking = scores if probabilities is None or len(scores) == 1 else probabilities
        for output, values in enumerate(ranking):
            is_own = actual == (output if len(scores) > 1 else 1)
            for sketch, rows in zip(self.sketches[2 * output : 2 * output + 2], (is_own, ~is_own), strict=True):
                sketch.add(values.compress(rows), weights_at(weights, rows))
        if probabilities is not None:
            given = probabilities[actual, np.arange(len(actual))]
            self._log_loss -= float(weighted_sum(np.log(np.maximum(given, np.finfo(float).eps)), weights))
            self._brier += float(weighted_sum((1 - given) ** 2, weights))
            self._expected += weighted_sum(probabilities, weights)

    def merge(self, other: "ClassificationMetrics") -> None:
        self.confusion += other.confusion
        self._expected += other._expected
        self._log_loss += other._log_loss
        self._brier += other._brier
        for sketch, more in zip(self.sketches, other.sketches, strict=True):
            sketch.merge(more)

    def targets(self) -> tuple[Doubles, Doubles]:
        """The class numbers, and the weight of each."""
        return np.arange(len(self.names), dtype=float), self.confusion.sum(axis=1)

    def ranking(self, number: int) -> Ranking:
        """Of this class against the others."""
        if len(self.names) > 2:
            return Ranking.of(*self.sketches[2 * number : 2 * number + 2])
        second = Ranking.of(*self.sketches)
        return second if number else second.of_the_others()

    def report(self, second: Ranking | None = None) -> tuple[dict[str, Any], dict[str, Any]]:
        """The model's metrics, and those of always answering with the commonest class, or with the class shares.

        `second` is the ranking of the second of two classes, if the caller has it.
        """
        counts, weight = self.confusion.sum(axis=1), self.weight
        shares, two, has_probabilities = counts / weight, len(counts) == 2, self._expected.any()
        expected = (self._expected / weight).tolist() if has_probabilities else [None] * len(counts)
        rankings = [second.of_the_others(), second] if second else map(self.ranking, range(len(counts)))
        model, figures = _summary(self.confusion, (each.areas() for each in rankings))
        model["log_loss"] = self._log_loss / weight if has_probabilities else None

        always = np.zeros_like(self.confusion)
        always[:, counts.argmax()] = counts
        constant, _ = _summary(always, ((0.5, share) if 0 < share < 1 else (math.nan, math.nan) for share in shares))
        constant["log_loss"] = float(shares @ np.log(1 / np.where(counts, shares, 1)))
        if two:
            model["brier"] = self._brier / weight if has_probabilities else None
            constant["brier"] = float(shares.prod())
            model["mean_prediction"], model["mean_target"] = expected[1], float(shares[1])

        model["per_class"] = {
            name: {"rows": as_count(counts[number])}
            | dict(zip(PER_CLASS, figures[number], strict=True))
            | {"mean_prediction": expected[number], "mean_target": float(shares[number])}
            for number, name in enumerate(self.names)
        }
        whole = not (self.confusion % 1).any() and weight < 2**53
        model["confusion"] = self.confusion.astype(int if whole else float).tolist()
        return model, constant


def _summary(confusion: Doubles2, areas: Iterable[tuple[float, float]]) -> tuple[dict[str, Any], list[list[float]]]:
    """The headline figures, and each class's PER_CLASS."""
    right, actual, predicted = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    ratios = [ratio(right, total) for total in (predicted, actual, (actual + predicted) / 2)]
    table = np.column_stack([*ratios, list(areas)])
    counted = table[1:] if len(table) == 2 else table[actual + predicted > 0]
    summary: dict[str, Any] = {"accuracy": float(right.sum() / actual.sum())}
    for name, column in zip(PER_CLASS, counted.T, strict=True):
        known = column[~np.isnan(column)]
        summary[name] = float(known.mean()) if len(known) else math.nan
    return summary, table.tolist()
