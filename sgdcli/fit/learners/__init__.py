"""Optimisers: which one a problem gets, and where it starts."""

import numpy as np

from sgdcli.fit.learners.auto import Auto
from sgdcli.fit.learners.base import Learner
from sgdcli.fit.learners.full_batch import FullBatch, LineSearch
from sgdcli.fit.learners.textbook import Textbook
from sgdcli.fit.objective.problem import Problem
from sgdcli.kernels.losses import SOFTMAX
from sgdcli.model.model import Model
from sgdcli.settings.training import Settings


def learner_class(settings: Settings) -> type[Learner]:
    if settings.batch_size == "full":
        return LineSearch if settings.schedule == "auto" else FullBatch
    return Auto if settings.schedule == "auto" else Textbook


def new_learner(problem: Problem, start: Model | None = None) -> Learner:
    settings = problem.settings
    learner = learner_class(settings)(problem)
    if start:
        _resume(learner, start)
    elif settings.init != "zeros":
        random, scale = np.random.default_rng(settings.seed), settings.init_scale
        weights = (
            random.normal(0, scale, problem.shape)
            if settings.init == "normal"
            else random.uniform(-scale, scale, problem.shape)
        )
        weights[:, 0] = 0
        learner.start_from(weights)
    return learner


def _resume(learner: Learner, start: Model) -> None:
    """Copies the optimiser's state. Features and classes that have joined since start from zero."""
    problem = learner.problem
    saved = {name: array for name, array in start.state.items() if name in learner.state}
    weights, totals = saved.pop("weights"), saved.pop("outputs")
    outputs = [0]
    if problem.target.outputs > 1:
        outputs = problem.target.class_numbers(start.target.classes)
        if start.target.outputs == 1:  # the one score of two classes becomes a score for each
            signs = np.array(learner.signs, weights.dtype)
            if problem.loss.number == SOFTMAX:  # it is their difference
                weights = np.where(signs < 0, weights / 2, weights)
            weights = np.concatenate([weights * signs, weights])
            totals = np.concatenate([totals, totals])
    learner.state["weights"][np.ix_(np.array(outputs), start.design.places_in(problem.design))] = weights
    learner.state["outputs"][outputs] = totals
    learner.state |= {name: array.copy() for name, array in saved.items()}
    learner.updates = start.updates
