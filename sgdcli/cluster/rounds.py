"""A round: each pile learns from the same state for an epoch or half of one, and their changes are combined."""

import copy
from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

import numpy as np

from sgdcli.cluster import wire
from sgdcli.fit.learners.auto import Auto
from sgdcli.fit.objective.eval_set import EvalSet
from sgdcli.fit.objective.measure import tallies
from sgdcli.kernels.adaptive import LAG, SQUARES, WEIGHT
from sgdcli.kernels.arrays import Doubles2, Floats3, Ints
from sgdcli.store.sampler import Sampler
from sgdcli.store.store import Store
from sgdcli.system.threads import relay

PILES, NOT_ZERO = 4, 5  # after the parts of a weight's state: how many piles changed it, and left it other than 0
RARE = 32  # rows. The weight of a feature that has no more is far less sure than `wire.coarse` makes it
OVERLAPS = (1.0, 4.0, 16.0, 1e6)


class Stretch(NamedTuple):
    """Of an epoch, between two shares of the way through it."""

    epoch: int
    start: float
    end: float


class Change(NamedTuple):
    """A sum over piles, of only the features that they touched."""

    touched: np.ndarray  # whether each feature was
    sums: Floats3  # [output, feature, part]
    clocks: Doubles2
    rows: int


def portable(learner: Auto, counts: Ints) -> Auto:
    """Without the problem, which holds the sample and the vocabularies, and which a pass does not need.

    Rare features are most of a large model, so their state is rounded.
    """
    travelling, rare = copy.copy(learner), counts <= RARE
    rare[: learner.problem.design.dense_features] = False
    del travelling.problem
    travelling.state = learner.state | {"weights": wire.coarse(learner.state["weights"], rare[:, None])}
    return travelling


def learn_pile(
    stretch: Stretch, all_rows: int, learner: Auto, sampler_of: Callable[[Store], Sampler], pile: Store
) -> Change:
    """A pile counts time in its own rows, so that the running mean weighs its epoch as it would a whole one.

    The changes to sparse features are rounded. The next round makes up for that, and its changes are smaller.
    """
    sampler, share = sampler_of(pile), pile.rows / all_rows
    state, mean, clocks = learner.state["weights"], learner.state["mean"], learner.state["outputs"].copy()
    before, mean[0], shrink = state.copy(), round(mean[0] * share), np.float32(share ** mean[2])
    state[..., LAG] *= shrink
    learner.updates = 0
    if pile.rows:
        bounds = (round(each * sampler.window_count) for each in (stretch.start, stretch.end))
        relay(sampler.decode, learner.stages(), islice(sampler.windows(stretch.epoch), *bounds), 1)
    changed = (state[..., WEIGHT] != before[..., WEIGHT]) | (state[..., SQUARES] != before[..., SQUARES])
    features = np.flatnonzero(touched := changed.any(axis=0))
    before, after = before.take(features, axis=1), state.take(features, axis=1)
    after[..., LAG] /= shrink
    moves = wire.coarse(after - before, features[:, None] >= sampler.decoder.dense.features)
    sums = np.dstack([moves, np.ones(after.shape[:2], bool), after[..., WEIGHT] != 0])
    return Change(touched, sums, learner.state["outputs"] - clocks, learner.updates)


def add(*changes: Change) -> Change:
    touched = np.any([change.touched for change in changes], axis=0)
    sums = np.zeros((len(changes[0].sums), np.count_nonzero(touched), NOT_ZERO + 1), np.float32)
    for change in changes:
        own = np.flatnonzero(change.touched[touched])
        sums[:, own] = sums.take(own, axis=1) + change.sums
    return Change(
        touched, sums, np.sum([change.clocks for change in changes], axis=0), sum(change.rows for change in changes)
    )


def combine(learner: Auto, change: Change, eval_set: EvalSet) -> None:
    """Moves each weight about as far as the piles would have, had they taken turns.

    A pile closes the share 1 - exp(-pull) of a weight's distance to its optimum, where the pull is the sum over
    its steps of rate x curvature. Pulls add up. So small changes to a rare weight are summed, and those to a common
    one, which every pile takes all the way, are averaged. Features that overlap pull on each other, by a factor
    that only trying can tell.
    """
    problem, state, features = learner.problem, learner.state["weights"], np.flatnonzero(change.touched)
    before, sums, rows = state.take(features, axis=1), change.sums, change.rows
    base = learner.base_rate + np.abs(learner.weights().take(features, axis=1))
    piles, past = sums[..., PILES], learner.first_square + before[..., SQUARES]
    # Squared gradients stand in for the loss's curvature.
    pulls = []
    for turns in (1, piles):
        rate = 2 * base / (np.sqrt(past) + np.sqrt(past + sums[..., SQUARES] / turns))
        pulls.append((rate * sums[..., SQUARES] / turns, rate * min(problem.l2 * rows, 1e20) / turns + 1e-20))
    learner.state["outputs"] += change.clocks
    learner.state["mean"][0] += rows
    learner.updates += rows

    best, least, tried = before, np.inf, np.array(np.nan)
    for overlap in OVERLAPS:
        together, alone = (np.expm1(-overlap * loss - penalty) for loss, penalty in pulls)
        after, factor = before + sums[..., :PILES], together / (piles * alone)
        if np.allclose(factor, tried, rtol=1e-3):  # every weight is common, so this is averaging again
            break
        tried = factor
        for part in (WEIGHT, LAG):
            after[..., part] = before[..., part] + factor * sums[..., part]
        after[..., WEIGHT] *= sums[..., NOT_ZERO] > 0  # L1's zeros stay exact
        state[:, features] = after
        weights = learner.weights()
        objective = tallies(eval_set, [(problem, weights)])[0].loss + problem.penalty(weights)
        if objective >= least:
            state[:, features] = best
            break
        best, least = after, objective
