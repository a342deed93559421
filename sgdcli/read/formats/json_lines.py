"""JSON Lines: an object on each line. A key that a row lacks is a gap, and nested keys are joined as `a.b`."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from sgdcli.errors import DataError
from sgdcli.read import arrays
from sgdcli.read.batch import Chunk, Columns, Fault
from sgdcli.read.cells.survey import common_array
from sgdcli.read.formats import nested
from sgdcli.read.formats.reader import EmptyFileError, File, matched_names
from sgdcli.read.formats.text import Origin, Slice, TextReader
from sgdcli.read.origins.lines import LINE, count_lines, line_end_after
from sgdcli.wording import quoted

ROWS = 1000  # that name the columns; a key that comes later costs a second reading
BLOCK_BYTES = 1 << 15  # around a row that Arrow refuses, so much is parsed in Python
_OBJECT = re.compile(rb'\s*\{[ \t]*(?:"[^\r\n]*)?\}[ \t]*(?:[\r\n]|\Z)')
_FILLED_LINE = re.compile(rb"\S[^\r\n]*")
_ELEMENT = re.compile(r"(.+)\[(\d+)\]")


class JsonLinesReader(TextReader):
    open_ended = True

    @staticmethod
    def recognises(file: File) -> bool:
        lines = file.lines
        while lines.may_read_on() and not _FILLED_LINE.search(lines.pending, 0, lines.end):
            lines.read()
        return bool(_OBJECT.match(lines.pending, 0, lines.end))

    def __init__(self, file: File) -> None:
        lines, self._expected, self._finds_columns = file.lines, file.expected, file.finds_columns
        self._pinned = pa.schema([])  # columns of text that Arrow would otherwise take for dates
        self._lengths: dict[str, int] = {}  # of the lists whose elements are columns
        self._note_lists(file.expected)
        lines.fill(ROWS, wait=not (file.expected or file.reading.live))
        end = max((line.end() for line in islice(LINE.finditer(lines.pending, 0, lines.end), ROWS)), default=0)
        if not _FILLED_LINE.search(lines.pending, 0, end):
            raise EmptyFileError.of(lines.label)
        top = Slice(lines.pending, end, [Origin(0, lines.label, lines.line)])
        table, faults = self._table(top, 0, end)
        if not table.num_columns and (faults or not file.expected):
            raise DataError(f"{top.where(0)}, {faults[0].reason}" if faults else f"{lines.label} has no keys")
        found = list(nested.leaves(table.schema, lambda name: arrays.whole(table[name])))
        self.names = matched_names([name for name, _ in found], file.expected, lines.label)
        self.types = {name: leaf.type for name, (_, leaf) in zip(self.names, found, strict=True)}
        self._note_lists(self.names)
        super().__init__(file)

    def _note_lists(self, names: Sequence[str]) -> None:
        lengths = {element[1]: int(element[2]) + 1 for name in names if (element := _ELEMENT.fullmatch(name))}
        self._lengths = lengths | self._lengths

    def parse(self, part: Slice, names: Sequence[str], numbers: Mapping[str, str | None]) -> Chunk:
        table = self._arrow(part.data, 0, part.end)
        tables = [(table, [])] if table is not None else [self._table(part, *block) for block in _blocks(part)]
        rows, faults, others, pieces = 0, list[Fault](), set[str](), []
        for table, own_faults in tables:
            columns, list_faults, own_others = self._columns(table, names)
            faults += [Fault(fault.rows + rows, fault.reason) for fault in [*own_faults, *list_faults]]
            others.update(own_others)
            pieces.append(columns)
            rows += table.num_rows
        columns = pieces[0] if len(pieces) == 1 else {name: _joined([each[name] for each in pieces]) for name in names}
        chunk = part.chunk(rows, columns, lambda: (row.start() for row in _rows(part.data, 0, part.end)), faults)
        return replace(chunk, others=sorted(others))

    def _columns(self, table: pa.Table, names: Sequence[str]) -> tuple[Columns, list[Fault], list[str]]:
        """The named columns, the rows whose lists are of another length, and the names of columns that are new."""
        found = list(nested.leaves(table.schema, None))
        spelled = matched_names([name for name, _ in found], self._expected, self.label)
        leaves = dict(zip(spelled, (leaf for _, leaf in found), strict=True))
        new = [name for name, leaf in leaves.items() if leaf.type != pa.null() and name not in self.types]
        for name, length in self._lengths.items():
            if (whole := leaves.get(name)) and pa.types.is_list(whole.type):
                leaves |= {f"{name}[{place}]": whole._replace(element=place, length=length) for place in range(length)}
        wanted = [(name, leaves[name]) for name in names if name in leaves]
        roots = {root: arrays.whole(table[root]) for root in {leaf.path[0] for _, leaf in wanted}}
        flat, faults = nested.flatten(roots, wanted)
        for name in names:
            if name not in flat or flat[name].type == pa.null():
                flat[name] = pa.nulls(table.num_rows, self.types.get(name, pa.null()))
        return flat, faults, [name for name in new if self._finds_columns and name not in self._lengths]

    def _arrow(self, data: bytes, start: int, end: int) -> pa.Table | None:
        """None unless each line is an object, and each key has values of one type."""
        from pyarrow.json import ParseOptions, ReadOptions, read_json  # an import that other formats can do without

        def read(pinned: Iterable[pa.Field]) -> pa.Table:
            text = pa.BufferReader(pa.py_buffer(memoryview(data)[start:end]))
            return read_json(text, ReadOptions(False, end - start + 1), ParseOptions(pa.schema(pinned)))

        if not _OBJECT.match(data, start, end):
            return None
        with suppress(pa.ArrowInvalid):
            table = read(pinned := self._pinned)
            if dates := list(_dates_as_text(table.schema)):
                self._pinned = pa.unify_schemas([pinned, pa.schema(dates)], promote_options="permissive")
                # Pinned columns come first, so these rows, which may be the ones that name the columns, pin them all.
                table = read(map(_without_dates, table.schema))
            table.validate(full=True)
            lines = count_lines(data[start:end] if start else data, end - start)
            counted = table.num_rows == lines or table.num_rows == sum(1 for _ in _rows(data, start, end))
            return table if counted and not _lost_digits(table) else None
        return None

    def _table(self, part: Slice, start: int, end: int) -> tuple[pa.Table, list[Fault]]:
        """If Arrow refuses the rows, they are flattened here, and a key whose values differ in type becomes text."""
        if (table := self._arrow(part.data, start, end)) is not None:
            return table, []
        rows, bad, reason = [], [], ""
        for line in _rows(part.data, start, end):
            try:
                rows.append(self._row(line[0]))
            except UnicodeDecodeError:
                part.check_utf8()
            except (ValueError, RecursionError) as error:
                flaw = str(error) if type(error) is ValueError else "it is not one whole JSON object"
                reason = reason or f"{flaw}: {quoted(line[0].decode(errors='replace'))}"
                bad.append(len(rows))
                rows.append({})
        names = dict.fromkeys(name for row in rows for name in row)
        objects = {name[:place] for name in names for place, mark in enumerate(name) if mark == "."}
        columns = {name: _array([row.get(name) for row in rows]) for name in names}
        columns = {name: column for name, column in columns.items() if column.type != pa.null() or name not in objects}
        faults = [Fault(np.array(bad), reason)] if bad else []
        return pa.table(columns) if columns else pa.table({"": pa.nulls(len(rows))}).select([]), faults

    def _row(self, line: bytes) -> dict[str, Any]:
        value = json.loads(line.decode())
        if not isinstance(value, dict):
            raise ValueError("it is not a JSON object")
        row = dict(_flattened(value))
        for name in self._lengths.keys() & row.keys():
            if not isinstance(row[name], list | None):
                raise ValueError(f"{quoted(name)} is not a list")
        return row


def _rows(data: bytes, start: int, end: int) -> Iterator[re.Match[bytes]]:
    return _FILLED_LINE.finditer(data, start, end)


def _blocks(part: Slice) -> Iterator[tuple[int, int]]:
    start = 0
    while True:
        yield start, (end := line_end_after(part.data, start + BLOCK_BYTES, part.end))
        if (start := end) == part.end:
            return


def _flattened(value: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, inner in value.items():
        if isinstance(inner, dict):
            yield from _flattened(inner, f"{prefix}{key}.")
        else:
            yield prefix + key, inner


def _array(values: list[Any]) -> pa.Array:
    kinds = set(map(type, values)) - {type(None)}
    present = np.array([value is not None for value in values])
    with suppress(OverflowError):
        if kinds and (kinds <= {int, float} or kinds == {bool}):
            dtype = np.float64 if float in kinds else np.int64 if int in kinds else np.bool_
            return arrays.from_numpy(np.array([value or 0 for value in values], dtype), present)
    if kinds == {list}:
        offsets = np.cumsum([0, *(len(value or ()) for value in values)], dtype=np.int32)
        elements = _array([element for value in values for element in value or ()])
        return pa.ListArray.from_arrays(arrays.from_numpy(offsets), elements, mask=arrays.from_numpy(~present))
    if not kinds:
        return pa.nulls(len(values))
    whole = (int(value) if isinstance(value, float) and value.is_integer() else value for value in values)
    texts = [value if isinstance(value, str) else json.dumps(value, ensure_ascii=False) for value in whole]
    return arrays.blanked(arrays.strings(texts), arrays.from_numpy(~present))


def _joined(pieces: list[pa.Array]) -> pa.Array:
    if any(piece.type.num_fields for piece in pieces):
        return _array([value for piece in pieces for value in piece.to_pylist()])
    return common_array(pieces)


def _dates_as_text(fields: Iterable[pa.Field]) -> Iterator[pa.Field]:
    """Those fields in which Arrow found dates, as strings. What text means is decided in one place, `cells/`."""
    for field in fields:
        if pa.types.is_timestamp(field.type):
            yield field.with_type(pa.string())
        elif pa.types.is_struct(field.type) and (inner := list(_dates_as_text(field.type))):
            yield field.with_type(pa.struct(inner))


def _without_dates(field: pa.Field) -> pa.Field:
    if pa.types.is_struct(field.type):
        return field.with_type(pa.struct(map(_without_dates, field.type)))
    return field.with_type(pa.string()) if pa.types.is_timestamp(field.type) else field


def _lost_digits(table: pa.Table) -> bool:
    """Arrow reads an integer beyond 64 bits as a float."""
    floats = (arrays.whole(column) for column in table.flatten().columns if column.type == pa.float64())
    return any((np.abs(arrays.values_of(column)) >= 2**63).any() for column in floats)
