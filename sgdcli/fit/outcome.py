"""From fitted weights to a model, with the account of how its run went."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from sgdcli.errors import DivergedError
from sgdcli.fit.appraise import appraised, carried, lacks_calibration
from sgdcli.fit.learners import learner_class
from sgdcli.fit.loop.run import Fitted
from sgdcli.fit.loop.stopping import sampling_error
from sgdcli.fit.objective.scored import ScoredRows
from sgdcli.fit.select.columns.leaks import leak_warnings
from sgdcli.fit.select.held_out import Trial, on_scale_of, share_of_constant
from sgdcli.fit.update.start import Start
from sgdcli.model.history import Epoch, HeldOut, Outcome
from sgdcli.model.model import Model
from sgdcli.read.batch import doubts, plain_notes
from sgdcli.wording import counted

NEARLY_PERFECT = 0.25  # of a constant's loss. Only then is it worth a look for a column that gives the target away
FAR_WORSE = 1.25  # a night's rows have their own level, which their constant knows and an update should not chase


def refuse_diverged(fitted: Fitted, stop_reason: str, epochs: int) -> None:
    problem = fitted.problem
    if stop_reason == "diverged" or fitted.diverged:
        cures = ", or ".join(learner_class(problem.settings).cures(problem))
        raise DivergedError(
            f"training diverged by epoch {epochs}, so no model was saved." + f" Try {cures}." * bool(cures)
        )


def model_of(
    fitted: Fitted,
    start: Start,
    epochs: list[Epoch],
    stop_reason: str,
    trial: Trial | None = None,
    stand_in: Callable[[], ScoredRows | None] = lambda: None,
) -> Model:
    """`stand_in` is asked for scores only if there is no trial, and the model needs some."""
    problem, rows = fitted.problem, fitted.problem.data.rows
    refuse_diverged(fitted, stop_reason, len(epochs))
    outcome = Outcome(
        rows=rows.count + rows.weightless - rows.added,
        rows_without_target=rows.without_target,
        bad_rows=rows.bad,
        epochs=len(epochs),
        kept_epoch=fitted.record.epoch,
        loss=fitted.tally.loss * problem.loss_unit,
        constant_loss=fitted.baseline.loss * problem.loss_unit,
        score=fitted.tally.score,
        stop_reason=stop_reason,
        remembered=start.rows_after(rows.count),
        chose_alpha=problem.chose_alpha,
        learned=start.learned,
        notes=plain_notes(problem.data.notes),
        warnings=_warnings(fitted, stop_reason, trial, start),
    )
    model = Model(
        problem.settings,
        problem.design,
        problem.target,
        problem.in_target_units(fitted.weights),
        fitted.state | (problem.rotation._asdict() if problem.rotation else {}),
        fitted.updates,
        start.history + epochs,
        outcome,
    )
    model.appraisal, threshold = carried(model, start.model, start.folds_in), problem.settings.threshold
    if start.model and start.model.threshold is not None and len(model.classes) > 2:
        outcome.warnings.append("the model now has more than two classes, so its --threshold no longer applies")
        model.settings, threshold = replace(model.settings, threshold=None), None
    choosing = threshold == "f1" and (model.threshold is None or not start.folds_in)
    scored = trial.rows if trial else stand_in() if choosing or lacks_calibration(model) else None
    appraisal = appraised(
        model, scored and on_scale_of(problem, fitted.weights, scored), threshold, measured=bool(trial)
    )
    if not trial:
        return replace(model, appraisal=appraisal)
    return replace(model, appraisal=appraisal, outcome=replace(outcome, held_out=_held_out(appraisal.metrics, trial)))


def _held_out(metrics: dict[str, Any], trial: Trial) -> HeldOut:
    constant = metrics["baseline"]
    if "accuracy" in metrics:
        score, auc = metrics["accuracy"], math.nan if metrics["auc"] is None else metrics["auc"]
    else:
        score, auc = 1 - (metrics["rmse"] / constant["rmse"]) ** 2 if constant["rmse"] else 0.0, None
    return HeldOut(metrics["loss"], constant["loss"], score, auc, metrics["rows"], trial.how)


def _warnings(fitted: Fitted, stop_reason: str, trial: Trial | None, start: Start) -> list[str]:
    problem = fitted.problem
    warnings = doubts(problem.data.notes)
    by_chance = min(3 * sampling_error(problem, fitted.record.rows, fitted.baseline.criterion), 0.01)
    too_few = stop_reason == "one_pass" and fitted.record.rows < 1000  # to judge what the model learned before
    share = (
        share_of_constant(problem, trial.rows)
        if trial
        else fitted.tally.criterion / (fitted.baseline.criterion or math.nan)
    )
    no_better = 0.999 if trial else FAR_WORSE if stop_reason == "one_pass" else 1 - by_chance
    if share >= no_better and not too_few:
        warnings.append("the model is no better than a constant prediction" + " on held-out rows" * bool(trial))
    elif share < NEARLY_PERFECT and not start.model:
        warnings += leak_warnings(problem.data)
    if stop_reason == "max_epochs":
        warnings.append(f"stopped at --max-epochs {problem.settings.max_epochs} while the loss was still falling")
    warnings += [warning for term in problem.design.terms for warning in term.warnings()]
    if not start.model or start.model.classes != problem.target.classes:  # else each update would repeat them
        warnings += problem.target.warnings()
    if problem.data.rows.bad:
        warnings.append(f"skipped {counted(problem.data.rows.bad, 'bad row')}")
    return warnings
