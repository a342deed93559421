"""Turns correlated numbers into uncorrelated ones, on which SGD converges in far fewer epochs.

The new features are the principal components, each scaled to a deviation of 1. L2 is the same about
any axes, so the objective does not change: only each feature's share of the penalty does.
"""

from typing import NamedTuple

import numpy as np

from sgdcli.kernels.arrays import Block, Doubles, Doubles2
from sgdcli.store.sampler import Sampler

MOST_NUMBERS = 256
MOST_PRODUCTS = 4e9  # in turning all the rows once
WELL_CONDITIONED = 1000.0  # the largest variance over the smallest
NO_VARIANCE = 1e-10  # below this is float32's rounding


class Rotation(NamedTuple):
    axes: Doubles2  # [number, component], orthonormal
    factors: Doubles  # [component]

    @property
    def matrix(self) -> Doubles2:
        """Scaled numbers times this are the features; this times the features' weights are the numbers'."""
        return self.axes * self.factors


def rotation_for(sampler: Sampler, numbers: int, threads: int) -> Rotation | None:
    """None where it would cost too much, or gain too little."""
    if not 2 <= numbers <= MOST_NUMBERS or sampler.store.rows * max(numbers, 64) ** 2 > MOST_PRODUCTS:
        return None

    def cross_products(block: Block) -> Doubles2:
        scaled = block.dense[:, 1 : 1 + numbers].astype(float)
        return scaled.T @ scaled

    products = sum(sampler.each(cross_products, threads), start=np.zeros((numbers, numbers)))
    variances, axes = np.linalg.eigh(products / sampler.store.rows)
    real = variances > NO_VARIANCE
    if not real.any() or variances[-1] < WELL_CONDITIONED * variances[real][0]:
        return None
    return Rotation(axes, np.where(real, variances, 1) ** -0.5)
