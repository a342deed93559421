"""Arrow IPC: the file format, which is also Feather's, and the stream format."""

from collections.abc import Iterable, Iterator
from itertools import islice

import pyarrow as pa

from sgdcli.read import arrays
from sgdcli.read.batch import Columns
from sgdcli.read.formats.columnar import ColumnarReader
from sgdcli.read.formats.reader import File
from sgdcli.read.process import arrow_threads

STREAM_START = b"\xff" * 4
FEWEST_ROWS = 1 << 14  # smaller record batches are joined, as copying them costs less than a batch for each


class ArrowReader(ColumnarReader):
    @staticmethod
    def recognises(file: File) -> bool:
        start = file.raw.peek()
        return start == STREAM_START or (start == b"ARRO" and file.raw.peek(8) == b"ARROW1\0\0")

    def __init__(self, file: File) -> None:
        self.raw, self._is_stream = file.raw, file.raw.peek()[:4] == STREAM_START
        self._threads, self.handle = arrow_threads(file.reading), file.raw.random_access()
        self.schema = self._open([]).schema
        sizes = [batch.num_rows for batch in self._batches(self.schema.names[:1], None)]
        super().__init__(file.source, self.schema, sizes, file.reading, file.expected)

    def close(self) -> None:
        self.handle.close()

    def _open(self, fields: list[int]) -> pa.ipc.RecordBatchFileReader | pa.ipc.RecordBatchStreamReader:
        self.handle.seek(0)
        options = pa.ipc.IpcReadOptions(use_threads=self._threads, included_fields=fields)
        return (pa.ipc.open_stream if self._is_stream else pa.ipc.open_file)(self.handle, options=options)

    def _batches(self, roots: list[str], groups: list[int] | None) -> Iterator[pa.RecordBatch]:
        """Some of the columns of some record batches, or of all."""
        wanted = set(roots or self.schema.names[:1])
        reader = self._open([place for place, name in enumerate(self.schema.names) if name in wanted])
        batches: Iterable[pa.RecordBatch]
        if not self._is_stream:
            batches = map(reader.get_batch, range(reader.num_record_batches) if groups is None else groups)
        else:
            batches = reader if groups is None else islice(reader, min(groups, default=0), max(groups, default=-1) + 1)
        for batch in batches:
            batch.validate(full=True)  # Arrow takes the file's word for its offsets and codes
            yield batch

    def _tables(self, roots: list[str], groups: list[int] | None, fewest_rows: int) -> Iterator[pa.Table]:
        waiting, rows = [], 0
        for batch in self._batches(roots, groups):
            waiting.append(batch)
            if (rows := rows + batch.num_rows) >= fewest_rows:
                yield pa.Table.from_batches(waiting)
                waiting, rows = [], 0
        if rows:
            yield pa.Table.from_batches(waiting)

    def _first(self, roots: list[str], rows: int) -> Columns:
        table = next(self._tables(roots, None, rows), None)
        if table is None:
            return {name: pa.nulls(0, self.schema.field(name).type) for name in roots}
        return {name: arrays.whole(table[name][:rows]) for name in roots}

    def _all(self, roots: list[str], batch_rows: int) -> Iterator[tuple[int, Columns]]:
        for table in self._tables(roots, self.own_groups, min(batch_rows, FEWEST_ROWS)):
            for start in range(0, table.num_rows, batch_rows):
                part = table.slice(start, batch_rows)
                yield part.num_rows, {name: arrays.whole(part[name]) for name in roots}
