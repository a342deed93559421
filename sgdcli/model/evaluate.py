"""A model's metrics on labelled rows, beside those of the best constant prediction."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sgdcli.metrics.classification import ClassificationMetrics
from sgdcli.metrics.losses import best_constant, kernel_loss, predicted_classes, summed_loss
from sgdcli.metrics.regression import RegressionMetrics
from sgdcli.model.linear import LinearModel
from sgdcli.model.seen import Seen
from sgdcli.progress import Progress
from sgdcli.read.batch import Batch, plain_notes
from sgdcli.read.inputs import Inputs
from sgdcli.settings.output import Deciding
from sgdcli.terms.target import with_target


@dataclass
class Totals:
    metrics: ClassificationMetrics | RegressionMetrics
    seen: Seen
    loss: float = 0.0

    def merge(self, other: "Totals") -> None:
        self.metrics.merge(other.metrics)  # type: ignore[arg-type]
        self.seen.merge(other.seen)
        self.loss += other.loss


class Evaluation:
    def __init__(self, model: LinearModel, options: Deciding) -> None:
        self.model, self._options = model, options
        self._cut, self._loss = model.cut(options.threshold), kernel_loss(model.settings, model.target)
        metrics = ClassificationMetrics(model.target.names) if model.classes else RegressionMetrics()
        self.totals = Totals(metrics, Seen.nothing(model.design))

    def read(self, inputs: Inputs, progress: Progress) -> str:
        """Returns a name for the input."""
        model, totals = self.model, self.totals
        with model.open(inputs, self._options, [model.target.name]) as source:
            progress.stage("evaluating", source.size, "B")
            requests = [model.target.request, *model.design.requests()]
            for size, seen, loss, answers in source.batches(requests, self._score):
                if seen.rows:
                    totals.metrics.add(*answers)
                totals.seen.merge(seen)
                totals.loss += loss
                progress.advance(size)
        totals.seen.notes = source.notes
        return source.label

    def _score(self, whole: Batch) -> tuple[int, Seen, float, tuple[Any, ...]]:
        """The batch's size, what it held, its summed loss, and what the metrics take."""
        batch, model = with_target(whole), self.model
        targets = model.target.read(batch.columns[0], batch)
        scores, seen, *_ = model.scorer.score(batch, 1)
        seen.skipped = whole.rows - seen.rows
        loss = summed_loss(self._loss, scores, targets, np.ones(batch.rows))[0]
        if not model.classes:
            return whole.size, seen, loss, (targets, model.link.inverse(scores[0]))
        shares = model.link.probabilities(scores) if model.link.gives_probabilities else None
        return whole.size, seen, loss, (targets.astype(int), predicted_classes(scores, self._cut), scores, shares)

    def report(self) -> dict[str, Any]:
        metrics, seen = self.totals.metrics, self.totals.seen
        own, constant = metrics.report()
        return {
            "rows": seen.rows,
            "rows_skipped": seen.skipped,
            "loss": self.totals.loss / seen.rows,
            **own,
            **({"classes": self.model.classes} if self.model.classes else {}),
            "baseline": {"loss": best_constant(self._loss, *metrics.targets())[1], **constant},
            "notes": plain_notes(seen.notes),
            "warnings": seen.warnings(self.model.design),
        }

    def having_rows(self, label: str) -> "Evaluation":
        if not self.totals.seen.rows:
            raise self.model.target.absent(label)
        return self


def evaluate(model: LinearModel, inputs: Inputs, options: Deciding, progress: Progress) -> Evaluation:
    evaluation = Evaluation(model, options)
    return evaluation.having_rows(evaluation.read(inputs, progress))
