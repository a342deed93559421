"""Arrow arrays as kernels see them, where Arrow left them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sgdcli.kernels.arrays import Bytes, Ints, Ints2
from sgdcli.kernels.columns import OFFSET, TYPES
from sgdcli.kernels.hashing import join_text
from sgdcli.read.arrays import doubles_of, from_numpy, nulls_of, places_of

TYPE_NUMBERS = {pa.from_numpy_dtype(dtype): number for number, dtype in enumerate(TYPES)}


class Numbers:
    """Numeric arrays, described so that kernels can read them in place."""

    def __init__(self, arrays: Sequence[pa.Array]) -> None:
        self.arrays = [array if array.type in TYPE_NUMBERS else from_numpy(doubles_of(array)) for array in arrays]
        rows = []
        for array in self.arrays:
            validity, values = array.buffers()
            validity_at = validity.address if array.null_count else 0
            rows.append((values.address if values else 0, validity_at, array.offset, TYPE_NUMBERS[array.type]))
        self.table: Ints2 = np.array(rows, np.int64).reshape(-1, 4)

    def table_from(self, row: int) -> Ints2:
        return self.table + row * (np.arange(4) == OFFSET)


class Texts(NamedTuple):
    """Value i is text[starts[i]:ends[i]], in UTF-8."""

    text: Bytes
    starts: Ints
    ends: Ints

    @classmethod
    def of(cls, array: pa.Array) -> "Texts":
        """From a string array. A null is the empty text."""
        _, offsets, text = array.buffers()
        bounds = np.frombuffer(offsets, np.int32, len(array) + 1, 4 * array.offset).astype(np.int64)
        starts, ends = bounds[:-1], bounds[1:]
        return cls(
            np.frombuffer(text or b"", np.uint8),
            starts,
            np.where(nulls_of(array), starts, ends) if array.null_count else ends,
        )

    @classmethod
    def joined(cls, text: Bytes, lengths: NDArray[Any]) -> "Texts":
        ends = np.cumsum(lengths, dtype=np.int64)
        return cls(text, ends - lengths, ends)

    @classmethod
    def from_strings(cls, strings: Sequence[str]) -> "Texts":
        encoded = [string.encode() for string in strings]
        return cls.joined(np.frombuffer(b"".join(encoded), np.uint8), np.array([len(each) for each in encoded], int))

    def at(self, indices: pa.Array) -> "Texts":
        """The values at these places, where a null stands for the last."""
        places = places_of(indices, len(self.starts) - 1)
        return Texts(self.text, self.starts.take(places), self.ends.take(places))

    def copied(self, places: NDArray[Any]) -> "Texts":
        """These values alone, end to end in a buffer of their own."""
        starts, ends = self.starts[places], self.ends[places]
        joined = np.empty((ends - starts).sum(), np.uint8)
        join_text(self.text, starts, ends, joined)
        return Texts.joined(joined, ends - starts)

    def strings(self) -> list[str]:
        text = self.text.tobytes()
        spans = zip(self.starts.tolist(), self.ends.tolist(), strict=True)
        return [text[start:end].decode(errors="replace") for start, end in spans]
