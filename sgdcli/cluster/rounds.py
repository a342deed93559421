"""A round: each pile learns from the same state for one epoch, and their changes are combined."""

import copy
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sgdcli.fit.learners.auto import Auto
from sgdcli.fit.objective.eval_set import EvalSet
from sgdcli.fit.objective.measure import tallies
from sgdcli.kernels.adaptive import LAG, SQUARES, WEIGHT
from sgdcli.kernels.arrays import Doubles2, Floats3, Ints
from sgdcli.store.sampler import Sampler
from sgdcli.store.store import Store
from sgdcli.system.threads import relay

PILES, NOT_ZERO = 4, 5  # after the parts of a weight's state: how many piles changed it, and left it other than 0
OVERLAPS = (1.0, 4.0, 16.0, 1e6)


class Change(NamedTuple):
    """A sum over piles, of only the features that they touched."""

    features: Ints
    sums: Floats3  # [output, feature, part]
    clocks: Doubles2


def portable(learner: Auto) -> Auto:
    """Without the problem, which holds the sample and the vocabularies, and which a pass does not need."""
    travelling = copy.copy(learner)
    del travelling.problem
    return travelling


def learn_pile(epoch: int, all_rows: int, start: Auto, sampler_of: Callable[[Store], Sampler], pile: Store) -> Change:
    """A pile counts time in its own rows, so that the running mean weighs its epoch as it would a whole one."""
    learner, share = copy.deepcopy(start), pile.rows / all_rows
    before, state, mean = start.state["weights"], learner.state["weights"], learner.state["mean"]
    mean[0], shrink = round(mean[0] * share), np.float32(share ** mean[2])
    state[..., LAG] *= shrink
    if pile.rows:
        sampler = sampler_of(pile)
        relay(sampler.decode, learner.stages(), sampler.windows(epoch), 1)
    changed = (state[..., WEIGHT] != before[..., WEIGHT]) | (state[..., SQUARES] != before[..., SQUARES])
    features = np.flatnonzero(changed.any(axis=0))
    before, after = before.take(features, axis=1), state.take(features, axis=1)
    after[..., LAG] /= shrink
    sums = np.dstack([after - before, np.ones(after.shape[:2], bool), after[..., WEIGHT] != 0])
    return Change(features, sums, learner.state["outputs"] - start.state["outputs"])


def add(*changes: Change) -> Change:
    touched = np.zeros(max(change.features.max(initial=0) for change in changes) + 1, bool)
    for change in changes:
        touched[change.features] = True
    features, places = np.flatnonzero(touched), np.cumsum(touched) - 1
    sums = np.zeros((len(changes[0].sums), len(features), NOT_ZERO + 1), np.float32)
    for change in changes:
        own = places[change.features]
        sums[:, own] = sums.take(own, axis=1) + change.sums
    return Change(features, sums, np.sum([change.clocks for change in changes], axis=0))


def combine(learner: Auto, change: Change, rows: int, eval_set: EvalSet) -> None:
    """Moves each weight about as far as the piles would have, had they taken turns.

    A pile closes the share 1 - exp(-pull) of a weight's distance to its optimum, where the pull is the sum over
    its steps of rate x curvature. Pulls add up. So small changes to a rare weight are summed, and those to a common
    one, which every pile takes all the way, are averaged. Features that overlap pull on each other, by a factor
    that only trying can tell.
    """
    problem, state = learner.problem, learner.state["weights"]
    before, sums = state.take(change.features, axis=1), change.sums
    base = learner.base_rate + np.abs(learner.weights().take(change.features, axis=1))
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
        state[:, change.features] = after
        weights = learner.weights()
        objective = tallies(eval_set, [(problem, weights)])[0].loss + problem.penalty(weights)
        if objective >= least:
            state[:, change.features] = best
            break
        best, least = after, objective
