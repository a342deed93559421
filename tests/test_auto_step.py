"""One step of the `auto` schedule's kernel, against the same step in NumPy."""

import numpy as np
import pytest

from sgdcli.kernels import adaptive, losses
from sgdcli.kernels.arrays import Block

ROWS, DENSE, FEATURES, SEEN, CLOCK = 10, 8, 16, 40_000, 30.0
SPARSE = np.array([13, 9, 15, 8, 11], np.uint32)  # the batch's own, out of order; the other three must not move

# For each: its number, its greatest curvature, its outputs, and its slopes[output, row].
LOSSES = {
    "squared_error": (losses.SQUARED_ERROR, 1.0, 1, lambda scores, y: scores - y),
    "log_loss": (losses.LOG_LOSS, 0.25, 1, lambda scores, y: 1 / (1 + np.exp(-scores)) - (y == 0)),
    "softmax": (losses.SOFTMAX, 0.5, 3, lambda s, y: np.exp(s) / np.exp(s).sum(axis=0) - (y == np.c_[:3])),
}


def reference_step(state, x, slopes_at, shares, base_rate, l2, l1):
    """The new state[output, feature, 4], and the part of the proposed step that was taken."""
    w, squares, lag, paid = state.astype(float).transpose(2, 0, 1)
    mass, scores = (SEEN / 65536) ** 3, w @ x.T
    gradient = slopes_at(scores) @ x
    rate = (base_rate + abs(w - lag / mass)) / np.sqrt(1 + squares + gradient**2)
    shifts = (rate * gradient) @ x.T

    size, tried = 1.0, np.inf
    while size <= tried / 2:  # a secant measures the curvature along the step
        left = (slopes_at(scores - size * shifts) * shifts).sum() / (slopes_at(scores) * shifts).sum()
        tried, size = size, min(size, 1 / (0.5 + (1 - left) / size))

    new = w - size * rate * gradient
    if l1:  # take back what was paid, and then pay all that is owed
        unpenalised, owed = new + rate * paid, l1 * (CLOCK + size * shares)
        new = np.sign(unpenalised) * np.maximum(abs(unpenalised) - rate * owed, 0)
        paid = (unpenalised - new) / rate
    new /= 1 + size * rate * l2 * shares
    return np.stack([new, squares + np.minimum(gradient**2, 4 * (1 + squares)), lag + mass * (new - w), paid], -1), size


def block_of(x, y, weights, shares):
    rows, places = np.nonzero(x[:, SPARSE])
    entries = np.searchsorted(rows, np.arange(ROWS + 1)), places.astype(np.uint32), x[rows, SPARSE[places]]
    batches = np.array([0, len(SPARSE)]), SPARSE, shares[SPARSE]
    return Block(y, weights, np.empty(0), x[:, :DENSE].copy(), DENSE, ROWS, *entries, *batches)


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize(("l2", "l1"), [(0, 0), (0.05, 0), (0.05, 0.1)])
@pytest.mark.parametrize("overshoots", [False, True])
def test_a_step_is_that_of_the_formulas(name, l2, l1, overshoots):
    number, curvature, outputs, slopes = LOSSES[name]
    random, used = np.random.default_rng(0), np.r_[:DENSE, SPARSE]
    x = random.normal(size=(ROWS, FEATURES)).astype(np.float32)
    x[:, DENSE:] *= random.random((ROWS, FEATURES - DENSE)) < 0.4
    y, weights = random.integers(3, size=ROWS).astype(float), random.uniform(0.5, 2, ROWS)
    shares = np.r_[[ROWS] * DENSE, random.uniform(1, 20, FEATURES - DENSE)].astype(np.float32)
    state = random.normal(0, 0.1, (outputs, FEATURES, 4)).astype(np.float32)
    base_rate, squares = (20.0, 1) if overshoots else (0.1, 2000)
    state[..., adaptive.SQUARES] = squares * random.uniform(0.5, 1, (outputs, FEATURES))

    expected = state.astype(float)
    expected[:, used], size = reference_step(
        state[:, used], x[:, used], lambda scores: weights * slopes(scores, y), shares[used], base_rate, l2, l1
    )
    assert (size < 1) == overshoots

    block, clocks = block_of(x, y, weights, shares), np.full(outputs, CLOCK)
    loss = losses.Loss(number, 0.0, -1 if name == "squared_error" else 0, np.ones(outputs), curvature)
    scratch = adaptive.Scratch.of(block.places + 1, ROWS, loss, outputs)
    strengths = (np.full(len(scratch.shares), strength, np.float32) for strength in (l2, l1))
    rule = adaptive.Rule(base_rate, 1.0, *strengths, seen=SEEN, average_from=0, average_power=3)
    adaptive.learn_adaptive(block, loss, rule, np.arange(DENSE, dtype=np.uint32), state, clocks, scratch)
    assert state == pytest.approx(expected, rel=1e-4, abs=1e-5)
    assert clocks == pytest.approx(CLOCK + size * ROWS)
