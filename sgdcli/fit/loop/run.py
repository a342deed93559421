"""One learner from its first epoch to its last: its log, when it stops, and which weights it keeps."""

import copy
import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from sgdcli.fit.learners import Learner, learner_class
from sgdcli.fit.loop.stopping import Plateau
from sgdcli.fit.objective.measure import Baseline, Tally
from sgdcli.fit.objective.problem import Problem
from sgdcli.fit.objective.scored import ScoredRows
from sgdcli.model.history import Epoch
from sgdcli.store.sampler import Sampler, Window
from sgdcli.system.threads import shared_out


@dataclass(frozen=True)
class Fitted:
    """Weights, and how they do on the training rows."""

    problem: Problem
    weights: np.ndarray
    tally: Tally
    baseline: Baseline
    record: Epoch
    state: dict[str, np.ndarray] = field(default_factory=dict)  # the optimiser's, with these weights
    updates: int = 0

    @property
    def diverged(self) -> bool:
        """Overflowed, or far worse than no model. A loss of bounded slope can only be poor."""
        if not np.isfinite(self.weights).all() or not math.isfinite(self.tally.summed_loss):
            return True
        untrained = max(self.baseline.loss, self.tally.summed_square / max(self.tally.weight, 1e-300), 1.0)
        settings = self.problem.settings
        steep = settings.loss_info.steep and not learner_class(settings).self_tuning
        return steep and self.tally.loss > (1000 if self.problem.target.classes else 100) * untrained


def logged(record: Epoch, problem: Problem, loss: float, objective: float) -> Epoch:
    """In the target's units."""
    return replace(record, loss=loss * problem.loss_unit, objective=objective * problem.loss_unit * problem.mean_weight)


class Run:
    last: Epoch
    kept: Fitted  # the last epoch, or the best on validation

    def __init__(self, learner: Learner, rows: int, baseline: Baseline, rough: bool = False) -> None:
        self.learner, self.problem, self.settings = learner, learner.problem, learner.problem.settings
        self.epochs = 0
        self.stop_reason = ""
        self.loss_before: float | None = None  # to log instead, when rows are learned only once
        self.previews = False  # the first epoch's last rows are scored just before they are learned
        self.may_use_lanes = False  # only a run that has the passes to itself
        self.previewed: ScoredRows | None = None
        self._baseline = baseline
        self._stopping, self._validation = learner.stopping(rows, baseline.criterion, rough), Plateau(self.problem)

    @property
    def may_stop_after_one_epoch(self) -> bool:
        return self.learner.one_epoch_may_do and not (self.settings.epochs or self.epochs)

    def _watched(self, objective: float, tally: Tally) -> float:
        return tally.criterion if self.settings.loss_info.judged_by_errors else objective

    def halfway(self, weights: np.ndarray, tally: Tally) -> None:
        self._stopping.values[0.5] = self._watched(tally.loss + self.problem.penalty(weights), tally)

    def preview(self, sampler: Sampler, windows: list[Window]) -> None:
        problem, weights = self.problem, self.learner.weights()
        plain = replace(problem.sampler_of(problem.data.rows, weighted=False), subset=sampler.subset)
        parts = shared_out(
            lambda window: ScoredRows.of(problem, weights, plain.decode(window)), windows, self.settings.cores
        )
        self.previewed = ScoredRows.joined(parts)

    def end_epoch(
        self, record: Epoch, weights: np.ndarray, tally: Tally, met: float | None, held_out: Tally | None
    ) -> None:
        """`met` is the mean loss that the rows met on their way through, for the schedules that stop by it."""
        self.epochs += 1
        loss = next(each for each in (self.loss_before, met, tally.loss) if each is not None)
        objective = loss + self.problem.penalty(weights)
        self.last = logged(replace(record, eta=self.learner.eta), self.problem, loss, objective)
        if held_out:
            self.last = replace(self.last, val_loss=held_out.loss * self.problem.loss_unit, val_score=held_out.score)
        overflowed = not math.isfinite(objective) and bool(tally.weight)
        if overflowed or self.epochs == 1 or not held_out or not held_out.criterion >= self._validation.best:
            state = copy.deepcopy(self.learner.state) if held_out else self.learner.state
            self.kept = Fitted(self.problem, weights, tally, self._baseline, self.last, state, self.learner.updates)
        stalled = self._validation.reached(self.epochs, held_out.criterion) if held_out else None
        if overflowed or (self.epochs >= 10 and not self.settings.epochs and self.kept.diverged):
            self.stop_reason = "diverged"
        elif self.settings.epochs:
            self.stop_reason = "epochs" if self.epochs == self.settings.epochs else ""
        else:
            self.stop_reason = self._reason_to_stop(self._watched(objective, tally), stalled)

    def snapshot(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """All that changes from epoch to epoch."""
        numbers = {
            "updates": self.learner.updates,
            "stop_reason": self.stop_reason,
            "kept_updates": self.kept.updates,
            "kept_epoch": self.kept.record.epoch,
            "tally": self.kept.tally.sums,
            "stopping": [
                (list(rule.values.items()), rule.best, rule.stalled) for rule in (self._stopping, self._validation)
            ],
        }
        tensors = self.learner.state | {"kept": self.kept.weights}
        if self.kept.record.epoch != self.last.epoch:
            tensors |= {f"kept.{name}": array for name, array in self.kept.state.items()}
        return numbers, tensors

    def restore(self, numbers: dict[str, Any], tensors: dict[str, np.ndarray], finished: list[Epoch]) -> None:
        state = self.learner.state
        state["weights"][:] = tensors["weights"]  # the learner's own array has the layout that its kernel needs
        state |= {name: tensors[name].copy() for name in state if name != "weights"}
        self.learner.updates, self.stop_reason = numbers["updates"], numbers["stop_reason"]
        self.epochs, self.last = len(finished), finished[-1]
        record = next(epoch for epoch in finished if epoch.epoch == numbers["kept_epoch"])
        kept_state = {name: tensors.get(f"kept.{name}", tensors[name]) for name in state}
        tally, updates = Tally(self.problem, **numbers["tally"]), numbers["kept_updates"]
        self.kept = Fitted(self.problem, tensors["kept"], tally, self._baseline, record, kept_state, updates)
        for rule, (values, best, stalled) in zip((self._stopping, self._validation), numbers["stopping"], strict=True):
            rule.values, rule.best, rule.stalled = dict(values), best, stalled

    def _reason_to_stop(self, watched: float, stalled: bool | None) -> str:
        applies = stalled is None or self._stopping.beside_validation
        converged = applies and self._stopping.reached(self.epochs, watched)
        if (stalled or converged) and self.learner.slow_down():
            self._stopping.stalled = self._validation.stalled = 0
        elif stalled or converged:
            return "early_stopping" if stalled else "converged"
        return "max_epochs" if self.epochs >= self.settings.max_epochs else ""
