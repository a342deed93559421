"""An update that gives nearly the weights of one fit to all the rows, though it has only the new ones."""

import math
import time
from dataclasses import replace
from functools import partial

import numpy as np

from sgdcli.fit.engine import Engine
from sgdcli.fit.learners import learner_class
from sgdcli.fit.learners.auto import Auto
from sgdcli.fit.load.recurring import hashes_of_ids
from sgdcli.fit.loop.run import Fitted, logged
from sgdcli.fit.objective.measure import scores_of, tallies
from sgdcli.fit.objective.problem import Problem
from sgdcli.fit.select.alpha import for_more_rows, outgrown
from sgdcli.fit.select.folds import Split
from sgdcli.fit.update.columns import fade_counts, with_merged_numbers
from sgdcli.fit.update.newton import Newton
from sgdcli.fit.update.past import Past, is_saved, learners_weights, strengths
from sgdcli.fit.update.sample import Sample
from sgdcli.fit.update.start import Start
from sgdcli.kernels.arrays import Block, Doubles, Doubles2
from sgdcli.kernels.losses import Loss
from sgdcli.kernels.products import add_gradient
from sgdcli.metrics.losses import summed_loss
from sgdcli.model.history import Epoch
from sgdcli.model.model import Model
from sgdcli.store.sampler import Sampler

MOST_WEIGHTS = 1 << 17  # of a model that measures its past. More would slow a run that may never be updated
LATE_PENALTY = 0.5  # rows' worth, at most, on a term that had no say in alpha: one row gives 2/3 of a weight


def can_refit(problem: Problem) -> bool:
    """Other schedules go on by their own rule, and so do several epochs. A perceptron's loss has no curvature."""
    settings = problem.settings
    return learner_class(settings) is Auto and not settings.loss_info.judged_by_errors and settings.epochs == 1


def remembering(model: Model, problem: Problem, split: Split) -> Model:
    """Adds to the state of a model that a learner has fitted what an update will need."""
    problem = replace(problem, rotation=None, settings=replace(problem.settings, epochs=1))
    model.state = model.state | hashes_of_ids(problem.design, problem.data.surveys)
    if can_refit(problem) and math.prod(problem.shape) <= MOST_WEIGHTS:
        weights = learners_weights(model, problem)
        growth = model.outcome.remembered / problem.data.rows.count  # these rows stand in for those of earlier runs
        curvature = Sample(problem, split).curvature(weights) * (problem.mean_weight * growth)
        size = split.rows * problem.data.rows.mean_weight * growth
        model.state |= Past.at_optimum(problem, size, weights, curvature).saved()
    return model


def refitted(problem: Problem, start: Start, engine: Engine, progressive: bool) -> Fitted:
    """If `progressive`, the log gets the loss that the rows had before they were learned."""
    model, started = start.model, time.perf_counter()
    assert model
    past = Past.of(model, problem)
    problem = _for_all_rows(problem, model, past.size, start.kept)
    split = engine.split(problem)
    problem.design.count(split.sampler.decoder.rarity, split.rows)
    sample, past = Sample(problem, split), past.faded(start.kept).carried_over(model, problem)
    curvature = past.curvature.with_core(sample.core)
    if not is_saved(model):  # its rows had the curvature that these have
        curvature *= sample.curvature(past.weights).mass * problem.mean_weight / _size(problem)

    new_rows = partial(summed_losses, problem, split, engine)
    newton = Newton(problem, replace(past, curvature=curvature), new_rows, sample, split.rows)
    past = newton.solve()
    (tally,) = tallies(split.training, [(problem, past.weights)])
    loss = newton.first.loss / problem.mean_weight / split.rows if progressive else tally.loss
    record = Epoch(model.history[-1].epoch + 1, split.rows, seconds=time.perf_counter() - started)
    record = logged(record, problem, loss, loss + problem.penalty(past.weights))
    if split.validation:
        (held_out,) = tallies(split.validation, [(problem, past.weights)])
        record = replace(record, val_loss=held_out.loss * problem.loss_unit, val_score=held_out.score)
    state = _learners_state(problem, past) | past.saved() | hashes_of_ids(problem.design, problem.data.surveys)
    return Fitted(problem, past.weights, tally, split.baseline(problem), record, state, model.updates + split.rows)


def summed_losses(problem: Problem, split: Split, engine: Engine, weights: Doubles2) -> tuple[float, Doubles2]:
    """Of all the rows to learn from, with its gradient."""
    work = partial(_loss_and_gradient, problem.loss, weights.astype(np.float32))
    sums = engine.summed(split, work) * problem.mean_weight
    return float(sums[0]), sums[1:].reshape(problem.shape)


def _size(problem: Problem) -> float:
    return problem.data.rows.count * problem.data.rows.mean_weight


def _for_all_rows(problem: Problem, model: Model, past_size: float, kept: float) -> Problem:
    """With the scales and the alpha of the old and the new rows together."""
    size = past_size * kept + _size(problem)
    problem = with_merged_numbers(replace(problem, rotation=None), model, _size(problem) / size, rescale=True)
    fade_counts(problem.design, kept)
    if problem.chose_alpha:
        problem = for_more_rows(problem, past_size, size)
        problem = outgrown(problem, model.outcome.remembered, model.outcome.remembered * kept + problem.data.rows.count)
        for term in problem.design.sparse[len(model.design.sparse) :]:
            term.penalty = LATE_PENALTY / max(strengths(problem, size)[1][-1] / problem.mean_weight, LATE_PENALTY)
    return problem


def _loss_and_gradient(loss: Loss, weights: np.ndarray, sampler: Sampler, threads: int) -> Doubles:
    """Summed over the sampler's rows, in one array."""

    def slopes_of(block: Block) -> tuple[Block, float, Doubles2]:
        return block, *summed_loss(loss, scores_of(block, weights), block.targets, block.weights)

    sums = np.zeros(1 + weights.size)
    for block, total, slopes in replace(sampler, shuffled=False).each(slopes_of, threads):
        scratch = np.empty(block.places, np.float32), np.empty(block.batch_rows + 3)
        add_gradient(block, slopes, *scratch, sums[1:].reshape(weights.shape))
        sums[0] += total
    return sums


def _learners_state(problem: Problem, past: Past) -> dict[str, np.ndarray]:
    """For a warm start to go on from. A weight's curvature stands in for its squared gradients."""
    learner, curvature = Auto(problem), past.curvature
    squares = (curvature.diagonal + curvature.mass * curvature.mean**2) / problem.mean_weight
    learner.settle_at(past.weights, squares, round(past.size / problem.data.rows.mean_weight))
    return learner.state
