"""Minimises the new rows' loss + the past's + the penalty, in as few passes over the new rows as will do.

It is L-BFGS (Nocedal, 1980) that starts from the measured curvature, so its first step is Newton's, and is often
enough. L1 keeps each step within an orthant, as in OWL-QN (Andrew and Gao, 2007).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sgdcli.fit.loop.stopping import CHEAP_WORK, EPOCH_OVERHEAD, TOL, sampling_error
from sgdcli.fit.objective.problem import Problem
from sgdcli.fit.update.curvature import Curvature
from sgdcli.fit.update.past import Past, strengths
from sgdcli.fit.update.sample import Sample
from sgdcli.kernels.arrays import Doubles2

MOST_PASSES = 60  # a bound for losses with kinks; smooth ones take a few
MEMORY = 5  # steps whose change of gradient corrects the curvature
STALE = 0.05  # the curvature is measured again once the new rows' loss has changed by this share
FINE = 1e-5  # of that loss: a gain that is worth a cheap pass. float32 scores hide one that is much smaller
CHEAP_PASSES = CHEAP_WORK / 10  # a stream has many segments, each of which must be quick

NewRows = Callable[[Doubles2], tuple[float, Doubles2]]  # weights -> the summed loss and its gradient


class Point(NamedTuple):
    weights: Doubles2
    loss: float  # of the new rows
    objective: float
    gradient: Doubles2  # of all but L1


class Newton:
    def __init__(self, problem: Problem, past: Past, new_rows: NewRows, sample: Sample, rows: int) -> None:
        self._problem, self._past, self._new_rows, self._sample, self._rows = problem, past, new_rows, sample, rows
        self._size = past.size + rows * problem.data.rows.mean_weight
        self._l1, self._l2 = strengths(problem, self._size)
        self._passes = 0
        self.first = self._at(past.weights)

    def solve(self) -> Past:
        """The best weights, as the past of the old and the new rows together."""
        point, measured_at = self.first, np.nan
        steps: list[tuple[Doubles2, Doubles2]] = []
        while True:
            if not abs(point.loss - measured_at) <= STALE * measured_at:
                curvature = self._past.curvature + self._sample.curvature(point.weights) * self._problem.mean_weight
                measured_at, steps = point.loss, []
            slope = self._slope(point)
            step = self._step(point, slope, curvature, steps)
            if not -np.vdot(slope, step) / 2 > self._tolerance(point):
                return self._after_last_step(point, slope, step, curvature)
            if not (better := self._search(point, slope, step)):
                return Past(self._size, point.weights, point.gradient - self._l2 * point.weights, curvature)
            moved, change = better.weights - point.weights, better.gradient - point.gradient
            point, steps = better, [*steps, *[(moved, change)] * bool(np.vdot(moved, change) > 0)][-MEMORY:]

    def _at(self, weights: Doubles2) -> Point:
        self._passes += 1
        (loss, gradient), (rise, past_gradient) = self._new_rows(weights), self._past.at(weights)
        penalty = np.vdot(self._l1 * np.sign(weights) + self._l2 * weights / 2, weights)
        return Point(weights, loss, float(loss + rise + penalty), gradient + past_gradient + self._l2 * weights)

    def _tolerance(self, point: Point) -> float:
        """The least gain that is worth a pass. Once passes are not cheap, one within the sampling error is not."""
        problem, rows = self._problem, self._rows
        if self._passes * (problem.epoch_work(rows) + EPOCH_OVERHEAD) <= CHEAP_PASSES:
            return FINE * point.loss
        error = sampling_error(problem, rows, point.loss / rows / problem.mean_weight)
        return min(max(error / 4, TOL), 5 * TOL) * point.loss

    def _slope(self, point: Point) -> Doubles2:
        """The gradient with L1's. At a weight of 0, that holds back as much of it as it can."""
        if not self._problem.l1:
            return point.gradient
        held = -point.gradient.clip(-self._l1, self._l1)
        return point.gradient + np.where(point.weights == 0, held, self._l1 * np.sign(point.weights))

    def _step(
        self, point: Point, slope: Doubles2, curvature: Curvature, steps: list[tuple[Doubles2, Doubles2]]
    ) -> Doubles2:
        free = (point.weights != 0) | (slope != 0)
        free[:, 0] = self._problem.settings.intercept
        vector, amounts = -slope, []
        for moved, change in reversed(steps):
            amounts.append(np.vdot(moved, vector) / np.vdot(moved, change))
            vector = vector - amounts[-1] * change
        step = curvature.solve(vector, self._l2, free)
        for moved, change in steps:
            step = step + (amounts.pop() - np.vdot(change, step) / np.vdot(moved, change)) * moved
        return step * free

    def _moved(self, point: Point, slope: Doubles2, step: Doubles2) -> Doubles2:
        """Under L1, a weight stops at 0."""
        weights = point.weights + step
        if self._problem.l1:
            weights[(weights * np.where(point.weights == 0, -slope, point.weights) <= 0) & (self._l1 > 0)] = 0
        return weights

    def _search(self, point: Point, slope: Doubles2, step: Doubles2) -> Point | None:
        """A lower point along the step, unless the passes run out or only a gain that is too small is left."""
        while self._passes < MOST_PASSES and (promised := -np.vdot(slope, step)) > FINE * point.loss:
            trial = self._at(self._moved(point, slope, step))
            if (gain := point.objective - trial.objective) > 0.1 * np.vdot(slope, point.weights - trial.weights) > 0:
                return trial
            step = step * np.fmin(np.fmax(promised / (2 * (promised - gain)), 0.05), 0.5)  # a parabola's low point
        return None

    def _after_last_step(self, point: Point, slope: Doubles2, step: Doubles2, curvature: Curvature) -> Past:
        """The last step is too small to be worth a pass, so the sample says how much of it to take."""
        step = self._moved(point, slope, step) - point.weights
        bend = np.vdot(step, self._past.curvature.times(step) + self._l2 * step)
        bend += self._sample.curvature_along(step) * self._problem.mean_weight
        step *= np.clip(-np.vdot(slope, step) / (bend or 1), 0, 1)
        gradient = point.gradient - self._l2 * point.weights + curvature.times(step)
        return Past(self._size, point.weights + step, gradient, curvature)
