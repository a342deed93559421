"""The flags of `predict` and `evaluate`."""

from dataclasses import dataclass

from sgdcli.settings.flag import Flags, choice, count, flag, names, number, switch
from sgdcli.settings.reading import Reading


@dataclass(frozen=True)
class Threshold(Flags):
    threshold: float | None = flag(
        None,
        "Choose the second of two classes when its probability is above this. Default: 0.5.",
        number("a probability from 0 to 1", lambda value: 0 <= value <= 1),
        "P",
    )


@dataclass(frozen=True)
class Answering(Threshold):
    """Which columns a row of output has, from `predict` or from SQL."""

    keep: tuple[str, ...] = flag((), "Input columns to copy to the output, exactly as they came.", names, "A,B")
    proba: bool = switch(False, "Add each class's probability.")
    scores: bool = switch(False, "Add the raw scores.")


@dataclass(frozen=True)
class Deciding(Threshold, Reading):
    pass


@dataclass(frozen=True)
class Predicting(Answering, Deciding):
    explain: int | None = flag(None, "Add the K columns that move each row's score most, and by how much.", count, "K")
    output_format: str | None = choice(
        None, ("csv", "tsv", "jsonl", "parquet"), "Default: by the extension of -o, else csv."
    )
