"""`--class-weight balanced` over all the rows that a model stands for. One night's rows may well lack a rare class."""

from dataclasses import replace

import numpy as np

from sgdcli.fit.objective.problem import Problem
from sgdcli.fit.prepare import class_sizes, weighting
from sgdcli.fit.update.start import Start
from sgdcli.kernels.arrays import Doubles

SIZES = "class_sizes"  # in a model's state


def rebalanced(problem: Problem, start: Start) -> Problem:
    if problem.settings.class_weight != "balanced" or not start.folds_in:
        return problem
    class_weights, mean_weight = weighting(problem.data, problem.settings, _earlier(problem, start))
    return replace(problem, class_weights=class_weights, mean_weight=mean_weight)


def saved_sizes(problem: Problem, start: Start) -> dict[str, Doubles]:
    if problem.settings.class_weight != "balanced":
        return {}
    return {SIZES: _earlier(problem, start) + class_sizes(problem.data, problem.settings.weights_are_counts)}


def _earlier(problem: Problem, start: Start) -> Doubles:
    sizes = np.zeros(len(problem.target.classes))
    if start.folds_in and start.model and SIZES in start.model.state:
        sizes[problem.target.class_numbers(start.model.classes)] = start.model.state[SIZES] * start.kept
    return sizes
