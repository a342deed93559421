"""The flags of every command that reads rows."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache, cached_property
from typing import Any

from sgdcli.errors import UsageError
from sgdcli.settings.flag import Flags, byte_size, choice, flag, names, number, switch, whole
from sgdcli.system import machine

# Each format's reader, in read/formats/. They are tried in this order, and delimited text takes whatever is left.
FORMATS = {
    "parquet": "parquet:ParquetReader",
    "arrow": "arrow:ArrowReader",
    "jsonl": "json_lines:JsonLinesReader",
    "libsvm": "libsvm:LibsvmReader",
    "csv": "delimited:DelimitedReader",
    "tsv": "delimited:DelimitedReader",
}

# Asked for at every file and every call of `predict`, and each answer takes a look into /sys.
_machine_cores, _machine_budget = cache(machine.cores), cache(machine.default_budget)


def _character(value: Any, wanted: str) -> str:
    if not (isinstance(value, str) and len(value) == 1 and value.isascii()) or value.isalnum() or value in "\r\n\0":
        raise ValueError(wanted)
    return value


def _delimiter(value: Any) -> str:
    return "\t" if value in ("tab", "\\t") else _character(value, "one character, such as ';', or tab")


def _quote(value: Any) -> str:
    return value if value == "none" else _character(value, "one character, or none")


def _date_format(value: Any) -> str:
    try:
        if "%" in value:
            datetime.strptime(datetime(2000, 1, 2, tzinfo=UTC).strftime(value), value)
            return value
    except Exception:  # strptime reports a repeated directive as a regex error
        pass
    raise ValueError("a strptime format such as %d/%m/%Y")


def _encoding(value: Any) -> str:
    try:
        "a".encode(value)
    except (LookupError, TypeError, UnicodeError):
        raise ValueError("the name of an encoding, such as cp1252 or utf-16") from None
    return value


@dataclass(frozen=True)
class Reading(Flags):
    format: str | None = choice(None, tuple(FORMATS), f"One of {', '.join(FORMATS)}. Default: recognised.")
    delimiter: str | None = flag(None, "Field separator. Default: recognised among , ; | and tab.", _delimiter, "CHAR")
    header: bool | None = switch(None, "Whether the first row names the columns. Default: recognised.")
    decimal: str | None = choice(None, (".", ","), "Decimal mark. Default: recognised.")
    quote: str | None = flag(None, 'Quote character, or none. Default: ".', _quote, "CHAR|none")
    skip_rows: int | None = flag(None, "Lines above the table. Default: title rows are recognised.", whole, "N")
    na: tuple[str, ...] = flag((), "More values that mean a gap. Numbers match by value.", names, "A,B")
    date_format: str | None = flag(None, "How dates are written, such as %d/%m/%Y.", _date_format, "FORMAT")
    encoding: str | None = flag(None, "Encoding of text files. Default: UTF-8.", _encoding, "NAME")
    on_bad_rows: str = choice("error", ("error", "skip"), "What to do with a row that cannot be read.")
    threads: int | None = flag(
        None,
        "Default: the cores that this process may use.",
        number("a whole number from 1 to 1024", lambda value: 1 <= value <= 1024, int),
        "N",
    )
    memory: int | None = flag(
        None, "Memory budget. Default: 2GB, or half of what this process may use.", byte_size, "SIZE"
    )
    temp_dir: str | None = flag(None, "Folder for scratch files. Default: TMPDIR, else one on disk.", str, "DIR")

    live: bool = False  # not a flag: the first rows of a slow pipe must do, because they are wanted as they come
    # Not a flag: how a model's own rows were written, from `Source.conventions`.
    conventions: Mapping[str, Any] = field(default_factory=dict, compare=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.delimiter == (self.quote or '"'):
            raise UsageError("--delimiter and --quote must differ")

    def remembered(self, column: str, what: str) -> Any:
        """A field of the column's `Style` in training, such as its "decimal"; or None."""
        return self.conventions.get("columns", {}).get(column, {}).get(what, self.conventions.get(what))

    @property
    def format_1(self) -> bool:
        """Whether cells must be spelled as they were for a model of format 1, so that they match its categories."""
        return bool(self.conventions.get("format_1"))

    @cached_property
    def na_numbers(self) -> list[float]:
        numbers = []
        for cell in self.na:
            with suppress(ValueError):
                numbers.append(float(cell))
        return numbers

    @property
    def batch_bytes(self) -> int:
        """The most for one batch of input. Each thread has a few on their way."""
        return self.budget // (8 * self.cores)

    @property
    def cores(self) -> int:
        return self.threads or _machine_cores()

    @property
    def budget(self) -> int:
        return self.memory or _machine_budget()
