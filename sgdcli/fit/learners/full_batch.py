"""Batch gradient descent: one proximal step an epoch, along the gradient of all the rows."""

from dataclasses import replace

import numpy as np

from sgdcli.fit.learners.base import Stage
from sgdcli.fit.learners.textbook import Scheduled
from sgdcli.fit.loop.stopping import Convergence, Stopping
from sgdcli.fit.objective.measure import scores_of
from sgdcli.fit.objective.problem import Problem
from sgdcli.kernels.arrays import Block, Doubles, Doubles2
from sgdcli.kernels.products import add_gradient
from sgdcli.metrics.losses import summed_loss
from sgdcli.store.sampler import Sampler

TRIAL, ANCHOR, ANCHOR_GRADIENT, BEST = range(4)  # each step goes from the anchor to the trial


class FullBatch(Scheduled):
    signs = (-1, -1, -1, -1)

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.separable = False
        outputs, features = problem.shape
        self.state = {
            "weights": np.zeros((outputs, features, 4)),
            "outputs": np.zeros((outputs, 1)),
            "eta0": np.array([1.0 if self.self_tuning else problem.settings.eta0]),
            "objectives": np.empty(0),  # the least so far, then those of the last ten anchors
            "fingerprint": np.zeros(1),  # of the rows that they are for
        }
        self._gradient, self._loss, self._rows = np.zeros(problem.shape), 0.0, 0

    @classmethod
    def sampler(cls, problem: Problem) -> Sampler:
        return replace(problem.sampler(), shuffled=False)

    def stopping(self, rows: int, constant_loss: float, rough: bool) -> Stopping:
        return Convergence(self.problem, rows, constant_loss, fixed=(1e-8, 5))  # no noise hides a small gain

    def _stage(self, outputs: slice) -> Stage:
        return self._add_gradient

    def _add_gradient(self, block: Block) -> None:
        with np.errstate(over="ignore"):
            trial = self.state["weights"][:, :, TRIAL].astype(np.float32)
        loss, slopes = summed_loss(self.loss, scores_of(block, trial), block.targets, block.weights)
        add_gradient(block, slopes, np.empty(block.places, np.float32), np.empty(block.batch_rows + 3), self._gradient)
        self._loss += loss
        self._rows += len(block.targets)

    @np.errstate(all="ignore")  # weights that have diverged are reported later
    def end_epoch(self) -> None:
        gradient, loss = self._gradient / self._rows, self._loss / self._rows
        self._gradient[:], self._loss, self._rows = 0, 0.0, 0
        self.updates += 1
        factors = self.problem.all_factors
        self._step(loss, gradient, self.problem.l1 * factors, self.problem.l2 * factors**2)

    def _step(self, loss: float, gradient: Doubles2, l1: Doubles, l2: Doubles) -> None:
        trial, _, _, best = self.state["weights"].transpose(2, 0, 1)
        step = self.eta * self.problem.mean_weight
        best[:] = trial[:] = _shrunk(trial * np.maximum(1 - step * l2, 0) - step * gradient, step * l1)

    def weights(self) -> np.ndarray:
        return self.state["weights"][:, :, BEST].copy()


class LineSearch(FullBatch):
    """`auto`: the step's length is Barzilai and Borwein's; one that does harm is halved and tried again."""

    self_tuning = True

    def _step(self, loss: float, gradient: Doubles2, l1: Doubles, l2: Doubles) -> None:
        trial, anchor, anchor_gradient, best = self.state["weights"].transpose(2, 0, 1)
        objective = loss + self.problem.penalty(trial)
        same_rows = self.state["fingerprint"][0] == self.problem.data.rows.sums.fingerprint
        least, *recent = self.state["objectives"] if same_rows else [np.inf]
        if objective <= least * (1 + 1e-7):  # float32 scores hide less than this
            best[:] = trial
        if objective <= max(recent, default=np.inf):
            moved = trial - anchor
            if recent and (bend := (moved * (gradient - anchor_gradient)).sum()) > 0:
                self.state["eta0"][0] = (moved * moved).sum() / bend
            self.state["objectives"] = np.array([min(least, objective), *recent[-9:], objective])
            self.state["fingerprint"][0] = self.problem.data.rows.sums.fingerprint
            anchor[:], anchor_gradient[:] = trial, gradient
        else:
            self.state["eta0"] /= 2
        trial[:] = _shrunk(anchor - self.eta * anchor_gradient, self.eta * l1) / (1 + self.eta * l2)


def _shrunk(weights: Doubles2, amount: np.ndarray) -> Doubles2:
    return np.sign(weights) * np.maximum(np.abs(weights) - amount, 0)
