"""What readers hand on."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa


class Kind(Enum):
    """The form in which a column is asked for."""

    NUMBER = "number"  # float32, float64 or any integer type; a gap is null or NaN
    TEXT = "text"  # string, or dictionary<int32, string>; trimmed; a gap is null or empty
    TIME = "time"  # timestamp[us] without a zone; a gap is null
    PAIRS = "LIBSVM features"  # list<struct<int32 index, float64 value>>
    RAW = "raw"  # exactly as it came: untrimmed strings from text files, the file's own type from Parquet

    __hash__ = object.__hash__  # an Enum's own is slow, and each column of each batch is looked up by its kind


Request = tuple[str, Kind]
Columns = dict[str, pa.Array]
PAIRS = pa.list_(pa.struct([("index", pa.int32()), ("value", pa.float64())]))
ARRAY_BYTES = 1 << 10  # what a column of a batch takes, however few its rows
MAX_INDEX = 2**31 - 1  # of a pair
MAX_VALUE = float(np.finfo(np.float32).max)


class Doubt(str):
    """A note about a guess that would change the result if it were wrong. Even a quiet run should show it."""


@dataclass(frozen=True)
class Batch:
    rows: int
    columns: list[pa.Array]  # one per request
    locate: Callable[[int], str]  # a row of this batch -> "data.csv, line 17" or "data.parquet, row 16"
    size: int  # the bytes of input that it stands for, for progress
    bad: pa.BooleanArray | None = None  # rows that --on-bad-rows skip passes over; their cells are gaps, unless RAW

    @property
    def bad_rows(self) -> int:
        return 0 if self.bad is None else self.bad.true_count

    def part(self, first: int, rows: int) -> "Batch":
        bad = None if self.bad is None else self.bad.slice(first, rows)
        columns = [column.slice(first, rows) for column in self.columns]
        size = 0 if first else self.size
        return Batch(min(rows, self.rows - first), columns, lambda row: self.locate(first + row), size, bad)

    def parts(self, most_rows: int) -> Iterator["Batch"]:
        rows = -(-self.rows // -(-self.rows // most_rows))  # in equal parts
        return (self.part(first, rows) for first in range(0, self.rows, rows))


@dataclass(frozen=True)
class Survey:
    """What the first rows say of one column."""

    kind: Kind | None  # None for a type that no kind can hold
    values: pa.Array  # the first rows as that kind; a cell that does not fit is a gap here
    stored: pa.DataType | None  # its type in a Parquet file or table; None in a text file
    index: bool = False  # a saved pandas index
    categorical: bool = False  # saved as a categorical, even if its values are numbers


@dataclass(frozen=True)
class Fault:
    """Rows of one chunk that cannot be read."""

    rows: np.ndarray  # ascending
    reason: str  # of the first
    skippable: bool = True


@dataclass(frozen=True)
class Chunk:
    """Rows as a file gives them, before they are converted into a Batch."""

    rows: int
    columns: Columns
    locate: Callable[[int], str]
    size: int
    faults: Sequence[Fault] = ()
    others: Sequence[str] = ()  # columns that these rows have, and the first rows of their file lack


class Piece(NamedTuple):
    """Rows that a worker thread will turn into a chunk. Each chunk costs some time, so small files share one."""

    read: Callable[[Sequence[Any]], Chunk]  # takes this piece's content, and that of the pieces that join it
    content: Any
    kind: object = None  # pieces of one kind may join
    size: int = 0  # in bytes, once it is read


def doubts(notes: Sequence[str]) -> list[str]:
    return [note for note in notes if isinstance(note, Doubt)]


def plain_notes(notes: Sequence[str]) -> list[str]:
    return [note for note in notes if not isinstance(note, Doubt)]
