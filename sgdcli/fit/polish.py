"""Takes a fit with a log link the rest of the way to its optimum.

Counts and amounts are mostly noise, so the loss is flat: SGD stops with a loss that is as good as any, but with weights
and a total that are a percent or so off. Those are what such a model is read for, and a few Newton steps mend them.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from sgdcli.fit.engine import Engine
from sgdcli.fit.learners import learner_class
from sgdcli.fit.loop.run import Fitted
from sgdcli.fit.objective.measure import scores_of, tallies
from sgdcli.fit.objective.problem import Problem
from sgdcli.fit.select.folds import Split
from sgdcli.fit.update.newton import Newton
from sgdcli.fit.update.past import Past
from sgdcli.fit.update.refit import summed_losses
from sgdcli.fit.update.sample import MOST_CORE, Sample
from sgdcli.kernels.arrays import Block, Doubles, Doubles2
from sgdcli.store.sampler import Sampler

MOST_FEATURES = 5000  # more are mostly rare, and their curvature is known too poorly for the steps to be few


def needs_only_a_start(problem: Problem) -> bool:
    """Where the whole curvature is measured, Newton's steps do the late work far sooner than more epochs would."""
    return _ends_by_newton(problem) and problem.shape[1] <= MOST_CORE


def _ends_by_newton(problem: Problem) -> bool:
    settings = problem.settings
    return settings.loss_info.logarithmic and not settings.early_stopping and problem.shape[1] <= MOST_FEATURES


def polished(fitted: Fitted, stop_reason: str, split: Split, engine: Engine) -> Fitted:
    """A textbook schedule keeps its own weights. A run that was cut short gets only its total mended."""
    problem, settings = fitted.problem, fitted.problem.settings
    if not (settings.loss_info.logarithmic and learner_class(settings).self_tuning) or fitted.diverged:
        return fitted
    weights = fitted.weights.astype(float)
    if stop_reason == "converged" and _ends_by_newton(problem):
        weights = _optimum(problem, weights, split, engine)
    if settings.intercept:
        wanted, given = engine.summed(split, partial(_totals, settings.variance_power, weights.astype(np.float32)))
        weights[0, 0] += math.log(wanted / given) if wanted > 0 else 0.0
    return replace(fitted, weights=weights, tally=tallies(split.training, [(problem, weights)])[0])


def _optimum(problem: Problem, weights: Doubles2, split: Split, engine: Engine) -> Doubles2:
    sample = Sample(problem, split)
    nothing = Past(0.0, weights, np.zeros_like(weights), sample.curvature(weights) * 0.0)
    return Newton(problem, nothing, partial(summed_losses, problem, split, engine), sample, split.rows).solve().weights


def _totals(power: float, weights: np.ndarray, sampler: Sampler, threads: int) -> Doubles:
    """Of y * m^(1-p) and of m^(2-p), which the best intercept makes equal. For Poisson, they are those of y and m."""

    def of_block(block: Block) -> Doubles:
        scores = scores_of(block, weights)[0, : len(block.targets)].clip(-300, 300)
        shares = block.weights * np.exp((1 - power) * scores)
        return np.array([(shares * block.targets).sum(), (shares * np.exp(scores)).sum()])

    return sum(replace(sampler, shuffled=False).each(of_block, threads), start=np.zeros(2))
