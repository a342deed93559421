"""A round on a cluster. Each pile is a lane, and learns for an epoch or half of one."""

import copy
from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

import numpy as np

from sgdcli.cluster import wire
from sgdcli.fit.learners.auto import Auto
from sgdcli.fit.loop.rounds import Change, Lane
from sgdcli.kernels.arrays import Ints
from sgdcli.kernels.changes import LANES
from sgdcli.store.sampler import Sampler
from sgdcli.store.store import Store
from sgdcli.system.threads import relay

RARE = 32  # rows. The weight of a feature that has no more is far less sure than `wire.coarse` makes it


class Stretch(NamedTuple):
    """Of an epoch, between two shares of the way through it."""

    epoch: int
    start: float
    end: float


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
    """The changes to sparse features are rounded. The next round makes up for that, and its changes are smaller."""
    sampler, lane = sampler_of(pile), Lane(learner, pile.rows / all_rows)
    if pile.rows:
        bounds = (round(each * sampler.window_count) for each in (stretch.start, stretch.end))
        relay(sampler.decode, [lane.learner.stages()], islice(sampler.windows(stretch.epoch), *bounds), 1)
    change = lane.change()
    is_sparse = np.flatnonzero(change.touched) >= sampler.decoder.dense.features
    change.sums[:LANES] = wire.coarse(change.sums[:LANES], is_sparse)
    return change
