"""Keeps what a model knows of its columns true of the old and the new rows together."""

import math
from dataclasses import replace

import numpy as np

from sgdcli.fit.objective.problem import Problem
from sgdcli.kernels.arrays import Doubles
from sgdcli.model.model import Model
from sgdcli.store.sums import Moments, only_rounding
from sgdcli.terms.design import Design
from sgdcli.terms.number import LEVELS, Number
from sgdcli.terms.offset import Offset

QUANTILE_ROWS = 2048  # they place a quantile to about 1%


def fade_counts(design: Design, share: float) -> None:
    for term in design.sparse:
        rows = round(term.counted_rows * share)
        term.counts, term.counted_rows = term.counts * np.float32(rows / max(term.counted_rows, 1)), rows


def with_merged_numbers(problem: Problem, model: Model, share: float, rescale: bool) -> Problem:
    """Each number's gaps, quantiles and, if `rescale`, scale: of all the rows, of which the new are this `share`."""
    rows, numbers = problem.data.rows, []
    sample = rows.sample(QUANTILE_ROWS).store
    records = np.concatenate(list(sample.chunks()))
    for old, number in zip(model.design.numbers, problem.design.numbers, strict=True):
        moments = rows.moments(number)
        gap_share = moments.gap_share if moments.count else float(number.present)
        if number.gap_share:  # which must keep its feature
            number = replace(number, gap_share=max((1 - share) * old.gap_share + share * gap_share, 1e-9))
        if moments.count:
            new_values = share * (1 - gap_share)
            own_share = new_values / (new_values + (1 - share) * (1 - old.gap_share) * old.present)
            slot = rows.layout.slot(number)
            number = replace(number, quantiles=_quantiles(old, rows.sums.values(records[:, slot], slot), own_share))
            if rescale and not isinstance(number, Offset):
                number = _rescaled(old, number, moments, own_share, problem.settings.intercept)
        numbers.append(number)
    return replace(problem, design=replace(problem.design, numbers=numbers))


def _rescaled(old: Number, number: Number, new: Moments, share: float, centred: bool) -> Number:
    old_mean = old.centre if centred and old.scale else old.mean
    apart = new.mean - old_mean
    mean = old_mean + share * apart
    scale = math.hypot((1 - share) ** 0.5 * old.scale, share**0.5 * new.spread, (share - share**2) ** 0.5 * apart)
    settled = not new.spread and abs(apart) < 1e-3 * old.scale  # forgetting would take its scale down to nothing
    if settled or only_rounding(scale, mean):
        return number
    fill = number.mean if old.gap_share else mean  # the old rows' gaps were learned with it
    return replace(number, mean=fill, centre=mean if centred else 0.0, scale=scale)


def _quantiles(old: Number, values: Doubles, share: float) -> list[float]:
    """Of a mixture of the old distribution and the values'."""
    values = np.sort(values[~np.isnan(values)])
    if not len(values) or (old.present and not old.quantiles):  # a model of format 1 has none
        return old.quantiles
    points = np.unique(np.append(values, old.quantiles))
    below = share * np.searchsorted(values, points, "right") / len(values)
    below += (1 - share) * np.interp(points, old.quantiles, LEVELS) if old.quantiles else 0
    levels = np.clip(LEVELS, 1e-4, 1 - 1e-4)  # so that an extreme can be forgotten
    return points[np.searchsorted(below, levels).clip(max=len(points) - 1)].tolist()
