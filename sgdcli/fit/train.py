"""One training run, from the input to the model."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sgdcli.errors import DivergedError, quoted
from sgdcli.features.encoder import Encoder
from sgdcli.features.named import Category
from sgdcli.fit.alpha import with_chosen_alpha
from sgdcli.fit.epochs import epochs
from sgdcli.fit.exact import solve_exactly
from sgdcli.fit.folds import Split
from sgdcli.fit.learners import new_learner
from sgdcli.fit.prepare import loaded
from sgdcli.fit.problem import Problem
from sgdcli.fit.run import Fitted, Run
from sgdcli.fit.stopping import sampling_error
from sgdcli.model.history import Epoch, Outcome
from sgdcli.model.model import Inputs, Model
from sgdcli.progress import Progress
from sgdcli.settings.training import Settings


def train(
    inputs: Inputs, settings: Settings, start: Model | None, progress: Progress, on_epoch: Callable[[Epoch], None]
) -> Model:
    settings = settings.continuing(start.settings) if start else settings.checked()
    with loaded(inputs, settings, start, progress) as data:
        return fit(Problem.of(data, data.settings, fresh=not start), start, progress, on_epoch)


def fit(problem: Problem, start: Model | None, progress: Progress, on_epoch: Callable[[Epoch], None]) -> Model:
    split = Split(problem)
    _estimate_novelty(problem.encoder, split)
    if problem.settings.solver == "exact":
        progress.stage("solving", None, "rows")
        fitted = solve_exactly(problem, split.deck)
        on_epoch(fitted.record)
        return Model(**_parts(fitted, "solved", 1), state={}, updates=0, history=[fitted.record])

    history = list(start.history) if start else []
    done = history[-1].epoch if history else 0
    baseline = split.baseline(problem)
    run = Run(new_learner(with_chosen_alpha(problem, baseline, progress), start), split.rows, baseline)
    progress.stage(f"epoch {done + 1}", split.rows, "rows")
    for _ in epochs([run], split.deck, split.sample, split.validation, done, progress.advance):
        history.append(run.last)
        on_epoch(run.last)
        progress.stage(f"epoch {run.last.epoch + 1}, loss {run.last.loss:.5g}", split.rows, "rows")
    parts = _parts(run.kept, run.stop_reason, run.epochs)
    return Model(**parts, state=run.learner.state, updates=run.learner.updates, history=history)


def _estimate_novelty(encoder: Encoder, split: Split) -> None:
    """Good and Turing: new rows bring unseen values about as often as these rows had values that came only once."""
    for group, span in zip(encoder.groups, encoder.spans(), strict=True):
        if isinstance(group, Category):
            rarity = split.deck.recipe.rarity[span]
            counts = split.rows / rarity[rarity > 0]
            group.novelty = float(np.count_nonzero(counts < 1.5) / max(counts.sum(), 1))


def _parts(fitted: Fitted, stop_reason: str, epoch_count: int) -> dict[str, Any]:
    problem, data, settings = fitted.problem, fitted.problem.data, fitted.problem.settings
    if stop_reason == "diverged" or fitted.diverged:
        cures = ["a lower --eta0"] * settings.applies("eta0") + ["leaving out --no-scale"] * (not settings.scale)
        advice = f" Try {', or '.join([*cures, '--schedule auto'])}." if settings.schedule != "auto" else ""
        raise DivergedError(f"training diverged by epoch {fitted.record.epoch}, so no model was saved.{advice}")
    warnings = []
    by_chance = min(3 * sampling_error(problem, fitted.record.rows, fitted.baseline.badness), 0.01)
    if fitted.tally.badness >= fitted.baseline.badness * (1 - by_chance):
        warnings.append("the model is no better than a constant prediction")
    if stop_reason == "max_epochs":
        warnings.append(f"stopped at --max-epochs {settings.max_epochs} while the loss was still falling")
    warnings += [
        f"column {quoted(column.name)} has more than --max-categories {column.limit:,} values; later ones share weights"
        for column in problem.encoder.groups
        if isinstance(column, Category) and column.hashed
    ]
    if data.rows.bad:
        warnings.append(f"skipped {data.rows.bad:,} bad row{'s' * (data.rows.bad > 1)}")
    outcome = Outcome(
        rows=data.rows.store.rows,
        rows_without_target=data.rows.without_target,
        bad_rows=data.rows.bad,
        epochs=epoch_count,
        kept_epoch=fitted.record.epoch,
        loss=fitted.tally.loss * problem.loss_unit,
        constant_loss=fitted.baseline.loss * problem.loss_unit,
        score=fitted.tally.score,
        stop_reason=stop_reason,
        notes=data.notes,
        warnings=warnings,
    )
    weights = problem.in_target_units(fitted.weights)
    return {
        "settings": settings,
        "encoder": problem.encoder,
        "target": problem.target,
        "weights": weights,
        "outcome": outcome,
    }
