"""Readies a learner to go on from a model by its own rule, over rows that are new to it."""

from sgdcli.fit.learners import Learner, new_learner
from sgdcli.fit.objective.problem import Problem
from sgdcli.fit.select.alpha import for_more_rows
from sgdcli.fit.update.columns import fade_counts, with_merged_numbers
from sgdcli.fit.update.start import Start


def folding_in(problem: Problem, start: Start) -> Learner:
    model, rows = start.model, problem.data.rows.count
    assert model
    if problem.chose_alpha:
        problem = for_more_rows(problem, model.outcome.remembered, start.rows_after(rows))
    problem = with_merged_numbers(problem, model, rows / start.rows_after(rows), rescale=False)
    fade_counts(problem.design, start.kept)
    learner = new_learner(problem, model)
    learner.fade(start.forget or 0.0, model.outcome.remembered)
    return learner
