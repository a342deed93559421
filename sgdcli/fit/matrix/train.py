"""The same learners as `fit/train.py`, in a shorter loop: it holds no rows out, and logs only its last epoch."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np

from sgdcli.errors import DataError
from sgdcli.fit.learners import new_learner
from sgdcli.fit.load.data import Data
from sgdcli.fit.loop.run import Fitted, logged
from sgdcli.fit.loop.stopping import TOL
from sgdcli.fit.matrix.rows import MatrixRows
from sgdcli.fit.objective.measure import Baseline, Tally
from sgdcli.fit.objective.problem import BATCH_ROWS, SAMPLE_ROWS, Problem
from sgdcli.fit.outcome import refuse_diverged
from sgdcli.fit.prepare import with_target_scale
from sgdcli.kernels.arrays import Block, Doubles, Ints
from sgdcli.kernels.order import shuffle
from sgdcli.model.history import Epoch, Outcome
from sgdcli.model.model import Model
from sgdcli.settings.training import Settings
from sgdcli.store.sampler import WINDOW_SLOTS
from sgdcli.store.sums import Moments
from sgdcli.system.threads import relay
from sgdcli.terms.target import Target

MEASURED_ROWS = SAMPLE_ROWS // 4
FIRST_LOOK = 4000  # rows learned, before the loss is worth measuring: learning them costs as much as a measure


def can_fit(settings: Settings) -> bool:
    """Whether these settings ask for nothing but passes over the rows."""
    chooses = settings.searches or settings.cross or settings.early_stopping or settings.batch_size == "full"
    return not (chooses or settings.loss_info.logarithmic or (settings.alpha == "auto" and settings.penalty != "none"))


@dataclass(frozen=True)
class MatrixProblem(Problem):
    @cached_property
    def row_features(self) -> float:
        return cast(MatrixRows, self.data.rows).row_features


class MatrixFit:
    """`targets` are values, or class numbers. `class_weights` has one for each class."""

    def __init__(
        self,
        rows: MatrixRows,
        targets: Doubles,
        weights: Doubles | None,
        class_weights: Doubles,
        target: Target,
        settings: Settings,
    ) -> None:
        weighted = weights
        if (class_weights != 1).any():
            weighted = class_weights[targets.astype(int)] * (1 if weights is None else weights)
        if not (mean_weight := 1.0 if weighted is None else float(weighted.mean())):
            raise DataError("--class-weight gives every row a weight of 0")
        data = Data(cast(Any, rows), settings, rows.design, target, target.classes, "the matrix", [], surveys={})
        problem: Problem = MatrixProblem(data, settings, rows.design, target, class_weights, mean_weight, False)
        sample = _spread_over(rows.count)
        if not target.classes:
            problem = with_target_scale(problem, _moments(targets, weights, settings), lambda: targets[sample])
            targets = (targets - problem.target.centre) / problem.target.scale
        weights = weights if problem.weighs_own_output_only else weighted
        self._rows, self._targets, self._weights = rows, targets, None if weights is None else weights / mean_weight
        self._problem, self._learner = problem, new_learner(problem)
        self._batch_rows = int(settings.batch_size or self._learner.default_batch_rows(rows.count))
        self._sample = self._block(sample, BATCH_ROWS)
        self._baseline = Baseline.of_rows(problem, self._sample.targets, self._sample.weights)

    def model(self) -> Model:
        problem, learner, count = self._problem, self._learner, self._rows.count
        epochs, stop_reason = self._train()
        weights = learner.weights()
        tally = self._tally(weights)
        record = logged(Epoch(epochs, count), problem, tally.loss, tally.loss + problem.penalty(weights))
        refuse_diverged(Fitted(problem, weights, tally, self._baseline, record), stop_reason, epochs)
        losses = tally.loss * problem.loss_unit, self._baseline.loss * problem.loss_unit
        outcome = Outcome(count, 0, 0, epochs, epochs, *losses, tally.score, stop_reason, count, chose_alpha=False)
        fitted = problem.in_target_units(weights), learner.state, learner.updates, [record], outcome
        return Model(problem.settings, problem.design, problem.target, *fitted)

    def _train(self) -> tuple[int, str]:
        """Returns how many epochs that took, and why it stopped."""
        settings, learner = self._problem.settings, self._learner
        if settings.epochs:
            self._learn(range(settings.epochs))
            return settings.epochs, "epochs"
        patience = 1 if learner.self_tuning else settings.patience or 5  # the mean of `auto` has little noise
        fewest = max(min(FIRST_LOOK // self._rows.count, settings.max_epochs // 8), 1)  # it takes a few looks to stop
        done, stalled, best = 0, 0, math.inf
        while done < settings.max_epochs:
            span = min(max(done, fewest) if learner.self_tuning else min(fewest, patience), settings.max_epochs - done)
            self._learn(range(done, done := done + span))
            if not math.isfinite(objective := self._objective()):
                return done, "diverged"
            stalled = stalled + span if best - objective <= span * self._least_gain(objective) else 0
            best = min(best, objective)
            if stalled >= patience:
                if not learner.slow_down():
                    return done, "converged"
                stalled = 0
        return done, "max_epochs"

    def _objective(self) -> float:
        met, weights = self._learner.end_epoch(), self._learner.weights()
        if self._problem.settings.loss_info.judged_by_errors:
            return self._tally(weights).criterion
        return (self._tally(weights).loss if met is None else met) + self._problem.penalty(weights)

    def _least_gain(self, objective: float) -> float:
        """In an epoch. It is scikit-learn's `tol`; but to regress, a share of the loss, so that units don't matter."""
        tol = TOL if (given := self._problem.settings.tol) is None else given
        return tol if self._problem.target.classes else tol * max(objective, 1e-3 * self._baseline.loss)

    def _learn(self, epochs: range) -> None:
        problem = self._problem
        size = max(int(WINDOW_SLOTS / 2 / problem.row_features) // self._batch_rows, 1) * self._batch_rows
        cores = problem.settings.cores if len(epochs) * self._rows.count > 4 * size else 1
        stages = self._learner.stages(cores)
        windows = self._windows(epochs, size)
        relay(lambda order: self._block(order, self._batch_rows), [stages], windows, min(cores, len(stages) + 3))

    def _windows(self, epochs: range, size: int) -> Iterator[Ints]:
        """Each epoch's rows in their order. Short epochs share a window, unless batches must be the textbook's."""
        count, settings = self._rows.count, self._problem.settings
        together = max(size // count, 1) if self._learner.self_tuning or self._batch_rows == 1 else 1
        for first in range(0, len(epochs), together):
            some = epochs[first : first + together]
            orders = np.empty((len(some), count), np.int64)
            orders[:] = np.arange(count)
            for epoch, order in zip(some, orders, strict=True) if settings.shuffle else ():
                shuffle(order, (settings.seed << 32 | epoch) % 2**63)
            yield from (orders.ravel()[start : start + size] for start in range(0, orders.size, size))

    def _block(self, order: Ints, batch_rows: int) -> Block:
        weights = np.ones(len(order)) if self._weights is None else self._weights.take(order)
        return self._rows.block(order, self._targets.take(order), weights, batch_rows)

    def _tally(self, weights: np.ndarray) -> Tally:
        with np.errstate(over="ignore"):  # weights that have diverged are reported later
            return Tally.of(self._problem, np.ascontiguousarray(weights, np.float32), self._sample, judging=False)


def _spread_over(count: int) -> Ints:
    """The rows that the loss is measured on."""
    return (
        np.arange(count)
        if count <= MEASURED_ROWS
        else np.sort(np.random.default_rng(0).integers(count, size=MEASURED_ROWS))
    )


def _moments(targets: Doubles, weights: Doubles | None, settings: Settings) -> Moments:
    weights = weights if settings.weights_are_counts else None
    mean = float(np.average(targets, weights=weights))
    with np.errstate(over="ignore"):
        return Moments(len(targets), mean, math.sqrt(np.average((targets - mean) ** 2, weights=weights)))
