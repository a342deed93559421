"""A row group with too many columns to open at once: it is decoded band by band, then read across the bands."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import cache

import pyarrow as pa

from sgdcli.settings.reading import Reading
from sgdcli.system import machine


def across_bands(bands: Iterable[Iterable[pa.RecordBatch]], reading: Reading) -> Iterator[list[pa.RecordBatch]]:
    """The first batch of every band, then the second, and so on. Past a share of the budget they wait on disk."""
    with ExitStack() as closing:
        scratch = cache(lambda: closing.enter_context(machine.scratch_file(reading.temp_dir)))
        room = reading.budget // 4

        def hold(batch: pa.RecordBatch) -> Callable[[], pa.RecordBatch]:
            nonlocal room
            if room > 0 and (room := room - batch.nbytes) > 0:
                return lambda: batch
            start = scratch().tell()
            with machine.writing_scratch(reading.temp_dir), pa.ipc.new_stream(scratch(), batch.schema) as writer:
                writer.write_batch(batch)
                scratch().flush()
                size = scratch().tell() - start
            return lambda: pa.ipc.open_stream(os.pread(scratch().fileno(), size, start)).read_next_batch()

        held = [deque(map(hold, band)) for band in bands]
        while all(held):
            yield [band.popleft()() for band in held]
