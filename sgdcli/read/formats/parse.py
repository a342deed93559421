"""A slice of delimited text to columns. Arrow tries it typed, then as strings in one block, and last after mending."""

from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
from pyarrow import csv

from sgdcli.read import arrays
from sgdcli.read.batch import Chunk, Fault
from sgdcli.read.cells import spelling
from sgdcli.read.formats.layout import Layout
from sgdcli.read.formats.records import Quoting, Record, Syntax
from sgdcli.read.formats.text import Slice, TextReader
from sgdcli.wording import counted, quoted

FEWEST_BLOCK_BYTES, BLOCK_BYTES_A_COLUMN = 1 << 19, 24 << 10  # see `_block_size`


class DelimitedParser(TextReader):
    """The half of `DelimitedReader` that runs on worker threads."""

    layout: Layout
    syntax: Syntax

    def rows(self, part: Slice) -> Iterator[Record]:
        """A blank line is no row, except in a file of one column, where it is how a gap is written."""
        records = self.syntax.records(part.data, part.end)
        return (
            record for record in records if self.layout.width == 1 or record.text.strip(b" \t") or self._full(record)
        )

    def _full(self, record: Record) -> bool:
        return record.text.count(self.syntax.delimiter) == self.layout.width - 1

    def parse(self, part: Slice, names: Sequence[str], numbers: Mapping[str, str | None]) -> Chunk:
        columns = None
        faults: list[Fault] = []
        if part.quoting is not Quoting.IRREGULAR and part.end:
            for typed, quoting in (numbers, part.quoting), ({}, Quoting.ACROSS_LINES):
                with suppress(pa.ArrowInvalid):
                    columns = self._arrow(memoryview(part.data)[: part.end], names, typed, quoting)
                    break
        if columns is None:
            text, faults = self._mended(part)
            if not text:
                return Chunk(0, dict.fromkeys(names, arrays.strings([])), str, part.size)
            try:
                columns = self._arrow(memoryview(text), names, {}, Quoting.ACROSS_LINES)
            except pa.ArrowInvalid:
                part.check_utf8()
                raise
        by_name = dict(zip(names, columns, strict=False))
        return part.chunk(len(columns[0]), by_name, lambda: (row.start for row in self.rows(part)), faults)

    def _arrow(
        self, text: memoryview, names: Sequence[str], numbers: Mapping[str, str | None], quoting: Quoting
    ) -> list[pa.Array]:
        decimal = "," if "," in numbers.values() else "."
        floats = {name for name, mark in numbers.items() if (mark or ".") == decimal}
        places = {name: str(place) for place, name in enumerate(self.names)}
        types = {places[name]: pa.float64() if name in floats else pa.string() for name in names}
        types = types or {"0": pa.binary()}  # to count the rows
        quote = "" if quoting is Quoting.ABSENT else self.syntax.quote.decode()
        if text[:3] == BOM_UTF8:  # Arrow drops one, and a cell must not depend on where a slice starts
            text = memoryview(BOM_UTF8 + text)
        table = csv.read_csv(
            pa.BufferReader(pa.py_buffer(text)),
            csv.ReadOptions(
                use_threads=False,
                block_size=self._block_size(len(text), quoting),
                column_names=list(map(str, range(self.layout.width))),
            ),
            csv.ParseOptions(
                delimiter=self.syntax.delimiter.decode(),
                quote_char=quote or False,
                ignore_empty_lines=self.layout.width > 1,
            ),
            csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=[*spelling.GAPS, *self.reading.na],
                decimal_point=decimal,
                check_utf8=False,  # cell by cell, which is slow
            ),
        )
        columns = [arrays.whole(column) for column in table.columns]
        for column in columns:
            if column.type == pa.string() and arrays.text_bytes(column).min(initial=0) < 0:
                column.validate(full=True)
        return columns

    def _block_size(self, size: int, quoting: Quoting) -> int:
        """Arrow goes through a block once for each column, so a block should stay in the cache.

        It cuts blocks at line breaks, and refuses a line that is longer than a block.
        """
        cached = max(FEWEST_BLOCK_BYTES, self.layout.width * BLOCK_BYTES_A_COLUMN)
        may_cut = quoting >= Quoting.WITHIN_LINES and self.layout.width > 1
        return size // (max(size // cached, 1) if may_cut else 1) + 1

    def _mended(self, part: Slice) -> tuple[bytes, list[Fault]]:
        """The slice as regular text, in which each bad row has become a row of gaps."""
        width, used, delimiter = self.layout.width, len(self.layout.names), self.syntax.delimiter
        lines, bad, reason = [], [], ""
        for row, record in enumerate(self.rows(part)):
            fields = self.syntax.fields(record)
            fits = len(fields) == width or (len(fields) >= used and not any(map(bytes.strip, fields[used:])))
            if record.broken or not (fits or not any(map(bytes.strip, fields))):
                bad.append(row)
                reason = reason or self._reason(record, len(fields))
                fields = []
            lines.append(delimiter.join(fields[:width] + [b""] * (width - len(fields))) + b"\n")
        return b"".join(lines), [Fault(np.array(bad), reason)] if bad else []

    def _reason(self, record: Record, fields: int) -> str:
        text = quoted(record.text.decode(errors="replace"))
        if record.broken:
            more = """; if a cell does hold several rows, set --quote '"'""" if self.syntax.width else ""
            return (
                f"a quote does not close at the end of its cell in {text}."
                f" If quotes are plain text, set --quote none{more}"
            )
        return f"{counted(fields, 'field')} instead of {self.layout.width} in {text}"
