"""A model's metrics on some rows, beside those of the best constant prediction."""

import copy
from typing import Any, NamedTuple

import numpy as np

from sgdcli.kernels.arrays import Doubles, Doubles2
from sgdcli.metrics.classification import ClassificationMetrics
from sgdcli.metrics.losses import best_constant, kernel_loss, predicted_classes, summed_loss
from sgdcli.metrics.offsets import OffsetRows
from sgdcli.metrics.ranking import Ranking
from sgdcli.metrics.regression import RegressionMetrics
from sgdcli.metrics.sketch import Weights, as_count
from sgdcli.model.linear import LinearModel

THRESHOLDS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


class Marks(NamedTuple):
    """What a batch adds to a scorecard."""

    rows: int
    loss: float
    answers: tuple[Any, ...]  # as the metrics take them
    offset_rows: tuple[Doubles, Weights, Doubles]


class Scorecard:
    """It holds none of the model's weights, so a worker can send it cheaply."""

    def __init__(self, model: LinearModel, threshold: float | None = None) -> None:
        self.classes, self._names = model.classes, model.target.names
        self._link, self._cut = model.link, model.cut(threshold)
        self._loss, self._is_quantile = kernel_loss(model.settings, model.target), model.settings.loss == "quantile"
        self._threshold = model.deciding_probability(threshold)
        self.has_offsets = bool(model.design.offsets)
        self._clear()

    def _clear(self) -> None:
        self.metrics = ClassificationMetrics(self._names) if self.classes else RegressionMetrics()
        self.rows, self._summed_loss = 0, 0.0
        self._offset_rows = OffsetRows(self._loss) if self.has_offsets else None
        self.sketches = self.metrics.sketches + (self._offset_rows.sketches if self._offset_rows else [])

    def like(self) -> "Scorecard":
        """Another for the same model, with no rows yet."""
        other = copy.copy(self)
        other._clear()
        return other

    def marks(self, scores: Doubles2, targets: Doubles, weights: Weights, offsets: Doubles) -> Marks:
        """Changes nothing, so it runs on the reading threads. The weights are above 0."""
        rows, link = len(targets), self._link
        loss = summed_loss(self._loss, scores, targets, np.ones(rows) if weights is None else weights)[0]
        if not self.classes:
            return Marks(rows, loss, (targets, weights, link.inverse(scores[0])), (targets, weights, offsets))
        shares = link.probabilities(scores) if link.gives_probabilities else None
        answers = targets.astype(int), weights, predicted_classes(scores, self._cut), scores, shares
        return Marks(rows, loss, answers, (targets, weights, offsets))

    def add(self, marks: Marks) -> None:
        if marks.rows:
            self.metrics.add(*marks.answers)
            self.rows += marks.rows
            self._summed_loss += marks.loss
            if self._offset_rows:
                self._offset_rows.add(*marks.offset_rows)

    def merge(self, other: "Scorecard") -> None:
        self.metrics.merge(other.metrics)  # type: ignore[arg-type]
        self.rows += other.rows
        self._summed_loss += other._summed_loss
        if self._offset_rows and other._offset_rows:
            self._offset_rows.merge(other._offset_rows)

    def report(self, tables: bool = True) -> dict[str, Any]:
        metrics = self.metrics
        targets, weights = metrics.targets()
        if self._offset_rows:
            constants, constant_loss = self._offset_rows.best_constant(metrics.weight)
        else:
            constants, constant_loss = best_constant(self._loss, targets, weights)
        if isinstance(metrics, ClassificationMetrics):
            second = metrics.ranking(1) if len(self.classes) == 2 else None
            own, baseline = metrics.report(second)
            own |= self._tables(second) if second and tables else {}
            own |= {"classes": self.classes, "constant": self.classes[weights.argmax()]}
        else:
            own, baseline = metrics.report()
            own["constant"] = float(self._link.inverse(constants)[0])
            if not self._is_quantile:
                del own["coverage"]
        if not tables:
            own = {name: value for name, value in own.items() if not isinstance(value, list | dict)}
        return {
            "rows": self.rows,
            "weight": as_count(metrics.weight),
            "loss": self._summed_loss / metrics.weight,
            **own,
            "baseline": {"loss": float(constant_loss), **baseline},
        }

    def _tables(self, ranking: Ranking) -> dict[str, Any]:
        link = self._link
        if not link.gives_probabilities:
            return dict.fromkeys(("threshold", "calibration", "thresholds"))
        # The rarer the class, the lower the thresholds that are of use.
        lowest = min(ranking.own.sum() / self.metrics.weight / 4, 0.1)
        listed = [each for each in THRESHOLDS if each >= lowest] + ([self._threshold] if self._threshold else [])
        return {
            "threshold": self._threshold,
            "calibration": ranking.calibration(lambda scores: link.probabilities(scores[None])[1]),
            "thresholds": ranking.thresholds({each: link.cut(each) for each in sorted(listed)}),
        }
