"""Tables out: CSV, JSON Lines or Parquet. Rendering needs no state, so it runs on the worker threads."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa

from sgdcli.errors import DataError
from sgdcli.kernels.compiler.native import address_of
from sgdcli.kernels.lines import NUMBER_BYTES, POWERS, QUARTETS, write_lines
from sgdcli.read import arrays
from sgdcli.read.arrays import doubles_of
from sgdcli.read.cells.convert import Style, filled_cells
from sgdcli.settings.reading import Reading
from sgdcli.terms.views import Texts
from sgdcli.wording import printable, quoted

FORMATS = {".parquet": "parquet", ".pq": "parquet", ".jsonl": "jsonl", ".ndjson": "jsonl", ".tsv": "tsv"}
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
ROW_GROUP_BYTES = 32 << 20
JSON_NUMBER = r"^-?(0|[1-9]\d{0,14})(\.\d+)?([eE][-+]?\d{1,2})?$"  # a longer one is a code, which a float would round


def format_of(path: str | None, format: str | None = None) -> str:
    name = Path((path or "").lower())
    return format or FORMATS.get((Path(name.stem) if name.suffix in COMPRESSIONS else name).suffix, "csv")


def inert(name: str) -> str:
    """So that a spreadsheet does not take it for a formula, nor a terminal for a command."""
    return ("'" if name.lstrip().startswith(("=", "+", "-", "@")) else "") + printable(name)


class TableWriter:
    """`render` each batch of columns, then hand the results to `write_all` in order.

    The first `verbatim` columns are the user's own: they keep every digit. `numbers` has the places of those that
    hold numbers, perhaps as text, and how they are written.
    """

    def __init__(
        self,
        names: Sequence[str],
        path: str | None,
        format: str | None = None,
        verbatim: int = 0,
        numbers: Mapping[int, Style] = {},
    ) -> None:
        self.format, self._compression = format_of(path, format), COMPRESSIONS.get(Path(path or "").suffix.lower())
        self.names, self._verbatim, self._numbers = list(names), verbatim, numbers
        if self.format == "jsonl":
            glue = [("," if place else "{") + json.dumps(name) + ":" for place, name in enumerate(names)]
            self._glue = Texts.from_strings([*glue, "}\n", "null"])
        else:
            self._separator = "\t" if self.format == "tsv" else ","
            self._glue = Texts.from_strings(["", *self._separator * (len(names) - 1), "\n", ""])

    def render(self, columns: Sequence[pa.Array]) -> Any:
        if self.format == "parquet":
            plain = [each if place < self._verbatim else arrays.decoded(each) for place, each in enumerate(columns)]
            return pa.RecordBatch.from_arrays(plain, self.names)
        cells = [
            doubles_of(column) if place >= self._verbatim and column.type == pa.float64() else self._kept(place, column)
            for place, column in enumerate(columns)
        ]
        if len(cells) == 1 and columns[0].null_count and self.format != "jsonl":  # readers skip blank lines
            gaps = arrays.true_at(arrays.call("is_null", columns[0]))
            runs = zip(np.append(0, gaps + 1).tolist(), [*gaps.tolist(), len(columns[0])], strict=True)
            return b'""\n'.join(self.render([columns[0][start:end]]) if start < end else b"" for start, end in runs)
        return self._lines(cells, len(columns[0]))

    def _lines(self, cells: Sequence[Texts | np.ndarray], rows: int) -> memoryview:
        table, size = np.zeros((len(cells), 3), np.int64), rows * len(self._glue.text) + NUMBER_BYTES
        for place, cell in enumerate(cells):
            if isinstance(cell, Texts):
                table[place] = [address_of(part) for part in cell]
                size += 2 * (int(cell.ends.sum() - cell.starts.sum()) + rows + 1)
            else:
                table[place, 0] = address_of(cell)
                size += 24 * rows
        out = np.empty(size, np.uint8)
        separator = 0 if self.format == "jsonl" else ord(self._separator)
        glue_ends = np.append(0, self._glue.ends)
        length = write_lines(table, rows, self._glue.text, glue_ends, separator, POWERS, QUARTETS, address_of(out))
        return out[: int(length)].data

    def _kept(self, place: int, column: pa.Array) -> Texts:
        if place in self._numbers and arrays.is_string((column := arrays.decoded(column)).type):
            return _json_numbers(arrays.cast(column, pa.string()), self._numbers[place])
        return self._texts(column)

    def _texts(self, column: pa.Array) -> Texts:
        if pa.types.is_dictionary(column.type) and len(column.dictionary) <= len(column):
            values = pa.concat_arrays([column.dictionary, pa.nulls(1, column.dictionary.type)])
            return self._texts(values).at(column.indices)
        column = arrays.decoded(column)
        if self.format == "jsonl" and (column.null_count or not pa.types.is_integer(column.type)):
            return Texts.from_strings([_json(value) for value in column.to_pylist()])
        try:
            return Texts.of(arrays.as_text(column))
        except pa.ArrowException:  # lists, structs and bytes
            return Texts.from_strings(["" if value is None else _json(value) for value in column.to_pylist()])

    def write_all(self, rendered: Iterable[Any], file: IO[bytes], empty: Sequence[pa.Array]) -> None:
        """`empty` gives the columns' types, should there be no rows."""
        if self.format == "parquet":
            self._write_parquet(rendered, file, empty)
            return
        if on_screen := file.isatty():
            rendered = map(_for_a_terminal, rendered)
        with ExitStack() as stack:
            if self._compression:
                file = stack.enter_context(pa.CompressedOutputStream(_Unclosed(file), self._compression))
            # Nothing is written until the first rows have been read without a fault.
            header = b"" if self.format == "jsonl" else self._lines([Texts.from_strings([n]) for n in self.names], 1)
            header = _for_a_terminal(header) if on_screen else header
            for text in rendered:
                file.write(header)
                file.write(text)
                file.flush()
                header = b""
            file.write(header)
            file.flush()

    def _write_parquet(self, batches: Iterable[pa.RecordBatch], file: IO[bytes], empty: Sequence[pa.Array]) -> None:
        import pyarrow.parquet as pq

        with ExitStack() as stack:
            writer, waiting, size = None, [], 0
            for batch in batches:
                if writer is None:
                    plain = [field.name for field in batch.schema if not pa.types.is_floating(field.type)]
                    writer = stack.enter_context(pq.ParquetWriter(file, batch.schema, use_dictionary=plain))
                waiting.append(batch if batch.schema == writer.schema else _recast(batch, writer.schema))
                size += batch.nbytes
                if size > ROW_GROUP_BYTES:
                    writer.write_table(pa.Table.from_batches(waiting))
                    waiting, size = [], 0
            if writer is None:
                pq.write_table(pa.Table.from_batches([self.render(empty)]), file)
            elif waiting:
                writer.write_table(pa.Table.from_batches(waiting))


def _recast(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    try:
        return batch.cast(schema)
    except pa.ArrowException:
        name = next(field.name for field, first in zip(batch.schema, schema, strict=True) if field != first)
        raise DataError(f"the files differ in the type of column {quoted(name)}; write CSV instead") from None


def _json(value: Any) -> str:
    if isinstance(value, float) and not np.isfinite(value):
        return "null"
    return json.dumps(value, ensure_ascii=False, default=str)


def _json_numbers(column: pa.Array, style: Style) -> Texts:
    """Each keeps its digits. A gap is null, and any other cell, such as 007 or $5, stays text."""
    cells = filled_cells(column, Reading())
    if style.decimal == ",":
        cells = arrays.replaced(arrays.replaced(cells, r"\.(\d{3})", r"\1"), ",", ".")
    others = arrays.call("invert", arrays.matches(cells, JSON_NUMBER))
    if others.true_count:
        texts = map(_json, arrays.call("filter", column, others).to_pylist())
        cells = arrays.call("replace_with_mask", cells, others, arrays.strings(list(texts)))
    return Texts.of(arrays.call("coalesce", cells, arrays.strings(["null"])[0]))


def _for_a_terminal(text: bytes | memoryview) -> bytes:
    """A label or a kept cell must not command it."""
    lines = bytes(text).decode(errors="backslashreplace").split("\n")
    return "\n".join("\t".join(map(printable, line.split("\t"))) for line in lines).encode()


class _Unclosed:
    """Keeps a compressor from closing the file that it writes to."""

    closed = False

    def __init__(self, file: IO[bytes]) -> None:
        self.write, self.flush, self.close = file.write, file.flush, file.flush
