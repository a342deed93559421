"""Cross-validates a grid of settings on rows that are read once, then fits the best on all of them."""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sgdcli.errors import DataError, DivergedError, UsageError
from sgdcli.fit.learners import learner_class
from sgdcli.fit.objective.measure import Tally
from sgdcli.fit.objective.problem import WEIGHT_BYTES, Problem
from sgdcli.fit.prepare import problem_for
from sgdcli.fit.select.alpha import with_chosen_alpha
from sgdcli.fit.select.columns import prepared
from sgdcli.fit.select.folds import Fold, Split
from sgdcli.fit.select.held_out import too_few
from sgdcli.fit.select.shapes.choose import with_shapes
from sgdcli.fit.train import Trainer
from sgdcli.model.history import Epoch
from sgdcli.model.model import Model
from sgdcli.progress import Progress
from sgdcli.read.inputs import Inputs
from sgdcli.settings.grid import Candidate

# What the choice of alpha depends on, besides the learner.
LOSS = ("loss", "epsilon", "quantile", "tweedie_power", "class_weight")
OBJECTIVE = (*LOSS, "penalty", "l1_ratio", "intercept", "scale", "seed")
TERMS = ("cross", "bins")


@dataclass(frozen=True)
class Result:
    settings: dict[str, Any]  # those that the grid varies
    mean: float  # over the folds; lower is better
    std: float


@dataclass(frozen=True)
class Tuned:
    metric: str
    results: list[Result]  # the best first
    model: Model


def tune(
    inputs: Inputs, candidates: Sequence[Candidate], folds: int, progress: Progress, on_epoch: Callable[[Epoch], None]
) -> Tuned:
    everyone = [candidate.settings for candidate in candidates]
    if len({settings.task for settings in everyone}) > 1:
        raise UsageError("--grid mixes losses that classify with losses that regress. Add --task classify.")
    # The rows must be stored and checked for the most demanding candidate.
    reading = replace(
        max(everyone, key=lambda each: each.variance_power if each.loss and each.loss_info.logarithmic else 0),
        solver="exact" if any(settings.solver == "exact" for settings in everyone) else "sgd",
        scale=any(settings.scale for settings in everyone),
        cross=tuple(dict.fromkeys(cross for settings in everyone for cross in settings.cross)),
        typed=everyone[0].typed & {"class_weight"},
    )
    with prepared(inputs, reading, None, progress) as data:
        if data.rows.store.rows < 2 * folds:
            raise DataError(f"{data.rows.store.rows} rows are too few for --folds {folds}")
        task = str(data.settings.task)
        everyone = [
            replace(settings, target=data.target.name, conventions=data.settings.conventions).for_task(
                task, len(data.target.classes)
            )
            for settings in everyone
        ]
        problems = _with_alphas([problem_for(data, settings) for settings in everyone], progress)
        metric, measure = _metric(problems)
        figures: list[list[float]] = [[] for _ in problems]
        for fold in range(folds):
            progress.stage(f"fold {fold + 1} of {folds}", None, "rows")
            for place, tally in _judged(problems, fold, folds, progress):
                figures[place] += [measure(tally)] if tally.weight else []
        if not any(figures):
            raise too_few(problems[0], folds)
        results = [_result(candidate.varied, own) for candidate, own in zip(candidates, figures, strict=True)]
        ranking = sorted(range(len(results)), key=lambda place: results[place].mean)
        if math.isinf(results[ranking[0]].mean):
            raise DivergedError("training diverged with every setting in the grid, so no model was saved")
        model = Trainer(progress=progress, on_epoch=on_epoch).fit(problems[ranking[0]])
    return Tuned(metric, [results[place] for place in ranking], model)


def _result(varied: Mapping[str, Any], figures: list[float]) -> Result:
    if not figures or not all(map(math.isfinite, figures)):
        return Result(dict(varied), math.inf, math.nan)
    return Result(dict(varied), statistics.fmean(figures), statistics.pstdev(figures))


def _with_alphas(problems: list[Problem], progress: Progress) -> list[Problem]:
    """Candidates that differ only in how they optimise share one search."""
    chosen: dict[str, float] = {}

    def with_alpha(problem: Problem) -> Problem:
        settings = problem.settings
        if settings.alpha != "auto" or settings.solver == "exact" or settings.searches:
            return problem
        learner = learner_class(settings)
        key = repr(
            [
                *(getattr(settings, name) for name in OBJECTIVE + TERMS),
                learner.self_tuning,
                learner.least_alpha(problem),
            ]
        )
        if key not in chosen:
            chosen[key] = float(with_chosen_alpha(problem, progress)[0].settings.alpha)
        return problem.with_alpha(chosen[key])

    return [with_alpha(problem) for problem in problems]


def _vary(problems: Sequence[Problem], *names: str) -> bool:
    return len({repr([getattr(problem.settings, name) for name in names]) for problem in problems}) > 1


def _metric(problems: Sequence[Problem]) -> tuple[str, Callable[[Tally], float]]:
    """The held-out loss, unless the candidates' losses cannot be compared."""
    by_errors = problems[0].settings.loss_info.judged_by_errors
    if not (by_errors or _vary(problems, *LOSS)):
        return "loss", lambda tally: tally.loss * tally.problem.loss_unit
    if problems[0].target.classes:
        return "error rate", lambda tally: tally.summed_error / tally.weight
    return "rmse", lambda tally: math.sqrt(tally.summed_error / tally.weight) * tally.problem.target.scale


def _judged(problems: Sequence[Problem], fold: int, folds: int, progress: Progress) -> Iterator[tuple[int, Tally]]:
    """Candidates that want the same rows in the same order share passes, as many at once as the budget holds."""
    groups = defaultdict(list)
    for place, problem in enumerate(problems):
        s = problem.settings
        scaling = s.standardises, s.intercept, problem.target.centre, problem.target.scale
        order = s.solver, s.batch_size, learner_class(s), s.shuffle, s.seed, s.early_stopping, s.validation_fraction
        terms = place if s.searches else (s.cross, s.bins)  # the search depends on nearly every setting
        groups[terms, scaling, order, bool(problem.rotation), repr(s.class_weight), s.loss == "softmax"].append(place)
    at_once = max(problems[0].settings.budget // 4 // (WEIGHT_BYTES * math.prod(problems[0].shape)), 1)
    for group in groups.values():
        own, held = [problems[place] for place in group], Fold.of(fold, folds, problems[group[0]].settings)
        if own[0].settings.searches:
            own = [with_shapes(own[0], held)]
        split = Split(own[0], held)
        if not split.rows:
            continue
        for start in range(0, len(group), at_once):
            wave = own[start : start + at_once]
            by_class = not _vary(problems, "class_weight")  # the candidates must be judged alike
            yield from zip(
                group[start:], split.judge(split.fit(wave, progress=progress.advance), by_class), strict=False
            )
