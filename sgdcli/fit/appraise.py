"""From scores on rows like new ones to what a model keeps of them: a threshold, a calibration, errors and metrics."""

from dataclasses import replace
from typing import Any

import numpy as np

from sgdcli.errors import UsageError
from sgdcli.fit.objective.scored import ScoredRows
from sgdcli.metrics.classification import ClassificationMetrics
from sgdcli.metrics.errors import ErrorTable, bands
from sgdcli.metrics.platt import platt
from sgdcli.model.appraisal import Appraisal
from sgdcli.model.linear import LinearModel
from sgdcli.model.link import link_of
from sgdcli.model.scorecard import Scorecard
from sgdcli.wording import without_nan

Threshold = float | str | None  # a probability, or "f1"
MOST_CONFUSED = 100  # classes whose confusion matrix is kept


def carried(model: LinearModel, old: LinearModel | None, folded_in: bool) -> Appraisal:
    """What stays of `old`, if the run went on from one. It may only have `folded_in` more rows.

    A threshold is a decision, so it stays while there are two classes.
    The calibration and the errors stay if the scores still mean the same. The metrics were another model's.
    """
    if old and folded_in and _meaning(old) == _meaning(model):
        return replace(old.appraisal, metrics={})
    return Appraisal(threshold=old.threshold if old and len(model.classes) == 2 else None)


def _meaning(model: LinearModel) -> tuple[Any, ...]:
    return model.settings.loss, model.settings.quantile, model.target.name, model.classes


def lacks_calibration(model: LinearModel) -> bool:
    """For its probabilities, or its intervals."""
    return not (model.link.gives_probabilities if model.classes else model.appraisal.errors)


def appraised(model: LinearModel, rows: ScoredRows | None, threshold: Threshold, measured: bool) -> Appraisal:
    """Its appraisal, renewed from any `rows` that stand for new ones. Only held-out rows are `measured`."""
    if rows:
        rows = ScoredRows(*(_where(each, rows.weights > 0) for each in rows))
        model = replace(model, appraisal=_calibrated(model, rows))
    if threshold == "f1" and rows:
        threshold = _best_threshold(model, rows)
    elif threshold == "f1" and model.threshold is None:
        raise UsageError("--threshold f1 needs more new rows than these. Give a probability, or train afresh.")
    if isinstance(threshold, float | int):
        model = replace(model, appraisal=replace(model.appraisal, threshold=float(threshold)))
    model.cut(None)  # which refuses a threshold that the model cannot use
    return replace(model.appraisal, metrics=_metrics(model, rows)) if rows and measured else model.appraisal


def _where(column: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(column[..., chosen], float) if column.size else column


def _calibrated(model: LinearModel, rows: ScoredRows) -> Appraisal:
    scores, targets, weights, _ = rows
    link = link_of(model.settings, model.target)
    if not model.classes:
        return Appraisal(errors=ErrorTable.of(link.inverse(scores[0]), targets, weights)._asdict())
    if link.gives_probabilities:
        return Appraisal(model.threshold)
    numbers = range(len(scores)) if len(scores) > 1 else [1]
    pairs = [platt(own, targets == number, weights) for own, number in zip(scores, numbers, strict=True)]
    return Appraisal(model.threshold, calibration=pairs)


def _scorecard(model: LinearModel, rows: ScoredRows) -> Scorecard:
    card, weights = Scorecard(model), None if (rows.weights == 1).all() else rows.weights
    card.add(card.marks(rows.scores, rows.targets, weights, rows.offsets))
    return card


def _best_threshold(model: LinearModel, rows: ScoredRows) -> float:
    model.need_two_classes("--threshold")
    metrics = _scorecard(model, rows).metrics
    assert isinstance(metrics, ClassificationMetrics)
    return model.link.probability(metrics.ranking(1).best_cut())


def _metrics(model: LinearModel, rows: ScoredRows) -> dict[str, Any]:
    report = _scorecard(model, rows).report()
    if not model.classes:
        report["bands"] = bands(model.link.inverse(rows.scores[0]), rows.targets, rows.weights)
    if len(model.classes) > MOST_CONFUSED:
        del report["confusion"]
    return without_nan(report)  # as it will be when the model is loaded again
