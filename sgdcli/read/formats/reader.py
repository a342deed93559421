"""What every format implements. `FORMATS` in settings/reading.py lists the readers."""

import unicodedata
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa

from sgdcli.errors import DataError, NoRowsError
from sgdcli.read.batch import Chunk, Piece
from sgdcli.read.origins.lines import Lines
from sgdcli.read.origins.paths import Input, Part
from sgdcli.read.origins.stream import Bytes
from sgdcli.settings.reading import Reading
from sgdcli.wording import quoted

MAX_COLUMNS = 50_000  # more is likelier a file without line ends than a table


class EmptyFileError(NoRowsError):
    @classmethod
    def of(cls, label: str) -> "EmptyFileError":
        return cls(f"{label} is empty")


@dataclass
class File:
    """An input, and what is known of it before it is read."""

    source: Input
    reopen: Callable[[Part | None], Bytes]  # gives the bytes of a part, or of the whole
    reading: Reading
    expected: Sequence[str]  # columns
    like: Any  # the layout of the file before it, which it may well share
    finds_columns: bool  # more columns than those expected are welcome
    before: "Reader | None"  # the reader of the file before it

    def __post_init__(self) -> None:
        self.raw = self.reopen(None)  # from the top, even if only a part is to be read

    @cached_property
    def lines(self) -> Lines:
        return Lines(self.raw, self.reading)


class Reader(ABC):
    """Made from a `File`, it gives the columns as they are stored: `cells/` converts them."""

    source: Input
    raw: Bytes | None = None  # if it is read by `random_access`
    label: str  # for messages
    names: list[str]
    notes: list[str]
    types: Mapping[str, pa.DataType] = {}  # of the columns that are stored with one
    index: Sequence[str] = ()  # columns that are a saved pandas index
    categorical: Sequence[str] = ()  # columns that were saved as categoricals
    open_ended = False  # each row names its own columns, and has gaps in any others
    conventions: Mapping[str, Any] = {}  # of its layout, for a model to remember
    layout: Any = None  # handed to the next file
    head_is_short = False  # `head` gave fewer rows than were asked for, though there are more

    @staticmethod
    def recognises(file: File) -> bool:
        """Whether the file is in this format. It may peek at `file.raw` or fill `file.lines`, but drops nothing."""
        return True

    @abstractmethod
    def head(self, names: Sequence[str], rows: int, wait: bool) -> Chunk:
        """The first rows. They stay to be read again. Unless `wait`, a silent pipe gives fewer."""

    @abstractmethod
    def pieces(self, names: Sequence[str], numbers: Mapping[str, str | None]) -> Iterator[Piece | None]:
        """All rows; None when a pipe pauses. `numbers` has the decimal marks of columns to be parsed as floats."""

    def cuts(self, offsets: Sequence[int]) -> Iterable[int]:
        """Places near these offsets at which a `Part` may start."""
        return ()

    def check_unchanged(self) -> None:
        if self.raw:
            self.raw.check_unchanged()

    def close(self) -> None:
        return


def check_count(columns: int, label: str) -> None:
    if columns > MAX_COLUMNS:
        raise DataError(f"{label} has {columns:,} columns; the limit is {MAX_COLUMNS:,}. Are its line ends missing?")


def matched_names(names: Sequence[str], expected: Sequence[str], label: str) -> list[str]:
    """The names, with one that differs from an expected name only in case or accent form spelled as expected."""

    def folded(name: str) -> str:
        return unicodedata.normalize("NFC", name).strip().casefold()

    check_count(len(names), label)
    present, known = set(names), set(expected)
    if len(present) < len(names):
        raise DataError(f"{label} has more than one column named {quoted(Counter(names).most_common(1)[0][0])}")
    absent = {folded(name): name for name in expected if name not in present}
    return [absent.pop(folded(name), name) if absent and name not in known else name for name in names]
