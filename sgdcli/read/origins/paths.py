"""From what the user typed to the list of files to read."""

import glob
import os
import re
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

import pyarrow as pa

from sgdcli.errors import DataError, UsageError

_S3_ACCESS = "the AWS credentials, and AWS_REGION"
_S3_SETTINGS = {"NETWORK_CONNECTION": "the network, and AWS_ENDPOINT_URL", "NO_SUCH_BUCKET": "the bucket's name"}

MODELS = (".sgd", ".sgd.bak", "checkpoint.safetensors")
LOG_OPENINGS = (b"epoch,rows,loss,objective,val_loss,", b'{"epoch": ')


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
    def whole(self) -> "Input":
        return replace(self, part=None) if self.part else self

    @property
    def piped(self) -> bool:
        return self.size is None or self.path == "-"

    @property
    def remote(self) -> bool:
        return self.path.startswith("s3://")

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
        if label.startswith("s3://") and (refusal := re.search(r"AWS Error (\w+)|resolving region", str(error))):
            cause = refusal[1] or "NO_SUCH_BUCKET"  # and no more: a store's own message may quote a key
            raise DataError(f"cannot read {label}: {cause}. Check {_S3_SETTINGS.get(cause, _S3_ACCESS)}.") from None
        detail = ascii(str(error).partition("\n")[0][:120])[1:-1]
        raise DataError(f"{label} is damaged or cut short: {detail}") from None


def find(typed: Sequence[str | os.PathLike | Input]) -> list[Input]:
    paths = [path if isinstance(path, Input) else os.fspath(path) for path in typed]
    if paths.count("-") > 1:
        raise DataError("stdin can be read only once")
    if not paths:
        raise DataError("no input given")
    return [file for path in paths for file in ([path] if isinstance(path, Input) else _files(path))]


def partition_values(inputs: Sequence[Input], expected: Sequence[str]) -> dict[str, list[str]]:
    """The values of each key that is a column: one below the folder that the user named, or one that is expected."""
    values: dict[str, dict[str, None]] = {}
    for file in inputs:
        for key, value in file.partitions.items():
            values.setdefault(key, {})[value] = None
    columns = {key for file in inputs for key in file.varying}
    return {key: list(own) for key, own in values.items() if key in columns or key in expected}


def _files(path: str) -> list[Input]:
    _check_address(path)
    with read_errors(Input(path).label):
        if files := list(_expand(path)):
            return files
    raise DataError(f"{Input(path).label}: no files found")


def _expand(path: str) -> Iterator[Input]:
    if path == "-":
        status = os.fstat(0)
        yield Input(path, status.st_size - os.lseek(0, 0, os.SEEK_CUR) if stat.S_ISREG(status.st_mode) else None)
    elif "://" in path:
        yield from _objects(path.removeprefix("s3://").rstrip("/"))
    elif glob.has_magic(path) and not os.path.lexists(path):
        fixed = next(depth for depth, part in enumerate(Path(path).parts) if glob.has_magic(part))
        matched = [Path(match) for match in sorted(glob.glob(path, recursive=True))]  # noqa: PTH207
        visible = [match for match in matched if not (any(map(_hidden, match.parts[fixed:])) or _is_ours(match))]
        # `**` matches a folder and also its files.
        yield from {file.path: file for match in visible for file in _walk(match, fixed)}.values()
    else:
        yield from _walk(Path(path), len(Path(path).parts))


def _check_address(path: str) -> None:
    """These messages leave the address out, as it may hold a secret."""
    scheme, remote, rest = path.partition("://")
    if remote and scheme != "s3":
        raise DataError("only files, pipes and s3:// addresses can be read")
    if remote and (not re.fullmatch(r"[\w.-]+", rest.partition("/")[0]) or re.search(r"\?[\w-]+=", rest)):
        raise UsageError(
            "an address must be just s3://BUCKET/KEY. Put credentials in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY,"
            " and an endpoint in AWS_ENDPOINT_URL."
        )


def _objects(key: str) -> Iterator[Input]:
    from sgdcli.read.origins import s3

    pattern = key.split("/")
    fixed = len(list(takewhile(lambda part: not glob.has_magic(part), pattern)))
    sizes = s3.sizes("/".join(pattern[:fixed]))
    for parts in sorted(path.split("/") for path in sizes):
        if not any(map(_hidden, parts[fixed:])) and _matches(parts[fixed:], pattern[fixed:]):
            path = "/".join(parts)
            yield Input(f"s3://{path}", sizes[path], _partitions(parts[:-1]), tuple(_partitions(parts[fixed:-1])))


def _matches(parts: list[str], pattern: list[str]) -> bool:
    """Whether a glob matches a path, or a folder above it."""
    if not pattern or not parts:
        return not pattern
    if pattern[0] == "**":
        return _matches(parts, pattern[1:]) or _matches(parts[1:], pattern)
    return fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])


def _hidden(name: str) -> bool:
    return name.startswith(("_", ".")) and name != ".." and "=" not in name


def _is_ours(path: Path) -> bool:
    """What training writes, perhaps beside its input. A log is known by its first line."""
    if (model := path.name.endswith(MODELS)) or not path.is_file():
        return model
    with path.open("rb", buffering=0) as file:
        return file.read(40).startswith(LOG_OPENINGS)


def _walk(path: Path, fixed: int) -> Iterator[Input]:
    """The files at or below a path, whose first `fixed` parts were typed by the user."""
    status = path.stat()
    if stat.S_ISDIR(status.st_mode):
        for entry in sorted(path.iterdir()):
            if not (_hidden(entry.name) or _is_ours(entry)):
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
