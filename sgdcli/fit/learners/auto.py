"""Holds the state of the `auto` schedule. The update rule is in `kernels/adaptive.py`."""

from functools import lru_cache

import numpy as np

from sgdcli.fit.learners.base import Learner, Stage
from sgdcli.fit.loop.stopping import Convergence, Stopping
from sgdcli.fit.objective.problem import BATCH_ROWS, Problem
from sgdcli.kernels import adaptive
from sgdcli.kernels.arrays import Block, Floats2, in_vectors


class Auto(Learner):
    signs = (-1, 1, -1, -1)
    one_epoch_may_do = True

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        outputs, features = problem.shape
        self.state = {"weights": np.zeros((outputs, features, 4), np.float32), "outputs": np.zeros((outputs, 1))}
        # A plain mean if that is asked for; else one that weighs late iterates.
        first, power = (problem.settings.average_from - 1, 1) if problem.settings.average else (0, 3)
        self.state["mean"] = np.array([0, first, power])  # and before them, the rows seen
        self.base_rate = problem.row_features**-0.5  # weights of this size give scores of size 1
        self.first_square = max(problem.data.rows.typical_weight**2, 1e-30)
        factors = np.append(problem.factors, 1)  # the last is for the sparse features
        self._strengths = np.minimum([problem.l2 * factors**2, problem.l1 * factors], 1e20).astype(np.float32)
        self._dense = np.arange(len(factors) - 1, dtype=np.uint32)

    @staticmethod
    def default_batch_rows(rows: int) -> int:
        """Larger batches are quicker, and do no harm while an epoch has thousands of them."""
        return BATCH_ROWS * (4 if rows >= 1 << 19 else 2 if rows >= 1 << 17 else 1)

    def stopping(self, rows: int, constant_loss: float, rough: bool) -> Stopping:
        return Convergence(self.problem, rows, constant_loss, rough)

    def _stage(self, outputs: slice) -> Stage:
        state, clocks, loss = (
            self.state["weights"][outputs],
            self.state["outputs"][outputs, 0],
            self.outputs_loss(outputs),
        )
        seen, *averaging = self.state["mean"].tolist()

        @lru_cache(1)  # most blocks need the same as the last
        def room_for(places: int, batch_rows: int) -> tuple[adaptive.Scratch, Floats2]:
            strengths = self._strengths.take(np.arange(places), axis=1, mode="clip")
            return adaptive.Scratch.of(places, batch_rows, loss, len(state)), strengths

        def learn(block: Block) -> None:
            nonlocal seen
            scratch, (l2, l1) = room_for(in_vectors(block.places + 1), in_vectors(block.batch_rows))
            rule = adaptive.Rule(self.base_rate, self.first_square, l2, l1, seen, *averaging)
            adaptive.learn_adaptive(block, loss, rule, self._dense, state, clocks, scratch)
            seen += len(block.targets)
            if outputs.start == 0:
                self.updates += len(block.targets)
                self.state["mean"][0] = seen

        return learn

    def fade(self, forget: float, remembered: float) -> None:
        """However many epochs the old rows had, each now counts once, like a new one, in a plain mean."""
        seen, weights = self.state["mean"][0], self.state["weights"]
        kept = round(min(remembered, seen) * (1 - forget))
        before, after = self._mass, adaptive.mass(kept, 0, 1)
        weights[..., adaptive.LAG] *= after / before if before else 0
        weights[..., [adaptive.SQUARES, adaptive.L1_PAID]] *= kept / seen
        self.state["outputs"] *= kept / seen
        self.state["mean"][:] = kept, 0, 1

    def settle_at(self, weights: np.ndarray, squares: np.ndarray, rows: int) -> None:
        """As if so many rows had led it there."""
        self.start_from(weights)
        self.state["weights"][..., adaptive.SQUARES] = squares
        self.state["mean"][0] = rows

    @property
    def _mass(self) -> float:
        return adaptive.mass(*self.state["mean"].tolist())

    def weights(self) -> np.ndarray:
        state, problem = self.state["weights"], self.problem
        means = np.empty(state.shape[:2], np.float32)
        adaptive.fill_means(state, self._mass, int(bool(problem.l1) and not problem.settings.average), means)
        return means

    @property
    def eta(self) -> float:
        """The mean rate of the dense weights."""
        dense = self.state["weights"][:, : len(self._dense)]
        rates = (self.base_rate + np.abs(dense[..., adaptive.WEIGHT])) / np.sqrt(
            self.first_square + dense[..., adaptive.SQUARES]
        )
        return float(rates.mean())
