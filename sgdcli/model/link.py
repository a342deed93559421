"""From scores to predictions or probabilities. Each `inverse` takes an array, or an expression to export."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from sgdcli.kernels.arrays import Doubles2
from sgdcli.settings.training import Settings
from sgdcli.terms.target import Target

LARGEST_POWER = 700  # of e that a float64 holds


class Link:
    """The identity: the score is the prediction or, to classify, only its sign and rank count."""

    name = "identity"
    gives_probabilities = False
    relative = False  # scores are first measured from the row's highest

    def __init__(self, calibration: Sequence[Sequence[float]] = ()) -> None:
        self.calibration = calibration  # each output's slope and shift, if the scores are not yet on the link's scale

    def cut(self, threshold: float) -> float:
        """The score at which the second of two classes has this probability."""
        slope, shift = self.calibration[0] if self.calibration else (1, 0)
        return math.inf if threshold == 1 else (self.score(threshold) - shift) / slope

    def probability(self, score: float) -> float:
        """That of the second of two classes."""
        return float(self.probabilities(np.array([[score]]))[1, 0])

    def inverse(self, scores: Any) -> Any:
        return scores

    def score(self, mean: float) -> float:
        """The link itself, which `inverse` undoes."""
        return mean

    def probabilities(self, scores: Doubles2) -> Doubles2:
        """[class, row]. They are made to add up to 1."""
        if self.calibration:
            slopes, shifts = np.transpose(self.calibration)[..., None]
            scores = scores * slopes + shifts
        if len(scores) == 1:
            scores = np.concatenate([-scores, scores])
        shares = self.inverse(scores - scores.max(axis=0) if self.relative else scores)
        shares[:, ~shares.any(axis=0)] = 1
        return shares / shares.sum(axis=0)


class Log(Link):
    name = "log"

    def inverse(self, scores: Any) -> Any:
        return np.exp(scores.clip(-LARGEST_POWER, LARGEST_POWER))

    def score(self, mean: float) -> float:
        return math.log(mean)


class Softmax(Log):
    name = "softmax"
    gives_probabilities = relative = True


class Logistic(Link):
    name = "logistic"
    gives_probabilities = True

    def inverse(self, scores: Any) -> Any:
        return 1 / (np.exp(-scores.clip(-LARGEST_POWER, LARGEST_POWER)) + 1)

    def score(self, mean: float) -> float:
        return math.log(mean / (1 - mean)) if mean else -math.inf


class Clipped(Link):
    name = "clipped"
    gives_probabilities = True

    def inverse(self, scores: Any) -> Any:
        return (scores.clip(-1, 1) + 1) * 0.5

    def score(self, mean: float) -> float:
        return 2 * mean - 1


LINKS = {link.name: link for link in (Link(), Log(), Softmax(), Logistic(), Clipped())}


def link_of(settings: Settings, target: Target) -> Link:
    name = settings.loss_info.link
    return LINKS["logistic" if name == "softmax" and target.outputs == 1 else name]
