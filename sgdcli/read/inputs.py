"""What a caller hands in as rows: paths, or a table of any library. None of those libraries is imported."""

import os
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from sgdcli.errors import DataError, UsageError
from sgdcli.read import arrays
from sgdcli.read.arrays import DTYPES
from sgdcli.read.origins.paths import Input
from sgdcli.read.source import Shard, Source
from sgdcli.settings.reading import Reading
from sgdcli.wording import quoted


class Table(Protocol):
    """Of pyarrow, pandas, Polars, DuckDB or any other library that speaks Arrow."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Record = Mapping[str, Any]  # one row; or a dict of columns, if its values are lists
PathsOrTable = str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | Table | Record | Sequence[Record]
Inputs = PathsOrTable | Sequence[Input] | Shard
PLAIN = {*DTYPES.values(), np.dtype(bool)}
UNFIT = (pa.ArrowException, TypeError, ValueError, OverflowError)  # how Arrow refuses Python's values


def open_source(inputs: Inputs, reading: Reading, expected: Sequence[str] = (), only_expected: bool = False) -> Source:
    """With `only_expected`, no other column will be asked for, so a table's others are not converted."""
    if isinstance(inputs, Shard):
        return Source(inputs, reading, expected)
    paths: Any = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    if isinstance(paths, list | tuple) and paths and all(isinstance(each, str | os.PathLike | Input) for each in paths):
        return Source(paths, reading, expected)
    return Source(table_of(inputs, expected if only_expected else ()), reading, expected)


def table_of(rows: Any, wanted: Sequence[str] = ()) -> pa.Table:
    if isinstance(rows, pa.Table):
        return rows
    kind = type(rows)
    if hasattr(kind, "iloc") and rows.ndim == 1 and rows.index.inferred_type == "string":  # a frame's row
        rows = rows.to_dict()
    if isinstance(rows, Mapping):
        is_record = all(map(_is_cell, rows.values()))
        return _from_records([rows], wanted) if is_record else _from_columns(rows, wanted)
    if isinstance(rows, list | tuple) and rows and all(isinstance(each, Mapping) for each in rows):
        return _from_records(rows, wanted)
    if hasattr(kind, "iloc") and rows.ndim == 2:
        return _from_pandas(rows, wanted)
    if not hasattr(kind, "__arrow_c_stream__") or hasattr(kind, "dtype"):  # a lone column has one type
        raise UsageError(
            "the rows must be a path, a list of paths, a table (pandas, Polars, pyarrow), a dict of columns,"
            f" or a record or a list of records, not this {kind.__name__}"
        )
    try:
        return pa.RecordBatchReader.from_stream(rows).read_all()  # `pa.table` would import pandas
    except UNFIT as error:
        raise DataError(f"this {kind.__name__} cannot be read as a table: {error}") from None


def _from_pandas(frame: Any, wanted: Sequence[str]) -> pa.Table:
    names = frame.columns.tolist()
    if len(set(names)) < len(names):
        raise DataError(f"the table has more than one column named {quoted(max(names, key=names.count))}")
    if not _all_among(wanted, names):  # to train, or to find a column in the index
        try:
            return pa.Table.from_pandas(frame.rename(columns=str))
        except UNFIT as error:
            _from_columns(dict(frame.items()), ())  # names the column at fault, if one is
            raise DataError(f"the table cannot be read: {error}") from None
    # pandas takes longer to hand over one column than a row takes to score, so a few rows of floats go all at once.
    if len(frame) < 1000 and all(dtype == np.float64 for dtype in frame.dtypes.tolist()):
        return _from_columns(dict(zip(names, frame.to_numpy().T, strict=True)), wanted)
    columns = {name: frame[name] for name in wanted}
    return _from_columns(
        {name: each.values if isinstance(each.dtype, np.dtype) else each.array for name, each in columns.items()},
        wanted,
    )


def _is_cell(value: Any) -> bool:
    return isinstance(value, str | bytes) or not hasattr(value, "__len__")


def _from_records(records: Sequence[Mapping[Any, Any]], wanted: Sequence[str]) -> pa.Table:
    """A key that only some records have is a gap in the others."""
    names = dict.fromkeys(name for record in records for name in record)
    return _from_columns({name: [record.get(name) for record in records] for name in names}, wanted)


def _all_among(wanted: Sequence[str], names: Collection[Any]) -> bool:
    return bool(wanted) and set(wanted).issubset(names)


def _from_columns(columns: Mapping[Any, Any], wanted: Sequence[str]) -> pa.Table:
    """The wanted columns; or all, if none is wanted or some must be searched for."""
    names = list(dict.fromkeys(wanted) if _all_among(wanted, columns) else columns)
    converted = [_column(name, columns[name]) for name in names]
    for name, column in zip(names, converted, strict=True):
        if len(column) != len(converted[0]):
            lengths = f"{len(converted[0]):,} and {len(column):,}"
            raise DataError(f"columns {quoted(names[0])} and {quoted(name)} differ in length: {lengths}")
    return pa.Table.from_arrays(converted, [str(name) for name in names])


def _column(name: Any, values: Any) -> pa.Array | pa.ChunkedArray:
    if type(values) is np.ndarray and values.ndim == 1 and values.dtype in PLAIN:
        return arrays.from_numpy(np.ascontiguousarray(values))  # NaN is a gap as it is, so nothing need be scanned
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if isinstance(values, str | bytes | Mapping) or not hasattr(values, "__len__") or getattr(values, "ndim", 1) != 1:
        raise UsageError(f"column {quoted(name)} must be a list or an array of values")
    try:
        return pa.array(values, from_pandas=True)
    except UNFIT as error:
        kinds = sorted({type(value).__name__ for value in values if value is not None})
        problem = f"mixes values of types {', '.join(kinds)}" if len(kinds) > 1 else f"cannot be read ({error})"
        raise DataError(f"column {quoted(name)} {problem}. Make it all numbers or all text.") from None
