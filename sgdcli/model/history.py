"""What a model remembers of its training."""

from dataclasses import dataclass, field, replace
from typing import Any


@dataclass(frozen=True)
class Epoch:
    """One row of the log."""

    epoch: int
    rows: int
    loss: float = 0.0
    objective: float = 0.0
    val_loss: float | None = None
    val_score: float | None = None  # accuracy, or R squared
    eta: float | None = None
    seconds: float = 0.0
    time: str | None = None  # when an update or a stream ran, in UTC
    files: str | None = None  # and what it read


@dataclass(frozen=True)
class HeldOut:
    """How a fit like the model's did on rows that it had not learned from."""

    loss: float
    constant_loss: float
    score: float  # accuracy, or R squared
    auc: float | None
    rows: int
    how: str


@dataclass(frozen=True)
class Outcome:
    """How the last run went. The losses and the score are those of the training rows, or of a sample of them."""

    rows: int
    rows_without_target: int
    bad_rows: int
    epochs: int
    kept_epoch: int
    loss: float
    constant_loss: float
    score: float
    stop_reason: str
    remembered: float  # how many different rows the model stands for, over all its runs
    chose_alpha: bool
    learned: list[str] = field(default_factory=list)  # the fingerprints of the files of all its runs
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    held_out: HeldOut | None = None
    curves_gain: float = 0.0  # the share of the loss that curves and crosses would clearly save

    @classmethod
    def of(cls, saved: dict[str, Any]) -> "Outcome":
        return replace(cls(**saved), held_out=HeldOut(**saved["held_out"]) if saved.get("held_out") else None)
