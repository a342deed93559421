"""Scores that stand in for those of new rows, when a run has no trial that speaks for its model.

Probabilities for a margin loss, intervals and the best threshold are all read from such scores.
"""

import math
from contextlib import suppress

import numpy as np

from sgdcli.errors import DataError
from sgdcli.fit.loop.run import Fitted
from sgdcli.fit.loop.stopping import CHEAP_WORK
from sgdcli.fit.objective.problem import Problem
from sgdcli.fit.objective.scored import ScoredRows
from sgdcli.fit.select.alpha import FEWEST_SAMPLED, FOLDS
from sgdcli.fit.select.folds import Fold, Split
from sgdcli.fit.select.held_out import Trial, most_rows, out_of_fold, own_scores, share_of_constant
from sgdcli.fit.select.keys import give_fold_keys
from sgdcli.fit.update.start import Start
from sgdcli.progress import Progress

ROWS_PER_FEATURE = 50  # then the errors on the training rows are only 2% smaller than those on new ones
ENOUGH_ROWS = 10_000  # to place a 90% interval to a third of a point
FEWEST_NEW_ROWS = 200  # of an update; with fewer, it would be 2 points out
NEARLY_EXACT = 0.01  # of a constant's loss
MANY_EPOCHS = 4  # rows that are plenty for the weights need fewer
WIDE_GAP = 1.15  # a held-out loss over the training loss. More rows or epochs can close only a part of it


def are_needed(problem: Problem) -> bool:
    return not (problem.target.classes and problem.link.gives_probabilities) or problem.settings.threshold == "f1"


def own_will_do(problem: Problem, start: Start) -> bool:
    """Whether the rows are too many for the weights to have learned them by heart."""
    return start.rows_after(problem.data.rows.count) >= ROWS_PER_FEATURE * problem.shape[1]


def stand_in(fitted: Fitted, start: Start, previewed: ScoredRows | None, progress: Progress) -> ScoredRows | None:
    """The cheapest that will do. None for an update that has too few rows to tell."""
    problem, count = fitted.problem, fitted.problem.data.rows.count
    plenty = own_will_do(problem, start)
    if start.folds_in and not (plenty and count >= FEWEST_NEW_ROWS):
        return None
    if not plenty and previewed:
        return previewed
    if not plenty and (trial := sampled_trial(problem, progress)):
        return trial.rows
    # A hundredth of a large input costs next to nothing. The best F1 is worth more: its class may be rare.
    wanted = math.inf if problem.settings.threshold == "f1" else max(ENOUGH_ROWS, count // 100)
    return own_scores(problem, fitted.weights, int(min(wanted, most_rows(problem))))


def sampled_trial(problem: Problem, progress: Progress) -> Trial | None:
    """With the problem's very settings, on a bounded sample, and on no more folds than it takes."""
    progress.stage("holding rows out", None, "rows")
    sample = problem.data.rows.sample(FEWEST_SAMPLED)
    give_fold_keys(sample)
    problem, fits = problem.on(sample), []
    for number in range(FOLDS)[-math.ceil(ENOUGH_ROWS / sample.store.rows) :]:
        with suppress(DataError):  # the fold leaves too few rows to stop early by
            if (split := Split(problem, Fold.of(number, FOLDS, problem.settings))).rows:
                (fitted,) = split.fit([problem], progress=progress.advance)
                fits += [] if fitted.diverged else [(split, fitted.weights)]
    trial = out_of_fold(problem, fits, FOLDS)
    return trial if trial and np.isfinite(trial.rows.scores).all() else None


def for_all_rows(trial: Trial, fitted: Fitted, progress: Progress) -> Trial:
    """A sample or a first epoch understates a model that has few rows for each weight.

    If it is cheap, nearly all the rows are learned again. If not, the trial says that it errs on the safe side.
    """
    problem, rows, epochs = fitted.problem, fitted.problem.data.rows, fitted.record.epoch
    if rows.count <= FEWEST_SAMPLED or epochs < MANY_EPOCHS or problem.settings.folds or rows.split:
        return trial
    if share_of_constant(problem, trial.rows) * fitted.baseline.criterion <= WIDE_GAP * fitted.tally.criterion:
        return trial
    if epochs * problem.epoch_work(rows.count) > CHEAP_WORK or rows.piles or problem.settings.searches:
        return trial._replace(how=f"{trial.how}; the full fit is likely better")
    progress.stage("holding rows out", None, "rows")
    folds = min(rows.count // ENOUGH_ROWS, 4 * FOLDS)
    split = Split(problem, Fold.of(folds // 2, folds, problem.settings))
    return out_of_fold(problem, [(split, split.fit([problem], progress=progress.advance)[0].weights)], folds) or trial


def was_too_rough(trial: Trial, fitted: Fitted) -> bool:
    """The alpha search and a preview cut their fits short. With next to no noise, that is most of their error."""
    problem, share = fitted.problem, fitted.tally.loss / (fitted.baseline.loss or math.nan)
    if problem.target.classes or problem.settings.folds or problem.settings.searches:
        return False
    return share < NEARLY_EXACT and share_of_constant(problem, trial.rows) > 1.2 * share
