"""Rows with the scores that a model gave them. Mostly it had not learned from them."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from sgdcli.fit.objective.measure import scores_of
from sgdcli.fit.objective.problem import Problem
from sgdcli.kernels.arrays import Block, Doubles, Doubles2


class ScoredRows(NamedTuple):
    """In the target's own units, and without class weights."""

    scores: Doubles2  # [output, row]
    targets: Doubles
    weights: Doubles
    offsets: Doubles  # which the scores include; empty if there are none

    @classmethod
    def of(cls, problem: Problem, weights: np.ndarray, block: Block) -> "ScoredRows":
        """The block must have no class weights."""
        scores = scores_of(block, np.ascontiguousarray(weights, np.float32))[:, : len(block.targets)]
        targets = block.targets * problem.target.scale + problem.target.centre
        offsets = block.offsets * problem.weight_unit + problem.offset_centre
        return cls(scores * problem.weight_unit + problem.score_origin, targets, block.weights, offsets)

    @property
    def spread(self) -> float:
        """The scores' root mean square."""
        return float(np.average((self.scores**2).mean(axis=0), weights=self.weights)) ** 0.5

    def with_spread(self, spread: float) -> "ScoredRows":
        return self._replace(scores=self.scores * (spread / (self.spread or 1)))

    @classmethod
    def joined(cls, parts: Iterable["ScoredRows"]) -> "ScoredRows | None":
        """None for no rows."""
        columns = [np.concatenate(each, axis=-1) for each in zip(*parts, strict=True)]
        return cls(*columns) if columns and columns[2].sum() > 0 else None
