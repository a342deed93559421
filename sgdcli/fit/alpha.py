"""`--alpha auto`: cross-validates a few strengths, on a sample if the rows are many.

What carries over from the sample is the prior: alpha x rows for L2, and alpha x sqrt(rows) for L1.
"""

import math
from collections.abc import Callable
from dataclasses import replace

from sgdcli.fit.folds import Fold
from sgdcli.fit.measure import Baseline
from sgdcli.fit.problem import Problem
from sgdcli.fit.stopping import CHEAP_WORK, sampling_error
from sgdcli.progress import Progress

FOLDS = 5
STRIDE = 4.0  # between the strengths that are tried
MOST_STRIDES = 12
MOST_EPOCHS = 64
ENOUGH_HELD_OUT = 20_000  # rows, over all folds
FEWEST_SAMPLED = 100_000  # rows; or a tenth of them, if that is more
FLAT = 5e-4  # a share of the loss that is not worth another stride


def with_chosen_alpha(problem: Problem, baseline: Baseline, progress: Progress) -> Problem:
    settings, rows = problem.settings, problem.data.rows.store.rows
    if settings.alpha != "auto":
        return problem
    if settings.penalty == "none":
        return problem.with_alpha(1e-4 if settings.schedule == "optimal" else 0.0)
    l1, l2 = problem.strengths(1.0)
    sparse = l1 > 0.01 * l2
    # Under --no-scale, the column of the smallest units feels the penalty most.
    per_alpha = (l1 + l2) * max(float(problem.factors.max()), 1e-100 if problem.data.encoder.numbers else 1.0) ** (
        1 if sparse else 2
    )

    def alpha_at(strides: float, among: int) -> float:
        return STRIDE**strides * (0.1 / math.sqrt(among) if sparse else 10 / among) / per_alpha

    # No alpha can gain more than the sampling error.
    error, costly = sampling_error(problem, rows, baseline.badness), rows * problem.row_work > CHEAP_WORK
    if rows < FOLDS or (not sparse and error < (0.01 if costly else 0.001)):
        strides = -3.0
    else:
        progress.stage("choosing alpha", None, "rows")
        strides = _best(_cross_validator(problem, alpha_at, progress), 4 * FLAT if sparse else 0.0)
    alpha = alpha_at(strides, rows)
    if settings.schedule == "optimal":  # its first rate is alpha ** -0.25
        alpha = max(alpha, 1e-4 / (l1 + l2) / problem.mean_weight)
    return problem.with_alpha(float(f"{alpha:.2g}"))


def _cross_validator(
    problem: Problem, alpha_at: Callable[[float, int], float], progress: Progress
) -> Callable[[list[int]], list[float]]:
    """Strengths, in strides -> their losses on held-out rows."""
    settings, rows = problem.settings, problem.data.rows.store.rows
    plain = {"schedule": "auto", "batch_size": None, "average": False, "init": "zeros", "epochs": None}
    trial = replace(problem, settings=replace(settings, **plain, tol=None, patience=None, max_epochs=MOST_EPOCHS))
    sampled = min(max(FEWEST_SAMPLED, rows // 10), rows)
    count = min(
        FOLDS, math.ceil(ENOUGH_HELD_OUT * FOLDS / sampled), math.ceil(CHEAP_WORK / 4 / (sampled * problem.row_work))
    )
    deck = replace(problem.deck(), most_rows=sampled)
    folds = [Fold(deck, number, FOLDS, settings.cores) for number in range(count)]

    def losses(strengths: list[int]) -> list[float]:
        totals = [0.0] * len(strengths)
        for fold in filter(lambda fold: fold.rows, folds):
            problems = [trial.with_alpha(alpha_at(strides, fold.rows)) for strides in strengths]
            for place, tally in enumerate(fold.judge(fold.fit(problems, hurried=True, progress=progress.advance))):
                totals[place] += tally.badness * tally.weight if tally.weight else 0.0
        return totals

    return losses


def _best(losses: Callable[[list[int]], list[float]], slack: float) -> float:
    """Walks downhill, then takes the low point of a parabola. With `slack`, a stronger penalty wins near-ties."""
    tried = dict(zip([-1, 0, 1], losses([-1, 0, 1]), strict=True))
    while True:
        least = min(tried.values())
        best = max(strides for strides, loss in tried.items() if loss <= least * (1 + slack))
        if best - 1 in tried and best + 1 in tried:
            below, above = tried[best - 1] - tried[best], tried[best + 1] - tried[best]
            return best + (below - above) / (2 * (below + above)) if min(below, above) > 0 else best
        onward = -1 if best + 1 in tried else 1
        gained = tried[best - onward] - tried[best] > FLAT * least
        if abs(best) == MOST_STRIDES or not (gained or (slack and onward > 0 and tried[best] != tried[best - 1])):
            return best
        (tried[best + onward],) = losses([best + onward])
