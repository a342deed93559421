"""From what the user typed to the list of files to read."""

import glob
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import pyarrow as pa

from sgdcli.errors import DataError


class Part(NamedTuple):
    """Bytes of a file. In Parquet they are a measure only: each row stands for an equal share of the file."""

    start: int
    end: int


@dataclass(frozen=True)
class Input:
    path: str  # "-" for stdin
    size: int | None = None  # None for a pipe
    partitions: dict[str, str] = field(default_factory=dict)  # from folders named key=value
    varying: tuple[str, ...] = ()  # the keys below the folder that the user named
    part: Part | None = None  # all that is to be read

    @property
    def bytes(self) -> int:
        return self.part.end - self.part.start if self.part else self.size or 0

    @property
    def label(self) -> str:
        if self.path == "-":
            return "stdin"
        return self.path if self.path.isprintable() else repr(self.path)


@contextmanager
def read_errors(label: str) -> Iterator[None]:
    """Turns what the system and Arrow raise into one short message."""
    try:
        yield
    except (OSError, pa.ArrowException, UnicodeError) as error:
        if isinstance(error, OSError) and error.errno:
            raise DataError(f"cannot read {label}: {os.strerror(error.errno)}") from None
        detail = ascii(str(error).partition("\n")[0][:120])[1:-1]
        raise DataError(f"{label} is damaged or cut short: {detail}") from None


def find(typed: Sequence[str | os.PathLike | Input]) -> list[Input]:
    paths = [path if isinstance(path, Input) else os.fspath(path) for path in typed]
    if paths.count("-") > 1:
        raise DataError("stdin can be read only once")
    found = []
    for path in paths:
        if isinstance(path, Input):
            found.append(path)
            continue
        with read_errors(Input(path).label):
            files = list(_expand(path))
        if not files:
            raise DataError(f"{Input(path).label}: no files found")
        found += files
    if not found:
        raise DataError("no input given")
    return found


def _expand(path: str) -> Iterator[Input]:
    if path == "-":
        status = os.fstat(0)
        yield Input(path, status.st_size - os.lseek(0, 0, os.SEEK_CUR) if stat.S_ISREG(status.st_mode) else None)
    elif "://" in path:
        raise DataError(f"{Input(path).label}: only local files and pipes can be read")
    elif glob.has_magic(path) and not os.path.lexists(path):
        fixed = next(depth for depth, part in enumerate(Path(path).parts) if glob.has_magic(part))
        matched = [Path(match) for match in sorted(glob.glob(path, recursive=True))]  # noqa: PTH207
        visible = [match for match in matched if not any(map(_hidden, match.parts[fixed:]))]
        # `**` matches a folder and also its files.
        yield from {file.path: file for match in visible for file in _walk(match, fixed)}.values()
    else:
        yield from _walk(Path(path), len(Path(path).parts))


def _hidden(name: str) -> bool:
    return name.startswith(("_", ".")) and name != ".." and "=" not in name


def _walk(path: Path, fixed: int) -> Iterator[Input]:
    """The files at or below a path, whose first `fixed` parts were typed by the user."""
    status = path.stat()
    if stat.S_ISDIR(status.st_mode):
        for entry in sorted(path.iterdir()):
            if not _hidden(entry.name):
                yield from _walk(entry, fixed)
        return
    size = status.st_size if stat.S_ISREG(status.st_mode) else None
    folders = path.parts[:-1]
    yield Input(str(path), size, _partitions(folders), tuple(_partitions(folders[fixed:])))


def _partitions(folders: Sequence[str]) -> dict[str, str]:
    pairs = (folder.partition("=") for folder in folders)
    return {
        unquote(key): "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for key, equals, value in pairs
        if key and equals
    }
