"""Readies a saved model for one pass over rows that are new to it, and may not be like the old ones."""

import math
from dataclasses import replace

import numpy as np

from sgdcli.fit.learners import Learner, learner_class, new_learner
from sgdcli.fit.learners.auto import Auto
from sgdcli.fit.objective.eval_set import eval_set_of
from sgdcli.fit.objective.problem import SAMPLE_ROWS, Problem
from sgdcli.fit.select.alpha import for_more_rows, searching
from sgdcli.fit.select.folds import Split
from sgdcli.fit.update.start import Start

FEWEST_ROWS = 30  # that can show a change


def folding_in(problem: Problem, start: Start) -> Learner:
    model, past, rows = start.model, start.past_rows, problem.data.rows.count
    assert model
    rotation, before = problem.rotation, problem.design.scaling()
    problem = replace(problem, rotation=None)  # its axes were those of the old rows
    if problem.chose_alpha:
        problem = for_more_rows(problem, model.outcome.remembered, past + rows)
    adapts = learner_class(problem.settings) is Auto and rows >= FEWEST_ROWS
    widened = _widened(problem, past) if adapts else []
    problem = _rescaled(problem, widened, past)

    learner = new_learner(problem, model)
    if isinstance(learner, Auto):
        if rotation:
            learner.turn_back(rotation.matrix)
        if widened:
            _, centres, factors = before[:, widened]
            _, new_centres, new_factors = problem.design.scaling()[:, widened]
            learner.rescale(widened, (new_centres - centres) * factors, factors / new_factors)
    learner.fade(start.forget or 0.0, model.outcome.remembered)
    if isinstance(learner, Auto) and adapts and (widened or past <= rows / 4):
        # The old weights may be far out, and the way from there would spoil the mean.
        trial = searching(problem)
        trial = replace(trial, settings=replace(trial.settings, max_epochs=8))
        (fresh,) = Split(trial, most_rows=SAMPLE_ROWS).fit([trial], rough=True)
        learner.jump_to(fresh.weights, [0, *(1 + place for place in widened)] if past > rows / 4 else slice(None))
    return learner


def _widened(problem: Problem, past: float) -> list[int]:
    """The numbers whose typical new values are so far out that their variance doubles. Outliers don't count."""
    numbers, rows = len(problem.design.numbers), problem.data.rows.count
    scaled = next(eval_set_of(problem, problem.sampler()).each(lambda block: block.dense[:, 1 : 1 + numbers]))
    squares = np.median(np.square(scaled, dtype=float), axis=0) / 0.455  # 1 for a standard normal
    return np.flatnonzero((past + rows * squares > 2 * (past + rows)) & (squares > 4)).tolist()


def _rescaled(problem: Problem, widened: list[int], past: float) -> Problem:
    """Gives those numbers the centre and the scale of the old and new rows together."""
    rows, numbers = problem.data.rows, list(problem.design.numbers)
    for place in widened:
        old, new = numbers[place], rows.moments(numbers[place])
        share = new.count / (past + new.count or 1)
        apart = new.mean - old.centre if problem.settings.intercept else 0.0
        variance = (1 - share) * old.scale**2 + share * new.spread**2 + share * (1 - share) * apart**2
        numbers[place] = replace(old, centre=old.centre + share * apart, scale=math.sqrt(variance) or old.scale)
    return replace(problem, design=replace(problem.design, numbers=numbers))
