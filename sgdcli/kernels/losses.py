"""The losses. Each gives its value and its slope, d value / d score, for one row.

To classify, y is +1 or -1 and the margin is z = y * score. To regress, the error is r = score - y.
"""

import math
from typing import NamedTuple

from sgdcli.kernels.arrays import Doubles, Doubles2
from sgdcli.kernels.compiler.native import helper, kernel

Pair = tuple[float, float]


@helper
def log_loss(y: float, score: float) -> Pair:
    """log(1 + exp(-z))"""
    z = y * score
    small = math.exp(-abs(z))
    return math.log(1 + small) + max(-z, 0.0), -y * (small if z > 0 else 1.0) / (1 + small)


@helper
def hinge(y: float, score: float, margin: float) -> Pair:
    """max(0, margin - z). The perceptron has margin 0."""
    short = margin - y * score
    return max(short, 0.0), -y if short >= 0 else 0.0


@helper
def squared_hinge(y: float, score: float) -> Pair:
    """max(0, 1 - z)^2"""
    short = max(1 - y * score, 0.0)
    return short * short, -2 * y * short


@helper
def modified_huber(y: float, score: float) -> Pair:
    """max(0, 1 - z)^2 down to z = -1, then -4z"""
    return squared_hinge(y, score) if y * score >= -1 else (-4 * y * score, -4 * y)


@helper
def huber(r: float, epsilon: float) -> Pair:
    """r^2 / 2 up to |r| = epsilon, then epsilon * (|r| - epsilon / 2)"""
    slope = min(max(r, -epsilon), epsilon)
    return slope * (r - slope / 2), slope


@helper
def epsilon_insensitive(r: float, epsilon: float) -> Pair:
    """max(0, |r| - epsilon)"""
    excess = max(abs(r) - epsilon, 0.0)
    return excess, math.copysign(1.0, r) if excess > 0 else 0.0


@helper
def squared_epsilon_insensitive(r: float, epsilon: float) -> Pair:
    """max(0, |r| - epsilon)^2"""
    excess, sign = epsilon_insensitive(r, epsilon)
    return excess * excess, 2 * excess * sign


@helper
def quantile(r: float, level: float) -> Pair:
    """level * |r| below the target, (1 - level) * |r| above it"""
    slope = 1 - level if r > 0 else -level
    return slope * r, slope


@helper
def poisson(y: float, score: float) -> Pair:
    """Half the deviance of the mean m = exp(score): m - y + y * log(y / m)"""
    mean = math.exp(min(score, 300.0))  # even its square is finite
    return mean - y + (y * (math.log(y) - score) if y > 0 else 0.0), mean - y


@helper
def gamma(y: float, score: float) -> Pair:
    """Half the deviance of the mean m = exp(score): y / m - 1 - log(y / m)"""
    ratio = y * math.exp(min(-score, 300.0))
    return ratio - 1 - math.log(max(y, 1e-300)) + score, 1 - ratio  # a tiny y may have been stored as 0


@helper
def tweedie(y: float, score: float, power: float) -> Pair:
    """Half the deviance, for p = power: m^(2-p) / (2-p) + y * m^(1-p) / (p-1) - y^(2-p) / ((2-p) * (p-1))"""
    up, down = 2 - power, power - 1
    rising = math.exp(min(up * score, 300.0))
    if y <= 0:
        return rising / up, rising
    falling = y * math.exp(min(-down * score, 300.0))
    return rising / up + falling / down - y**up / (up * down), rising - falling


# The order of `settings.losses.LOSSES`.
LOG_LOSS, HINGE, MODIFIED_HUBER, SQUARED_HINGE, PERCEPTRON, SOFTMAX = range(6)
SQUARED_ERROR, HUBER, EPSILON_INSENSITIVE, SQUARED_EPSILON_INSENSITIVE, QUANTILE = range(6, 11)
POISSON, GAMMA, TWEEDIE = range(11, 14)


@helper
def value_and_slope(loss: int, y: float, score: float, parameter: float) -> Pair:
    r = score - y
    if loss == LOG_LOSS:
        return log_loss(y, score)
    if loss == HINGE:
        return hinge(y, score, 1.0)
    if loss == MODIFIED_HUBER:
        return modified_huber(y, score)
    if loss == SQUARED_HINGE:
        return squared_hinge(y, score)
    if loss == PERCEPTRON:
        return hinge(y, score, 0.0)
    if loss == HUBER:
        return huber(r, parameter)
    if loss == EPSILON_INSENSITIVE:
        return epsilon_insensitive(r, parameter)
    if loss == SQUARED_EPSILON_INSENSITIVE:
        return squared_epsilon_insensitive(r, parameter)
    if loss == QUANTILE:
        return quantile(r, parameter)
    if loss == POISSON:
        return poisson(y, score)
    if loss == GAMMA:
        return gamma(y, score)
    if loss == TWEEDIE:
        return tweedie(y, score, parameter)
    return r * r / 2, r


class Loss(NamedTuple):
    """A loss as it applies to some outputs. A model has an output for each score that it gives a row."""

    number: int
    parameter: float  # epsilon, the quantile, or Tweedie's power
    first_class: int  # the class of output 0; -1 to regress
    positive_weight: Doubles  # [outputs] an extra weight for the rows of the output's own class
    curvature: float  # no second derivative is larger; infinite if there is no such bound


@helper
def quick_exp(x: float) -> float:
    """For x <= 0. Right to seven digits, in arithmetic that runs as SIMD: exp(x) = exp(x / 128) ** 128."""
    x = max(x, -40.0) * (1 / 128)  # exp(-40) is lost when added to 1
    power = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * (1 / 720))))))
    for _ in range(7):
        power *= power
    return power


@helper
def quick_log_loss_slope(y: float, score: float) -> float:
    z = y * score
    small = quick_exp(-abs(z))
    return -y * (small if z > 0 else 1.0) / (1 + small)


@helper
def softmax(scores: Doubles2, targets: Doubles, weights: Doubles, slopes: Doubles2, totals: Doubles) -> None:
    """log(sum(exp(scores))) - the score of the row's class

    The inner loops run along rows, for SIMD. A row's slopes add up to 0, so output 0's are found last. Until then,
    their place holds each row's top score, and then its sum.
    """
    outputs, rows, spare = len(scores), len(targets), slopes[0]
    for output in range(outputs):
        for row in range(rows):
            spare[row] = spare[row] if output and spare[row] > scores[output, row] else scores[output, row]
    for row in range(rows if len(totals) else 0):
        totals[0] += weights[row] * (spare[row] - scores[int(targets[row]), row])
    for output in range(outputs - 1, -1, -1):
        if len(totals):
            for row in range(rows):
                slopes[output, row] = math.exp(scores[output, row] - spare[row])
        else:
            for row in range(rows):
                slopes[output, row] = quick_exp(scores[output, row] - spare[row])
    for output in range(1, outputs):
        for row in range(rows):
            spare[row] += slopes[output, row]
    for row in range(rows if len(totals) else 0):
        totals[0] += weights[row] * math.log(spare[row])
    for row in range(rows):
        spare[row] = weights[row] / spare[row]
    for output in range(1, outputs):
        for row in range(rows):
            slopes[output, row] = slopes[output, row] * spare[row] - (weights[row] if targets[row] == output else 0.0)
    for row in range(rows):
        spare[row] = 0
    for output in range(1, outputs):
        for row in range(rows):
            spare[row] -= slopes[output, row]


@helper
def y_of(loss: Loss, output: int, target: float) -> float:
    return target if loss.first_class < 0 else 2.0 * (target == loss.first_class + output) - 1


@helper
def fill_slopes(
    loss: Loss, scores: Doubles2, targets: Doubles, weights: Doubles, slopes: Doubles2, totals: Doubles
) -> None:
    """Fills slopes[output, row], times the row's weight. Adds the weighted losses to totals[output], if any."""
    if loss.number == SOFTMAX:
        softmax(scores, targets, weights, slopes, totals)
        return
    for output in range(len(scores)):
        if loss.number == LOG_LOSS and not len(totals):  # the default learner's commonest case
            own, positive_weight = float(loss.first_class + output), loss.positive_weight[output]
            for row in range(len(targets)):
                y = 1.0 if targets[row] == own else -1.0
                weight = weights[row] * (positive_weight if y > 0 else 1.0)
                slopes[output, row] = weight * quick_log_loss_slope(y, scores[output, row])
            continue
        for row in range(len(targets)):
            y = y_of(loss, output, targets[row])
            weight = weights[row] * (loss.positive_weight[output] if y > 0 else 1.0)
            if len(totals):
                value, slope = value_and_slope(loss.number, y, scores[output, row], loss.parameter)
                totals[output] += weight * value
            else:  # the compiler drops the work for the value
                slope = value_and_slope(loss.number, y, scores[output, row], loss.parameter)[1]
            slopes[output, row] = weight * slope


@kernel
def add_losses(
    loss: Loss, scores: Doubles2, targets: Doubles, weights: Doubles, slopes: Doubles2, totals: Doubles
) -> float:
    fill_slopes(loss, scores, targets, weights, slopes, totals)
    return 0.0


@kernel
def level_constant(loss: Loss, output: int, targets: Doubles, weights: Doubles, low: float, high: float) -> float:
    """The score between `low` and `high` at which the summed slope is 0. The losses are convex, so it bisects."""
    score = low
    for _ in range(44):
        score, slope = (low + high) / 2, 0.0
        for row in range(len(targets)):
            y = y_of(loss, output, targets[row])
            weight = weights[row] * (loss.positive_weight[output] if y > 0 else 1.0)
            slope += weight * value_and_slope(loss.number, y, score, loss.parameter)[1]
        low, high = (low, score) if slope > 0 else (score, high)
    return score
