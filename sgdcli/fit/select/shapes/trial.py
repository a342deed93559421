"""How well a model with curves will do on new rows. The search runs without each fold, lest it be flattered."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from sgdcli.fit.objective.problem import Problem
from sgdcli.fit.select.alpha import FOLDS
from sgdcli.fit.select.folds import Fold, Split
from sgdcli.fit.select.held_out import Trial, out_of_fold
from sgdcli.fit.select.keys import give_fold_keys
from sgdcli.fit.select.shapes.choose import sample_size, with_shapes
from sgdcli.system.threads import shared_out

ENOUGH_HELD_OUT = 1000  # rows. Each fold costs as much as the model itself, so there are few
MOST_FOLDS = 3


def with_shapes_tried(problem: Problem) -> tuple[Problem, Trial | None]:
    """`with_shapes`, and side by side with it the same for some folds of a sample."""
    settings, sample = problem.settings, problem.data.rows.sample(sample_size(problem))
    give_fold_keys(sample)
    count = min(math.ceil(ENOUGH_HELD_OUT * FOLDS / sample.store.rows), MOST_FOLDS)
    shared = replace(problem, settings=replace(settings, threads=max(settings.cores // (count + 1), 1)))

    def fitted(fold: Fold) -> tuple[Split, np.ndarray] | None:
        own = with_shapes(shared.on(sample), fold)
        return (split, split.fit([own], rough=True)[0].weights) if (split := Split(own, fold)).rows else None

    folds = [Fold.of(FOLDS - 1 - number, FOLDS, settings) for number in range(count)]
    jobs: list[Callable[[], Any]] = [partial(with_shapes, shared), *(partial(fitted, fold) for fold in folds)]
    shaped, *fits = shared_out(lambda job: job(), jobs, settings.cores)
    trial = out_of_fold(problem.on(sample), list(filter(None, fits)), FOLDS) if any(fits) else None
    return replace(shaped, settings=replace(shaped.settings, threads=settings.threads)), trial
