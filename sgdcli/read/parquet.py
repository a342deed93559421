"""Parquet files, streamed in memory that depends on neither the rows in a group nor the number of columns."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from sgdcli import machine
from sgdcli.errors import DataError
from sgdcli.read import arrays
from sgdcli.read.columnar import ColumnarFile, Columns
from sgdcli.read.stream import Bytes
from sgdcli.settings.reading import Reading

OPEN_COLUMN_BYTES = 2 << 20  # a page and a dictionary
MIN_OPEN_COLUMNS = 32
SMALL_DICTIONARY_BYTES = 1 << 16


class ParquetFile(ColumnarFile):
    def __init__(self, raw: Bytes, reading: Reading, expected: Sequence[str]) -> None:
        self.reading, self.source = reading, raw.source
        self.copy: IO[bytes] | None = None
        if raw.source.size is None:  # the footer comes last, so a pipe is saved first
            self.copy = machine.scratch_file(reading.temp_dir)
            with _scratch_errors():
                shutil.copyfileobj(raw, self.copy, 1 << 20)
                self.copy.flush()
        raw.close()
        self.metadata: pq.FileMetaData = None
        with self._open() as file:
            self.metadata, self.schema = file.metadata, file.schema_arrow
        self.groups = [self.metadata.row_group(index) for index in range(self.metadata.num_row_groups)]
        super().__init__(raw.source, self.schema, sum(group.num_rows for group in self.groups), reading, expected)

    def close(self) -> None:
        if self.copy:
            self.copy.close()

    @contextmanager
    def _open(self, dictionaries: Sequence[str] = ()) -> Iterator[pq.ParquetFile]:
        """Opened anew for each use, so that a survey of many small files holds no descriptors."""
        descriptor = os.dup(self.copy.fileno()) if self.copy else os.open(self.source.path, os.O_RDONLY)
        with pa.OSFile(descriptor) as file:
            yield pq.ParquetFile(
                file,
                metadata=self.metadata,
                read_dictionary=dictionaries,
                pre_buffer=False,
                buffer_size=1 << 16,
                coerce_int96_timestamp_unit="us",
                page_checksum_verification=True,
            )

    def _batches(
        self, file: pq.ParquetFile, group: int, roots: list[str], rows: int, threads: bool = True
    ) -> Iterator[pa.RecordBatch]:
        threads = threads and self.reading.cores > 1 and self.groups[group].total_byte_size > 1 << 20
        return file.iter_batches(rows, [group], roots, use_threads=threads)

    def _bands(self, roots: list[str], group: int) -> list[list[str]]:
        """The columns, in sets that can be open at once within the budget."""
        column_bytes = min(OPEN_COLUMN_BYTES, 2 * self.groups[group].total_byte_size // len(self.schema) + 1)
        count = max(MIN_OPEN_COLUMNS, self.reading.budget // column_bytes)
        return [roots[start : start + count] for start in range(0, len(roots), count)] or [[]]

    def _first(self, roots: list[str], rows: int) -> Columns:
        pieces: dict[str, list[pa.Array]] = {name: [] for name in roots}
        with self._open() as file:
            for index, group in enumerate(self.groups):
                for start in range(0, len(roots) if rows > 0 and group.num_rows else 0, MIN_OPEN_COLUMNS):
                    band = roots[start : start + MIN_OPEN_COLUMNS]
                    batch = next(self._batches(file, index, band, rows, threads=False))
                    for name in band:
                        pieces[name].append(batch[name])
                rows -= group.num_rows
        return {name: arrays.whole(pa.chunked_array(pieces[name], self.schema.field(name).type)) for name in roots}

    def _row_bytes(self, roots: list[str]) -> int:
        stored = max((group.total_byte_size // group.num_rows for group in self.groups if group.num_rows), default=0)
        return max(super()._row_bytes(roots), stored)

    def _all(self, roots: list[str], batch_rows: int) -> Iterator[tuple[int, Columns]]:
        with self._open(self._small_dictionaries(roots)) as file:
            for index, group in enumerate(self.groups):
                bands = self._bands(roots, index)
                read = self._spilled if len(bands) > 1 else self._streamed
                rows = 0
                for batches in read(file, index, bands, batch_rows) if group.num_rows else ():
                    rows += batches[0].num_rows
                    columns = (zip(batch.schema.names, batch.columns, strict=True) for batch in batches)
                    yield batches[0].num_rows, {name: column for band in columns for name, column in band}
                if rows != group.num_rows:
                    raise DataError(f"{self.label} is damaged: a row group has {rows:,} of its {group.num_rows:,} rows")

    def _streamed(
        self, file: pq.ParquetFile, group: int, bands: list[list[str]], rows: int
    ) -> Iterator[list[pa.RecordBatch]]:
        return ([batch] for batch in self._batches(file, group, bands[0], rows))

    def _spilled(
        self, file: pq.ParquetFile, group: int, bands: list[list[str]], rows: int
    ) -> Iterator[list[pa.RecordBatch]]:
        """Decodes one band of columns after another into a scratch file, then reads across the bands."""
        with machine.scratch_file(self.reading.temp_dir) as scratch:

            def spill(batch: pa.RecordBatch) -> tuple[int, int]:
                start = scratch.tell()
                with pa.ipc.new_stream(sink := pa.BufferOutputStream(), batch.schema) as writer:
                    writer.write_batch(batch)
                with _scratch_errors():
                    size = scratch.write(sink.getvalue())
                    scratch.flush()
                return size, start

            places = [[spill(batch) for batch in self._batches(file, group, band, rows)] for band in bands]
            for across in zip(*places, strict=True):
                yield [pa.ipc.open_stream(os.pread(scratch.fileno(), *place)).read_next_batch() for place in across]

    def _small_dictionaries(self, roots: list[str]) -> list[str]:
        """String columns with few values, which are cheaper left as dictionaries."""
        strings = {name for name in roots if self.types[name] == pa.string()}
        if not strings or not self.groups or self.groups[0].num_rows < 10_000:
            return []
        chunks = map(self.groups[0].column, range(self.metadata.num_columns))
        return [
            chunk.path_in_schema
            for chunk in chunks
            if chunk.path_in_schema in strings
            and chunk.has_dictionary_page
            and chunk.data_page_offset - chunk.dictionary_page_offset < SMALL_DICTIONARY_BYTES
        ]


@contextmanager
def _scratch_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DataError(f"cannot write a scratch file: {error.strerror}. Set --temp-dir.") from None
