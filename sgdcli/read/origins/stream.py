"""The bytes of one file or pipe."""

import fcntl
import io
import os
import select
import sys
import time
from collections.abc import Generator
from contextlib import suppress
from typing import Any

import pyarrow as pa

from sgdcli.errors import DataError
from sgdcli.read.origins.paths import Input

PATIENCE = 0.003  # seconds that bytes from a pipe wait for more to join them; too short for a person to notice
SMALL_FILE_BYTES = 1 << 20  # read in one go, as opening it costs more than decoding it
FLOOD = 50e6  # bytes a second, which only a program that copies a file reaches


def _patience(got: int, spent: float) -> float:
    """How long to wait for more. A trickle uses up one wait, but a flood earns new ones, and so makes full slices."""
    return min(max(PATIENCE + got / FLOOD - spent, 0), PATIENCE)


class Bytes(io.RawIOBase):
    """Read on the main thread only: Arrow's own readers hold back rows and miss Ctrl-C."""

    def __init__(self, source: Input) -> None:
        self.source = source
        self.position = 0
        self.ended = False
        self._peeked = b""

    @staticmethod
    def of(source: Input) -> "Bytes":
        return _Remote(source) if source.remote else _Local(source)

    def _next(self, size: int) -> bytes:
        """At least one byte and at most `size`, or none at the end."""
        raise NotImplementedError

    def ready(self, seconds: float) -> bool:
        return True

    def readable(self) -> bool:
        return True

    def peek(self, size: int = 4) -> bytes:
        """The first bytes, or a shorter first line."""
        while len(self._peeked) < size and b"\n" not in self._peeked and not self.ended:
            self._peeked += self.some(size - len(self._peeked))
        return self._peeked

    def read(self, size: int = 1 << 20) -> bytes:
        """Up to `size` bytes, and fewer only at the end or when a pipe falls silent."""
        pieces = [self._peeked[:size] or self.some(size)]
        self._peeked = self._peeked[size:]
        got, start = len(pieces[0]), time.monotonic()
        while got < size and not self.ended and self.ready(_patience(got, time.monotonic() - start)):
            pieces.append(self.some(size - got))
            got += len(pieces[-1])
        self.position += got
        if self.ended and self.position < self.source.bytes:
            raise DataError(f"{self.source.label} was cut short while it was being read")
        return b"".join(pieces)

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def extended(self, latest: bytes, size: int) -> bytes:
        """`latest`, and up to `size` more bytes. It must be the unchanged end of what has been read."""
        return latest + self.read(size)

    def readall(self) -> bytes:
        return b"".join(iter(self.read, b""))

    def random_access(self) -> pa.NativeFile:
        """The whole file, for formats that are read from their end. Nothing else may be read after this."""
        with self:
            if self.source.size is not None and self.source.size <= SMALL_FILE_BYTES:
                return pa.BufferReader(self.readall())  # so that a survey of many small files holds no descriptors
            return self._seekable()

    def _seekable(self) -> pa.NativeFile:
        return pa.OSFile(os.fsencode(self.source.path))

    def check_unchanged(self) -> None:
        """A local file that is replaced stays as it was for those who have it open."""

    def silent(self) -> bool:
        return not self.ended and not self.ready(PATIENCE)

    def some(self, size: int) -> bytes:
        data = b"" if self.ended else self._next(size)
        self.ended = not data
        return data


class _Local(Bytes):
    descriptor = -1  # for `close`, should opening fail

    def __init__(self, source: Input) -> None:
        super().__init__(source)
        self.descriptor = os.dup(0) if source.path == "-" else os.open(source.path, os.O_RDONLY)
        self._poll = select.poll()
        self._poll.register(self.descriptor, select.POLLIN)
        self._left = source.bytes if source.part else source.bytes or sys.maxsize  # rows may be added meanwhile
        if source.part:
            os.lseek(self.descriptor, source.part.start, os.SEEK_SET)
        if source.size is None:
            with suppress(OSError, AttributeError):  # Linux only; spares the writer a wait at every 64 kB
                fcntl.fcntl(self.descriptor, fcntl.F_SETPIPE_SZ, 1 << 20)

    def ready(self, seconds: float) -> bool:
        return self.source.size is not None or bool(self._poll.poll(seconds * 1000))

    def _next(self, size: int) -> bytes:
        # The pipe may have been left non-blocking. The waits are short, as a signal to another thread cannot end one.
        while not self.ready(0.1):
            pass
        data = os.read(self.descriptor, min(size, self._left))
        self._left -= len(data)
        return data

    def extended(self, latest: bytes, size: int) -> bytes:
        if self.source.size is None or self.ended or self._peeked or len(latest) > size // 4:
            return super().extended(latest, size)
        os.lseek(self.descriptor, -len(latest), os.SEEK_CUR)  # to read a little again spares copying a lot
        self.position, self._left = self.position - len(latest), self._left + len(latest)
        return self.read(len(latest) + size)

    def close(self) -> None:
        if self.descriptor >= 0:
            os.close(self.descriptor)
            self.descriptor = -1
        super().close()


class _Remote(Bytes):
    _blocks: Generator[bytes, None, None] | None = None  # for `close`, should opening fail
    _by_ranges = False

    def __init__(self, source: Input) -> None:
        from sgdcli.read.origins import s3

        super().__init__(source)
        self._object = s3.Object(source.path, source.size, source.modified)
        self._blocks = self._object.blocks(*(source.part or (0, source.bytes)))
        self._block = io.BytesIO()

    def _next(self, size: int) -> bytes:
        if data := self._block.read(size):
            return data
        self._block = io.BytesIO(next(self._blocks or iter(()), b""))
        return self._block.read(size)

    def _seekable(self) -> pa.NativeFile:
        self._by_ranges = True
        return self._object.file

    def check_unchanged(self) -> None:
        if self._by_ranges:  # blocks are checked as they come
            self._object.check_unchanged()

    def close(self) -> None:
        if self._blocks:
            self._blocks.close()
        super().close()
