"""The change that a lane makes to state[output, feature, part], as sums[part, output, place] for some features."""

import numpy as np

from sgdcli.kernels.adaptive import KEPT, LAG, SQUARES, WEIGHT
from sgdcli.kernels.arrays import Floats2, Floats3, Ints
from sgdcli.kernels.compiler.native import kernel

LANES, NOT_ZERO = 4, 5  # after the parts of a weight's state: how many lanes changed it, and left it other than 0
PARTS = 6


@kernel
def list_changed(before: Floats3, after: Floats3, features: Ints) -> float:
    """Returns how many features there are whose state differs."""
    count = 0
    for feature in range(before.shape[1]):
        features[count], changed = feature, False
        for output in range(len(before)):
            for part in (WEIGHT, SQUARES):
                changed |= after[output, feature, part] != before[output, feature, part]
        count += changed
    return count


@kernel
def fill_change(before: Floats3, after: Floats3, lag_factor: float, features: Ints, sums: Floats3) -> float:
    for output in range(len(before)):
        for place in range(len(features)):
            old, new = before[output, features[place]], after[output, features[place]]
            for part in KEPT:
                sums[part, output, place] = new[part] * np.float32(lag_factor if part == LAG else 1) - old[part]
            sums[LANES, output, place], sums[NOT_ZERO, output, place] = 1, new[WEIGHT] != 0
    return 0.0


@kernel
def add_change(sums: Floats3, places: Ints, totals: Floats3) -> float:
    for part in range(len(sums)):
        for output in range(sums.shape[1]):
            for place in range(len(places)):
                totals[part, output, places[place]] += sums[part, output, place]
    return 0.0


@kernel
def apply_change(before: Floats3, sums: Floats3, factors: Floats2, features: Ints, state: Floats3) -> float:
    """`before` has only these features. A weight, and so its lag, moves by `factors` times its summed change."""
    for output in range(len(state)):
        for place in range(len(features)):
            old, new = before[output, place], state[output, features[place]]
            for part in KEPT:
                factor = factors[output, place] if part in (WEIGHT, LAG) else np.float32(1)
                new[part] = old[part] + factor * sums[part, output, place]
            new[WEIGHT] *= sums[NOT_ZERO, output, place] > 0  # L1's zeros stay exact
    return 0.0
