"""What a grid's sums say of it: the penalty that suits it, and how much it helps.

Each node is taken as a measurement of its weight. With the sums of `curves.py`, and w the weight that it has now:

    pull   = MASS * w - SLOPE
    weight = pull / (MASS + penalty)

MASS is at least the curvature along any step, so all the nodes can take that step at once. If the grid is of no use,
a pull is only noise, with a variance of about SQUARE, however that differs from row to row. Gains are in nats.
"""

import math

from sgdcli.kernels.arrays import Floats, Floats2, Floats3
from sgdcli.kernels.compiler.native import kernel
from sgdcli.kernels.curves import MASS, SLOPE, SQUARE


@kernel
def likeliest_penalty(
    sums: Floats2, weights: Floats, dispersion: float, penalty: float, usual: float, steps: int
) -> float:
    """MacKay's fixed point for empirical Bayes. A `usual` penalty other than 0 counts as much as one node."""
    for _ in range(steps):
        noises, squares = (dispersion, dispersion / usual) if usual else (1e-30, 1e-30)
        for node in range(len(weights)):
            pull, damping = sums[node, MASS] * weights[node] - sums[node, SLOPE], 1 / (sums[node, MASS] + penalty)
            noises += sums[node, SQUARE] * damping
            squares += (pull * damping) ** 2
        penalty = min(max(noises / squares, 1e-3 * dispersion), 1e9)
    return penalty


@kernel
def log_evidence(sums: Floats2, weights: Floats, dispersion: float, penalty: float) -> float:
    """How much likelier the rows are with the grid than without it, after paying for its weights."""
    total = 0.0
    for node in range(len(weights)):
        mass = sums[node, MASS]
        if mass > 0:
            pull = mass * weights[node] - sums[node, SLOPE]
            total += pull * pull / (mass + penalty) - sums[node, SQUARE] / mass * math.log1p(mass / penalty)
    return total / (2 * dispersion)


@kernel
def held_out_gain(fold_sums: Floats3, sums: Floats2, dispersion: float, penalty: float) -> float:
    """Of a new grid: what the loss of each fold gains by the weights that the other rows give."""
    total = 0.0
    for own in fold_sums:
        for node in range(len(sums)):
            weight = (own[node, SLOPE] - sums[node, SLOPE]) / (sums[node, MASS] - own[node, MASS] + penalty)
            total -= weight * (own[node, SLOPE] + own[node, MASS] * weight / 2)
    return total / dispersion
