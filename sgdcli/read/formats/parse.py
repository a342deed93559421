"""A slice of delimited text to columns. Arrow tries it typed, then as strings, and again after mending."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from sgdcli.errors import DataError
from sgdcli.read import arrays
from sgdcli.read.batch import Chunk, Fault
from sgdcli.read.cells import spelling
from sgdcli.read.formats.layout import Layout
from sgdcli.read.formats.records import Quoting, Record, Syntax
from sgdcli.read.formats.text import Slice, TextReader
from sgdcli.wording import counted, quoted

FEWEST_BLOCK_BYTES, BLOCK_BYTES_A_COLUMN = 1 << 19, 24 << 10  # see `_block_size`
PLAIN_BYTES = b"0123456789.-,;\t"  # nearly all that a table of numbers holds
OPEN_COLUMN_BYTES = 16 << 10  # what Arrow takes to convert a column, however few its cells
FEWEST_OPEN_COLUMNS = 2048  # whatever the budget, for the text is split into cells again for each band of them


class DelimitedParser(TextReader):
    """The half of `DelimitedReader` that runs on worker threads."""

    layout: Layout
    syntax: Syntax

    def rows(self, data: bytes, end: int, start: int = 0) -> Iterator[Record]:
        """A blank line is no row, except in a file of one column, where it is how a gap is written."""
        records, width = self.syntax.records(data, end, start=start), self.layout.width
        return (
            each for each in records if width == 1 or each.text.strip(b" \t") or len(self.syntax.fields(each)) == width
        )

    def parse(self, part: Slice, names: Sequence[str], numbers: Mapping[str, str | None]) -> Chunk:
        columns = None
        faults: list[Fault] = []
        # Where all text is in quotes, a bare NA is a gap. Arrow is told so only if need be, as it slows the other gaps.
        marks = self.layout.quotes_text and self._bare_gap.search(part.data, 0, part.end)
        if part.quoting is not Quoting.IRREGULAR and part.end:
            text = self.syntax.for_arrow(memoryview(part.data)[: part.end])
            columns = self._columns(text, names, numbers, part.quoting, bool(marks))
        if columns is None:
            mended, faults = self._mended(part)
            if not mended:
                return Chunk(0, dict.fromkeys(names, arrays.strings([])), str, part.size)
            columns = self._columns(memoryview(mended), names, numbers, Quoting.ACROSS_LINES, bool(marks))
        if columns is None:
            part.check_utf8()
            raise DataError(f"{part.where(0)} and the rows below it cannot be read as delimited text")
        by_name = dict(zip(names, columns, strict=False))
        return part.chunk(
            len(columns[0]), by_name, lambda: (row.start for row in self.rows(part.data, part.end)), faults
        )

    @cached_property
    def _bare_gap(self) -> re.Pattern[bytes]:
        return re.compile(rb"N(?:A|ULL)(?![^%b\s])" % re.escape(self.syntax.delimiter))

    def _columns(
        self, text: memoryview, names: Sequence[str], numbers: Mapping[str, str | None], quoting: Quoting, marks: bool
    ) -> list[pa.Array] | None:
        places = {name: str(place) for place, name in enumerate(self.names)}
        decimal = "," if "," in numbers.values() else "."
        floats = {name for name, mark in numbers.items() if (mark or ".") == decimal}
        gaps = [*spelling.GAPS, *self.reading.na] if floats else []
        if gaps and len(names) > FEWEST_OPEN_COLUMNS:  # for each column, Arrow builds a table that grows with them
            present = {*PLAIN_BYTES, *bytes(text).translate(None, PLAIN_BYTES)}
            gaps = [gap for gap in gaps if present.issuperset(gap.encode(errors="replace"))]
        options: dict[str, Any] = {"decimal_point": decimal, "null_values": gaps}
        if marks:
            options |= {"null_values": ["NA", "NULL"], "strings_can_be_null": True, "quoted_strings_can_be_null": False}
        for typed, lines in (floats, quoting), (set(), Quoting.ACROSS_LINES):
            types = {places[name]: pa.float64() if name in typed else pa.string() for name in names}
            with suppress(pa.ArrowInvalid):
                return self._arrow(text, types, lines, **options)
        return None

    def _arrow(
        self, text: memoryview, types: dict[str, pa.DataType], quoting: Quoting, **options: Any
    ) -> list[pa.Array]:
        types = types or {"0": pa.binary()}  # to count the rows
        quote = "" if quoting is Quoting.ABSENT else self.syntax.quote.decode()
        if text[:3] == BOM_UTF8:  # Arrow drops one, and a cell must not depend on where a slice starts
            text = memoryview(BOM_UTF8 + text)
        reading = csv.ReadOptions(
            use_threads=False,
            block_size=self._block_size(len(text), quoting),
            column_names=list(map(str, range(self.layout.width))),
        )
        parsing = csv.ParseOptions(
            delimiter=self.syntax.delimiter.decode(),
            quote_char=quote or False,
            ignore_empty_lines=self.layout.width > 1,
        )
        columns: list[pa.Array] = []
        left, most = iter(types.items()), max(FEWEST_OPEN_COLUMNS, self.reading.batch_bytes // OPEN_COLUMN_BYTES)
        while band := dict(islice(left, most)):
            # Arrow checks UTF-8 cell by cell, which is slow.
            converting = csv.ConvertOptions(column_types=band, include_columns=list(band), check_utf8=False, **options)
            table = csv.read_csv(pa.BufferReader(pa.py_buffer(text)), reading, parsing, converting)
            columns += map(arrays.whole, table.columns)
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
        texts: list[bytes | memoryview] = []
        rows, bad, reason = 0, [], ""
        for block in self.syntax.blocks(part.data, part.end):
            with suppress(pa.ArrowInvalid):
                if block.regular:
                    text = self.syntax.for_arrow(memoryview(block.regular))
                    rows += len(self._arrow(text, {}, Quoting.ACROSS_LINES)[0])
                    texts.append(text)
                    continue
            for record in self.rows(part.data, block.end, block.start):
                fields = self._fitting_fields(record)
                if fields is None:
                    bad.append(rows)
                    reason = reason or self._reason(record)
                texts.append(
                    self.syntax.delimiter.join([*(fields or ()), *[b""] * self.layout.width][: self.layout.width])
                    + b"\n"
                )
                rows += 1
        return b"".join(texts), [Fault(np.array(bad), reason)] if bad else []

    def _fitting_fields(self, record: Record) -> list[bytes] | None:
        """A row may lack, or have too many of, the empty fields at its end."""
        fields, used = self.syntax.fields(record), len(self.names)
        if record.broken:
            if self.syntax.delimiter != b"\t" or self.reading.quote or len(fields) != self.layout.width:
                return None
            return [b'"%b"' % field.replace(b'"', b'""') for field in fields]  # TSV is often written without quoting
        fits = len(fields) == self.layout.width or (len(fields) >= used and not any(map(bytes.strip, fields[used:])))
        return fields if fits or not any(map(bytes.strip, fields)) else None

    def _reason(self, record: Record) -> str:
        text = quoted(record.text.decode(errors="replace"))
        if record.broken:
            more = """; if a cell does hold several rows, set --quote '"'""" if self.syntax.width else ""
            return (
                f"a quote does not close at the end of its cell in {text}."
                f" If quotes are plain text, set --quote none{more}"
            )
        return f"{counted(len(self.syntax.fields(record)), 'field')} instead of {self.layout.width} in {text}"
