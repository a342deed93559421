"""Plain SGD, step for step as scikit-learn takes it. For each batch (one row by default):

    w = max(0, 1 - eta * l2) * w - eta * mean gradient,   then the cumulative L1 penalty

The weights are kept as scale * v, so that L2 costs one multiplication however many they are.
L1: Tsuruoka, Tsujii and Ananiadou (2009), "Stochastic Gradient Descent Training for L1-regularized
Log-linear Models with Cumulative Penalty".
"""

from typing import NamedTuple

from sgdcli.kernels.arrays import Block, Codes, Doubles, Doubles2, Doubles3
from sgdcli.kernels.losses import Loss, fill_slopes
from sgdcli.kernels.native import helper, kernel

V, LAG, L1_PAID = range(3)  # for each weight; the sum of its iterates is V * SCALE_SUM - LAG
SCALE, SCALE_SUM, L1_OWED = range(3)  # for each lane
LARGEST_SLOPE = 1e12


class Rule(NamedTuple):
    """Step number t, from 1, has the rate eta0 / (t + delay) ** power."""

    eta0: float
    delay: float
    power: float
    l2: float
    l1: float
    steps: int  # taken before this block
    average_from: int  # the first step that counts towards the mean; 0 for none


@helper
def dot(block: Block, row: int, features: Codes, v: Doubles) -> float:
    x, total = block.dense[row], 0.0
    for j in range(block.dense_features):
        total += x[j] * v[j]
    for entry in range(block.row_starts[row], block.row_starts[row + 1]):
        total += block.values[entry] * v[features[block.slots[entry]]]
    return total


@helper
def add(block: Block, row: int, features: Codes, v: Doubles, amount: float) -> None:
    x = block.dense[row]
    for j in range(block.dense_features):
        v[j] += amount * x[j]
    for entry in range(block.row_starts[row], block.row_starts[row + 1]):
        v[features[block.slots[entry]]] += amount * block.values[entry]


@helper
def shrink(state: Doubles2, totals: Doubles, factor: float) -> None:
    """Multiplies every weight but the intercept by `factor`."""
    intercept = state[V, 0] * totals[SCALE]
    totals[SCALE] *= factor
    if totals[SCALE] < 1e-6:  # fold the scale in before it costs digits
        scale, scale_sum = totals[SCALE], totals[SCALE_SUM]
        for j in range(state.shape[1]):
            state[LAG, j] -= state[V, j] * scale_sum
            state[V, j] *= scale
        totals[SCALE], totals[SCALE_SUM] = 1.0, 0.0
    state[LAG, 0] += (intercept / totals[SCALE] - state[V, 0]) * totals[SCALE_SUM]
    state[V, 0] = intercept / totals[SCALE]


@helper
def after_l1(w: float, paid: float, owed: float) -> float:
    """A weight pays what it still owes, but never crosses zero."""
    if w > 0:
        return max(0.0, w - (owed + paid))
    return min(0.0, w + (owed - paid)) if w < 0 else 0.0


@helper
def pay_l1(state: Doubles2, totals: Doubles, dense_features: int, features: Codes) -> None:
    v, lag, paid = state[V], state[LAG], state[L1_PAID]
    scale, scale_sum, owed = totals[SCALE], totals[SCALE_SUM], totals[L1_OWED]
    inverse = 1 / scale
    for place in range(1, dense_features + len(features)):
        j = place if place < dense_features else features[place - dense_features]
        before = v[j] * scale
        after = after_l1(before, paid[j], owed)
        paid[j] += after - before
        lag[j] += (after * inverse - v[j]) * scale_sum
        v[j] = after * inverse


@kernel
def learn_textbook(
    block: Block, loss: Loss, rule: Rule, state: Doubles3, totals: Doubles2, rows: Doubles3, losses: Doubles
) -> float:
    """Updates state[lane, 3, feature] and totals[lane, 3]. Adds the losses that it meets to losses[lane].

    rows[2, lanes, batch rows] is scratch space for scores and slopes.
    """
    scores, slopes = rows[0], rows[1]
    for batch in range(len(block.batch_starts) - 1):
        first = batch * block.batch_rows
        end = min(first + block.batch_rows, len(block.targets))
        features = block.features[block.batch_starts[batch] : block.batch_starts[batch + 1]]
        step = rule.steps + batch + 1
        eta = rule.eta0 / ((step + rule.delay) if rule.power == 1 else (step + rule.delay) ** rule.power)
        for lane in range(len(state)):
            for row in range(first, end):
                scores[lane, row - first] = totals[lane, SCALE] * dot(block, row, features, state[lane, V])
        fill_slopes(loss, scores, block.targets[first:end], block.weights[first:end], slopes, losses)
        for lane in range(len(state)):
            own = totals[lane]
            shrink(state[lane], own, max(0.0, 1 - eta * rule.l2))
            for row in range(first, end):
                limit = LARGEST_SLOPE * block.weights[row]
                amount = -eta * min(max(slopes[lane, row - first], -limit), limit) / ((end - first) * own[SCALE])
                if amount != 0:
                    add(block, row, features, state[lane, V], amount)
                    if own[SCALE_SUM] != 0:
                        add(block, row, features, state[lane, LAG], amount * own[SCALE_SUM])
            if rule.l1 > 0:
                own[L1_OWED] += eta * rule.l1
                pay_l1(state[lane], own, block.dense_features, features)
            if 0 < rule.average_from <= step:
                own[SCALE_SUM] += own[SCALE]
    return 0.0
