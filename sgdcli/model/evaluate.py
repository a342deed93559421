"""A model's metrics on labelled rows, beside those of the best constant prediction."""

from typing import Any

import numpy as np

from sgdcli.features.target import with_target
from sgdcli.kernels.arrays import Doubles, Doubles2
from sgdcli.metrics.classification import ClassificationMetrics
from sgdcli.metrics.losses import best_constant, kernel_loss, predicted_classes, summed_loss
from sgdcli.metrics.regression import RegressionMetrics
from sgdcli.model.model import Inputs, Model
from sgdcli.model.predict import score_cut
from sgdcli.model.scoring import Strangeness
from sgdcli.progress import Progress
from sgdcli.read.batch import Batch, doubts, plain_notes
from sgdcli.settings.output import Deciding


class Evaluation:
    def __init__(
        self, model: Model, inputs: Inputs, options: Deciding, progress: Progress, may_be_empty: bool = False
    ) -> None:
        self.model = model
        self.metrics = ClassificationMetrics(model.target.names) if model.classes else RegressionMetrics()
        self._cut, self._loss = score_cut(model, options.threshold), kernel_loss(model.settings, model.target)
        self._strange = model.scorer.no_rows()
        self._summed_loss, self._skipped = 0.0, 0
        with model.open(inputs, options, [model.target.name]) as source:
            progress.stage("evaluating", source.size, "B")
            for whole, scored in source.batches([model.target.request, *model.encoder.requests()], self._score):
                if scored:
                    self._add(*scored)
                self._skipped += whole.rows - (scored[-1].rows if scored else 0)
                progress.advance(whole.size)
        self.notes = source.notes
        if not (self.rows or may_be_empty):
            raise model.target.absent(source.label)

    @property
    def rows(self) -> int:
        return self._strange.rows

    def merge(self, other: "Evaluation") -> None:
        """Adds an evaluation of the same model on other rows."""
        self.metrics.merge(other.metrics)  # type: ignore[arg-type]
        self._strange.add(other._strange)
        self._summed_loss += other._summed_loss
        self._skipped += other._skipped
        self.notes += [note for note in other.notes if note not in self.notes]

    def _score(
        self, whole: Batch
    ) -> tuple[Batch, tuple[Doubles, Doubles2, Doubles2 | None, float, Strangeness] | None]:
        batch, model = with_target(whole), self.model
        if not batch.rows:
            return whole, None
        targets = model.target.read(batch.columns[0], batch)
        scores, strange = model.scorer.scores(batch, 1)
        loss = summed_loss(self._loss, scores, targets, np.ones(batch.rows))[0]
        return whole, (targets, scores, model.probabilities(scores) if model.has_probabilities else None, loss, strange)

    def _add(
        self, targets: Doubles, scores: Doubles2, probabilities: Doubles2 | None, loss: float, strange: Strangeness
    ) -> None:
        if isinstance(self.metrics, RegressionMetrics):
            self.metrics.add(targets, self.model.values(scores))
        else:
            self.metrics.add(targets.astype(int), predicted_classes(scores, self._cut), scores, probabilities)
        self._summed_loss += loss
        self._strange.add(strange)

    def report(self) -> dict[str, Any]:
        rows, (own, constant) = self.rows, self.metrics.report()
        return {
            "rows": rows,
            "rows_skipped": self._skipped,
            "loss": self._summed_loss / rows,
            **own,
            **({"classes": self.model.classes} if self.model.classes else {}),
            "baseline": {"loss": best_constant(self._loss, *self.metrics.targets())[1], **constant},
            "notes": plain_notes(self.notes),
            "warnings": doubts(self.notes) + self.model.scorer.drift_warnings(self._strange),
        }
