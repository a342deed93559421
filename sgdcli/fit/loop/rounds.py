"""A round: copies of a learner each learn from a share of the rows, and their changes are combined.

This is how the update of one model is split, among threads and among a cluster's workers alike.
"""

import copy
import math
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from sgdcli.fit.learners.auto import Auto
from sgdcli.fit.loop.stopping import CHEAP_WORK
from sgdcli.fit.objective.eval_set import EvalSet
from sgdcli.fit.objective.measure import tallies
from sgdcli.kernels import changes
from sgdcli.kernels.adaptive import LAG, SQUARES
from sgdcli.kernels.arrays import Doubles2, Floats2, Floats3
from sgdcli.kernels.changes import LANES, PARTS
from sgdcli.store.sampler import Sampler, Window

OVERLAPS = (1.0, 4.0, 16.0, 1e6)
WARM_ROWS = 1 << 17  # at least so many are learned in turn before the first split;
ROWS_A_FEATURE, EVENTS_A_FEATURE = 100, 10  # and for each feature so many, with so many of the rarest class
MOST_LANES = 16  # with their decoders, enough for 64 cores
MOST_LANE_WEIGHTS = 1 << 23  # in all the copies: 128 MB
LANE_WORK = CHEAP_WORK / 8  # in an epoch; less would not repay the combining


def planned(learner: Auto, sampler: Sampler, windows: Iterator[Window]) -> Iterator[tuple[int, Iterator[Window]]]:
    """Each round's number of lanes, and its windows. They follow from the rows alone, never from the threads.

    Early steps close the distance to the optimum, which only steps taken in turn can do. Late ones average out noise,
    which lanes do as well. So the lanes grow with the root of the rows learned, and a round at most doubles those.
    """
    problem, settings = learner.problem, learner.problem.settings
    outputs, features = problem.shape
    counts = problem.data.rows.labels.counts
    rarest = counts[counts > 0].min() / counts.sum() if problem.target.classes else 1.0
    warm = int(max(WARM_ROWS, features * max(ROWS_A_FEATURE, EVENTS_A_FEATURE / rarest)))
    most = min(MOST_LANES, MOST_LANE_WEIGHTS / (outputs * features), sampler.store.rows * problem.row_work / LANE_WORK)
    if most < 2 or settings.average or not settings.shuffle:
        yield 1, windows
        return
    for first in windows:
        seen = int(learner.state["mean"][0])
        lanes = min(1 + math.isqrt(seen // warm), int(most))
        lanes //= outputs if learner.separable else 1  # such outputs go side by side as it is
        yield max(lanes, 1), chain([first], islice(windows, max(seen, warm) // sampler.window_rows))


class Change(NamedTuple):
    """A sum over lanes, of only the features that they touched."""

    touched: np.ndarray  # whether each feature was
    sums: Floats3  # [part, output, feature]
    clocks: Doubles2
    rows: int


class Lane:
    """A copy of a learner, for a share of the rows.

    It counts time in its own rows, so that the running mean weighs its part of an epoch as it would a whole one.
    """

    def __init__(self, start: Auto, share: float) -> None:
        self._start, self.learner = start.state, copy.copy(start)
        self.learner.state, self.learner.updates = copy.deepcopy(start.state), 0
        mean = self.learner.state["mean"]
        mean[0], self._shrink = round(mean[0] * share), np.float32(share ** mean[2])
        self.learner.state["weights"][..., LAG] *= self._shrink

    def change(self) -> Change:
        before, after = self._start["weights"], self.learner.state["weights"]
        features, touched = np.empty(before.shape[1], np.int64), np.zeros(before.shape[1], bool)
        features = features[: int(changes.list_changed(before, after, features))]
        touched[features], sums = True, np.empty((PARTS, len(before), len(features)), np.float32)
        changes.fill_change(before, after, 1 / float(self._shrink or 1), features, sums)
        return Change(touched, sums, self.learner.state["outputs"] - self._start["outputs"], self.learner.updates)


def add(*parts: Change) -> Change:
    touched = np.any([part.touched for part in parts], axis=0)
    features = np.flatnonzero(touched)
    sums = np.zeros((*parts[0].sums.shape[:2], len(features)), np.float32)
    for part in parts:
        changes.add_change(part.sums, np.flatnonzero(part.touched.take(features)), sums)
    return Change(touched, sums, np.sum([part.clocks for part in parts], axis=0), sum(part.rows for part in parts))


def combine(learner: Auto, change: Change, eval_set: EvalSet | None = None) -> None:
    """Moves each weight about as far as the lanes would have, had they taken turns.

    A lane closes the share 1 - exp(-pull) of a weight's distance to its optimum, where the pull is the sum over
    its steps of rate x curvature. Pulls add up. So small changes to a rare weight are summed, and those to a common
    one, which every lane takes all the way, are averaged. Features that overlap pull on each other, by a factor
    that is tried on the `eval_set`. Without one it is the features of a row, which is the most that it can be.
    """
    problem, state, features = learner.problem, learner.state["weights"], np.flatnonzero(change.touched)
    before, squares, lanes = state.take(features, axis=1), change.sums[SQUARES], change.sums[LANES]
    base = learner.base_rate + np.abs(learner.weights().take(features, axis=1))
    past, pulls = learner.first_square + before[..., SQUARES], []
    for turns in (1, lanes):  # squared gradients stand in for the loss's curvature
        rate = 2 * base / (turns * (np.sqrt(past) + np.sqrt(past + squares / turns)))
        pulls.append((rate * squares, rate * min(problem.l2 * change.rows, 1e20) + 1e-20))
    learner.state["outputs"] += change.clocks
    learner.state["mean"][0] += change.rows
    learner.updates += change.rows

    def factors_for(overlap: float) -> Floats2:
        together, alone = (np.expm1(-overlap * loss - penalty) for loss, penalty in pulls)
        return (together / (lanes * alone)).astype(np.float32, copy=False)

    def move(factors: Floats2) -> float:
        return changes.apply_change(before, change.sums, factors, features, state)

    if not eval_set:
        move(factors_for(problem.row_features))
        return
    best, least = np.zeros_like(lanes), np.inf
    for factors in map(factors_for, OVERLAPS):
        if np.all(np.abs(factors - best) <= 1e-3 * best):  # every weight is common, so this is averaging again
            break
        move(factors)
        weights = learner.weights()
        objective = tallies(eval_set, [(problem, weights)])[0].loss + problem.penalty(weights)
        if objective >= least:
            move(best)
            break
        best, least = factors, objective
