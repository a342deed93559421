"""Spark's vectors. Each is dense, with all its values, or sparse, with a size and the indices of its values."""

import numpy as np
import pyarrow as pa

from sgdcli.read import arrays
from sgdcli.read.arrays import call
from sgdcli.read.batch import MAX_INDEX, MAX_VALUE, PAIRS

# Up to this size even sparse vectors become columns, which are centred. Longer ones are mostly zeros, as a rule.
MOST_COLUMNS = 256


def is_vector(stored: pa.DataType) -> bool:
    return pa.types.is_struct(stored) and [field.name for field in stored] == ["type", "size", "indices", "values"]


def dense_length(vectors: pa.Array) -> int:
    """How many columns these vectors become, or zero if they stay sparse."""
    sizes, _, _, _ = _entries(vectors)
    size = int(sizes.max(initial=0))
    return size if size <= MOST_COLUMNS or arrays.nulls_of(vectors.flatten()[1]).all() else 0  # a dense one has no size


def as_lists(vectors: pa.Array, length: int) -> pa.Array:
    """With their zeros written out. A vector of another size becomes a list of zeros that is not `length` long."""
    sizes, counts, indices, values = _entries(vectors)
    offsets = np.append(0, np.cumsum(np.minimum(sizes, length + 1)))
    fits = np.repeat(sizes == length, counts)
    if ((indices < 0) | (indices >= length))[fits].any():
        raise pa.ArrowInvalid("a vector has an index beyond its size")
    dense = np.zeros(offsets[-1])
    dense[(np.repeat(offsets[:-1], counts) + indices)[fits]] = values[fits]
    return pa.LargeListArray.from_arrays(arrays.from_numpy(offsets), arrays.from_numpy(dense))


def as_pairs(vectors: pa.Array) -> tuple[pa.Array, np.ndarray]:
    """Also the rows that have an entry out of range."""
    _, counts, indices, values = _entries(vectors)
    unfit = (indices < 0) | (indices > MAX_INDEX) | ~(np.abs(values) <= MAX_VALUE)
    entries = [arrays.from_numpy(indices.astype(np.int32)), arrays.from_numpy(values)]
    offsets = arrays.from_numpy(np.append(0, np.cumsum(counts)).astype(np.int32))
    pairs = pa.ListArray.from_arrays(offsets, pa.StructArray.from_arrays(entries, fields=list(PAIRS.value_type)))
    return pairs, np.unique(np.repeat(np.arange(len(counts)), counts)[unfit])


def _entries(vectors: pa.Array) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each vector's size and number of entries; then all the entries' indices and values."""
    _, stated, given, stored = vectors.flatten()
    counts, sparse = arrays.lengths_of(stored), ~arrays.nulls_of(stated)
    if (arrays.lengths_of(given) != counts * sparse).any():
        raise pa.ArrowInvalid("a vector has not as many indices as values")
    indices = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    indices[np.repeat(sparse, counts)] = arrays.values_of(call("list_flatten", given))
    sizes = np.where(sparse, arrays.values_of(stated), counts).clip(0)
    return sizes, counts, indices, arrays.doubles_of(call("list_flatten", stored))
