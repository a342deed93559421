"""How well a model will do on new rows: measured on rows that were held out of a fit like its own."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from sgdcli.errors import DataError
from sgdcli.fit.objective.problem import Problem
from sgdcli.fit.objective.scored import ScoredRows
from sgdcli.fit.select.folds import Fold, Split
from sgdcli.metrics.losses import best_constant, kernel_loss, predicted_classes, summed_loss
from sgdcli.progress import Progress
from sgdcli.wording import counted, quoted

MOST_SCORES = 1 << 20  # that are kept, over all outputs


class Trial(NamedTuple):
    rows: ScoredRows
    how: str


def most_rows(problem: Problem) -> int:
    return min(max(MOST_SCORES // problem.shape[0], 2000), 100_000)


def out_of_fold(problem: Problem, fits: Sequence[tuple[Split, np.ndarray]], folds: int) -> Trial | None:
    """`fits` are the splits of some of the folds, each with the weights that it gave."""
    parts: list[ScoredRows] = []
    for split, weights in fits:
        own = split.problem
        sampler = replace(split.held_out(own, by_class=False), most_rows=most_rows(own) * folds // len(fits))
        if found := ScoredRows.joined(sampler.each(partial(ScoredRows.of, own, weights), problem.settings.cores)):
            parts.append(found.with_spread(1.0) if problem.settings.loss_info.judged_by_errors else found)
    if not (scored := ScoredRows.joined(parts)):
        return None
    settings, rows = problem.settings, problem.data.rows
    how = f"{len(fits)} of {folds} folds" if len(fits) < folds else f"{folds} folds"
    if rows.split:
        how += f" of {'later' if settings.split_time else 'whole'} {quoted(rows.split[0])}"
    else:
        how += " of neighbouring rows" + " and their copies" * rows.has_copies
    return Trial(scored, how + f", in a sample of {rows.store.rows:,}" * bool(rows.remote_rows))


def cross_validated(
    problem: Problem,
    folds: int,
    progress: Progress,
    for_fold: Callable[[Problem, Fold], Problem] = lambda problem, fold: problem,
) -> Trial:
    """With the problem's very settings, on all its rows. `for_fold` makes the choices that must not see the fold."""
    fits = []
    for number in range(folds):
        progress.stage(f"fold {number + 1} of {folds}", None, "rows")
        fold = Fold.of(number, folds, problem.settings)
        if (split := Split(for_fold(problem, fold), fold)).rows:
            fits.append((split, split.fit([split.problem], progress=progress.advance)[0].weights))
    if not (trial := out_of_fold(problem, fits, folds)):
        raise too_few(problem, folds)
    return trial


def on_scale_of(problem: Problem, weights: np.ndarray, rows: ScoredRows) -> ScoredRows:
    """A perceptron's weights have no natural size, so other fits' scores must be stretched to stand for these ones'."""
    if not problem.settings.loss_info.judged_by_errors:
        return rows
    own = own_scores(problem, weights, most_rows(problem))
    return rows.with_spread(own.spread) if own else rows


def own_scores(problem: Problem, weights: np.ndarray, count: int) -> ScoredRows | None:
    """Of about so many of the training rows."""
    sampler = replace(problem.sampler_of(problem.data.rows, False), shuffled=False, most_rows=count)
    return ScoredRows.joined(sampler.each(partial(ScoredRows.of, problem, weights), problem.settings.cores))


def too_few(problem: Problem, folds: int) -> DataError:
    rows = problem.data.rows
    what = f"the values of {quoted(rows.split[0])}" if rows.split else counted(rows.store.rows, "row")
    return DataError(f"{what} are too few for --folds {folds}")


def share_of_constant(problem: Problem, rows: ScoredRows) -> float:
    """What training minimised, over the same for the best constant."""
    if problem.target.classes:
        rows = rows._replace(weights=rows.weights * problem.class_weights[rows.targets.astype(int)])
    ours, constant = _losses(problem, rows)
    if problem.settings.loss_info.judged_by_errors:
        ours = rows.weights[predicted_classes(rows.scores) != rows.targets].sum()
        constant = rows.weights.sum() - np.bincount(rows.targets.astype(int), rows.weights).max()
    return float(ours / constant) if constant > 0 else 1.0


def _losses(problem: Problem, rows: ScoredRows) -> tuple[float, float]:
    loss = kernel_loss(problem.settings, problem.target)
    ours = summed_loss(loss, rows.scores, rows.targets, rows.weights)[0] / rows.weights.sum()
    return ours, best_constant(loss, rows.targets, rows.weights, rows.offsets)[1]
