"""What plain Python cannot say, or says slowly. `lowering.py` gives these their compiled meaning."""

import ctypes
from typing import Any

import numpy as np
from numpy.typing import NDArray

Four = tuple[Any, Any, Any, Any]


def array_at(address: int, length: int, dtype: Any) -> NDArray[Any]:
    """The array that starts at a memory address, such as that of an Arrow buffer."""
    return np.frombuffer((ctypes.c_char * (length * np.dtype(dtype).itemsize)).from_address(address), dtype)


def prefetch(array: NDArray[Any], index: Any) -> None:
    """Asks the processor to start loading `array[index]`. The index may be out of range."""


def transpose(
    source: NDArray[Any], rows: Four, column: int, target: NDArray[Any], to_rows: Four, to_column: int
) -> None:
    """Four values from each of four rows become four columns, by vector moves."""
    target[to_rows, to_column : to_column + 4] = source[rows, column : column + 4].T
