"""What a model keeps from its scores on held-out rows. `fit/appraise.py` works it out."""

from dataclasses import dataclass, field
from typing import Any

NO_HELD_OUT_ROWS = "this model has none. Train it again with --folds 5."


@dataclass(frozen=True)
class Appraisal:
    """Each part is JSON, and is empty in a model that held no rows out."""

    threshold: float | None = None  # the probability above which the second of two classes is chosen
    # For a loss that gives no probabilities, each output's slope and shift from its score to log odds:
    calibration: list[list[float]] = field(default_factory=list)
    errors: dict[str, Any] = field(default_factory=dict)  # of a regression: the fields of an `ErrorTable`
    metrics: dict[str, Any] = field(default_factory=dict)  # as `evaluate` gives them, for `report`
