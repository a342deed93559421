"""Records of 32-bit words, in memory while they fit, and in a scratch file once they don't."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import numpy as np

from sgdcli import machine
from sgdcli.errors import DataError
from sgdcli.kernels.arrays import Floats, Floats2, Ints, Ints2

SLACK = 16  # kernels read whole vectors, so up to this many words past the last record


class Store:
    def __init__(self, words: int, budget: int, temp_dir: str | None) -> None:
        self.words = words  # in a record
        self.rows = 0
        self._temp_dir = temp_dir
        self._file: IO[bytes] | None = None
        budget = min(budget, machine.memory())
        room = max(budget // 4, budget - (512 << 20))  # the rest is for reading and for the libraries
        self._memory = np.empty(room // 4 + SLACK, np.float32)  # costs nothing until it is written to

    @contextmanager
    def appending(self, rows: int) -> Iterator[Floats2]:
        """Room for this many more records, to be filled within the block."""
        start, size = self.rows * self.words, rows * self.words
        if self._file is None and start + size + SLACK <= len(self._memory):
            yield self._memory[start : start + size].reshape(rows, self.words)
        else:
            if self._file is None:
                self._file = machine.scratch_file(self._temp_dir)
                self._write(self._memory[:start])
                self._memory = np.empty(0, np.float32)
            if len(self._memory) < size:
                self._memory = np.empty(size, np.float32)
            yield self._memory[:size].reshape(rows, self.words)
            self._write(self._memory[:size])
        self.rows += rows

    def _write(self, words: Floats) -> None:
        assert self._file
        try:
            unwritten = words.data.cast("B")
            while unwritten:
                unwritten = unwritten[os.write(self._file.fileno(), unwritten[: 1 << 26]) :]
        except OSError as error:
            raise DataError(
                f"cannot write the scratch file in {self._temp_dir or machine.scratch_folder()}: {error.strerror}."
                " Set --temp-dir to a folder with more room, or raise --memory."
            ) from None

    def read(self, first_rows: Ints, page_rows: int) -> tuple[Floats, Ints2]:
        """The pages that start at these rows: an array that holds them, and each one's start and end in it."""
        pages = np.stack([first_rows, np.minimum(first_rows + page_rows, self.rows)], axis=1) * self.words
        if self._file is None:
            return self._memory, pages
        sizes = pages[:, 1] - pages[:, 0]
        ends = np.cumsum(sizes)
        records = np.empty(ends[-1] + SLACK, np.float32)
        for source, size, end in zip(pages[:, 0].tolist(), sizes.tolist(), ends.tolist(), strict=True):
            os.preadv(self._file.fileno(), [records[end - size : end].data], 4 * source)
        return records, np.stack([ends - sizes, ends], axis=1)

    def close(self) -> None:
        self._memory = np.empty(0, np.float32)
        if self._file:
            self._file.close()
