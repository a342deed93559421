"""A pipe gives its bytes once, so a copy is kept for as long as they may be needed again."""

import os
import tempfile
from contextlib import suppress
from typing import IO

import pyarrow as pa

from sgdcli.errors import DataError
from sgdcli.read.origins.paths import Input
from sgdcli.read.origins.stream import Bytes
from sgdcli.system import machine

IN_MEMORY_BYTES = 16 << 20  # holds the first rows of nearly any input, so most runs need no scratch file


class Pipe:
    def __init__(self, source: Input, temp_dir: str | None) -> None:
        self.live, self.temp_dir = Bytes.of(source), temp_dir
        self.passed = 0  # bytes
        self.keeps_copy = True
        folder = temp_dir or machine.scratch_folder()
        self.copy: IO[bytes] | None = tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES, dir=folder)  # noqa: SIM115
        self._failure: OSError | None = None
        self._keep(source.taken)

    def from_the_top(self) -> Bytes:
        if self.passed:
            self.need_copy()
        return _Replay(self)

    def need_copy(self) -> IO[bytes]:
        with machine.writing_scratch(self.temp_dir):
            if self._failure:
                raise self._failure
        if self.copy is None:
            raise DataError(f"{self.live.source.label} can be read only once")
        return self.copy

    def read(self, start: int, size: int) -> bytes:
        if start < self.passed:
            self.need_copy().seek(start)
            return self.need_copy().read(size)
        data = self.live.some(size)
        self._keep(data)
        return data

    def _keep(self, data: bytes) -> None:
        self.passed += len(data)
        if not self.keeps_copy:
            self._forget()
        elif self.copy:
            try:
                self.copy.seek(0, os.SEEK_END)
                self.copy.write(data)
            except OSError as error:  # it matters only if the copy is ever needed
                self._failure = error
                self._forget()

    def _forget(self) -> None:
        copy, self.copy = self.copy, None
        with suppress(OSError):
            if copy:
                copy.close()

    def close(self) -> None:
        self._forget()
        self.live.close()


class _Replay(Bytes):
    def __init__(self, pipe: Pipe) -> None:
        super().__init__(pipe.live.source)
        self._pipe, self._taken = pipe, 0

    def ready(self, seconds: float) -> bool:
        return self._taken < self._pipe.passed or self._pipe.live.ready(seconds)

    def _next(self, size: int) -> bytes:
        data = self._pipe.read(self._taken, size)
        self._taken += len(data)
        return data

    def _seekable(self) -> pa.NativeFile:
        while self._pipe.need_copy() and self.read():
            pass
        with machine.writing_scratch(self._pipe.temp_dir):
            descriptor = self._pipe.need_copy().fileno()  # which moves it to the disk
            self._pipe.need_copy().flush()
        return pa.OSFile(f"/dev/fd/{descriptor}")
