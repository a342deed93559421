"""One training run, from the input to the model."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from sgdcli.errors import DivergedError, quoted
from sgdcli.features.named import Category
from sgdcli.fit.alpha import with_chosen_alpha
from sgdcli.fit.checkpoint import Checkpoint
from sgdcli.fit.engine import THIS_MACHINE, Engine
from sgdcli.fit.exact import solve_exactly
from sgdcli.fit.fold_in import folding_in
from sgdcli.fit.learners import new_learner
from sgdcli.fit.measure import tallies
from sgdcli.fit.prepare import loaded
from sgdcli.fit.problem import Problem
from sgdcli.fit.run import Fitted, Run
from sgdcli.fit.stopping import sampling_error
from sgdcli.model.history import Epoch, Outcome
from sgdcli.model.model import Inputs, Model
from sgdcli.progress import Progress
from sgdcli.read.batch import doubts, plain_notes
from sgdcli.settings.training import Settings

MOST_HISTORY = 2000  # earlier epochs that a model keeps


class Continuation(NamedTuple):
    """A model to go on from. With `forget`, the rows are new to it, and are folded in; without, it just trains on."""

    model: Model
    forget: float | None = None


def train(
    inputs: Inputs,
    settings: Settings,
    start: Continuation | None,
    progress: Progress,
    on_epoch: Callable[[Epoch], None],
    checkpoint: Checkpoint | None = None,
    engine: Engine = THIS_MACHINE,
) -> Model:
    settings = settings.continuing(start.model.settings) if start else settings.checked()
    with loaded(inputs, settings, start.model if start else None, progress, engine.read) as data:
        settings = data.settings
        if start and start.forget is not None:
            settings = replace(settings, epochs=settings.epochs or 1)
        problem = Problem.of(data, settings, start.model if start else None)
        return fit(problem, start, progress, on_epoch, checkpoint, engine=engine)


def fit(
    problem: Problem,
    start: Continuation | None,
    progress: Progress,
    on_epoch: Callable[[Epoch], None],
    checkpoint: Checkpoint | None = None,
    progressive: bool = False,
    engine: Engine = THIS_MACHINE,
) -> Model:
    """`on_epoch` hears of the model's earlier epochs too. If `progressive`, the log has the loss before learning."""
    memory, learner = _memory(problem, start), None
    if start and start.forget is not None:
        learner = folding_in(problem, start.model, start.forget)
        problem = learner.problem
    split = engine.split(problem)
    problem.encoder.note_rarity(split.deck.dealer.rarity, split.rows)
    if problem.settings.solver == "exact":
        progress.stage("solving", None, "rows")
        fitted = solve_exactly(problem, split.deck)
        on_epoch(fitted.record)
        return Model(**_parts(fitted, "solved", 1, memory), state={}, updates=0, history=[fitted.record])

    folding = learner is not None
    if learner is None:
        if checkpoint and checkpoint.alpha is not None:
            problem = problem.with_alpha(checkpoint.alpha)
        problem = with_chosen_alpha(problem, split.baseline(problem), progress)
        learner = new_learner(problem, start.model if start else None)
    run = Run(learner, split.rows, split.baseline(problem))
    if progressive:
        run.loss_before = tallies(lambda: split.deck.blocks(0, 1), [(problem, learner.weights())])[0].loss
    earlier = start.model.history[-MOST_HISTORY:] if start else []
    finished = checkpoint.restore(run) if checkpoint else []
    for epoch in earlier + finished:
        on_epoch(epoch)

    done = (earlier[-1].epoch if earlier else 0) + len(finished)
    progress.stage(f"epoch {done + 1}", split.rows, "rows")
    for _ in engine.epochs(run, split, done, progress.advance):
        finished.append(run.last)
        if checkpoint and run.stop_reason != "diverged":
            checkpoint.save(run, finished)
        on_epoch(run.last)
        progress.stage(f"epoch {run.last.epoch + 1}, loss {run.last.loss:.5g}", split.rows, "rows")
    one_pass = (folding or progressive) and run.stop_reason == "epochs" and run.epochs == 1
    parts = _parts(run.kept, "one_pass" if one_pass else run.stop_reason, run.epochs, memory)
    state = learner.state | (problem.rotation._asdict() if problem.rotation else {})
    return Model(**parts, state=state, updates=learner.updates, history=earlier + finished)


def _memory(problem: Problem, start: Continuation | None) -> dict[str, Any]:
    """The parts of the outcome that carry over from run to run."""
    rows = problem.data.rows.count
    if not start:
        return {"remembered": rows, "chose_alpha": problem.settings.alpha == "auto"}
    past = start.model.outcome
    remembered = max(past.remembered, rows) if start.forget is None else past.remembered * (1 - start.forget) + rows
    return {"remembered": remembered, "chose_alpha": past.chose_alpha, "learned": past.learned}


def _parts(fitted: Fitted, stop_reason: str, epoch_count: int, memory: dict[str, Any]) -> dict[str, Any]:
    problem, data, settings = fitted.problem, fitted.problem.data, fitted.problem.settings
    if stop_reason == "diverged" or fitted.diverged:
        cures = ["a lower --eta0"] * settings.applies("eta0") + ["leaving out --no-scale"] * (not settings.scale)
        advice = f" Try {', or '.join([*cures, '--schedule auto'])}." if settings.schedule != "auto" else ""
        raise DivergedError(f"training diverged by epoch {epoch_count}, so no model was saved.{advice}")
    warnings = doubts(data.notes)
    by_chance = min(3 * sampling_error(problem, fitted.record.rows, fitted.baseline.badness), 0.01)
    too_few = stop_reason == "one_pass" and fitted.record.rows < 1000  # to judge what the model learned before
    if fitted.tally.badness >= fitted.baseline.badness * (1 - by_chance) and not too_few:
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
        rows=data.rows.count + data.rows.weightless,
        rows_without_target=data.rows.without_target,
        bad_rows=data.rows.bad,
        epochs=epoch_count,
        kept_epoch=fitted.record.epoch,
        loss=fitted.tally.loss * problem.loss_unit,
        constant_loss=fitted.baseline.loss * problem.loss_unit,
        score=fitted.tally.score,
        stop_reason=stop_reason,
        **memory,
        notes=plain_notes(data.notes),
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
