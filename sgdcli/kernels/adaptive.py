"""The `auto` schedule: AdaGrad on small batches, cut short where it would overshoot, and averaged.

For each batch, with g the summed gradient of its rows, and for each weight w:

    rate    = (base + |mean of w so far|) / sqrt(1 + squares + g^2)
    size    = how much of the step -rate * g the batch can take, at most 1
    w       = the penalty's proximal step from w - size * rate * g
    squares = squares + g^2

AdaGrad's best rate for a weight is in proportion to the distance that it has to go. The weight's
own size stands in for that distance, which is why there is no rate to choose.
"""

from typing import NamedTuple

import numpy as np

from sgdcli.kernels.arrays import (
    Block,
    Codes,
    Doubles,
    Doubles3,
    Floats,
    Floats2,
    Floats3,
    aligned,
    aligned_zeros,
)
from sgdcli.kernels.compiler.intrinsics import prefetch, transpose
from sgdcli.kernels.compiler.native import helper, kernel
from sgdcli.kernels.losses import SOFTMAX, Loss, fill_slopes
from sgdcli.kernels.products import add_offsets, times_each, transposed_times

# What is kept for each weight. The mean of the iterates is WEIGHT - LAG / mass(rows seen).
WEIGHT, SQUARES, LAG, L1_PAID = KEPT = (0, 1, 2, 3)
GRADIENT, RATE, MOVE = range(4, 7)  # for one batch only
AHEAD = 128  # features: a state that is prefetched this far ahead has time to come from main memory


class Rule(NamedTuple):
    base_rate: float
    first_square: float  # about the square of one row's gradient
    l2: Floats  # [places] the strength for each dense feature, then for sparse ones
    l1: Floats
    seen: int  # rows learned from before this block
    average_from: int
    average_power: int


class Scratch(NamedTuple):
    local: Floats3  # [outputs, 7, places] the dense weights, then those of the batch's sparse features
    shares: Floats  # [places]
    rows: Doubles3  # [4, outputs, batch rows + 3] scores, slopes, shifts, trial scores

    @classmethod
    def of(cls, places: int, batch_rows: int, loss: Loss, outputs: int) -> "Scratch":
        """`places` must be more than a block's."""
        rows = np.empty((4, outputs if loss.number == SOFTMAX else 1, batch_rows + 3))
        return cls(aligned_zeros(outputs, MOVE + 1, places), aligned(places), rows)


@helper
def mass(seen: int, average_from: int, power: int) -> float:
    """The total weight of the iterates so far. A power above 1 weighs late ones."""
    span, total = max(seen - average_from, 0) / 65536, 1.0  # the unit cancels; this one keeps LAG within float32
    for _ in range(power):
        total *= span
    return total


@helper
def fetch(state: Floats2, features: Codes, local: Floats2, at: int) -> None:
    """local[part, at + j] = state[features[j], part]. `store` is the reverse."""
    whole = len(features) // 4 * 4
    for j in range(0, whole, 4):
        coming = j + min(AHEAD, whole)
        beyond = coming >= whole  # then it is the turn of the next output, whose state follows this one's
        for ahead in range(4):
            prefetch(state, features[coming - beyond * whole + ahead] + beyond * len(state))
        transpose(state, (features[j], features[j + 1], features[j + 2], features[j + 3]), 0, local, KEPT, at + j)
    for j in range(whole, len(features)):
        for part in KEPT:
            local[part, at + j] = state[features[j], part]


@helper
def store(state: Floats2, features: Codes, local: Floats2, at: int) -> None:
    whole = len(features) // 4 * 4
    for j in range(0, whole, 4):
        transpose(local, KEPT, at + j, state, (features[j], features[j + 1], features[j + 2], features[j + 3]), 0)
    for j in range(whole, len(features)):
        for part in KEPT:
            state[features[j], part] = local[part, at + j]


@helper
def propose(local: Floats2, places: int, rule: Rule, past_mass: float) -> None:
    weight, squares, lag, gradient = local[WEIGHT], local[SQUARES], local[LAG], local[GRADIENT]
    base, first_square = np.float32(rule.base_rate), np.float32(rule.first_square)
    per_mass = np.float32(1 / past_mass if past_mass else 0)
    for j in range(places):
        past, square = first_square + squares[j], gradient[j] * gradient[j]
        rate = (base + abs(weight[j] - lag[j] * per_mass)) / np.sqrt(past + square)
        local[RATE, j], local[MOVE, j] = rate, rate * gradient[j]
        squares[j] += min(square, np.float32(4) * past)  # about halves the rate at most: no wild row freezes it


@helper
def safe_size(loss: Loss, targets: Doubles, weights: Doubles, rows: Doubles3, outputs: int) -> float:
    """The part of the proposed step that stops short of the batch's own minimum: 1 / (1/2 + curvature), at most 1.

    The curvature along the step is measured by a secant, so a loss needs only its slope.
    """
    scores, slopes, shifts, trial = rows[0, :outputs], rows[1, :outputs], rows[2, :outputs], rows[3, :outputs]
    size, start = 1.0, 0.0
    for attempt in range(12):  # each retry at least halves the size, so after these the step is next to nothing
        descent = 0.0  # how fast the batch's loss falls along the step, at this size
        for output in range(outputs):
            for row in range(len(targets)):
                descent += slopes[output, row] * shifts[output, row]
        if attempt == 0:
            start = descent
            squares = 0.0
            for output in range(outputs):
                for row in range(len(targets)):
                    squares += weights[row] * shifts[output, row] * shifts[output, row]
            if not start > 0 or loss.curvature * max(loss.positive_weight[0], 1.0) * squares < 0.5 * start:
                break  # no need to look: the whole step is safe
        else:
            tried, curvature = size, (1 - descent / start) / size
            size = min(size, 1 / (0.5 + curvature))
            if size > 0.5 * tried:
                break
        for output in range(outputs):
            for row in range(len(targets)):
                trial[output, row] = scores[output, row] - size * shifts[output, row]
        fill_slopes(loss, trial, targets, weights, slopes, weights[:0])
    return size


@helper
def take(local: Floats2, places: int, shares: Floats, rule: Rule, size: float, clock: float, past: float) -> None:
    """Moves the weights and applies the penalty. L1 is cumulative, so noise cannot lift a weight off zero."""
    weight, lag, paid, rate, move = local[WEIGHT], local[LAG], local[L1_PAID], local[RATE], local[MOVE]
    part, elapsed, past_mass = np.float32(size), np.float32(clock), np.float32(past)
    if rule.l1[places] > 0:
        for j in range(places):
            owed = rule.l1[j] * (elapsed + part * shares[j])
            unpenalised = weight[j] - part * move[j] + rate[j] * paid[j]
            excess = max(abs(unpenalised) - rate[j] * owed, np.float32(0))
            paid[j] = min(max(unpenalised / rate[j], -owed), owed)
            move[j] = np.copysign(excess, unpenalised)
    else:
        for j in range(places):
            move[j] = weight[j] - part * move[j]
    for j in range(places):
        moved = move[j] / (np.float32(1) + part * rate[j] * rule.l2[j] * shares[j])
        lag[j] += past_mass * (moved - weight[j])
        weight[j] = moved
        local[GRADIENT, j] = 0


@kernel
def learn_adaptive(
    block: Block, loss: Loss, rule: Rule, dense: Codes, state: Floats3, clocks: Doubles, scratch: Scratch
) -> float:
    """Updates state[output, feature, 4] from each batch of the block. `dense` counts 0, 1, ... the dense features."""
    local, shares, rows = scratch
    outputs, width = len(state), block.dense.shape[1]
    together = outputs if loss.number == SOFTMAX else 1
    # Rows of about 16 KB, in fours, stay in the nearest cache while each output has its turn with them.
    step = 4 * max(1024 // max(width, 1), 1) if together > 1 else max(block.batch_rows, 1)
    for output in range(outputs):
        fetch(state[output], dense, local[output], 0)
    for batch in range(len(block.batch_starts) - 1):
        first = batch * block.batch_rows
        end = min(first + block.batch_rows, len(block.targets))
        targets, weights = block.targets[first:end], block.weights[first:end]
        listed = block.batch_starts[batch]
        features = block.features[listed : block.batch_starts[batch + 1]]
        places = width + len(features)
        for j in range(width):
            shares[j] = end - first
        for j in range(len(features)):
            shares[width + j] = block.shares[listed + j]
        past = mass(rule.seen + first, rule.average_from, rule.average_power)

        for lead in range(0, outputs, max(together, 1)):
            first_class, positive_weight = loss.first_class + lead, loss.positive_weight[lead:]
            own = Loss(loss.number, loss.parameter, first_class, positive_weight, loss.curvature)
            vectors = local[lead : lead + together]
            for k in range(together):
                fetch(state[lead + k], features, vectors[k], width)
            times_each(block, first, end, vectors, WEIGHT, rows[0])
            for k in range(together):
                add_offsets(block, first, end, rows[0, k])
            fill_slopes(own, rows[0, :together], targets, weights, rows[1], weights[:0])
            for row in range(first, end, step):
                for k in range(together):
                    transposed_times(block, row, min(row + step, end), rows[1, k, row - first :], vectors[k, GRADIENT])
            for k in range(together):
                propose(vectors[k], places, rule, past)
            times_each(block, first, end, vectors, MOVE, rows[2])
            size = safe_size(own, targets, weights, rows, together)
            for output in range(lead, lead + together):
                take(local[output], places, shares, rule, size, clocks[output], past)
                store(state[output], features, local[output], width)
                clocks[output] += size * (end - first)
    for output in range(outputs):
        store(state[output], dense, local[output], 0)
    return 0.0


@kernel
def fill_means(state: Floats3, total_mass: float, keeps_zeros: int, means: Floats2) -> float:
    """Of the iterates. With `keeps_zeros`, a weight that L1 has settled at 0 stays there: its past is noise."""
    divisor = np.float32(total_mass if total_mass else np.inf)
    for output in range(len(state)):
        for feature in range(state.shape[1]):
            last, lag = state[output, feature, WEIGHT], state[output, feature, LAG]
            means[output, feature] = np.float32(0) if keeps_zeros and last == 0 else last - lag / divisor
    return 0.0
