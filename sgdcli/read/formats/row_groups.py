"""Arrow's decoder of a Parquet file. `pyarrow.parquet` wraps it too, but is slow to import and to open a file."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import pyarrow as pa
from pyarrow import _parquet

SMALL_DICTIONARY_BYTES = 1 << 18  # compressed; writers give up on a dictionary at 1 MB of plain text


class RowGroups:
    """Where a method takes `coded`, those columns of strings are left as dictionaries."""

    def __init__(self, handle: pa.NativeFile, remote: bool) -> None:
        self.handle = handle
        self._buffer_bytes = 0 if isinstance(handle, pa.BufferReader) else 1 << 20 if remote else 1 << 16
        self._plain = self._decoder((), None)
        self._metadata, self.schema = self._plain.metadata, self._plain.schema_arrow
        self.groups = [self._metadata.row_group(index) for index in range(self._metadata.num_row_groups)]

    def batches(
        self, group: int, roots: Sequence[str], rows: int, threads: bool, coded: Sequence[str] = ()
    ) -> Iterator[pa.RecordBatch]:
        """A group can only be read from its start, so Arrow's threads share out its columns."""
        decoder = self._decoder(coded, self._metadata) if coded else self._plain
        return map(_checked, decoder.iter_batches(rows, [group], self._leaves(roots), threads))

    def table(self, groups: Sequence[int], roots: Sequence[str], coded: Sequence[str], is_flat: bool) -> pa.Table:
        """Threads may call this at once. A flat file stores no dictionaries of its own."""
        decoder = self._plain if len(self.groups) == 1 and not coded else self._decoder(coded, self._metadata)
        table = decoder.read_row_groups(groups, self._leaves(roots), False)
        return table if is_flat and not coded else _checked(table)

    def few_valued(self, group: int, strings: Sequence[str]) -> list[str]:
        """Which of these columns are cheaper left as dictionaries.

        A writer that gives up on its dictionary spells out the later values. Arrow would gather all of those, so the
        column must be no larger than a dictionary and its codes can be.
        """
        own = self.groups[group]
        return [
            name
            for name, chunk in zip(strings, map(own.column, self._leaves(strings)), strict=True)
            if chunk.has_dictionary_page
            and chunk.data_page_offset - chunk.dictionary_page_offset < SMALL_DICTIONARY_BYTES
            and chunk.total_uncompressed_size < 2 * (SMALL_DICTIONARY_BYTES + own.num_rows)
        ]

    def _decoder(self, coded: Sequence[str], metadata: Any) -> Any:
        decoder = _parquet.ParquetReader()
        decoder.open(
            self.handle,
            metadata=metadata,
            read_dictionary=self._leaves(coded) if coded else None,
            pre_buffer=False,  # or Arrow reads a whole row group ahead
            buffer_size=self._buffer_bytes,
            coerce_int96_timestamp_unit="us",
            page_checksum_verification=True,
            arrow_extensions_enabled=True,
        )
        return decoder

    def _leaves(self, roots: Sequence[str]) -> list[int]:
        """The file's own numbers for the columns that these are stored in."""
        if len(self.schema) == self._metadata.num_columns:
            return list(map(self.schema.get_field_index, roots))
        return [leaf for name in roots for leaf in self._leaves_by_root[name]]

    @cached_property
    def _leaves_by_root(self) -> dict[str, list[int]]:
        leaves: dict[str, list[int]] = {}
        for leaf, path in enumerate(self._plain.column_paths):
            leaves.setdefault(path[0], []).append(leaf)
        return leaves


def _checked(rows: Any) -> Any:
    """Arrow does not check that the codes of a dictionary lie within it."""
    for place, stored in enumerate(rows.schema.types):
        if isinstance(stored, pa.DictionaryType):
            rows.column(place).validate(full=True)
    return rows
