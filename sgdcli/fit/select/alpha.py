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
from sgdcli.fit.objective.measure import Baseline
from sgdcli.fit.objective.problem import Problem
from sgdcli.fit.select.folds import Split, fold_subset
from sgdcli.kernels.arrays import Doubles
from sgdcli.progress import Progress
from sgdcli.system.threads import shared_out

FOLDS = 5
STRIDE = 4.0  # the loss is flat within this factor of the best alpha
MOST_STRIDES = 12  # a factor of 17 million
ENOUGH_HELD_OUT = 20_000  # rows, over all folds: they measure a loss to about 1%
FEWEST_SAMPLED = 100_000  # rows; or a twentieth of them, if that is more
FLAT = 5e-4  # a share of the loss that is not worth another stride

Losses = Callable[[list[int]], list[Doubles]]  # strengths -> for each, each fold's part of its mean held-out loss


def searching(problem: Problem) -> Problem:
    """The same objective, as the search solves it."""
    plain: dict[str, Any] = {"schedule": "auto", "batch_size": None, "average": False, "init": "zeros", "shuffle": True}
    plain |= {"epochs": None, "tol": None, "patience": None, "early_stopping": False}
    return replace(problem, settings=replace(problem.settings, **plain))


def with_chosen_alpha(problem: Problem, baseline: Baseline, progress: Progress) -> Problem:
    settings, rows = problem.settings, problem.data.rows.count
    learner = learner_class(settings)
    if settings.alpha != "auto":
        return problem
    if settings.penalty == "none":
        return problem.with_alpha(learner.least_alpha(problem))
    l1, l2 = problem.strengths(1.0)
    sparse = _is_sparse(problem)
    # Under --no-scale, the column of the smallest units feels the penalty most.
    per_alpha = (l1 + l2) * (1.0 if settings.scale else float(problem.factors.max()) or 1.0) ** (1 if sparse else 2)

    def alpha_at(strides: float, among: int) -> float:
        return (
            problem.data.rows.typical_weight
            * STRIDE**strides
            * (0.2 / math.sqrt(among) if sparse else 2.5 / among)
            / per_alpha
        )

    # No alpha can gain more than the sampling error.
    error, costly = sampling_error(problem, rows, baseline.criterion), problem.epoch_work(rows) > CHEAP_WORK
    # The search's averaged perceptron hardly feels a penalty that would keep a plain one from ever settling.
    plain_perceptron = settings.loss_info.judged_by_errors and not learner.self_tuning
    if rows < FOLDS or plain_perceptron or (not sparse and error < (0.01 if costly else 0.001)):
        strides = -2.0
    else:
        progress.stage("choosing alpha", None, "rows")
        # On classes that can be told apart, the loss would fall by the same share for ever.
        floor = baseline.criterion / 10 if problem.target.classes else 0.0
        strides = _best(_cross_validator(problem, alpha_at, progress), sparse, floor)
    alpha = max(alpha_at(strides, rows), learner.least_alpha(problem))
    return problem.with_alpha(float(f"{alpha:.2g}"))


def sample_size(rows: int) -> int:
    return min(max(FEWEST_SAMPLED, rows // 20), rows)


def _cross_validator(problem: Problem, alpha_at: Callable[[float, int], float], progress: Progress) -> Losses:
    rows = problem.data.rows.count
    sampled = min(sample_size(rows), problem.data.rows.store.rows)
    cheap_epochs = CHEAP_WORK / problem.epoch_work(sampled)
    count = min(FOLDS, math.ceil(ENOUGH_HELD_OUT * FOLDS / sampled), math.ceil(cheap_epochs / 8))
    trial = searching(problem)
    most_epochs = min(max(int(cheap_epochs / 4), 8 if sampled == rows else 3), 64)
    threads = max(problem.settings.cores // count, 1)  # for each of the folds, which run side by side
    trial = replace(trial, settings=replace(trial.settings, max_epochs=most_epochs, threads=threads))
    splits = [split for number in range(count) if (split := Split(trial, fold_subset(number, FOLDS), sampled)).rows]
    sampler = problem.sampler()

    def losses(strengths: list[int]) -> list[Doubles]:
        def of_fold(split: Split) -> list[float]:
            problems = [trial.with_alpha(alpha_at(strides, split.rows)) for strides in strengths]
            judged = split.judge(split.fit(problems, rough=True, progress=progress.advance), sampler)
            return [tally.selection_loss / len(splits) if tally.weight else 0.0 for tally in judged]

        table = list(shared_out(of_fold, splits, min(problem.settings.cores, count), len(splits)))
        return list(np.reshape(table, (len(splits), len(strengths))).T)

    return losses


def _best(losses: Losses, sparse: bool, floor: float) -> float:
    """Walks downhill for as long as the folds agree that it is downhill. A sparser model wins near-ties."""
    tried = dict(zip([-1, 0, 1], losses([-1, 0, 1]), strict=True))

    def better(new: int, old: int) -> bool:
        if new not in tried:  # a second strength shares the passes, so it costs little more
            pair = [new, new + (1 if new > old else -1)]
            tried.update(zip(pair, losses(pair), strict=True))
        gains, total = tried[old] - tried[new], tried[old].sum()
        # A few lucky rows can make a weaker penalty look good.
        noise = gains.std(ddof=1) * math.sqrt(len(gains)) if len(gains) > 2 else 0.0
        if sparse and new > old:
            return bool(gains.any() and gains.sum() > -max(noise, 4 * FLAT * total))
        return bool(gains.sum() > max((1.25 if new < old else 0.5) * noise, FLAT * max(total, floor)))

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


def for_more_rows(problem: Problem, before: float, after: float) -> Problem:
    """The same prior, for another number of rows."""
    alpha = float(problem.settings.alpha) * (before / after) ** (0.5 if _is_sparse(problem) else 1)
    sets_rate = learner_class(problem.settings).least_alpha(problem)
    return problem if sets_rate else problem.with_alpha(float(f"{alpha:.3g}"))


def _is_sparse(problem: Problem) -> bool:
    l1, l2 = problem.strengths(1.0)
    return l1 > 0.01 * l2
