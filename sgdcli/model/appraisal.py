"""What a model keeps from its scores on rows like new ones. `fit/appraise.py` works it out."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Appraisal:
    """Each part is JSON, and may be empty."""

    threshold: float | None = None  # the probability above which the second of two classes is chosen
    # For a loss that gives no probabilities, each output's slope and shift from its score to log odds:
    calibration: list[list[float]] = field(default_factory=list)
    errors: dict[str, Any] = field(default_factory=dict)  # of a regression: the fields of an `ErrorTable`
    metrics: dict[str, Any] = field(default_factory=dict)  # of held-out rows, as `evaluate` gives them
