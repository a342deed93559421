"""Inputs whose columns come with types: a table in memory, and the base of Parquet and Arrow files."""

import math
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

import pyarrow as pa

from sgdcli.read import arrays
from sgdcli.read.batch import ARRAY_BYTES, Chunk, Columns, Piece
from sgdcli.read.formats import nested
from sgdcli.read.formats.reader import EmptyFileError, Reader, matched_names
from sgdcli.read.origins.paths import Input
from sgdcli.settings.reading import Reading

FEWEST_ROWS = 16  # in a batch, however wide the rows: fewer would be all overhead
_DESCRIPTION = ("schema", "names", "leaves", "types", "index", "categorical", "is_flat", "_choices")
_NARROW = {pa.type_for_alias(name).id for name in ("bool", "int8", "uint8", "int16", "uint16", "int32", "float32")}


class Chosen(NamedTuple):
    """What it takes to read some of the columns."""

    roots: list[str]  # the top-level columns that hold them
    strings: list[str]  # among the roots
    row_bytes: int
    are_primitive: bool


class ColumnarReader(Reader):
    """Subclasses say how to get the first rows and all the rows of some top-level columns."""

    def __init__(
        self,
        source: Input,
        schema: pa.Schema,
        groups: Sequence[int],
        reading: Reading,
        expected: Sequence[str],
        before: Reader | None = None,
    ) -> None:
        """`groups` has the sizes of the runs of rows that can be read by themselves."""
        self.tops = [0, *accumulate(groups)]  # each group's first row, and then the count of all
        self.source, self.label, self.rows, self.reading = source, source.label, self.tops[-1], reading
        if not len(schema) and not self.rows:
            raise EmptyFileError.of(self.label)
        self.starts = [self._offset(top) for top in self.tops]
        start, end = source.part or (0, math.inf)
        self.own_groups = [index for index in range(len(groups)) if start <= self.starts[index] < end]
        self._skipped = self.tops[self.own_groups[0]] if self.own_groups else 0
        self.schema, self.notes = schema, []
        if isinstance(before, ColumnarReader) and before.is_flat and before.schema == schema:
            # To describe the columns takes longer than to decode a small file.
            vars(self).update({name: vars(before)[name] for name in _DESCRIPTION})
        else:
            self._describe(expected)

    def _describe(self, expected: Sequence[str]) -> None:
        schema = self.schema
        roots = matched_names(schema.names, (), self.label)
        found = list(nested.leaves(schema, lambda name: self._first([name], nested.LIST_ROWS)[name]))
        self.names = matched_names([name for name, _ in found], expected, self.label)
        self.leaves = dict(zip(self.names, (leaf for _, leaf in found), strict=True))
        # A whole struct or list can be asked for too, to be passed through.
        for name in set(roots) - {name for name, _ in found}:
            self.leaves[name] = nested.Leaf((name,), schema.field(name).type)
        self.types = {name: leaf.type for name, leaf in self.leaves.items()}
        self.index, self.categorical = nested.pandas_index(schema), nested.categoricals(schema)
        self._choices: dict[tuple[str, ...], Chosen] = {}
        self.is_flat = not any(stored.num_fields or pa.types.is_dictionary(stored) for stored in self.types.values())

    @abstractmethod
    def _first(self, roots: list[str], rows: int) -> Columns: ...

    @abstractmethod
    def _all(self, roots: list[str], batch_rows: int) -> Iterator[tuple[int, Columns]]: ...

    def _offset(self, row: int) -> int:
        return (self.source.size or 0) * row // (self.rows or 1)

    def cuts(self, offsets: Sequence[int]) -> list[int]:
        return [min(self.starts, key=lambda start: abs(start - offset)) for offset in offsets]

    def head(self, names: Sequence[str], rows: int, wait: bool) -> Chunk:
        return self._chunk(self._first(self._chosen(names).roots, rows), names, 0, min(rows, self.rows))

    def pieces(self, names: Sequence[str], numbers: Mapping[str, str | None]) -> Iterator[Piece | None]:
        start = self._skipped
        for rows, columns in self._all(self._chosen(names).roots, self._batch_rows(names)):
            yield Piece(lambda contents: self._chunk(*contents[0]), (columns, names, start, rows))
            start += rows

    def _batch_rows(self, names: Sequence[str]) -> int:
        """Each batch costs some Python time per column, and a round of waking the threads."""
        if self.rows <= FEWEST_ROWS:
            return FEWEST_ROWS
        size = min(max(24 << 20, len(names) << 17), self.reading.batch_bytes)
        size = max(size, 2 * ARRAY_BYTES * len(self._chosen(names).roots))  # or the arrays outweigh their cells
        # Text may be far longer than it is stored, so its rows are kept fewer.
        most = 1 << 18 if self._chosen(names).are_primitive else 1 << 16
        return max(FEWEST_ROWS, min(size // self._row_bytes(names), most))

    def _row_bytes(self, names: Sequence[str]) -> int:
        return self._chosen(names).row_bytes

    def _chosen(self, names: Sequence[str]) -> Chosen:
        if (key := tuple(names)) not in self._choices:
            roots = dict.fromkeys(self.leaves[name].path[0] for name in names)
            leaves = [leaf for leaf in self.leaves.values() if leaf.path[0] in roots]
            self._choices[key] = Chosen(
                list(roots),
                [leaf.path[0] for leaf in leaves if leaf.is_root and leaf.type == pa.string()],
                max(1, sum(4 if leaf.type.id in _NARROW else 8 for leaf in leaves)),
                all(pa.types.is_primitive(leaf.type) for leaf in leaves),
            )
        return self._choices[key]

    def _chunk(self, columns: Columns, names: Sequence[str], start: int, rows: int) -> Chunk:
        flat, faults = nested.flatten(columns, [(name, self.leaves[name]) for name in names])
        share = self._offset(start + rows) - self._offset(start)
        return Chunk(rows, flat, lambda row: f"{self.label}, row {start + row + 1}", share, faults)


class TableReader(ColumnarReader):
    def __init__(self, table: pa.Table, source: Input, reading: Reading, expected: Sequence[str]) -> None:
        self.table = table
        super().__init__(source, table.schema, [table.num_rows], reading, expected)

    def _first(self, roots: list[str], rows: int, start: int = 0) -> Columns:
        table = self.table.slice(start, rows)
        return {name: arrays.whole(table.column(name)) for name in roots}

    def _all(self, roots: list[str], batch_rows: int) -> Iterator[tuple[int, Columns]]:
        for start in range(0, self.rows, batch_rows):
            yield min(batch_rows, self.rows - start), self._first(roots, batch_rows, start)
