"""Recognises a file by its content, whatever it is called, from a small part of it."""

import hashlib
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from sgdcli.read.origins.paths import Input, Part, read_errors
from sgdcli.read.origins.stream import Bytes

OPENING_BYTES, HEAD_BYTES = 1 << 12, 1 << 20  # the first is enough to tell most files apart
# After its head, a text is probed at places that do not depend on its size, each a fifth further than the last.
TEXT_PROBES = [Part(start, start + (1 << 12)) for start in (int(HEAD_BYTES * 1.2**step) for step in range(1, 120))]
FILE_PROBES, FILE_PROBE_BYTES = 16, 1 << 16  # models hold marks that were made so: they cannot change


class Mark(NamedTuple):
    """The hashes that identify the first `size` bytes of a text, however that was compressed."""

    size: int
    opening: str
    head: str
    probes: str
    start: int = 0  # if a stream was stopped in it, only `rows` rows from this byte on are learned, and all before
    rows: int = 0

    def __str__(self) -> str:
        return ":".join(map(str, self if self.rows else self[:4]))

    @classmethod
    def of(cls, saved: str) -> "Mark":
        size, opening, head, probes, *stop = saved.split(":")
        return cls(int(size), opening, head, probes, *map(int, stop))

    def opens(self, head: bytes) -> bool:
        """Whether a text with this head may start with the marked one."""
        return self.opening == _opening(head[: min(self.size, OPENING_BYTES)])


def _opening(data: bytes) -> str:
    return f"{zlib.crc32(data):08x}"


class Fingerprint:
    """Makes a `Mark`. `add` takes a text in order: all of it, or only its head and its probes."""

    def __init__(self, file: Input) -> None:
        self.size, self._first = 0, b""
        self._head, self._probes = hashlib.sha256(repr(file.partitions).encode()), hashlib.sha256()

    def add(self, offset: int, data: bytes) -> None:
        """What it has been shown before is passed over."""
        start, end, view = max(offset, self.size), offset + len(data), memoryview(data)
        self._first += view[start - offset : max(OPENING_BYTES - offset, 0)]
        self._head.update(view[start - offset : max(HEAD_BYTES - offset, 0)])
        for probe in TEXT_PROBES:
            if probe.start >= end:
                break
            self._probes.update(view[max(probe.start, start) - offset : max(probe.end - offset, 0)])
        self.size = max(self.size, end)

    def mark(self) -> Mark:
        return Mark(self.size, _opening(self._first), self._head.hexdigest()[:16], self._probes.hexdigest()[:16])


def marks_at(file: Input, pieces: Iterable[tuple[int, bytes]], sizes: Iterable[int]) -> Iterator[Mark]:
    """A text's marks at those of these sizes that it reaches, and then at its end. `pieces` come with their offsets."""
    fingerprint, waiting = Fingerprint(file), sorted(set(sizes), reverse=True)
    for offset, data in pieces:
        while waiting and waiting[-1] <= offset + len(data):
            size = waiting.pop()
            fingerprint.add(min(offset, size), data[: max(size - offset, 0)])
            yield fingerprint.mark()
        fingerprint.add(offset, data)
    yield fingerprint.mark()


def bytes_of(file: Input, part: Part) -> bytes:
    with read_errors(file.label), Bytes.of(replace(file, part=part)) as content:
        return content.readall()


def file_mark(file: Input) -> str:
    """A hash of pieces from all over a file as it is stored, its first and last among them."""
    return _probed(file, None)


def files_mark(files: Iterable[Input]) -> str:
    """Of these files in this order, and of which part of each is read."""
    return hashlib.sha256(repr([(file_mark(file), file.text) for file in files]).encode()).hexdigest()[:24]


def timed_mark(file: Input) -> str:
    """Like `file_mark`, but the time of the last change to a large local file counts too."""
    with read_errors(file.label):
        return _probed(file, None if file.remote else Path(file.path).stat().st_mtime_ns)


def whole_mark(file: Input) -> str:
    return _digest(file, [Part(0, file.bytes)])


def _probed(file: Input, changed: int | None) -> str:
    if file.bytes <= FILE_PROBES * FILE_PROBE_BYTES:
        return whole_mark(file)
    starts = ((file.bytes - FILE_PROBE_BYTES) * probe // (FILE_PROBES - 1) for probe in range(FILE_PROBES))
    return _digest(file, [Part(start, start + FILE_PROBE_BYTES) for start in starts], changed)


def _digest(file: Input, parts: Iterable[Part], *more: object) -> str:
    digest = hashlib.sha256(repr((file.size, file.partitions, *more)).encode())
    for part in parts:
        with read_errors(file.label), Bytes.of(replace(file, part=part)) as content:
            while piece := content.read():
                digest.update(piece)
    return digest.hexdigest()[:24]
