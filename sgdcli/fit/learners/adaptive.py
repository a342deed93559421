"""Holds the state of the `auto` schedule. The update rule is in `kernels/adaptive.py`."""

import numpy as np

from sgdcli.fit.learners.base import Learner
from sgdcli.fit.measure import places
from sgdcli.fit.problem import Problem
from sgdcli.kernels import adaptive
from sgdcli.kernels.arrays import Block


class Adaptive(Learner):
    signs = (-1, 1, -1, -1)

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        lanes, features = problem.shape
        self.state = {"weights": np.zeros((lanes, features, 4), np.float32), "lanes": np.zeros((lanes, 1))}
        # A plain mean if that is asked for; else one that favours late iterates.
        self._mean = (problem.settings.average_from - 1, 1) if problem.settings.average else (0, 3)
        self._base_rate = problem.row_features**-0.5  # weights of this size give scores of size 1
        self._first_square = max(problem.data.rows.typical_weight**2, 1e-30)
        factors = np.append(problem.factors, 1)  # the last is for the sparse features
        self._strengths = np.minimum([problem.l2 * factors**2, problem.l1 * factors], 1e20).astype(np.float32)
        self._dense = np.arange(len(factors) - 1, dtype=np.uint32)

    def learn(self, block: Block, lanes: slice) -> None:
        state, room = self.state["weights"][lanes], places(block) + 1
        l2, l1 = self._strengths.take(np.arange(room), axis=1, mode="clip")
        rule = adaptive.Rule(self._base_rate, self._first_square, l2, l1, self.updates, *self._mean)
        scratch = adaptive.Scratch(
            np.zeros((len(state), 7, room), np.float32),
            np.empty(room, np.float32),
            np.empty((4, 1 if self.separable else len(state), block.batch_rows + 3)),
        )
        clocks = self.state["lanes"][lanes, 0]
        adaptive.learn_adaptive(block, self.lanes_loss(lanes), rule, self._dense, state, clocks, scratch)

    def passed(self, block: Block) -> None:
        self.updates += len(block.targets)

    def weights(self) -> np.ndarray:
        last, lag = (self.state["weights"][:, :, part] for part in (adaptive.WEIGHT, adaptive.LAG))
        mass = adaptive.mass(self.updates, *self._mean)
        mean = last - lag / np.float32(mass) if mass else last.copy()
        if self.problem.l1 and not self.problem.settings.average:
            mean[last == 0] = 0  # L1 has settled these; their past is noise
        return mean

    @property
    def eta(self) -> float:
        """The mean rate of the dense weights."""
        dense = self.state["weights"][:, : len(self._dense)]
        rates = (self._base_rate + np.abs(dense[..., adaptive.WEIGHT])) / np.sqrt(
            self._first_square + dense[..., adaptive.SQUARES]
        )
        return float(rates.mean())
