"""Arrow arrays without Arrow's slow imports.

`pa.array`, `pa.scalar` and `to_numpy` import pandas where it is installed (0.4 s). `pyarrow.compute`, which
most Array methods import, spends up to 0.1 s generating wrappers around the `call_function` used here.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import _compute as compute

DTYPES = {pa.from_numpy_dtype(dtype): dtype for dtype in map(np.dtype, "bhiqBHIQefd")}  # all integers and floats
FEW_CODES = 1024  # spelled out in less time than a batch takes to hash


def call(function: str, *arguments: Any, options: Any = None) -> Any:
    return compute.call_function(function, arguments, options)


def cast(array: pa.Array, to: pa.DataType) -> pa.Array:
    """Rounds where digits do not fit; raises ArrowInvalid for text that does not parse."""
    if array.type == to:
        return array
    if array.null_count == len(array):  # whatever its type, for a writer cannot tell that of an empty column
        return pa.nulls(len(array), to)
    return call("cast", array, options=compute.CastOptions.unsafe(to))


def is_string(stored: pa.DataType) -> bool:
    return stored in (pa.string(), pa.large_string(), pa.string_view())


def is_binary(stored: pa.DataType) -> bool:
    return stored in (pa.binary(), pa.large_binary(), pa.binary_view()) or pa.types.is_fixed_size_binary(stored)


def as_text(array: pa.Array) -> pa.Array:
    """Strings, in which a whole number has the same plain digits whether it was an integer, a float or a decimal."""
    array = decoded(array)
    text = cast(array, pa.string())
    if pa.types.is_decimal(array.type):
        return replaced(replaced(text, r"^0E.*", "0"), r"\.0+$", "")
    if not (pa.types.is_floating(array.type) and holds(text, "e")):
        return text
    values = doubles_of(array)
    is_whole = (np.abs(values) < 2**63) & (values == np.floor(values))
    digits = cast(from_numpy(np.where(is_whole, values, 0).astype(np.int64)), pa.string())
    return call("if_else", from_numpy(is_whole), digits, text)


def as_doubles(array: pa.Array) -> pa.Array:
    """Of any type that holds numbers. Durations and times of day are in seconds."""
    if not (pa.types.is_duration(array.type) or pa.types.is_time(array.type)):
        return cast(array, pa.float64())
    ticks = array.view(pa.int64() if array.type.bit_width == 64 else pa.int32())
    per_second = 1000.0 ** ["s", "ms", "us", "ns"].index(array.type.unit)
    return from_numpy(values_of(ticks) / per_second, ~nulls_of(ticks))


def strings(values: Sequence[str]) -> pa.Array:
    encoded = [value.encode(errors="replace") for value in values]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.StringArray.from_buffers(len(values), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded)))


def from_numpy(values: np.ndarray, valid: np.ndarray | None = None) -> pa.Array:
    data = np.packbits(values, bitorder="little") if values.dtype == bool else values
    validity = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [validity, pa.py_buffer(data)])


def values_of(array: pa.Array) -> NDArray[Any]:
    """A numeric array's values. Those under a null are arbitrary."""
    dtype = DTYPES[array.type]
    return np.frombuffer(array.buffers()[1] or b"", dtype, len(array), array.offset * dtype.itemsize)


def nulls_of(array: pa.Array) -> NDArray[np.bool_]:
    if not array.null_count:
        return np.zeros(len(array), bool)
    bits = np.unpackbits(np.frombuffer(array.buffers()[0], np.uint8), bitorder="little")
    return bits[array.offset : array.offset + len(array)] == 0


def doubles_of(array: pa.Array) -> NDArray[np.float64]:
    """A copy in which every gap is NaN."""
    values = values_of(array).astype(np.float64)
    if array.null_count:
        values[nulls_of(array)] = np.nan
    return values


def places_of(indices: pa.Array, for_null: int) -> NDArray[Any]:
    places = values_of(indices)
    return np.where(nulls_of(indices), np.int64(for_null), places) if indices.null_count else places


def lengths_of(lists: pa.Array) -> NDArray[np.int64]:
    return places_of(call("list_value_length", lists), for_null=0).astype(np.int64)


def true_at(mask: pa.Array) -> np.ndarray:
    """The positions at which a boolean array is true."""
    return np.from_dlpack(call("indices_nonzero", mask)).astype(np.int64)


def text_bytes(array: pa.Array) -> np.ndarray:
    """The bytes of a string array's values, end to end. Signed, so whatever is not ASCII is negative."""
    _, offsets, data = array.buffers()
    if not len(array) or data is None:
        return np.empty(0, np.int8)
    bounds = np.frombuffer(offsets, np.int32, len(array) + 1, 4 * array.offset)
    return np.frombuffer(data, np.int8)[bounds[0] : bounds[-1]]


def bounds_of(array: pa.Array) -> NDArray[np.int32]:
    """Where each value starts in `text_bytes`, and where the last one ends."""
    bounds = np.frombuffer(array.buffers()[1], np.int32, len(array) + 1, 4 * array.offset)
    return bounds - bounds[0]


def holds(array: pa.Array, character: str) -> bool:
    return bool((text_bytes(array) == ord(character)).any())


def is_in(array: pa.Array, values: pa.Array) -> pa.Array:
    return call("is_in", array, options=compute.SetLookupOptions(values))


def matches(array: pa.Array, pattern: str) -> pa.Array:
    return call("match_substring_regex", array, options=compute.MatchSubstringOptions(pattern))


def replaced(array: pa.Array, pattern: str, replacement: str) -> pa.Array:
    return call("replace_substring_regex", array, options=compute.ReplaceSubstringOptions(pattern, replacement))


def encoded(array: pa.Array) -> pa.Array:
    """As a dictionary. Small whole numbers, such as labels, are their own codes, and some may then go unused."""
    if pa.types.is_integer(array.type) and len(array) > FEW_CODES and not array.null_count:
        values = values_of(array)
        if values.min() >= 0 and (top := int(values.max())) < FEW_CODES:
            return pa.DictionaryArray.from_arrays(array, from_numpy(np.arange(top + 1)), safe=False)
    return call("dictionary_encode", cast(array, pa.float32()) if array.type == pa.float16() else array)


def decoded(array: pa.Array) -> pa.Array:
    if not pa.types.is_dictionary(array.type):
        return array
    values = array.dictionary
    return call("take", cast(values, pa.string()) if values.type == pa.string_view() else values, array.indices)


def blanked(array: pa.Array, mask: pa.Array) -> pa.Array:
    """The array with nulls wherever the mask is true."""
    return call("if_else", mask, pa.nulls(1, array.type)[0], array) if mask.true_count else array


def whole(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else pa.concat_arrays(column.chunks or [pa.nulls(0, column.type)])


def joined(parts: Sequence[pa.Array], joint: str) -> pa.Array:
    """Row by row. A null is the empty text."""
    options = compute.JoinOptions("replace", "")
    return call("binary_join_element_wise", *parts, strings([joint])[0], options=options)


def without_point_zero(array: pa.Array) -> pa.Array:
    """7.0 becomes 7, in strings or in a dictionary of them."""
    if pa.types.is_dictionary(array.type):
        return pa.DictionaryArray.from_arrays(array.indices, without_point_zero(array.dictionary), safe=False)
    return replaced(array, r"\.0$", "") if holds(array, ".") else array
