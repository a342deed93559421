"""The training loss of given scores, and of the best constant."""

import numpy as np

from sgdcli.kernels.arrays import Doubles, Doubles2
from sgdcli.kernels.losses import GAMMA, LOG_LOSS, POISSON, SOFTMAX, SQUARED_ERROR, Loss, add_losses, level_constant
from sgdcli.settings.losses import LOSSES
from sgdcli.settings.training import Settings
from sgdcli.terms.target import Target

NO_OFFSETS = np.empty(0)


def kernel_loss(settings: Settings, target: Target, unit: float = 1.0) -> Loss:
    """For targets that are measured in `unit`."""
    name = "log_loss" if settings.loss == "softmax" and target.outputs == 1 else str(settings.loss)
    unitless = {"quantile": settings.quantile, "tweedie": settings.tweedie_power}
    parameter = unitless.get(name, (settings.epsilon or 0.0) / unit)
    first_class = -1 if not target.classes else int(target.outputs == 1)
    return Loss(list(LOSSES).index(name), parameter, first_class, np.ones(target.outputs), LOSSES[name].curvature)


def summed_loss(loss: Loss, scores: Doubles2, targets: Doubles, weights: Doubles) -> tuple[float, Doubles2]:
    """The weighted sum over rows and outputs, and slopes[output, row]. `scores` may have spare rows."""
    slopes, totals = np.empty((len(scores), len(targets))), np.zeros(len(scores))
    add_losses(loss, scores, targets, weights, slopes, totals)
    return float(totals.sum()), slopes


def predicted_classes(scores: Doubles2, cut: float = 0.0) -> np.ndarray:
    return (scores[0] > cut).view(np.int8) if len(scores) == 1 else scores.argmax(axis=0)


def best_constant(
    loss: Loss, targets: Doubles, weights: Doubles, offsets: Doubles = NO_OFFSETS
) -> tuple[Doubles, float]:
    """The score for each output that is best for all rows at once, on top of any offsets; and its mean loss."""
    if len(offsets) and loss.first_class >= 0:
        return _best_shift(loss, targets, weights, offsets)
    total = weights.sum()
    if len(offsets):
        targets, weights = without_offsets(loss, targets, weights, offsets)
    if loss.first_class >= 0:  # one row for each class will do
        weights = np.bincount(targets.astype(int), weights, max(len(loss.positive_weight), 2)).astype(float)
        targets = np.arange(len(weights), dtype=float)

    if loss.number == SOFTMAX:
        constants = np.log(np.maximum(weights / weights.sum(), 1e-300))
    elif loss.number == LOG_LOSS:
        own = weights[loss.first_class :]
        constants = np.log(np.maximum(own * loss.positive_weight, 1e-300)) - np.log(
            np.maximum(weights.sum() - own, 1e-300)
        )
    elif loss.number == SQUARED_ERROR and loss.first_class < 0:
        constants = np.array([(targets * weights).sum() / weights.sum()])
    elif _is_logarithmic(loss):
        constants = np.log([max((targets * weights).sum() / weights.sum(), 1e-300)])
    else:
        bounds = (-64.0, 64.0) if loss.first_class >= 0 else (targets.min(), targets.max())
        outputs = range(len(loss.positive_weight))
        constants = np.array([level_constant(loss, output, targets, weights, *bounds) for output in outputs])
    scores = np.repeat(constants[:, None], len(targets), axis=1)
    return constants, summed_loss(loss, scores, targets, weights)[0] / total


def without_offsets(loss: Loss, targets: Doubles, weights: Doubles, offsets: Doubles) -> tuple[Doubles, Doubles]:
    """A regression's targets and weights that give each row the same weighted loss with no offset."""
    if not _is_logarithmic(loss):
        return targets - offsets, weights
    power = {POISSON: 1.0, GAMMA: 2.0}.get(loss.number, loss.parameter)
    amounts = np.exp(offsets.clip(-300, 300))  # a deviance grows as its unit to the power of 2 - p
    return targets / amounts, weights * amounts ** (2 - power)


def _is_logarithmic(loss: Loss) -> bool:
    return list(LOSSES.values())[loss.number].logarithmic


def _best_shift(loss: Loss, targets: Doubles, weights: Doubles, offsets: Doubles) -> tuple[Doubles, float]:
    """For two classes. The losses are convex, so it bisects."""
    low, high = -64 - offsets.max(), 64 - offsets.min()
    for _ in range(30):
        shift = (low + high) / 2
        total, slopes = summed_loss(loss, offsets[None] + shift, targets, weights)
        low, high = (low, shift) if slopes.sum() > 0 else (shift, high)
    return np.array([shift]), total / weights.sum()
