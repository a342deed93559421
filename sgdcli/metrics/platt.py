"""Probabilities for a loss that gives none: a logistic curve through held-out scores (Platt scaling)."""

import numpy as np

from sgdcli.kernels.arrays import Doubles

MOST_STEPS = 50  # Newton's method takes 5 to 10
FLAT = 1e-6  # the least slope, in standard deviations of the score: a threshold needs the curve to rise


def platt(scores: Doubles, is_own: np.ndarray, weights: Doubles) -> list[float]:
    """The slope and the shift that turn a score into the log odds of a class."""
    weights = weights * max(1 / weights.mean(), 1)  # small weights are shares, not counts
    own, others = weights[is_own].sum(), weights[~is_own].sum()
    # Targets just inside 0 and 1 keep the slope finite when the scores part the classes perfectly.
    targets = np.where(is_own, (own + 1) / (own + 2), 1 / (others + 2))
    centre = np.average(scores, weights=weights)
    spread = np.average((scores - centre) ** 2, weights=weights) ** 0.5 or 1.0
    features = np.stack([(scores - centre) / spread, np.ones(len(scores))])

    def loss_and_chances(coef: Doubles) -> tuple[float, Doubles]:
        odds = coef @ features
        softplus = np.maximum(odds, 0) + np.log1p(np.exp(-np.abs(odds)))
        return float(weights @ (softplus - targets * odds)), np.exp(odds - softplus)

    coef = flat = np.array([FLAT, np.log((own + 1) / (others + 1))])
    loss, chances = loss_and_chances(coef)
    for _ in range(MOST_STEPS):
        gradient = features @ (weights * (chances - targets))
        curvature = (features * (weights * chances * (1 - chances))) @ features.T
        step = np.linalg.solve(curvature + 1e-9 * np.eye(2), gradient)
        if step @ gradient < 1e-9 * loss:
            break
        while (tried := loss_and_chances(coef - step))[0] > loss:
            step /= 2
        coef, (loss, chances) = coef - step, tried
    slope, shift = coef if coef[0] > FLAT else flat
    return [float(slope / spread), float(shift - slope * centre / spread)]
