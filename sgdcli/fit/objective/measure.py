"""How well given weights do on a sampler."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sgdcli.fit.objective.eval_set import EvalSet
from sgdcli.fit.objective.problem import Problem
from sgdcli.kernels.arrays import Block, Doubles, Doubles2, Floats2, aligned_zeros
from sgdcli.kernels.products import score_block
from sgdcli.metrics.losses import NO_OFFSETS, best_constant, predicted_classes, summed_loss


def scores_of(block: Block, weights: Floats2) -> Doubles2:
    """[outputs, rows + 3]; the last three are spare."""
    scores = np.empty((len(weights), len(block.targets) + 3))
    score_block(block, weights, aligned_zeros(block.places), scores)
    return scores


@dataclass
class Tally:
    """Weighted sums over rows."""

    problem: Problem
    weight: float = 0.0
    summed_loss: float = 0.0
    summed_error: float = 0.0  # wrong classes, or squared errors
    summed_target: float = 0.0
    summed_square: float = 0.0
    summed_log_loss: float = 0.0  # the log loss of one-vs-rest probabilities, added up only when judging

    @classmethod
    def of(cls, problem: Problem, weights: Floats2, block: Block, judging: bool) -> "Tally":
        targets, row_weights, scores = block.targets, block.weights, scores_of(block, weights)
        tally = cls(problem, row_weights.sum(), summed_loss(problem.loss, scores, targets, row_weights)[0])
        scores = scores[:, : len(targets)]
        if problem.target.classes:
            if judging and len(scores) > 1 and problem.settings.loss == "log_loss":
                given = problem.link.probabilities(scores)[targets.astype(int), np.arange(len(targets))]
                tally.summed_log_loss = -(row_weights * np.log(np.maximum(given, 1e-15))).sum()
            tally.summed_error = row_weights[predicted_classes(scores) != targets].sum()
            return tally
        with np.errstate(all="ignore"):  # weights that have diverged are reported later
            tally.summed_error = (row_weights * (problem.link.inverse(scores[0]) - targets) ** 2).sum()
        tally.summed_target, tally.summed_square = (row_weights * targets).sum(), (row_weights * targets**2).sum()
        return tally

    @property
    def sums(self) -> dict[str, float]:
        return {name: float(value) for name, value in vars(self).items() if name != "problem"}

    def merge(self, other: "Tally") -> None:
        for name, value in other.sums.items():
            setattr(self, name, getattr(self, name) + value)

    @property
    def loss(self) -> float:
        return float(self.summed_loss / self.weight) if self.weight else math.nan

    @property
    def score(self) -> float:
        """Accuracy, or R squared."""
        if not self.weight:
            return math.nan
        if self.problem.target.classes:
            return float(1 - self.summed_error / self.weight)
        variation = self.summed_square - self.summed_target**2 / self.weight
        return float(1 - self.summed_error / variation) if variation > 0 else 0.0

    @property
    def criterion(self) -> float:
        """What to minimise."""
        return 1 - self.score if self.problem.settings.loss_info.judged_by_errors else self.loss

    @property
    def selection_loss(self) -> float:
        """What to choose alpha by. One-vs-rest probabilities are made to add up to 1, which forgives some losses."""
        return float(self.summed_log_loss / self.weight) if self.summed_log_loss else self.criterion


def tallies(eval_set: EvalSet, candidates: Sequence[tuple[Problem, np.ndarray]], judging: bool = False) -> list[Tally]:
    if not candidates:
        return []
    with np.errstate(over="ignore"):
        narrowed = [(problem, np.ascontiguousarray(weights, np.float32)) for problem, weights in candidates]
    totals = [Tally(problem) for problem, _ in candidates]
    for parts in eval_set.each(lambda block: [Tally.of(*candidate, block, judging) for candidate in narrowed]):
        for total, part in zip(totals, parts, strict=True):
            total.merge(part)
    return totals


class Baseline(NamedTuple):
    """How the best constant does."""

    loss: float
    criterion: float

    @classmethod
    def of(cls, problem: Problem, eval_set: EvalSet) -> "Baseline":
        parts = list(eval_set.each(lambda block: (block.targets, block.weights, block.offsets)))
        return (
            cls.of_rows(problem, *map(np.concatenate, zip(*parts, strict=True))) if parts else cls(math.nan, math.nan)
        )

    @classmethod
    def of_rows(cls, problem: Problem, targets: Doubles, weights: Doubles, offsets: Doubles = NO_OFFSETS) -> "Baseline":
        if not weights.any():
            return cls(math.nan, math.nan)
        loss = best_constant(problem.loss, targets, weights, offsets)[1]
        if not problem.settings.loss_info.judged_by_errors:
            return cls(loss, loss)
        return cls(loss, 1 - np.bincount(targets.astype(int), weights).max() / weights.sum())
