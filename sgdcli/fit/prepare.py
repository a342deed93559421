"""From stored rows to a problem: the scales of the columns and of the target, and the weights of the classes."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from sgdcli.errors import DataError, UsageError
from sgdcli.fit.learners import learner_class
from sgdcli.fit.load.data import Data
from sgdcli.fit.objective.problem import SAMPLE_ROWS, WEIGHT_BYTES, Problem
from sgdcli.fit.objective.rotation import Rotation, rotation_for
from sgdcli.fit.select.columns.named import with_named_terms
from sgdcli.kernels.arrays import Doubles
from sgdcli.model.model import Model
from sgdcli.settings.training import Settings
from sgdcli.store.sums import Moments, only_rounding
from sgdcli.system import machine
from sgdcli.terms.design import Design
from sgdcli.terms.offset import Offset
from sgdcli.wording import listing, quoted


def problem_for(data: Data, settings: Settings, start: Model | None = None) -> Problem:
    """A run that goes on from a model keeps its scales. A fresh one may take a pass over the rows to find them."""
    chose_alpha = start.outcome.chose_alpha if start else settings.alpha == "auto"
    problem = Problem(
        data, settings, _with_scales(data, settings), data.target, *weighting(data, settings), chose_alpha
    )
    if settings.offset and data.target.outputs > 1:
        raise UsageError("--offset needs a regression, or two classes: with more, it would change no prediction")
    if not start:
        moments = data.rows.sums.moments(data.rows.layout.value)
        scaled = with_target_scale(problem, moments, partial(_sampled_targets, problem))
        return with_design(scaled, with_named_terms(problem))
    _check_size(problem)
    if "axes" in start.state:
        return replace(problem, rotation=Rotation(start.state["axes"], start.state["factors"]))
    return problem


def with_design(problem: Problem, design: Design) -> Problem:
    _check_size(problem := replace(problem, design=design, rotation=None))
    return _rotated(problem)


def _check_size(problem: Problem) -> None:
    if (weights := math.prod(problem.shape)) * WEIGHT_BYTES > machine.memory():
        raise DataError(
            f"the model would have {weights:,} weights, too many for this machine's memory."
            " Check --target, or leave columns out with --ignore, or lower --max-categories."
        )


def with_target_scale(problem: Problem, moments: Moments, sample: Callable[[], Doubles]) -> Problem:
    """To regress, `moments` are the target's, and `sample` gives some of its values, less their offsets."""
    settings, target, spread = problem.settings, problem.target, 1.0
    if settings.task == "regress":
        centre, spread = _centre_and_spread(problem, moments, sample)
        if not 1e-100 < spread < 1e100:
            raise DataError(f"column {quoted(target.name)} varies by {spread:.0e}: its squares would overflow")
        if settings.standardises:
            target = replace(target, centre=centre, scale=spread)
    if settings.applies("epsilon") and settings.epsilon is None:
        settings = replace(settings, epsilon=spread / 10)
    return replace(problem, settings=settings, target=target)


def _rotated(problem: Problem) -> Problem:
    settings = problem.settings
    ours = settings.solver == "sgd" and learner_class(settings).self_tuning
    if not (ours and settings.scale) or settings.l1_share or problem.data.rows.remote_rows:
        return problem
    sampler = replace(problem.sampler(), shuffled=False)
    return replace(problem, rotation=rotation_for(sampler, len(problem.design.numbers), settings.cores))


def _with_scales(data: Data, settings: Settings) -> Design:
    """A column that has a scale keeps it."""
    rows, numbers = data.rows, [replace(column) for column in data.design.numbers]
    for column in numbers:
        moments = rows.moments(column)
        if moments.count or column.present:
            column.gap_share = (moments.gap_share if moments.count else 1.0) or column.gap_share
        column.dormant = rows.stays_dormant(column)
        if column.scale or not moments.count:
            continue
        before = column.mean if column.present else moments.mean
        column.mean, column.present = moments.mean, True
        if isinstance(column, Offset):  # its centre must stay, so it always has a scale
            column.scale, column.centre = moments.spread or 1.0, before * (settings.standardises and settings.intercept)
        elif not settings.standardises:
            column.scale = 1.0
        elif not settings.intercept:  # centring would be an intercept in disguise
            column.scale = moments.spread or abs(moments.mean)
        else:  # for a column that was constant until now, its old value must go on meaning 0
            spread = math.hypot(moments.spread, moments.mean - before)
            column.centre, column.scale = before, 0.0 if only_rounding(spread, before) else spread
    return replace(data.design, numbers=numbers)


def class_sizes(data: Data, weighted: bool) -> Doubles:
    """Each class's rows, or their summed weights."""
    classes, labels = data.target.class_numbers(data.labels), data.rows.labels
    sizes = labels.weights if weighted and data.settings.weight else labels.counts
    return np.bincount(classes, sizes[: len(classes)], len(data.target.classes)).astype(float)


def weighting(data: Data, settings: Settings, earlier: Doubles | float = 0.0) -> tuple[Doubles, float]:
    """Each class's weight, and the mean weight of a row. The `earlier` sizes of the classes count in a balance."""
    rows, target = data.rows, data.target
    if settings.task == "regress":
        return np.ones(0), rows.mean_weight
    totals, weights = class_sizes(data, weighted=True), np.ones(len(target.classes))
    if isinstance(settings.class_weight, dict):
        numbers = target.class_numbers(settings.class_weight)
        if -1 in numbers:
            stranger = list(settings.class_weight)[numbers.index(-1)]
            raise UsageError(f"--class-weight: there is no class {quoted(stranger)}, only {listing(target.names)}")
        weights[numbers] = list(settings.class_weight.values())
    elif settings.class_weight:
        sizes = earlier + class_sizes(data, settings.weights_are_counts)
        weights[sizes > 0] = sizes.sum() / (np.count_nonzero(sizes) * sizes[sizes > 0])
    if not totals @ weights > 0:
        raise DataError("--class-weight gives every row a weight of 0")
    return weights, float(totals @ weights / rows.count)


def _centre_and_spread(problem: Problem, moments: Moments, sample: Callable[[], Doubles]) -> tuple[float, float]:
    """The target's mean and deviation. A robust loss ignores the outliers that it is there to resist."""
    settings = problem.settings
    if settings.loss_info.logarithmic:
        if not moments.mean > 0:
            raise DataError(f"--loss {settings.loss} needs a value above 0 in column {quoted(problem.target.name)}")
        return 0.0, moments.mean if settings.intercept else 1.0
    centre, spread = moments.mean, moments.spread
    if settings.offset:  # what is left to learn
        spread = float(sample().std())
    if settings.loss != "squared_error":
        values = np.sort(sample())
        low, middle, high = values[(np.array([0.16, 0.5, 0.84]) * len(values)).astype(int)]
        if 0 < (high - low) < spread:  # for a normal target this is twice the deviation
            centre, spread = float(middle), float(high - low) / 2
    return centre if settings.intercept else 0.0, spread or abs(centre) or 1.0


def _sampled_targets(problem: Problem) -> Doubles:
    sample = replace(problem.sampler(), most_rows=SAMPLE_ROWS)
    parts = sample.each(lambda block: block.targets - (block.offsets if problem.settings.offset else 0), 1)
    return np.concatenate(list(parts))
