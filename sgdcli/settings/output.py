"""The flags of the commands that use a model."""

from dataclasses import dataclass

from sgdcli.errors import UsageError
from sgdcli.settings.flag import Flags, choice, count, flag, fraction, names, number, switch
from sgdcli.settings.reading import Reading

OF_MODEL, OF_ROWS = ("effects", "weights", "loss"), ("fit", "pr", "calibration")  # the kinds of plot


@dataclass(frozen=True)
class Threshold(Flags):
    threshold: float | None = flag(
        None,
        "Choose the second of two classes above this probability. Default: the model's, else 0.5.",
        number("a probability from 0 to 1", lambda value: 0 <= value <= 1),
        "P",
    )


@dataclass(frozen=True)
class Answering(Threshold):
    """Which columns a row of output has, from `predict` or from SQL."""

    keep: tuple[str, ...] = flag((), "Input columns to copy to the output. In predict, '*' is all.", names, "A,B")
    proba: bool = switch(False, "Add each class's probability.")
    scores: bool = switch(False, "Add the raw scores.")


@dataclass(frozen=True)
class Deciding(Threshold, Reading):
    """For every command that compares predictions with targets."""

    weight: str | None = flag(
        None, "Column of row weights. Default: the model's, if the input has it.", str, "COLUMN|none"
    )


@dataclass(frozen=True)
class Grouping(Flags):
    by: str | None = flag(None, "Also give the metrics for each value of this column.", str, "COLUMN")
    period: str | None = choice(None, ("day", "week", "month"), "How --by groups dates. Default: from their span.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.period and not self.by:
            raise UsageError("--period needs --by")

    @property
    def columns(self) -> list[str]:
        return [self.by] if self.by else []


@dataclass(frozen=True)
class Predicting(Answering, Reading):
    explain: int | None = flag(None, "Add the K columns or words that move each row's score most.", count, "K")
    interval: float | None = flag(None, "Add bounds that hold this share of the targets, such as 0.9.", fraction, "P")
    output_format: str | None = choice(
        None, ("csv", "tsv", "jsonl", "parquet"), "Default: by the extension of -o, else csv."
    )
