"""Plain SGD, step for step as scikit-learn takes it. For each batch (one row by default):

    w = max(0, 1 - eta * l2) * w - eta * mean gradient,   then the cumulative L1 penalty

The weights are kept as scale * v, so that L2 costs one multiplication however many they are.
L1: Tsuruoka, Tsujii and Ananiadou (2009), "Stochastic Gradient Descent Training for L1-regularized
Log-linear Models with Cumulative Penalty".
pa1 and pa2: Crammer, Dekel, Keshet, Shalev-Shwartz and Singer (2006), "Online Passive-Aggressive Algorithms".
"""

import math
from typing import NamedTuple

import numpy as np

from sgdcli.kernels.arrays import Block, Codes, Doubles, Doubles2, Doubles3
from sgdcli.kernels.compiler.intrinsics import prefetch
from sgdcli.kernels.compiler.native import helper, kernel
from sgdcli.kernels.losses import Loss, fill_slopes, value_and_slope, y_of

V, LAG, L1_PAID = range(3)  # for each weight; the sum of its iterates is V * SCALE_SUM - LAG
SCALE, SCALE_SUM, L1_OWED = range(3)  # for each output
LARGEST_SLOPE = 1e12  # where scikit-learn clips it


class Rule(NamedTuple):
    """Step number t, from 1, has the rate eta0 / (t + delay) ** power."""

    eta0: float
    delay: float
    power: float
    l2: float
    l1: float
    steps: int  # taken before this block
    average_from: int  # the first step that counts towards the mean; 0 for none
    passive_aggressive: int  # 1 or 2 for that variant, whose C is `aggressiveness`; else 0
    aggressiveness: float


@helper
def power_of(base: float, power: float) -> float:
    """The general case takes as long as the rest of a step."""
    if power == 0 or power == 1:
        return base if power else 1.0
    if power == 0.5 or power == 0.25:
        return math.sqrt(base if power == 0.5 else math.sqrt(base))
    return base**power


@helper
def dot(block: Block, row: int, features: Codes, v: Doubles) -> float:
    x, total = block.dense[row], 0.0
    for j in range(block.dense_features):
        total += x[j] * v[j]
    for entry in range(block.row_starts[row], block.row_starts[row + 1]):
        total += block.values[entry] * v[features[block.indices[entry]]]
    return total


@helper
def add(block: Block, row: int, features: Codes, v: Doubles, amount: float) -> None:
    x = block.dense[row]
    for j in range(block.dense_features):
        v[j] += amount * x[j]
    start, end = block.row_starts[row], block.row_starts[row + 1]
    indices, values, whole = block.indices[start:end], block.values[start:end], (end - start) // 4 * 4
    # A processor may hold back a load until the stores before it have their addresses. So four places load at once.
    for at in range(0, whole, 4):
        places = features[indices[at]], features[indices[at + 1]], features[indices[at + 2]], features[indices[at + 3]]
        for k in range(4):
            v[places[k]] += amount * values[at + k]
    for at in range(whole, len(indices)):
        v[features[indices[at]]] += amount * values[at]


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
def pay_l1(state: Doubles2, first: int, end: int, totals: Doubles) -> None:
    """Each of these weights pays what it still owes, but never crosses zero."""
    v, lag, paid = state[V], state[LAG], state[L1_PAID]
    scale, inverse, scale_sum, owed = totals[SCALE], 1 / totals[SCALE], totals[SCALE_SUM], totals[L1_OWED]
    for j in range(first, end):
        before = v[j] * scale
        size = max(abs(before) - owed - paid[j] * math.copysign(1.0, before), 0.0)
        after = math.copysign(size, before) if before != 0 else 0.0
        paid[j] += after - before
        lag[j] += (after * inverse - v[j]) * scale_sum
        v[j] = after * inverse


@helper
def share_of_step(block: Block, row: int, rule: Rule, loss: float) -> float:
    """A passive-aggressive rate, as a share of C: about what brings this row's loss to 0."""
    x, squares = block.dense[row], 0.0
    for j in range(1, block.dense_features):
        squares += np.float64(x[j]) ** 2
    for entry in range(block.row_starts[row], block.row_starts[row + 1]):
        squares += np.float64(block.values[entry]) ** 2
    if rule.passive_aggressive == 2:
        return loss / (rule.aggressiveness * squares + 0.5)
    return min(1.0, loss / (rule.aggressiveness * squares)) if squares else 0.0


@kernel
def learn_textbook(
    block: Block, loss: Loss, rule: Rule, state: Doubles3, totals: Doubles2, rows: Doubles3, losses: Doubles
) -> float:
    """Updates state[output, 3, feature] and totals[output, 3]. Adds the losses that it meets to losses[output].

    rows[2, outputs, batch rows] is scratch space for scores and slopes.
    """
    scores, slopes = rows[0], rows[1]
    batches = len(block.batch_starts) - 1
    for batch in range(batches):
        first = batch * block.batch_rows
        end = min(first + block.batch_rows, len(block.targets))
        features = block.features[block.batch_starts[batch] : block.batch_starts[batch + 1]]
        step = rule.steps + batch + 1
        eta = rule.eta0 / power_of(step + rule.delay, rule.power)
        coming = block.features[block.batch_starts[batch + 1] : block.batch_starts[min(batch + 2, batches)]]
        for output in range(len(state)):
            for j in range(len(coming)):
                prefetch(state[output, V], coming[j])
            for row in range(first, end):
                scores[output, row - first] = totals[output, SCALE] * dot(block, row, features, state[output, V])
                if len(block.offsets):
                    scores[output, row - first] += block.offsets[row]
        fill_slopes(loss, scores, block.targets[first:end], block.weights[first:end], slopes, losses)
        for output in range(len(state)):
            own = totals[output]
            shrink(state[output], own, max(0.0, 1 - eta * rule.l2))
            for row in range(first, end):
                limit = LARGEST_SLOPE * block.weights[row]
                amount = -eta * min(max(slopes[output, row - first], -limit), limit) / ((end - first) * own[SCALE])
                if rule.passive_aggressive:
                    y, score = y_of(loss, output, block.targets[row]), scores[output, row - first]
                    amount *= share_of_step(block, row, rule, value_and_slope(loss.number, y, score, loss.parameter)[0])
                if amount != 0:
                    add(block, row, features, state[output, V], amount)
                    if own[SCALE_SUM] != 0:
                        add(block, row, features, state[output, LAG], amount * own[SCALE_SUM])
            if rule.l1 > 0:
                own[L1_OWED] += eta * rule.l1
                pay_l1(state[output], 1, block.dense_features, own)
                for j in range(len(features)):
                    pay_l1(state[output], int(features[j]), int(features[j]) + 1, own)
            if 0 < rule.average_from <= step:
                own[SCALE_SUM] += own[SCALE]
    return 0.0
