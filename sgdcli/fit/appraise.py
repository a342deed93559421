"""From scores on held-out rows to what a model keeps of them: a threshold, a calibration, errors and metrics."""

import json
from dataclasses import replace
from typing import Any

import numpy as np

from sgdcli.errors import UsageError
from sgdcli.kernels.arrays import Doubles, Doubles2
from sgdcli.metrics.classification import ClassificationMetrics
from sgdcli.metrics.errors import ErrorTable, bands
from sgdcli.metrics.platt import platt
from sgdcli.model.appraisal import Appraisal
from sgdcli.model.linear import LinearModel
from sgdcli.model.link import link_of
from sgdcli.model.scorecard import Scorecard

Threshold = float | str | None  # a probability, or "f1"
MOST_CONFUSED = 100  # classes whose confusion matrix is kept


def appraised(
    model: LinearModel, scores: Doubles2, targets: Doubles, weights: Doubles, threshold: Threshold = None
) -> Appraisal:
    """scores[output, row] are from models that had not seen the row. `weights` are the rows' own, not the classes'."""
    rows = weights > 0
    scores, targets, weights = (np.ascontiguousarray(each[..., rows], float) for each in (scores, targets, weights))
    appraisal, link = Appraisal(), link_of(model.settings, model.target)
    extras = {}
    if not model.classes:
        predicted = link.inverse(scores[0])
        appraisal = Appraisal(errors=ErrorTable.of(predicted, targets, weights)._asdict())
        extras = {"bands": bands(predicted, targets, weights)}
    elif not link.gives_probabilities:
        numbers = range(len(scores)) if len(scores) > 1 else [1]
        pairs = [platt(own, targets == number, weights) for own, number in zip(scores, numbers, strict=True)]
        appraisal = Appraisal(calibration=pairs)

    def scorecard() -> Scorecard:
        card = Scorecard(replace(model, appraisal=appraisal))
        card.add(card.marks(scores, targets, None if (weights == 1).all() else weights))
        return card

    if threshold == "f1":
        model.need_two_classes("--threshold")
        metrics, link = scorecard().metrics, replace(model, appraisal=appraisal).link
        assert isinstance(metrics, ClassificationMetrics)
        threshold = float(link.probabilities(np.array([[metrics.ranking(1).best_cut()]]))[1, 0])
    appraisal = _with_threshold(model, appraisal, threshold)
    report = scorecard().report() | extras
    if len(model.classes) > MOST_CONFUSED:
        del report["confusion"]
    return replace(appraisal, metrics=_without_nan(report))


def carried(model: LinearModel, old: LinearModel | None, folded_in: bool, threshold: Threshold = None) -> Appraisal:
    """For a run that held no rows out. It went on from `old`, if any, and may only have `folded_in` more rows.

    A threshold is a decision, so it stays. The calibration and the errors stay if the scores still mean the same.
    The metrics were another model's.
    """
    appraisal = Appraisal()
    if old and folded_in and _meaning(old) == _meaning(model):
        appraisal = replace(old.appraisal, metrics={})
    kept = old.appraisal.threshold if old else None
    if threshold == "f1" and kept is None:
        raise UsageError("--threshold f1 is chosen on held-out rows, and this run holds none out. Add --folds 5.")
    return _with_threshold(model, appraisal, kept if threshold in (None, "f1") else threshold)


def _meaning(model: LinearModel) -> tuple[Any, ...]:
    return model.settings.loss, model.settings.quantile, model.target.name, model.classes


def _with_threshold(model: LinearModel, appraisal: Appraisal, threshold: Threshold) -> Appraisal:
    appraisal = replace(appraisal, threshold=None if threshold is None else float(threshold))
    replace(model, appraisal=appraisal).cut(None)  # which refuses a threshold that the model cannot use
    return appraisal


def _without_nan(report: dict[str, Any]) -> dict[str, Any]:
    """As it will be when the model is loaded again. JSON has no NaN."""
    return json.loads(json.dumps(report), parse_constant=lambda _: None)
