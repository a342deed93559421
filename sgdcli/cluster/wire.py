"""Values as they travel between machines: pickled, with their large arrays compressed."""

import io
import pickle
from typing import Any

import numpy as np
import pyarrow as pa

SMALL = 1 << 14  # bytes of an array that is not worth compressing
BLOCK = 1 << 20  # bytes that are regrouped at once, within the processor's cache
FEWEST_ROWS = 1024  # of a plane that is worth compressing by itself
COARSE_BITS = 20  # of a float32's 23: what is left is true to 2% on average


def packed(value: Any) -> bytes:
    _Packer(file := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(value)
    return file.getvalue()


def opened(value: Any) -> Any:
    """Bytes are a packed value. Any other stands for itself."""
    return pickle.loads(value) if isinstance(value, bytes) else value


def coarse(values: np.ndarray, where: np.ndarray) -> np.ndarray:
    """A copy of float32 values, some of them rounded so that they take about a byte each when they are packed."""
    dropped = np.where(where, np.uint32((1 << COARSE_BITS) - 1), np.uint32(0))
    bits = values.view(np.uint32) + (dropped >> 1)
    bits &= ~dropped
    return bits.view(np.float32)


class _Packer(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if type(value) is not np.ndarray or value.nbytes < SMALL or value.dtype.hasobject:
            return NotImplemented
        rows = _rows(np.ascontiguousarray(value))
        step = max(BLOCK // rows.shape[1], FEWEST_ROWS)
        # Each byte of a row is like the same byte of the other rows, so each such plane is compressed by itself.
        blocks = (np.ascontiguousarray(rows[at : at + step].T) for at in range(0, len(rows), step))
        parts = [
            [pa.compress(plane, "zstd", asbytes=True) if plane.any() else b"" for plane in block] for block in blocks
        ]
        return _unpacked, (value.shape, value.dtype, step, parts)


def _unpacked(shape: tuple[int, ...], dtype: np.dtype, step: int, parts: list[list[bytes]]) -> np.ndarray:
    rows = _rows(array := np.zeros(shape, dtype))
    for block, planes in zip(np.split(rows, range(step, len(rows), step)), parts, strict=True):
        for byte, plane in enumerate(planes):
            if plane:
                block[:, byte] = np.frombuffer(pa.decompress(plane, len(block), "zstd"), np.uint8)
    return array


def _rows(array: np.ndarray) -> np.ndarray:
    """Its bytes. A row is the last axis of a tall array, and else one value."""
    width = array.shape[-1] if array.size >= FEWEST_ROWS * array.shape[-1] else 1
    return array.reshape(-1, width).view(np.uint8)
