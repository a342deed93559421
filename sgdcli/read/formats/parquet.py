"""Parquet files, streamed in memory that depends on neither the rows in a group nor the number of columns."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any

import pyarrow as pa

from sgdcli.errors import DataError
from sgdcli.read import arrays
from sgdcli.read.batch import Chunk, Columns, Piece
from sgdcli.read.formats.bands import across_bands
from sgdcli.read.formats.columnar import ColumnarReader
from sgdcli.read.formats.reader import File
from sgdcli.read.origins.paths import read_errors
from sgdcli.read.process import arrow_threads, keep_no_freed_memory

OPEN_COLUMN_BYTES = 2 << 20  # a page and a dictionary
DECODER_BYTES = 48 << 10  # of an open column, however small its pages
VERY_MANY_COLUMNS = 20_000  # whose decoders and descriptions alone take hundreds of megabytes
SURVEY_COLUMNS = 32  # open at once, which keeps a survey within MIN_OPEN_BYTES
MIN_OPEN_BYTES = 80 << 20  # whatever the budget: narrower bands would cost more time than they save memory
SMALL_TABLE_BYTES = 4 << 20  # decoded in one go, on a worker thread
SMALL_GROUP_BYTES = 1 << 18  # decoded sooner than threads wake
SMALL_DICTIONARY_BYTES = 1 << 18  # compressed; writers give up on a dictionary at 1 MB of plain text


class ParquetReader(ColumnarReader):
    @staticmethod
    def recognises(file: File) -> bool:
        start = file.raw.peek()
        return start == b"PAR1" or bool(start and file.source.path.lower().endswith((".parquet", ".pq")))

    def __init__(self, file: File) -> None:
        self.source, self.reading, self.raw = file.source, file.reading, file.raw
        self._threads, self.handle = arrow_threads(file.reading), file.raw.random_access()
        self.file, self._in_memory = self._reader(), isinstance(self.handle, pa.BufferReader)
        metadata, self.schema = self.file.metadata, self.file.schema_arrow
        self.groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
        if len(self.schema) > VERY_MANY_COLUMNS:
            keep_no_freed_memory()
        sizes = [group.num_rows for group in self.groups]
        super().__init__(file.source, self.schema, sizes, file.reading, file.expected)

    def close(self) -> None:
        if not self._in_memory:  # a worker may have yet to decode it
            self.handle.close()

    def pieces(self, names: Sequence[str], numbers: Mapping[str, str | None]) -> Iterator[Piece | None]:
        roots = self._roots(names)
        size = self.rows * max(self._row_bytes(roots), 64)
        if self._in_memory and not self.source.part and roots and 0 < size <= SMALL_TABLE_BYTES:
            # The codes of two files' dictionaries might not fit one type.
            plain = not any(stored.num_fields or pa.types.is_dictionary(stored) for stored in self.types.values())
            yield Piece(partial(self._read_small, names), self, (self.schema, self.names) if plain else None, size)
        else:
            yield from super().pieces(names, numbers)

    def _read_small(self, names: Sequence[str], files: Sequence["ParquetReader"]) -> Chunk:
        """Whole files that have this one's columns. Strings stay dictionaries: spelled out, they could be any size."""
        roots, tables = self._roots(names), []
        strings = [name for name in roots if self.schema.field(name).type == pa.string()]
        for file in files:
            with read_errors(file.label):
                reader = file._reader(metadata=file.file.metadata, read_dictionary=strings) if strings else file.file
                tables.append(_checked(reader.read(roots, use_threads=False)))
            file._check_rows(tables[-1].num_rows, file.rows)
        table = pa.concat_tables(tables)
        tops = [0, *accumulate(file.rows for file in files)]

        def locate(row: int) -> str:
            place = bisect_right(tops, row) - 1
            return f"{files[place].label}, row {row - tops[place] + 1}"

        chunk = self._chunk({name: arrays.whole(table[name]) for name in roots}, names, 0, table.num_rows)
        return replace(chunk, locate=locate, size=sum(file.source.bytes for file in files))

    def _check_rows(self, found: int, promised: int) -> None:
        if found != promised:
            raise DataError(f"{self.label} is damaged: it has {found:,} rows where it promises {promised:,}")

    def _reader(self, **options: object) -> Any:
        from pyarrow.parquet import ParquetFile  # a slow import that text files can do without

        return ParquetFile(
            self.handle,
            pre_buffer=False,  # or Arrow reads a whole row group ahead
            buffer_size=1 << 20 if self.source.remote else 1 << 16,
            coerce_int96_timestamp_unit="us",
            page_checksum_verification=True,
            **options,
        )

    def _batches(self, group: int, roots: list[str], rows: int) -> Iterator[pa.RecordBatch]:
        """A row group can only be read from its start, so the threads share out its columns."""
        threads = self._threads and self.groups[group].total_byte_size > SMALL_GROUP_BYTES
        return map(_checked, self.file.iter_batches(rows, [group], roots, use_threads=threads))

    def _bands(self, roots: list[str], group: int) -> list[list[str]]:
        """The columns: all together if the budget lets them all be open, and else in narrow sets."""
        stored = self.groups[group].total_byte_size // len(self.schema)
        column_bytes = min(OPEN_COLUMN_BYTES, 2 * stored + DECODER_BYTES)
        if len(roots) * column_bytes <= max(MIN_OPEN_BYTES, self.reading.budget // 4):
            return [roots]
        count = MIN_OPEN_BYTES // column_bytes
        return [roots[start : start + count] for start in range(0, len(roots), count)]

    def _first(self, roots: list[str], rows: int) -> Columns:
        pieces: dict[str, list[pa.Array]] = {name: [] for name in roots}
        for index, group in enumerate(self.groups):
            if rows <= 0 or not group.num_rows:
                continue
            for start in range(0, len(roots), SURVEY_COLUMNS):
                band = roots[start : start + SURVEY_COLUMNS]
                batch = next(self._batches(index, band, rows), None)
                for name in band:
                    pieces[name] += [] if batch is None else [batch[name]]
            rows -= group.num_rows
        return {name: arrays.whole(pa.chunked_array(pieces[name], self.schema.field(name).type)) for name in roots}

    def _row_bytes(self, roots: list[str]) -> int:
        stored = max((group.total_byte_size // group.num_rows for group in self.groups if group.num_rows), default=0)
        return max(super()._row_bytes(roots), stored)

    def _all(self, roots: list[str], batch_rows: int) -> Iterator[tuple[int, Columns]]:
        strings = {name for name in roots if self.types[name] == pa.string()}
        dictionaries: list[str] = []
        for index in self.own_groups:
            group, bands, rows = self.groups[index], self._bands(roots, index), 0
            if not group.num_rows:
                continue
            if (few_valued := _few_valued(group, strings)) != dictionaries:
                dictionaries = few_valued
                self.file = self._reader(metadata=self.file.metadata, read_dictionary=dictionaries)
            if len(bands) > 1:
                pieces = across_bands((self._batches(index, band, batch_rows) for band in bands), self.reading)
            else:
                pieces = ([batch] for batch in self._batches(index, roots, batch_rows))
            for batches in pieces:
                rows += batches[0].num_rows
                columns = (zip(batch.schema.names, batch.columns, strict=True) for batch in batches)
                yield batches[0].num_rows, {name: column for band in columns for name, column in band}
            self._check_rows(rows, group.num_rows)


def _checked(rows: Any) -> Any:
    """Arrow does not check that the codes of a dictionary lie within it."""
    for place, stored in enumerate(rows.schema.types):
        if pa.types.is_dictionary(stored):
            rows.column(place).validate(full=True)
    return rows


def _few_valued(group: Any, strings: set[str]) -> list[str]:
    """Which of these columns are cheaper left as dictionaries.

    A writer that gives up on its dictionary spells out the later values. Arrow would gather all of those, so the
    column must be no larger than a dictionary and its codes can be.
    """
    if not strings or group.num_rows < 10_000:
        return []
    return [
        chunk.path_in_schema
        for chunk in map(group.column, range(group.num_columns))
        if chunk.path_in_schema in strings
        and chunk.has_dictionary_page
        and chunk.data_page_offset - chunk.dictionary_page_offset < SMALL_DICTIONARY_BYTES
        and chunk.total_uncompressed_size < 2 * (SMALL_DICTIONARY_BYTES + group.num_rows)
    ]
