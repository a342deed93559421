"""Rows that have an offset, kept so that the best constant beside it can be found."""

import numpy as np

from sgdcli.kernels.arrays import Doubles
from sgdcli.kernels.losses import Loss
from sgdcli.metrics.losses import best_constant, without_offsets
from sgdcli.metrics.sketch import Sketch, Weights

CAPACITY = 1 << 18


class OffsetRows:
    """To regress, a sketch of what the offsets leave of the targets. Else one of the offsets of each of two classes."""

    def __init__(self, loss: Loss) -> None:
        self._loss, self._classifies = loss, loss.first_class >= 0
        self.sketches = [Sketch(CAPACITY) for _ in range(1 + self._classifies)]

    def add(self, targets: Doubles, weights: Weights, offsets: Doubles) -> None:
        weights = np.ones(len(targets)) if weights is None else weights
        if not self._classifies:
            self.sketches[0].add(*without_offsets(self._loss, targets, weights, offsets))
            return
        for number, sketch in enumerate(self.sketches):
            sketch.add(offsets[targets == number], weights[targets == number])

    def merge(self, other: "OffsetRows") -> None:
        for sketch, more in zip(self.sketches, other.sketches, strict=True):
            sketch.merge(more)

    def best_constant(self, weight: float) -> tuple[Doubles, float]:
        """Its score, and its mean loss. `weight` is that of all the rows."""
        parts = [sketch.sorted() for sketch in self.sketches]
        values, weights = map(np.concatenate, zip(*parts, strict=True))
        if self._classifies:
            classes = np.repeat([0.0, 1.0], [len(offsets) for offsets, _ in parts])
            return best_constant(self._loss, classes, weights, values)
        constants, loss = best_constant(self._loss, values, weights)
        return constants, loss * weights.sum() / weight
