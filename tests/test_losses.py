import numpy as np
import pytest

from sgdcli.kernels import losses
from sgdcli.metrics.losses import best_constant, summed_loss
from sgdcli.settings.losses import LOSSES


def case(name, rows=200):
    random, outputs = np.random.default_rng(0), 3 if LOSSES[name].task == "classify" else 1
    targets = random.integers(outputs, size=rows).astype(float) if outputs > 1 else random.gamma(2, size=rows)
    parameter = 1.3 if name == "tweedie" else 0.3
    loss = losses.Loss(
        list(LOSSES).index(name), parameter, 0 if outputs > 1 else -1, np.ones(outputs), LOSSES[name].curvature
    )
    return loss, 2 * random.normal(size=(outputs, rows)), targets, random.random(rows)


@pytest.mark.parametrize("name", LOSSES)
def test_the_table_and_the_kernels_number_the_losses_alike(name):
    assert getattr(losses, name.upper()) == list(LOSSES).index(name)


@pytest.mark.parametrize("name", LOSSES)
def test_slopes_are_the_finite_differences_of_the_values(name):
    loss, scores, targets, weights = case(name)
    slopes = summed_loss(loss, scores, targets, weights)[1]
    for place in np.ndindex(scores.shape):
        nudge = np.zeros_like(scores)
        nudge[place] = 1e-6
        above, below = (summed_loss(loss, scores + sign * nudge, targets, weights)[0] for sign in (1, -1))
        assert (above - below) / 2e-6 == pytest.approx(slopes[place], abs=1e-5)


@pytest.mark.parametrize("name", LOSSES)
def test_no_constant_beats_the_best_constant(name):
    loss, scores, targets, weights = case(name)
    constants, least = best_constant(loss, targets, weights)

    def mean_loss(constants):
        return summed_loss(loss, np.zeros_like(scores) + constants[:, None], targets, weights)[0] / weights.sum()

    assert mean_loss(constants) == pytest.approx(least, abs=1e-9)
    for nudge in np.random.default_rng(1).normal(0, 0.05, (30, len(constants))):
        assert mean_loss(constants + nudge) >= least - 1e-9


def test_the_quick_slope_of_the_log_loss_is_the_true_one():
    for score in np.linspace(-60, 60, 2001):
        assert losses.quick_log_loss_slope(-1.0, score) == pytest.approx(1 / (1 + np.exp(-score)), abs=1e-7)
