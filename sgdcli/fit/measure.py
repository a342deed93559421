"""How well given weights do on a deck."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sgdcli.fit.problem import Problem
from sgdcli.kernels.arrays import Block, Doubles2, Floats2
from sgdcli.kernels.products import score_block
from sgdcli.metrics.losses import best_constant, predicted_classes, summed_loss
from sgdcli.model.scoring import probabilities


def scores_of(block: Block, weights: Floats2) -> Doubles2:
    """[lanes, rows + 3]; the last three are spare."""
    scores = np.empty((len(weights), len(block.targets) + 3))
    score_block(block, weights, np.zeros(block.places, np.float32), scores)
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
    summed_surprise: float = 0.0  # the log loss of one-vs-rest probabilities, added up only when judging
    judging: bool = False

    def add(self, block: Block, weights: Floats2) -> None:
        scores = scores_of(block, weights)
        self.summed_loss += summed_loss(self.problem.loss, scores, block.targets, block.weights)[0]
        self.weight += block.weights.sum()
        scores = scores[:, : len(block.targets)]
        if self.problem.target.classes:
            if self.judging and len(scores) > 1 and self.problem.settings.loss == "log_loss":
                given = probabilities("logistic", scores)[block.targets.astype(int), np.arange(len(block.targets))]
                self.summed_surprise -= (block.weights * np.log(np.maximum(given, 1e-15))).sum()
            self.summed_error += block.weights[predicted_classes(scores) != block.targets].sum()
            return
        with np.errstate(all="ignore"):  # weights that have diverged are reported later
            predicted = np.exp(scores[0]) if self.problem.settings.loss_info.logarithmic else scores[0]
            self.summed_error += (block.weights * (predicted - block.targets) ** 2).sum()
        self.summed_target += (block.weights * block.targets).sum()
        self.summed_square += (block.weights * block.targets**2).sum()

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
    def badness(self) -> float:
        """What to minimise."""
        return 1 - self.score if self.problem.settings.loss_info.judged_by_errors else self.loss

    @property
    def surprise(self) -> float:
        """What to choose alpha by. One-vs-rest probabilities are made to add up to 1, which forgives some losses."""
        return float(self.summed_surprise / self.weight) if self.summed_surprise else self.badness


def tallies(
    blocks: Callable[[], Iterable[Block]], candidates: Sequence[tuple[Problem, np.ndarray]], judging: bool = False
) -> list[Tally]:
    with np.errstate(over="ignore"):
        weights = [np.ascontiguousarray(each, np.float32) for _, each in candidates]
    results = [Tally(problem, judging=judging) for problem, _ in candidates]
    for block in blocks():
        for tally, own in zip(results, weights, strict=True):
            tally.add(block, own)
    return results


class Baseline(NamedTuple):
    """How the best constant does."""

    loss: float
    badness: float

    @classmethod
    def of(cls, problem: Problem, blocks: Callable[[], Iterable[Block]]) -> "Baseline":
        parts = [(block.targets, block.weights) for block in blocks()]
        if not any(weights.any() for _, weights in parts):
            return cls(math.nan, math.nan)
        targets, weights = map(np.concatenate, zip(*parts, strict=True))
        loss = best_constant(problem.loss, targets, weights)[1]
        if not problem.settings.loss_info.judged_by_errors:
            return cls(loss, loss)
        return cls(loss, 1 - np.bincount(targets.astype(int), weights).max() / weights.sum())
