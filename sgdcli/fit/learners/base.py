"""What the epoch loop asks of a learner."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sgdcli.errors import UsageError
from sgdcli.fit.loop.stopping import Stopping
from sgdcli.fit.objective.problem import Problem
from sgdcli.kernels.arrays import Block
from sgdcli.kernels.losses import SOFTMAX, Loss
from sgdcli.store.sampler import Sampler
from sgdcli.system.threads import parts

Stage = Callable[[Block], None]


class Learner(ABC):
    """`state` is all that a later run needs to go on.

    state["weights"] has the axes [output, feature, part]; state["outputs"] has [output, part].
    Part 0 of a weight is its value.
    """

    state: dict[str, np.ndarray]
    self_tuning = True  # it has no rate to choose, so it cannot diverge, and it may learn on rotated features
    one_epoch_may_do = False  # so it is also measured halfway through its first
    signs: tuple[int, ...]  # what each part of a weight's state is multiplied by when the weight is negated

    def __init__(self, problem: Problem) -> None:
        self.problem, self.loss = problem, problem.loss
        self.updates = 0
        self.separable = self.loss.number != SOFTMAX  # whether outputs may learn on different threads

    @classmethod
    def sampler(cls, problem: Problem) -> Sampler:
        """The rows in the order and the batches that it wants."""
        sampler = problem.sampler().in_batches(cls.default_batch_rows(problem.data.rows.count))
        rows = problem.settings.batch_size or sampler.batch_rows
        return replace(sampler, batch_rows=int(rows), shuffled=problem.settings.shuffle)

    @staticmethod
    def default_batch_rows(rows: int) -> int:
        return 1

    @classmethod
    def least_alpha(cls, problem: Problem) -> float:
        """Above 0 if its rate follows from alpha, which `--alpha auto` must then keep up."""
        return 0.0

    @classmethod
    def cures(cls, problem: Problem) -> list[str]:
        """For a run that diverged."""
        return []

    @abstractmethod
    def stopping(self, rows: int, constant_loss: float, rough: bool) -> Stopping: ...

    def slow_down(self) -> bool:
        """Whether it has lowered its rate, and would rather go on than stop."""
        return False

    def outputs_loss(self, outputs: slice) -> Loss:
        return self.loss._replace(
            first_class=self.loss.first_class + outputs.start, positive_weight=self.loss.positive_weight[outputs]
        )

    def start_from(self, weights: np.ndarray) -> None:
        self.state["weights"][:, :, 0] = weights

    def fade(self, forget: float, remembered: float) -> None:
        """Readies a saved state for one pass over new rows. It stands for `remembered` rows, and gives up a share."""
        raise UsageError("a model of --batch-size full cannot learn row by row")

    def stages(self, threads: int = 1) -> list[Stage]:
        """Each must be given the same blocks in the same order. Outputs are independent, so one stage may run ahead."""
        outputs = len(self.state["weights"])
        return [self._stage(part) for part in parts(outputs, threads if self.separable else 1)]

    @abstractmethod
    def _stage(self, outputs: slice) -> Stage:
        """Learns in these outputs. The stage of output 0 also keeps the learner's own counts."""

    def end_epoch(self) -> float | None:
        """Returns the mean loss that the rows met on their way through, if the learner kept it."""
        return None

    @abstractmethod
    def weights(self) -> np.ndarray:
        """[output, feature]: the model as it stands."""

    @property
    @abstractmethod
    def eta(self) -> float: ...
