"""Accuracy, precision, recall, F1, AUC, average precision, log loss and the confusion matrix.

With two classes the headline figures are the second class's. With more, they are plain means over the classes.
"""

import math
from typing import Any

import numpy as np

from sgdcli.kernels.arrays import Doubles, Doubles2
from sgdcli.metrics.sketch import Sketch

PER_CLASS = ("precision", "recall", "f1", "auc", "average_precision")


class ClassificationMetrics:
    def __init__(self, names: list[str]) -> None:
        self.names = names
        self.confusion = np.zeros((len(names), len(names)), np.int64)  # [actual, predicted]
        ranked = len(names) if len(names) > 2 else 1
        capacity, run = max((1 << 19) // ranked, 1 << 12), min((1 << 22) // ranked, 1 << 16)
        self._ranks = [(Sketch(capacity, run), Sketch(capacity, run)) for _ in range(ranked)]  # its rows; the others
        self._log_loss: float | None = None

    def add(self, actual: np.ndarray, predicted: np.ndarray, scores: Doubles2, probabilities: Doubles2 | None) -> None:
        np.add.at(self.confusion.ravel(), actual * len(self.names) + predicted, 1)
        ranking = scores if probabilities is None or len(scores) == 1 else probabilities
        for output, (own, others) in enumerate(self._ranks):
            is_own = actual == (output if len(scores) > 1 else 1)
            own.add(ranking[output][is_own])
            others.add(ranking[output][~is_own])
        if probabilities is not None:
            given = probabilities[actual, np.arange(len(actual))]
            self._log_loss = (self._log_loss or 0.0) - float(np.log(np.maximum(given, np.finfo(float).eps)).sum())

    def merge(self, other: "ClassificationMetrics") -> None:
        self.confusion = self.confusion + other.confusion
        for pair, others in zip(self._ranks, other._ranks, strict=True):
            for sketch, more in zip(pair, others, strict=True):
                sketch.merge(more)
        if other._log_loss is not None:
            self._log_loss = (self._log_loss or 0.0) + other._log_loss

    def targets(self) -> tuple[Doubles, Doubles]:
        """The class numbers, and how many rows each has."""
        return np.arange(len(self.names), dtype=float), self.confusion.sum(axis=1).astype(float)

    def curve(self, number: int) -> tuple[Doubles, Doubles]:
        """How many rows of this class, and of the others, rank at or above each score, from the top down."""
        own, others = (sketch.sorted() for sketch in self._ranks[number if len(self._ranks) > 1 else 0])
        if len(self._ranks) == 1 and number == 0:
            own, others = ((-values[::-1], counts[::-1]) for values, counts in (others, own))
        cuts = np.unique(np.concatenate([own[0], others[0]]))[::-1]
        hits, false_alarms = (
            np.append(0, counts.sum() - np.append(0, np.cumsum(counts))[np.searchsorted(values, cuts)])
            for values, counts in (own, others)
        )
        return hits, false_alarms

    def _ranking(self, number: int) -> tuple[float, float]:
        hits, false_alarms = self.curve(number)
        if not (hits[-1] and false_alarms[-1]):
            return math.nan, math.nan
        precision = hits[1:] / (hits[1:] + false_alarms[1:])
        auc = np.trapezoid(hits / hits[-1], false_alarms / false_alarms[-1])
        return float(auc), float((np.diff(hits) * precision).sum() / hits[-1])

    def report(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The model's metrics, and those of always answering with the commonest class, or with the class shares."""
        counts = self.confusion.sum(axis=1)
        shares = counts / counts.sum()
        model = self._summary(self.confusion, [self._ranking(number) for number in range(len(counts))])
        model["log_loss"] = None if self._log_loss is None else self._log_loss / int(counts.sum())
        model["confusion"] = self.confusion.tolist()
        always = np.zeros_like(self.confusion)
        always[:, counts.argmax()] = counts
        constant = self._summary(always, [(0.5, share) if 0 < share < 1 else (math.nan, math.nan) for share in shares])
        constant["log_loss"] = float(-(shares * np.log(np.where(counts, shares, 1))).sum())
        del constant["per_class"]
        return model, constant

    def _summary(self, confusion: np.ndarray, rankings: list[tuple[float, float]]) -> dict[str, Any]:
        right, actual, predicted = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
        ratios = [right / np.maximum(total, 0.5) for total in (predicted, actual, (actual + predicted) / 2)]
        table = np.column_stack([*ratios, rankings])  # [class, PER_CLASS]
        counted = table[1:] if len(table) == 2 else table[actual + predicted > 0]
        summary: dict[str, Any] = {"accuracy": float(right.sum() / actual.sum())}
        for name, column in zip(PER_CLASS, counted.T, strict=True):
            known = column[~np.isnan(column)]
            summary[name] = float(known.mean()) if len(known) else math.nan
        summary["per_class"] = {
            name: {"rows": rows} | dict(zip(PER_CLASS, figures, strict=True))
            for name, rows, figures in zip(self.names, actual.tolist(), table.tolist(), strict=True)
        }
        return summary
