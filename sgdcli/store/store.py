"""Records and their tails: in memory while they fit, and in a scratch file once they don't."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

import numpy as np

from sgdcli.kernels.arrays import Floats, Floats2, Ints, Ints2
from sgdcli.store.layout import Layout
from sgdcli.system import machine

SLACK = 16  # `fill_dense` reads past a record: a slot for each gap indicator, and then up to a whole vector
STRIDE, STRIDES_AHEAD = 1 << 22, 3  # slots of memory that are claimed at once, and how far ahead of need
CHUNK_SLOTS = 1 << 20  # of a pass that does not shuffle


class Tape:
    """Slots that are only ever added to."""

    def __init__(self, room: int, temp_dir: str | None, slack: int = SLACK) -> None:
        self.size, self._slack = 0, slack
        self.memory = np.empty(room + slack, np.float32)  # costs nothing until it is written to
        self.file: IO[bytes] | None = None
        self._temp_dir = temp_dir
        self._claimers = ThreadPoolExecutor(2)  # it starts no thread until it has work
        self._claims: dict[int, Future[None]] = {}  # by stride

    def spill(self) -> None:
        self.file = machine.scratch_file(self._temp_dir)
        self.write(self.memory[: self.size], 0)
        self.memory = np.empty(0, np.float32)

    def whole(self) -> Floats:
        if self.file and self.size:
            return np.asarray(np.memmap(self.file, np.float32, "r", shape=self.size))
        return self.memory[: self.size]

    @contextmanager
    def appending(self, size: int) -> Iterator[Floats]:
        if self.file and len(self.memory) < size:
            self.memory = np.empty(size, np.float32)
        start = 0 if self.file else self.size
        if not self.file:
            self._claim(start + size)
        yield self.memory[start : start + size]
        if self.file:
            self.write(self.memory[:size], self.size)
        self.size += size

    def _claim(self, end: int) -> None:
        """Clearing fresh pages takes as long as filling them, so other threads do it ahead of need."""
        stride = end // STRIDE
        for ahead in range(stride + 1, stride + 1 + min(stride, STRIDES_AHEAD)):
            if ahead not in self._claims:
                self._claims[ahead] = self._claimers.submit(machine.claim, self.memory[ahead * STRIDE :][:STRIDE].data)
        if stride in self._claims:
            self._claims[stride].result()

    def write(self, slots: Floats, first: int) -> None:
        assert self.file
        with machine.writing_scratch(self._temp_dir):
            unwritten, at = slots.view(np.uint8).data, 4 * first
            while unwritten:
                unwritten = unwritten[(written := os.pwrite(self.file.fileno(), unwritten[: 1 << 26], at)) :]
                at += written

    def read(self, spans: Ints2) -> tuple[Floats, Ints2]:
        """An array that holds these spans, and where each starts and ends in it."""
        if not self.file:
            return self.memory, spans
        sizes = spans[:, 1] - spans[:, 0]
        ends = np.cumsum(sizes)
        slots = np.empty(ends[-1] + self._slack, np.float32)
        for source, size, end in zip(spans[:, 0].tolist(), sizes.tolist(), ends.tolist(), strict=True):
            os.preadv(self.file.fileno(), [slots[end - size : end].data], 4 * source)
        return slots, np.stack([ends - sizes, ends], axis=1)

    def close(self) -> None:
        self._claimers.shutdown(cancel_futures=True)
        self.memory = np.empty(0, np.float32)
        if self.file:
            self.file.close()


class Pages(NamedTuple):
    records: Floats
    spans: Ints2  # each page's start and end in `records`
    tails: Floats


class Packed(NamedTuple):
    """Rows as plain arrays, to send to another store."""

    records: Floats2
    tails: Floats  # end to end, in the records' order


def room_in(budget: int) -> int:
    """The slots that rows may take of so many bytes. The rest is for reading and for the libraries."""
    budget = min(budget, machine.memory())
    return max(budget // 4, budget - (640 << 20)) // 4


class Store:
    def __init__(self, layout: Layout, budget: int, temp_dir: str | None, room: int | None = None) -> None:
        """`room`, in slots, takes the place of the budget."""
        self.layout, self.slots, self._temp_dir = layout, layout.slots, temp_dir
        self.rows, self.room = 0, room_in(budget) if room is None else room
        self._records = Tape(self.room, temp_dir, self.slots + SLACK)
        self._tails = Tape(self.room if layout.tail else 0, temp_dir)

    @classmethod
    def with_room(cls, layout: Layout, room: int, temp_dir: str | None, parts: Sequence[Packed] = ()) -> "Store":
        store = cls(layout, 0, temp_dir, room)
        for part in parts:
            store.append(part)
        return store

    @classmethod
    def of(cls, parts: Sequence[Packed], layout: Layout) -> "Store":
        """In memory, with no room to spare."""
        return cls.with_room(layout, sum(part.records.size + part.tails.size for part in parts), None, parts)

    def __reduce__(self) -> tuple[Any, ...]:
        rows = Packed(self._records.whole().reshape(-1, self.slots), self._tails.whole())
        return Store.with_room, (self.layout, self.room, self._temp_dir, [rows])

    @property
    def size(self) -> int:
        """In slots."""
        return self._records.size + self._tails.size

    @property
    def pairs(self) -> int:
        return self._tails.size // 2

    @contextmanager
    def appending(self, rows: int, tail_sizes: Ints | None) -> Iterator[tuple[Floats2, Floats]]:
        """Room for more records, and for their tails end to end, to be filled within the block."""
        tail_size = 0 if tail_sizes is None else int(tail_sizes.sum())
        if not self._records.file and self.size + rows * self.slots + tail_size > self.room:
            self._records.spill()
            if self.layout.tail:
                self._tails.spill()
        with self._records.appending(rows * self.slots) as records, self._tails.appending(tail_size) as tails:
            yield records.reshape(rows, self.slots), tails
            if tail_sizes is not None:
                starts = self._tails.size + np.cumsum(tail_sizes) - tail_sizes
                self.layout.tails(records.reshape(rows, self.slots)).T[:] = (
                    starts & 0xFFFFFFFF,
                    starts >> 32,
                    tail_sizes,
                )
        self.rows += rows

    def append(self, packed: Packed) -> None:
        rows = len(packed.records)
        sizes = self.layout.tails(packed.records)[:, 2].astype(np.int64) if self.layout.tail else None
        with self.appending(rows, sizes) as (records, tails):
            records[:], tails[:] = packed

    def packed(self, first_rows: Ints, page_rows: int = 1) -> Packed:
        """A copy of the pages that start at these rows."""
        if not len(first_rows):
            return Packed(np.empty((0, self.slots), np.float32), np.empty(0, np.float32))
        memory, spans, tails = self.read(first_rows, page_rows)
        rows = _ranges(spans[:, 0] // self.slots, (spans[:, 1] - spans[:, 0]) // self.slots)
        records = memory[: len(memory) // self.slots * self.slots].reshape(-1, self.slots).take(rows, axis=0)
        if not self.layout.tail:
            return Packed(records, np.empty(0, np.float32))
        low, high, sizes = self.layout.tails(records).astype(np.int64).T
        return Packed(records, tails[_ranges(low + (high << 32), sizes)])

    @property
    def chunk_rows(self) -> int:
        return max(CHUNK_SLOTS * self.rows // max(self.size, 1), 1)

    def packed_chunks(self) -> Iterator[Packed]:
        return (self.packed(np.array([first]), self.chunk_rows) for first in range(0, self.rows, self.chunk_rows))

    def column(self, slot: int) -> Floats:
        return np.concatenate([records[:, slot].copy() for records in self.chunks()])

    def chunks(self, writing: bool = False) -> Iterator[Floats2]:
        """All the records in turn. If `writing`, what the caller changes in them is kept."""
        size = self.chunk_rows * self.slots
        for first in range(0, self._records.size, size):
            memory, ((start, end),) = self._records.read(np.array([[first, min(first + size, self._records.size)]]))
            yield memory[start:end].reshape(-1, self.slots)
            if writing and self._records.file:
                self._records.write(memory[start:end], first)

    def rewrite(self, change: Callable[[Packed], None]) -> None:
        """Like `chunks(writing=True)`, with the tails."""
        first = 0
        for records in self.chunks(writing=True):
            size = int(self.layout.tails(records)[:, 2].sum()) if self.layout.tail else 0
            memory, ((start, end),) = self._tails.read(np.array([[first, first + size]]))
            change(Packed(records, memory[start:end]))
            if self._tails.file:
                self._tails.write(memory[start:end], first)
            first += size

    def read(self, first_rows: Ints, page_rows: int) -> Pages:
        """The pages that start at these rows."""
        wanted = np.minimum(first_rows[:, None] + (0, page_rows), self.rows) * self.slots
        records, spans = self._records.read(wanted)
        if not self._tails.file:
            return Pages(records, spans, self._tails.memory)
        # The records are copies, so they can be pointed at the copies of their tails.
        rows = spans // self.slots
        pointers = self.layout.tails(records[: spans[-1, 1]].reshape(-1, self.slots))
        starts = pointers[:, 0] + (pointers[:, 1].astype(np.int64) << 32)
        first, last = rows[:, 0], rows[:, 1] - 1
        tails, places = self._tails.read(np.stack([starts[first], starts[last] + pointers[last, 2]], axis=1))
        pointers[:, 0], pointers[:, 1] = starts + np.repeat(places[:, 0] - starts[first], last + 1 - first), 0
        return Pages(records, spans, tails)

    def close(self) -> None:
        self._records.close()
        self._tails.close()


def _ranges(starts: Ints, lengths: Ints) -> Ints:
    """The numbers of each range, end to end."""
    shifts = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    return shifts + np.arange(len(shifts))
