"""From what the user typed to the list of files to read."""

import builtins
import glob
import os
import re
import stat
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import pyarrow as pa

from sgdcli.errors import DataError, UsageError
from sgdcli.read.origins import listing
from sgdcli.read.origins.listing import LOG_OPENING, LOG_OPENING_BYTES, MODELS, TABLE_FORMATS, is_hidden, natural
from sgdcli.system.threads import in_order

_S3_ACCESS = "the AWS credentials, and AWS_REGION"
_S3_SETTINGS = {"NETWORK_CONNECTION": "the network, and AWS_ENDPOINT_URL", "NO_SUCH_BUCKET": "the bucket's name"}

MOST_LOG_BYTES = 16 << 20  # a larger object in S3 is not worth a request to see whether it is a log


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
    text: Part | None = None  # of a text file, once decompressed: only rows that start in this range are read
    taken: builtins.bytes = field(
        default=b"", repr=False
    )  # the first bytes of a pipe, which have been read from it already
    # Is shown the text, decompressed but not recoded, piece by piece with its offset. A piece may come twice.
    tap: Callable[[int, builtins.bytes], None] | None = field(default=None, compare=False, repr=False)
    modified: int | None = None  # of an object in S3, in seconds since 1970

    @property
    def bytes(self) -> int:
        return self.part.end - self.part.start if self.part else self.size or 0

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
        yield from _objects(path.removeprefix("s3://"))
    elif glob.has_magic(path) and not os.path.lexists(path):
        fixed = next(depth for depth, part in enumerate(Path(path).parts) if glob.has_magic(part))
        matched = sorted(map(Path, glob.glob(path, recursive=True)), key=lambda match: natural(match.parts))  # noqa: PTH207
        visible = [match for match in matched if not (any(map(is_hidden, match.parts[fixed:])) or _is_ours(match))]
        for folder in {match.parent for match in visible}:
            _refuse_table(folder)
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


def _objects(typed: str) -> Iterator[Input]:
    """The object with this very key, unless it is empty like a folder's marker; or else those of a prefix or a glob."""
    from sgdcli.read.origins import s3

    def input_of(entry: Any, fixed: int) -> Input:
        folders = entry.path.split("/")[:-1]
        keys = _partitions(folders), tuple(_partitions(folders[fixed:]))
        return Input(f"s3://{entry.path}", entry.size, *keys, modified=s3.modified(entry))

    pattern = typed.rstrip("/").split("/")
    if not typed.endswith("/") and (literal := s3.object_at(typed)) and literal.size:
        yield input_of(literal, len(pattern))
        return
    fixed = len(pattern)
    if not (entries := s3.objects_below("/".join(pattern))) and glob.has_magic(typed):
        fixed = len(list(takewhile(lambda part: not glob.has_magic(part), pattern)))
        entries = s3.objects_below("/".join(pattern[:fixed]))
    below = {tuple(entry.path.split("/")): entry for entry in entries}
    chosen = [
        parts
        for parts in sorted(below, key=natural)
        if listing.matches(parts[fixed:], pattern[fixed:]) and not any(map(is_hidden, parts[fixed:]))
    ]
    if (root := listing.table_root(pattern[:fixed])) != pattern[:fixed]:
        for marker, _ in TABLE_FORMATS.values():
            with suppress(OSError):  # one may be allowed to list no more than was typed
                below |= {tuple(entry.path.split("/")): entry for entry in s3.objects_below("/".join([*root, marker]))}
    for kind, (marker, entry) in TABLE_FORMATS.items():
        for table in {parts[:-2] for parts in below if parts[-2:-1] == (marker,) and fnmatchcase(parts[-1], entry)}:
            if any(parts[: len(table)] == table for parts in chosen):
                raise listing.refusal("s3://" + "/".join(table), kind)
    files = [input_of(below[parts], fixed) for parts in chosen if below[parts].size and not parts[-1].endswith(MODELS)]
    logs = in_order(_is_remote_log, files, 4 * s3.REQUESTS)
    yield from (file for file, is_log in zip(files, logs, strict=True) if not is_log)


def _is_remote_log(file: Input) -> bool:
    from sgdcli.read.origins import s3

    if file.bytes > MOST_LOG_BYTES or file.path.endswith((".parquet", ".gz", ".bz2", ".zst")):
        return False
    with s3.Object(file.path, file.size, file.modified).file as content:
        return bool(LOG_OPENING.match(content.read(LOG_OPENING_BYTES)))


def _is_ours(path: Path) -> bool:
    """What training writes, perhaps beside its input. A log is known by its first line."""
    if (model := path.name.endswith(MODELS)) or not path.is_file():
        return model
    with path.open("rb", buffering=0) as file:
        return bool(LOG_OPENING.match(file.read(LOG_OPENING_BYTES)))


def _refuse_table(folder: Path) -> None:
    for root in {folder, Path(*listing.table_root(folder.absolute().parts))}:
        for kind, (marker, entry) in TABLE_FORMATS.items():
            if any((root / marker).glob(entry)):
                raise listing.refusal(Input(str(root)).label, kind)


def _walk(path: Path, fixed: int) -> Iterator[Input]:
    """The files at or below a path, whose first `fixed` parts were typed by the user."""
    status = path.stat()
    if stat.S_ISDIR(status.st_mode):
        _refuse_table(path)
        for entry in sorted(path.iterdir(), key=lambda entry: natural([entry.name])):
            if not (is_hidden(entry.name) or _is_ours(entry)):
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
