"""Typed tables as flat columns: a struct's fields become `a.b`, and a list of numbers `a[0]`, `a[1]`, ..."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sgdcli.read import arrays
from sgdcli.read.arrays import call
from sgdcli.read.batch import PAIRS, Fault, Kind
from sgdcli.read.cells.convert import stored_kind
from sgdcli.read.formats import vectors
from sgdcli.wording import quoted

LIST_ROWS = 256  # that decide whether lists are equally long; few, as a list may be long


class Leaf(NamedTuple):
    path: tuple[str, ...]  # a column, then fields of structs
    type: pa.DataType
    element: int | None = None
    length: int = 0  # of the list that the element is in

    @property
    def is_root(self) -> bool:
        return len(self.path) == 1 and self.element is None


def leaves(schema: pa.Schema, first_rows: Callable[[str], pa.Array] | None) -> Iterator[tuple[str, Leaf]]:
    """Without `first_rows`, lists stay whole."""

    def elements(name: str, path: tuple[str, ...], stored: pa.DataType, length: int) -> list[tuple[str, Leaf]]:
        return [(f"{name}[{element}]", Leaf(path, stored, element, length)) for element in range(length)]

    def below(path: tuple[str, ...], stored: pa.DataType) -> Iterator[tuple[str, Leaf]]:
        name, stored = ".".join(path), getattr(stored, "storage_type", stored)
        if not stored.num_fields:
            yield name, Leaf(path, stored)
        elif first_rows and vectors.is_vector(stored):
            length = vectors.dense_length(_descend(first_rows(path[0]), path))
            yield from elements(name, path, pa.float64(), length) if length else [(name, Leaf(path, PAIRS))]
        elif pa.types.is_struct(stored):
            for field in stored:
                yield from below((*path, field.name), field.type)
        elif first_rows and _is_number_list(stored) and (length := _common_length(_descend(first_rows(path[0]), path))):
            yield from elements(name, path, stored.value_type, length)
        else:
            yield name, Leaf(path, stored)

    for field in schema:
        yield from below((field.name,), field.type)


def pandas_index(schema: pa.Schema) -> list[str]:
    with suppress(KeyError, TypeError, ValueError):
        return [name for name in json.loads(schema.metadata[b"pandas"])["index_columns"] if isinstance(name, str)]
    return [name for name in schema.names if name.startswith("__index_level_")]


def categoricals(schema: pa.Schema) -> list[str]:
    """Parquet gives only dictionaries of text back as such, but pandas has noted the others."""
    names = [field.name for field in schema if pa.types.is_dictionary(field.type)]
    with suppress(KeyError, TypeError, ValueError):
        columns = json.loads(schema.metadata[b"pandas"])["columns"]
        names += [column["field_name"] for column in columns if column["pandas_type"] == "categorical"]
    return names


def flatten(
    columns: dict[str, pa.Array], wanted: Sequence[tuple[str, Leaf]]
) -> tuple[dict[str, pa.Array], list[Fault]]:
    flat, faults = {}, []
    lists: dict[tuple[str, ...], tuple[pa.Array, np.ndarray, np.ndarray]] = {}
    for name, (path, stored, element, length) in wanted:
        if element is None and stored == PAIRS:
            flat[name], unfit = vectors.as_pairs(_descend(columns[path[0]], path))
            faults += (
                [Fault(unfit, f"{quoted(name)} has a value or an index that is out of range")] if len(unfit) else []
            )
            continue
        if element is None:
            flat[name] = _descend(columns[path[0]], path)
            continue
        if path not in lists:
            column = _descend(columns[path[0]], path)
            column = vectors.as_lists(column, length) if vectors.is_vector(column.type) else column
            lengths = arrays.lengths_of(column)
            lists[path] = call("list_flatten", column), np.cumsum(lengths) - lengths, lengths == length
            if len(ragged := np.flatnonzero((lengths != length) & (lengths > 0))):
                reason = f"{quoted('.'.join(path))} is a list of {lengths[ragged[0]]} numbers instead of {length}"
                faults.append(Fault(ragged, reason))
        values, starts, full = lists[path]
        flat[name] = call("take", values, arrays.from_numpy(starts + element, None if full.all() else full))
    return flat, faults


def _is_number_list(stored: pa.DataType) -> bool:
    is_list = pa.types.is_list(stored) or pa.types.is_large_list(stored) or pa.types.is_fixed_size_list(stored)
    return is_list and stored_kind(stored.value_type) is Kind.NUMBER


def _descend(column: pa.Array, path: tuple[str, ...]) -> pa.Array:
    column = getattr(column, "storage", column)
    if len(path) == 1:
        return column
    return _descend(column.flatten()[column.type.get_field_index(path[1])], path[1:])


def _common_length(lists: pa.Array) -> int:
    lengths = set(arrays.lengths_of(lists).tolist()) - {0}
    return lengths.pop() if len(lengths) == 1 else getattr(lists.type, "list_size", 0)
