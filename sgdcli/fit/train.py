"""One training run, from the input to the model."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any

from sgdcli.errors import DataError, DivergedError, UsageError, quoted
from sgdcli.features.target import spelled
from sgdcli.fit.alpha import with_chosen_alpha
from sgdcli.fit.epochs import epochs, repeatable, sample_of
from sgdcli.fit.exact import solve_exactly
from sgdcli.fit.learners import new_learner
from sgdcli.fit.load import Rows
from sgdcli.fit.measure import Baseline
from sgdcli.fit.prepare import Data, prepare
from sgdcli.fit.problem import Problem
from sgdcli.fit.run import Fitted, Run
from sgdcli.model.history import Epoch, Outcome
from sgdcli.model.model import Inputs, Model, open_source
from sgdcli.progress import Progress
from sgdcli.settings.flag import spelled as flag_spelled
from sgdcli.settings.reading import Reading
from sgdcli.settings.training import CARRIED, Settings
from sgdcli.spool.deck import Deck, Lots


def train(
    inputs: Inputs, settings: Settings, start: Model | None, progress: Progress, on_epoch: Callable[[Epoch], None]
) -> Model:
    with open_source(inputs, settings, start.columns if start else ()) as source:
        progress.stage("reading", source.size, "B")
        data = prepare(source, settings, start, progress.advance)
    with closing(data.rows.store):
        return fit(data, data.settings, start, progress, on_epoch)


def fit(
    data: Data, settings: Settings, start: Model | None, progress: Progress, on_epoch: Callable[[Epoch], None]
) -> Model:
    problem = Problem.of(data, settings, fresh=not start)
    if settings.solver == "exact":
        progress.stage("solving", None, "rows")
        fitted = solve_exactly(problem, problem.deck())
        on_epoch(fitted.record)
        return Model(**_parts(fitted, "solved", 1), state={}, updates=0, history=[fitted.record])

    history = list(start.history) if start else []
    done = history[-1].epoch if history else 0
    with ExitStack() as stack:
        deck, validation = _decks(problem, stack)
        deck, rows = deck.counted()
        sample = sample_of(deck, settings.cores)
        baseline = Baseline.of(problem, sample)
        run = Run(new_learner(with_chosen_alpha(problem, baseline, progress), start), rows, baseline)
        progress.stage(f"epoch {done + 1}", rows, "rows")
        held_out = repeatable(validation, settings.cores) if validation else None
        for _ in epochs([run], deck, sample, held_out, done, progress.advance):
            history.append(run.last)
            on_epoch(run.last)
            progress.stage(f"epoch {run.last.epoch + 1}, loss {run.last.loss:.5g}", rows, "rows")
    parts = _parts(run.kept, run.stop_reason, run.epochs)
    return Model(**parts, state=run.learner.state, updates=run.learner.updates, history=history)


def _decks(problem: Problem, stack: ExitStack) -> tuple[Deck, Deck | None]:
    """To learn from, and to validate on."""
    settings, deck = problem.settings, problem.training_deck()
    if settings.validation:
        rows = _validation_rows(problem, settings.validation)
        stack.callback(rows.store.close)
        labels = rows.labels.values().strings()
        numbers = problem.target.class_numbers(labels)
        if strangers := [spelled(label) for label, number in zip(labels, numbers, strict=True) if number < 0]:
            raise problem.target.unknown(strangers, settings.validation)
        return deck, replace(problem.deck_of(rows, labels, weighted=False), shuffled=False)
    if not settings.early_stopping:
        return deck, None
    deck = replace(deck, lots=Lots(0.0, settings.validation_fraction, False))
    held_out = replace(problem.deck(), lots=deck.lots._replace(inside=True), shuffled=False)
    if not all(next(part.blocks(0, 1), None) for part in (deck, held_out)):
        raise DataError(
            f"{problem.data.rows.store.rows} rows are too few to hold {settings.validation_fraction:.0%} out"
        )
    return deck, held_out


def _validation_rows(problem: Problem, path: str) -> Rows:
    data, classify = problem.data, problem.settings.task == "classify"
    settings = replace(problem.settings, weight=None)
    rows = Rows(settings, data.encoder, problem.target, labels=classify, values=not classify, grow=False)
    rows.set_units(dict(zip(data.rows.names, data.rows.units, strict=True)).__getitem__)
    with open_source(path, settings, rows.names[1:] + list(rows.code_words)) as source:
        rows.read(source, lambda size: None)
    if not rows.store.rows:
        raise DataError(f"{path}: no row has a value in the target column, {quoted(problem.target.name)}")
    return rows


def _parts(fitted: Fitted, stop_reason: str, epoch_count: int) -> dict[str, Any]:
    problem, data, settings = fitted.problem, fitted.problem.data, fitted.problem.settings
    if stop_reason == "diverged" or fitted.diverged:
        cures = ["a lower --eta0"] * settings.applies("eta0") + ["leaving out --no-scale"] * (not settings.scale)
        advice = f" Try {', or '.join([*cures, '--schedule auto'])}." if settings.schedule != "auto" else ""
        raise DivergedError(f"training diverged by epoch {fitted.record.epoch}, so no model was saved.{advice}")
    warnings = []
    if fitted.tally.badness >= fitted.baseline.badness * (1 - 1e-6):
        warnings.append("the model is no better than a constant prediction")
    if stop_reason == "max_epochs":
        warnings.append(f"stopped at --max-epochs {settings.max_epochs} while the loss was still falling")
    warnings += [
        f"column {quoted(column.name)} has more than --max-categories {column.limit:,} values; later ones share weights"
        for column in data.encoder.categories
        if column.hashed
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
        "encoder": data.encoder,
        "target": problem.target,
        "weights": weights,
        "outcome": outcome,
    }


# A warm start may change these. Every other flag is the model's own.
PER_RUN = {
    *("epochs", "max_epochs", "tol", "patience", "early_stopping", "validation", "validation_fraction"),
    *("new_classes", "seed", "shuffle"),
}


def continued(start: Model, typed: Settings) -> Settings:
    """The settings of a run that goes on from a model."""
    if start.settings.solver == "exact":
        raise UsageError("a model from --solver exact has no optimiser to go on with")
    own = set(Settings.declared()) - PER_RUN - set(Reading.declared())
    for name in sorted(typed.typed & own):
        mine, theirs = getattr(typed, name), getattr(start.settings, name)
        if mine != theirs and mine != "auto":
            raise UsageError(f"{flag_spelled(name)} {mine} conflicts with the model, which has {theirs}")
    inherited: Mapping[str, Any] = {
        name: getattr(start.settings, name) for name in own | ({"seed", "shuffle", *CARRIED} - typed.typed)
    }
    return replace(typed, **inherited).checked()
