"""When more passes won't help. Gains are measured against the loss, so units don't matter."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar

from sgdcli.fit.objective.problem import Problem

TOL = 1e-3  # scikit-learn's
SEARCHED_TOL = 3e-3  # curves make a costly epoch, and the choice of them errs by more than this
MOST_TOL = 0.03  # where the sampling error is larger, what the objective still gains is mostly learned by heart
CHEAP_WORK = 3e8  # products of a feature and a weight: well under a second
EPOCH_OVERHEAD = 5e5  # what an epoch costs however few its rows, in the same unit


@dataclass
class Stopping(ABC):
    problem: Problem
    values: dict[float, float] = field(default_factory=dict, kw_only=True)  # by epochs done
    best: float = field(default=math.inf, kw_only=True)
    stalled: int = field(default=0, kw_only=True)  # epochs in a row with no gain
    beside_validation: ClassVar[bool] = True  # it also applies when held-out rows are watched

    @abstractmethod
    def reached(self, epochs: int, value: float) -> bool: ...


class Plateau(Stopping):
    """scikit-learn's rule: `patience` epochs in a row that fail to beat the best one by `tol`."""

    beside_validation = False

    def reached(self, epochs: int, value: float) -> bool:
        settings = self.problem.settings
        self.stalled = (
            0 if value < self.best * (1 - (TOL if settings.tol is None else settings.tol)) else self.stalled + 1
        )
        self.best = min(self.best, value)
        return self.stalled >= (settings.patience or 5)


def sampling_error(problem: Problem, rows: int, loss: float) -> float:
    """About how much worse the exact optimum does on new rows than the true weights would, as a share of the loss."""
    outputs, features = problem.shape
    return features / rows / (min(2 * loss / outputs, 1) or 1 if problem.target.classes else 1)


@dataclass
class Convergence(Stopping):
    """The later half of the work so far gained less than the tolerance.

    While the distance to the optimum falls as 1 / time, that gain is all that is left to gain. Once the
    work is no longer cheap, a gain that is lost in the sampling error is not worth waiting for either.
    """

    rows: int
    constant_loss: float
    rough: bool = False  # the fit only serves to compare choices
    fixed: tuple[float, int] | None = None  # a tolerance and a patience that do not follow the work

    def reached(self, epochs: int, value: float) -> bool:
        problem, settings = self.problem, self.problem.settings
        if self.fixed:
            tol, patience = self.fixed
        elif self.rough or epochs * (problem.epoch_work(self.rows) + EPOCH_OVERHEAD) > CHEAP_WORK:
            least = SEARCHED_TOL if settings.searches else TOL
            most = MOST_TOL * (1 if self.rough else max(epochs // 2, 1))  # for each epoch of the later half
            tol, patience = min(max(sampling_error(problem, self.rows, value), least), most), 1
        else:
            tol, patience = TOL / 4, 3
        tol = tol if settings.tol is None else settings.tol
        self.values[epochs] = value
        gain = abs(self.values.get(epochs // 2 or 0.5, math.inf) - value)
        # A loss that heads for 0 would gain the same share for ever.
        self.stalled = (
            self.stalled + 1
            if gain <= tol * max(value, (1e-2 if problem.target.classes else 1e-3) * self.constant_loss)
            else 0
        )
        return self.stalled >= (settings.patience or patience)
