"""Holds the state of scikit-learn's schedules. The update rule is in `kernels/textbook.py`."""

import math

import numpy as np

from sgdcli.fit.learners.base import Learner, Stage
from sgdcli.fit.loop.stopping import Plateau, Stopping
from sgdcli.fit.objective.problem import Problem
from sgdcli.kernels import textbook
from sgdcli.kernels.arrays import Block


class Scheduled(Learner):
    """The rate of step t is eta0 / (t + delay) ** power."""

    self_tuning = False

    def schedule(self) -> tuple[float, float, float]:
        """eta0, delay and power."""
        problem, settings = self.problem, self.problem.settings
        if settings.schedule == "optimal":
            alpha = (problem.l1 + problem.l2) * problem.mean_weight or float(settings.alpha)
            return 1 / alpha, alpha**-0.75 - 1, 1.0  # the first rate is alpha ** -0.25
        return float(self.state["eta0"][0]), 0.0, settings.power_t or 0.0 if settings.schedule == "invscaling" else 0.0

    @property
    def eta(self) -> float:
        eta0, delay, power = self.schedule()
        return eta0 / (max(self.updates, 1) + delay) ** power

    @classmethod
    def least_alpha(cls, problem: Problem) -> float:
        """scikit-learn's default, which gives a first rate of 10."""
        per_alpha = sum(problem.strengths(1.0)) * problem.mean_weight or 1.0
        return 1e-4 / per_alpha if problem.settings.schedule == "optimal" else 0.0

    @classmethod
    def cures(cls, problem: Problem) -> list[str]:
        lower = ["a lower --eta0"] * problem.settings.applies("eta0")
        return [*lower, *["leaving out --no-scale"] * (not problem.settings.scale), "--schedule auto"]

    def slow_down(self) -> bool:
        """As scikit-learn's adaptive schedule does."""
        if slower := self.problem.settings.schedule == "adaptive" and bool(self.state["eta0"][0] > 1e-6):
            self.state["eta0"] /= 5
        return slower


class Textbook(Scheduled):
    signs = (-1, -1, -1)

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        outputs, features = problem.shape
        self.state = {
            "weights": np.zeros((outputs, 3, features)).transpose(0, 2, 1),  # the kernel wants each part contiguous
            "outputs": np.tile([1.0, 0.0, 0.0], (outputs, 1)),
            "eta0": np.array([problem.settings.eta0]),  # the adaptive schedule lowers it
        }
        self._losses, self._weight = np.zeros(outputs), 0.0

    def stopping(self, rows: int, constant_loss: float, rough: bool) -> Stopping:
        return Plateau(self.problem)

    def _stage(self, outputs: slice) -> Stage:
        problem, (eta0, delay, power) = self.problem, self.schedule()
        average_from = problem.settings.average_from if problem.settings.average else 0
        state, totals = self.state["weights"][outputs].transpose(0, 2, 1), self.state["outputs"][outputs]
        loss, steps = self.outputs_loss(outputs), self.updates
        variant = {"pa1": 1, "pa2": 2}.get(problem.settings.schedule, 0)
        rule = textbook.Rule(
            eta0 * problem.mean_weight, delay, power, problem.l2, problem.l1, 0, average_from, variant, eta0
        )

        def learn(block: Block) -> None:
            nonlocal steps
            rows = np.empty((2, len(state), block.batch_rows))
            textbook.learn_textbook(block, loss, rule._replace(steps=steps), state, totals, rows, self._losses[outputs])
            steps += len(block.batch_starts) - 1
            if outputs.start == 0:
                self.updates = steps
                self._weight += block.weights.sum()

        return learn

    def fade(self, forget: float, remembered: float) -> None:
        """Winds the schedule back. The mean so far counts for fewer steps."""
        before = self._averaged
        self.updates = round(self.updates * (1 - forget))
        share = self._averaged / before if before else 0.0
        self.state["weights"][..., textbook.LAG] *= share
        self.state["outputs"][:, textbook.SCALE_SUM] *= share

    @property
    def _averaged(self) -> int:
        settings = self.problem.settings
        return max(self.updates - settings.average_from + 1, 0) if settings.average else 0

    def end_epoch(self) -> float:
        loss = self._losses.sum() / self._weight if self._weight else math.nan
        self._losses[:], self._weight = 0, 0.0
        return float(loss)

    def weights(self) -> np.ndarray:
        v, lag = (self.state["weights"][:, :, part] for part in (textbook.V, textbook.LAG))
        totals, averaged = self.state["outputs"], self._averaged
        with np.errstate(all="ignore"):  # weights that have diverged are reported later
            if averaged:
                return (v * totals[:, [textbook.SCALE_SUM]] - lag) / averaged
            return v * totals[:, [textbook.SCALE]]
