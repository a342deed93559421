"""Which of the files below a folder or a prefix hold rows, and in what order they are read."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from sgdcli.errors import DataError

MODELS = (".sgd", ".sgd.bak", "checkpoint.safetensors")
LOG_OPENING = re.compile(
    rb'epoch,rows,loss,objective,val_loss,|{"epoch": \d+, "rows": \d+, "loss": [^,]+, "objective": '
)
LOG_OPENING_BYTES = 128

# Each has a folder of this name, with entries like these, that says which rows are still in the table.
TABLE_FORMATS = {
    "Delta Lake": ("_delta_log", "*"),
    "Hudi": (".hoodie", "*"),
    "Iceberg": ("metadata", "*.metadata.json*"),
}


def is_hidden(name: str) -> bool:
    """Also the marker that Hadoop leaves for a folder in S3."""
    return (name.startswith(("_", ".")) and name != ".." and "=" not in name) or name.endswith("_$folder$")


def natural(parts: Iterable[str]) -> list[tuple[list[str | int], str]]:
    """A sort key for a path, under which part.10 follows part.2."""
    runs = ((re.split(r"(\d+)", part), part) for part in parts)
    return [([int(run) if place % 2 else run for place, run in enumerate(own)], part) for own, part in runs]


def matches(parts: Sequence[str], pattern: Sequence[str]) -> bool:
    """Whether a glob matches a path, or a folder above it."""
    if not pattern or not parts:
        return not pattern
    if pattern[0] == "**":
        return matches(parts, pattern[1:]) or matches(parts[1:], pattern)
    return fnmatchcase(parts[0], pattern[0]) and matches(parts[1:], pattern[1:])


def table_root(folder: Sequence[str]) -> Sequence[str]:
    """Where the table would start that has its data files in this folder."""
    while len(folder) > 1 and ("=" in folder[-1] or folder[-1] == "data"):
        folder = folder[:-1]
    return folder


def refusal(folder: str, kind: str) -> DataError:
    return DataError(
        f"{folder} is a table of {kind}, whose files also hold rows that were deleted or overwritten."
        " Save its current rows as plain Parquet, with Spark, DuckDB or Polars, and read that."
    )
