"""How well a model with curves will do on new rows. The search runs without each fold, lest it be flattered."""

import math
from dataclasses import replace

import numpy as np

from sgdcli.fit.objective.problem import Problem
from sgdcli.fit.select.alpha import FOLDS, QUICK_SAMPLE, for_more_rows
from sgdcli.fit.select.folds import NO_FOLD, Fold, Split
from sgdcli.fit.select.held_out import Trial, out_of_fold
from sgdcli.fit.select.keys import give_fold_keys
from sgdcli.fit.select.shapes.choose import sample_size, with_alpha, with_terms
from sgdcli.system.threads import shared_out

ENOUGH_HELD_OUT = 1000  # rows. Each fold costs as much as the model itself, so there are few
MOST_FOLDS = 3


def with_shapes_tried(problem: Problem) -> tuple[Problem, Trial | None]:
    """`with_shapes`, and side by side with it the same for some folds of a sample."""
    settings, sample = problem.settings, problem.data.rows.sample(max(sample_size(problem), QUICK_SAMPLE))
    give_fold_keys(sample)
    count = min(math.ceil(ENOUGH_HELD_OUT * FOLDS / sample.store.rows), MOST_FOLDS)
    shared = replace(problem, settings=replace(settings, threads=max(settings.cores // (count + 1), 1)))

    folds = [Fold.of(FOLDS - 1 - number, FOLDS, settings) for number in range(count)]
    searches = [(shared, NO_FOLD), *((shared.on(sample), fold) for fold in folds)]
    whole, *parts = shared_out(lambda search: with_terms(*search), searches, settings.cores)
    whole = with_alpha(replace(whole, settings=replace(whole.settings, threads=settings.threads)))

    def fitted(part: Problem, fold: Fold) -> tuple[Split, np.ndarray] | None:
        if not (rows := (split := Split(part, fold)).rows):
            return None
        if part.settings.alpha == "auto":
            split.problem = for_more_rows(part.with_alpha(float(whole.settings.alpha)), whole.data.rows.count, rows)
        return split, split.fit([split.problem], rough=True)[0].weights

    fits = list(filter(None, shared_out(lambda each: fitted(*each), zip(parts, folds, strict=True), settings.cores)))
    return whole, out_of_fold(problem.on(sample), fits, FOLDS) if fits else None
