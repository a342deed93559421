"""Parquet files, streamed in memory that depends on neither the rows in a group nor the number of columns.

Worker threads each decode whole row groups, if those are small or many. Other groups are decoded in turn, a batch at a
time, with their columns shared out among Arrow's threads.
"""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, groupby, repeat
from typing import NamedTuple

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
NARROW_BAND = 32  # columns open at once, which stay within MIN_OPEN_BYTES
MIN_OPEN_BYTES = 80 << 20  # whatever the budget: narrower bands would cost more time than they save memory
SMALL_TABLE_BYTES = 4 << 20  # decoded in one go, on a worker thread
SMALL_GROUP_BYTES = 1 << 18  # decoded sooner than threads wake
MOST_BATCHES = 4  # that a worker may decode in one go; DuckDB and Polars write groups of up to so many
BAND_BATCHES = 8  # that a band decodes in one go


class Group(NamedTuple):
    file: "ParquetReader"
    number: int


class ParquetReader(ColumnarReader):
    @staticmethod
    def recognises(file: File) -> bool:
        start = file.raw.peek()
        return start == b"PAR1" or bool(start and file.source.path.lower().endswith((".parquet", ".pq")))

    def __init__(self, file: File) -> None:
        from sgdcli.read.formats.row_groups import RowGroups  # an import that text files can do without

        self.source, self.reading, self.raw = file.source, file.reading, file.raw
        self._threads, self._is_first = arrow_threads(file.reading), file.before is None
        self.stored = RowGroups(file.raw.random_access(), file.source.remote)
        self.groups, self.schema = self.stored.groups, self.stored.schema
        self._kept: Columns = {}  # see `_keep`
        self._with_workers = False
        if len(self.schema) > VERY_MANY_COLUMNS:
            keep_no_freed_memory()
        sizes = [group.num_rows for group in self.groups]
        super().__init__(file.source, self.schema, sizes, file.reading, file.expected, file.before)

    def close(self) -> None:
        self._kept = {}
        if not self._with_workers:  # or it closes when the last of them lets go
            self.stored.handle.close()

    def pieces(self, names: Sequence[str], numbers: Mapping[str, str | None]) -> Iterator[Piece | None]:
        roots, strings, *_ = self._chosen(names)
        own = [index for index in self.own_groups if self.groups[index].num_rows]
        row_bytes, most_rows = max(self._row_bytes(names), 64), max(map(self._rows_in, own), default=0)
        are_many = (
            len(own) >= 2 * self.reading.cores > 2
            and most_rows * row_bytes <= self.reading.batch_bytes
            and most_rows <= MOST_BATCHES * self._batch_rows(names)
        )
        is_narrow = len(roots) * DECODER_BYTES <= MIN_OPEN_BYTES
        if not (roots and is_narrow and (are_many or most_rows * row_bytes <= SMALL_TABLE_BYTES)) or self._kept:
            yield from super().pieces(names, numbers)
            return
        self._with_workers = True
        for index in own:
            size = self._rows_in(index) * row_bytes
            # Spelled out, the strings of small groups that are joined could be any size.
            coded = strings if size <= SMALL_TABLE_BYTES else self.stored.few_valued(index, strings)
            kind = (
                (self.schema, self.names, coded) if self.is_flat else None
            )  # two dictionaries' codes might not fit one type
            yield Piece(partial(self._read_whole, names, coded), Group(self, index), kind, size)

    def _rows_in(self, group: int) -> int:
        return self.tops[group + 1] - self.tops[group]

    def _read_whole(self, names: Sequence[str], coded: Sequence[str], groups: Sequence[Group]) -> Chunk:
        """Of files that have this one's columns."""
        roots, tables = self._chosen(names).roots, []
        for file, own in groupby(groups, lambda group: group.file):
            with read_errors(file.label):
                numbers = [group.number for group in own]
                try:
                    tables.append(file.stored.table(numbers, roots, coded, self.is_flat))
                finally:
                    file.check_unchanged()
            file._check_rows(tables[-1].num_rows, sum(map(file._rows_in, numbers)))
        table = pa.concat_tables(tables)
        tops = [0, *accumulate(file._rows_in(number) for file, number in groups)]

        def locate(row: int) -> str:
            file, number = groups[place := bisect_right(tops, row) - 1]
            return f"{file.label}, row {file.tops[number] + row - tops[place] + 1}"

        chunk = self._chunk(dict(zip(roots, map(arrays.whole, table.columns), strict=True)), names, 0, table.num_rows)
        size = sum(file.starts[number + 1] - file.starts[number] for file, number in groups)
        return replace(chunk, locate=locate, size=size)

    def _check_rows(self, found: int, promised: int) -> None:
        if found != promised:
            raise DataError(f"{self.label} is damaged: it has {found:,} rows where it promises {promised:,}")

    def _batches(self, group: int, roots: list[str], rows: int, coded: Sequence[str] = ()) -> Iterator[pa.RecordBatch]:
        threads = self._threads and self.groups[group].total_byte_size > SMALL_GROUP_BYTES
        return self.stored.batches(group, roots, rows, threads, coded)

    def _of_band(
        self, group: int, band: list[str], rows: int, bands: int, coded: Sequence[str]
    ) -> Iterator[pa.RecordBatch]:
        """Each call to the decoder costs some time per column, so a narrow band decodes several batches at once."""
        for whole in self._batches(group, band, rows * min(bands, BAND_BATCHES), coded):
            yield from (whole.slice(start, rows) for start in range(0, whole.num_rows, rows))

    def _bands(self, roots: list[str], group: int) -> list[list[str]]:
        """The columns: all together if the budget lets them all be open, and else in narrow sets."""
        stored = self.groups[group].total_byte_size // len(self.schema)
        column_bytes = min(OPEN_COLUMN_BYTES, 2 * stored + DECODER_BYTES)
        if len(roots) * column_bytes <= max(MIN_OPEN_BYTES, self.reading.budget // 4):
            return [roots]
        return _in_sets(roots, MIN_OPEN_BYTES // column_bytes)

    def _keep(self, roots: list[str]) -> None:
        """The first group of the input has the budget nearly to itself. If it is wide, its numbers are decoded whole.

        That spares a scratch file, and a survey would have to decompress most of their pages anyway.
        """
        if self._kept or not self._is_first or self.own_groups[:1] != [0] or len(self._bands(roots, 0)) == 1:
            return
        types = {name: self.schema.field(name).type for name in roots}
        rows, numbers = self._rows_in(0), [name for name in roots if types[name] in arrays.DTYPES]
        if 0 < rows * sum(types[name].byte_width for name in numbers) <= self.reading.budget // 2:
            for band in _in_sets(numbers, NARROW_BAND):
                batch = next(self._batches(0, band, rows), None)
                self._check_rows(batch.num_rows if batch else 0, rows)
                self._kept.update(_columns([batch]))

    def _first(self, roots: list[str], rows: int) -> Columns:
        if len(roots) > NARROW_BAND:
            self._keep(roots)
        pieces: dict[str, list[pa.Array]] = {name: [] for name in roots}
        for index, group in enumerate(self.groups):
            if rows <= 0 or not group.num_rows:
                continue
            kept = {} if index else self._kept
            for name in pieces.keys() & kept.keys():
                pieces[name].append(pa.concat_arrays([kept[name][:rows]]))  # a copy, so that the rest can be freed
            for band in _in_sets([name for name in roots if name not in kept], NARROW_BAND):
                batch = next(self._batches(index, band, rows), None)
                for name in band:
                    pieces[name] += [] if batch is None else [batch[name]]
            rows -= group.num_rows
        return {name: arrays.whole(pa.chunked_array(pieces[name], self.schema.field(name).type)) for name in roots}

    def _row_bytes(self, names: Sequence[str]) -> int:
        stored = max((group.total_byte_size // group.num_rows for group in self.groups if group.num_rows), default=0)
        return max(super()._row_bytes(names), stored)

    def _all(self, roots: list[str], batch_rows: int) -> Iterator[tuple[int, Columns]]:
        self._keep(roots)
        strings = [name for name in roots if self.schema.field(name).type == pa.string()]
        for index in filter(self._rows_in, self.own_groups):
            kept, self._kept = {name: self._kept[name] for name in roots if name in self._kept}, {}
            others, done, total = [name for name in roots if name not in kept], 0, self._rows_in(index)
            coded = self.stored.few_valued(index, strings) if total >= 10_000 else []
            bands = self._bands(others, index)
            decoded = (self._of_band(index, band, batch_rows, len(bands), coded) for band in bands)  # one at a time
            pieces: Iterator[list[pa.RecordBatch]]
            if kept and not others:
                pieces = repeat([], -(-total // batch_rows))
            else:
                pieces = across_bands(decoded, self.reading) if len(bands) > 1 else ([each] for each in next(decoded))
            for batches in pieces:
                rows = batches[0].num_rows if batches else min(batch_rows, total - done)
                self._check_rows(max(done + rows, total), total)
                yield rows, _columns(batches) | {name: column.slice(done, rows) for name, column in kept.items()}
                done += rows
            self._check_rows(done, total)


def _in_sets(roots: list[str], count: int) -> list[list[str]]:
    return [roots[start : start + count] for start in range(0, len(roots), count)]


def _columns(bands: Sequence[pa.RecordBatch]) -> Columns:
    return {name: column for band in bands for name, column in zip(band.schema.names, band.columns, strict=True)}
