"""`--alpha auto`: cross-validates a few strengths, on a sample if the rows are many.

What carries over from the sample is the prior: alpha x rows for L2, and alpha x sqrt(rows) for L1.
Strengths are counted in strides from a usual one.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from sgdcli.fit.learners import learner_class
from sgdcli.fit.loop.stopping import CHEAP_WORK, sampling_error
from sgdcli.fit.objective.eval_set import eval_set_of
from sgdcli.fit.objective.measure import Baseline
from sgdcli.fit.objective.problem import Problem
from sgdcli.fit.select.folds import Fold, Split
from sgdcli.fit.select.held_out import Trial, out_of_fold
from sgdcli.fit.select.keys import give_fold_keys
from sgdcli.kernels.arrays import Doubles
from sgdcli.progress import Progress
from sgdcli.system.threads import shared_out

FOLDS = 5
STRIDE = 4.0  # the loss is flat within this factor of the best alpha
MOST_STRIDES = 12  # a factor of 17 million
FEWEST_SAMPLED = 100_000  # rows; or a twentieth of them, if that is more
QUICK_SAMPLE = 30_000  # rows, where they are so many that only a penalty that binds can matter
FLAT = 5e-4  # a share of the loss that is not worth another stride
MOST_PRICE = 0.05  # a share of the loss; folds that gain more show that neighbours were learned by heart
HANDFUL = 30  # rows
WEAK = -2  # strides: a penalty that holds only the weights that the rows say next to nothing about

Losses = Callable[[list[int]], list[Doubles]]  # strengths -> for each, each fold's part of its mean held-out loss


def searching(problem: Problem) -> Problem:
    """The same objective, as the search solves it."""
    plain: dict[str, Any] = {"schedule": "auto", "batch_size": None, "average": False, "init": "zeros", "shuffle": True}
    plain |= {"epochs": None, "tol": None, "patience": None, "early_stopping": False}
    return replace(problem, settings=replace(problem.settings, **plain))


def with_chosen_alpha(
    problem: Problem, progress: Progress, baseline: Baseline | None = None
) -> tuple[Problem, Trial | None]:
    """Also how the choice did on held-out rows, if it was tried on any. A `baseline` spares measuring it again."""
    settings, rows = problem.settings, problem.data.rows.count
    learner = learner_class(settings)
    if settings.alpha != "auto":
        return problem, None
    if settings.penalty == "none":
        return problem.with_alpha(learner.least_alpha(problem)), None
    baseline = baseline or Baseline.of(problem, eval_set_of(problem, problem.sampler()))
    # A stronger penalty cannot gain more than the sampling error. A weaker one can, where weights must be large.
    error, costly = sampling_error(problem, rows, baseline.criterion), problem.epoch_work(rows) > CHEAP_WORK
    plenty = not _is_sparse(problem) and error < (0.01 if costly else 0.001)
    # The search's averaged perceptron hardly feels a penalty that would keep a plain one from ever settling.
    plain_perceptron = settings.loss_info.judged_by_errors and not learner.self_tuning
    strides, trial = float(WEAK), None
    if rows >= FOLDS and not plain_perceptron and not (plenty and _too_dear(problem)):
        progress.stage("choosing alpha", None, "rows")
        search = _Search(problem, QUICK_SAMPLE if plenty else sample_size(rows), progress)
        strides = _best(search.losses, problem, baseline.criterion)
        trial = search.trial(round(strides))
    elif rows < FOLDS:
        strides = -MOST_STRIDES / 2  # nothing can be held out, and a line through the points is what is meant
    alpha = max(_alpha(problem, strides, rows), learner.least_alpha(problem))
    return problem.with_alpha(float(f"{alpha:.2g}")), trial


def sample_size(rows: int) -> int:
    return min(max(FEWEST_SAMPLED, rows // 20), rows)


def _alpha(problem: Problem, strides: float, rows: int) -> float:
    sparse = _is_sparse(problem)
    # Under --no-scale, the column of the smallest units feels the penalty most.
    factor = 1.0 if problem.settings.scale else float(problem.factors.max()) or 1.0
    per_alpha = sum(problem.strengths(1.0)) * factor ** (1 if sparse else 2)
    told = rows * problem.data.rows.original_share  # a copy tells nothing new, just as a row's weight does not
    # The more numbers add up to a score, the less each is likely to weigh.
    usual = 0.2 / math.sqrt(told) if sparse else max(2.5, len(problem.design.numbers) / 20) / told
    return problem.data.rows.typical_weight * STRIDE**strides * usual / per_alpha


def _too_dear(problem: Problem) -> bool:
    """Whether even a quick search would take much of the run, with no skewed number to make a weak penalty bind."""
    slow = problem.epoch_work(QUICK_SAMPLE) > CHEAP_WORK / 4 and problem.data.rows.count > FEWEST_SAMPLED
    return slow and not any(
        number.skew > 0.01 * math.sqrt(problem.data.rows.count) for number in problem.design.numbers
    )


class _Search:
    def __init__(self, problem: Problem, most_rows: int, progress: Progress) -> None:
        sample = problem.data.rows.sample(most_rows)
        give_fold_keys(sample)
        problem.data.rows.has_copies |= sample.has_copies
        problem.data.rows.original_share = sample.original_share
        rows, cores = sample.store.rows, problem.settings.cores
        cheap_epochs = CHEAP_WORK / problem.epoch_work(rows)
        count = min(2 if sample.remote_rows else FOLDS, math.ceil(cheap_epochs / 8))
        epochs = min(max(int(cheap_epochs / 4), 3 if sample.remote_rows else 8), 64)
        trial = searching(problem).on(sample)
        # The folds run side by side, and share the threads.
        self._problem = replace(
            trial, settings=replace(trial.settings, max_epochs=epochs, threads=max(cores // count, 1))
        )
        folds = (Fold.of(FOLDS - 1 - number, FOLDS, problem.settings) for number in range(count))
        self._splits = [split for fold in folds if (split := Split(self._problem, fold)).rows]
        self._threads, self._progress = min(cores, count), progress
        self._weights: dict[tuple[int, Split], np.ndarray] = {}
        self._learned: dict[int, float] = {}  # the training loss at each strength

    def losses(self, strengths: list[int]) -> list[Doubles]:
        def of_fold(split: Split) -> list[tuple[float, float]]:
            problems = [self._problem.with_alpha(_alpha(self._problem, each, split.rows)) for each in strengths]
            fitted = split.fit(problems, rough=True, progress=self._progress.advance)
            self._weights |= {(strides, split): each.weights for strides, each in zip(strengths, fitted, strict=True)}
            held_out = (tally.selection_loss if tally.weight else 0.0 for tally in split.judge(fitted))
            return [(loss, each.tally.criterion) for loss, each in zip(held_out, fitted, strict=True)]

        splits = self._splits
        table = list(shared_out(of_fold, splits, self._threads, len(splits)))
        held_out, learned = np.reshape(table, (len(splits), len(strengths), 2)).T / max(len(splits), 1)
        self._learned |= dict(zip(strengths, learned.sum(axis=1).tolist(), strict=True))
        return [own * (1 + self._price(strides)) for strides, own in zip(strengths, held_out, strict=True)]

    def _price(self, strides: int) -> float:
        """What a strong penalty costs on new rows that lie among the old ones, as a share of the loss.

        Folds of neighbours are harder than such rows, and favour it. Beyond the sampling error, a rise in the
        training loss is a rise in theirs. It counts double, since they are the commoner kind of new row.
        """
        usual, rows = self._learned[0], self._problem.data.rows
        if strides <= 0 or not usual > 0 or rows.split:
            return 0.0
        rise = self._learned[strides] / usual - 1 - sampling_error(self._problem, int(rows.count), usual)
        return min(max(2 * rise, 0.0), MOST_PRICE)

    def trial(self, strides: int) -> Trial | None:
        return out_of_fold(self._problem, [(split, self._weights[strides, split]) for split in self._splits], FOLDS)


def _best(losses: Losses, problem: Problem, constant: float) -> float:
    """Walks downhill for as long as the folds agree that it is downhill. A sparser model wins near-ties."""
    tried = dict(zip([-1, 0, 1], losses([-1, 0, 1]), strict=True))
    sparse = _is_sparse(problem)
    # On classes that can be told apart, the loss would fall by the same share for ever.
    floor = constant / 10 if problem.target.classes else 0.0

    def better(new: int, old: int) -> bool:
        if new not in tried:  # a second strength shares the passes, so it costs little more
            pair = [new, new + (1 if new > old else -1)]
            tried.update(zip(pair, losses(pair), strict=True))
        gains, total = tried[old] - tried[new], tried[old].sum()
        noise = gains.std(ddof=1) * math.sqrt(len(gains)) if len(gains) > 2 else 0.0
        if new < old:
            # A few lucky rows can make a weaker penalty look good, unless there is almost no noise to be lucky in.
            sure = gains.sum() > min(1.25 * noise, max(total, floor) / 2) or max(total, floor) < constant / 50
            return bool(sure and gains.sum() > max(_least_gain(problem, total), FLAT * max(total, floor)))
        if sparse:
            return bool(gains.any() and gains.sum() > -max(noise, 4 * FLAT * total))
        return bool(gains.sum() > max(0.5 * noise, FLAT * max(total, floor)))

    best = 0
    for onward in (1, -1):
        while abs(best) < MOST_STRIDES and best * onward >= 0:
            if better(best + onward, best):
                best += onward
            elif tried[best + onward].sum() < tried[best].sum() * (1 - 20 * FLAT) and better(best + 2 * onward, best):
                best += 2 * onward  # the first stride gained much, but the folds were not sure of it
            else:
                break
    below, above = (tried.get(best + side, tried[best]).sum() - tried[best].sum() for side in (-1, 1))
    if sparse or min(below, above) <= 0:
        return best
    return best + (below - above) / (2 * (below + above))  # a parabola's low point


def _least_gain(problem: Problem, loss: float) -> float:
    """Less is no evidence for a weaker penalty: one weight's sampling error, or a twentieth of all, up to 1%."""
    error = sampling_error(problem, int(problem.data.rows.count), loss)
    return loss * max(error / problem.shape[1], min(error / 20, 0.01))


def for_more_rows(problem: Problem, before: float, after: float) -> Problem:
    """The same prior, for another number of rows."""
    alpha = float(problem.settings.alpha) * (before / after) ** (0.5 if _is_sparse(problem) else 1)
    sets_rate = learner_class(problem.settings).least_alpha(problem)
    return problem if sets_rate else problem.with_alpha(float(f"{alpha:.3g}"))


def outgrown(problem: Problem, before: float, after: float) -> Problem:
    """An alpha that a handful of rows chose says nothing of many. They get the usual one."""
    if before >= HANDFUL or after < 5 * HANDFUL or problem.settings.penalty == "none" or problem.settings.searches:
        return problem
    return problem.with_alpha(float(f"{_alpha(problem, 0, round(after)):.3g}"))


def _is_sparse(problem: Problem) -> bool:
    l1, l2 = problem.strengths(1.0)
    return l1 > 0.01 * l2
