"""A slice of delimited text to columns. Arrow tries it typed, then as strings, and last after mending."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np
import pyarrow as pa
from pyarrow import csv

from sgdcli.errors import DataError
from sgdcli.read import arrays, spelling
from sgdcli.read.batch import Chunk, Fault
from sgdcli.read.layout import Layout
from sgdcli.read.records import Record, count_lines
from sgdcli.wording import counted, quoted


@dataclass(frozen=True)
class Slice:
    """Whole rows: `data[:end]`, which spares a copy."""

    data: bytes
    end: int
    line: int  # of its first byte
    regular: bool  # in its quoting
    size: int = 0


class Parser:
    """Holds nothing that changes, so threads share it."""

    def __init__(self, layout: Layout, label: str, na: Sequence[str]) -> None:
        self.layout, self.syntax, self.label = layout, layout.syntax, label
        self._gaps = [*spelling.GAPS, *na]
        self._places = {name: str(place) for place, name in enumerate(layout.names)}

    def rows(self, piece: Slice) -> Iterator[Record]:
        """A blank line is no row, except in a file of one column, where it is how a gap is written."""
        records = self.syntax.records(piece.data, piece.end)
        return (
            record for record in records if self.layout.width == 1 or record.text.strip(b" \t") or self._full(record)
        )

    def _full(self, record: Record) -> bool:
        return record.text.count(self.syntax.delimiter) == self.layout.width - 1

    def _where(self, piece: Slice, offset: int) -> str:
        return f"{self.label}, line {piece.line + count_lines(piece.data, offset)}"

    def _locate(self, piece: Slice, row: int) -> str:
        return self._where(piece, next(islice(self.rows(piece), row, None)).start)

    def parse(self, piece: Slice, names: Sequence[str], numbers: Mapping[str, str | None]) -> Chunk:
        table = None
        faults: list[Fault] = []
        if piece.regular and piece.end:
            for typed in [numbers, {}] if numbers else [{}]:
                with suppress(pa.ArrowInvalid):
                    table = self._arrow(memoryview(piece.data)[: piece.end], names, typed)
                    break
        if table is None:
            text, faults = self._mended(piece)
            if not text:
                return Chunk(0, dict.fromkeys(names, arrays.strings([])), str, piece.size)
            try:
                table = self._arrow(memoryview(text), names, {})
            except pa.ArrowInvalid:
                self._check_utf8(piece)
                raise
        columns = {name: arrays.whole(column) for name, column in zip(names, table.columns, strict=False)}
        return Chunk(table.num_rows, columns, partial(self._locate, piece), piece.size, faults)

    def _arrow(self, text: memoryview, names: Sequence[str], numbers: Mapping[str, str | None]) -> pa.Table:
        decimal = "," if "," in numbers.values() else "."
        floats = {name for name, mark in numbers.items() if (mark or ".") == decimal}
        types = {self._places[name]: pa.float64() if name in floats else pa.string() for name in names}
        types = types or {"0": pa.binary()}  # to count the rows
        return csv.read_csv(
            pa.BufferReader(pa.py_buffer(text)),
            csv.ReadOptions(
                use_threads=False, block_size=len(text) + 1, column_names=list(map(str, range(self.layout.width)))
            ),
            csv.ParseOptions(
                delimiter=self.syntax.delimiter.decode(),
                quote_char=self.syntax.quote.decode() or False,
                ignore_empty_lines=self.layout.width > 1,
            ),
            csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=self._gaps,
                decimal_point=decimal,
            ),
        )

    def _mended(self, piece: Slice) -> tuple[bytes, list[Fault]]:
        """The slice as regular text, in which each bad row has become a row of gaps."""
        width, used, delimiter = self.layout.width, len(self.layout.names), self.syntax.delimiter
        lines, bad, reason = [], [], ""
        for row, record in enumerate(self.rows(piece)):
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

    def _check_utf8(self, piece: Slice) -> None:
        try:
            piece.data[: piece.end].decode()
        except UnicodeDecodeError as error:
            where = self._where(piece, error.start)
            raise DataError(f"{where} is not UTF-8 text. Set --encoding, such as cp1252.") from None
