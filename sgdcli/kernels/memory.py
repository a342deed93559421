"""Two things that plain Python cannot say. `build.py` gives them their compiled meaning."""

import ctypes
from typing import Any

import numpy as np
from numpy.typing import NDArray


def array_at(address: int, length: int, dtype: Any) -> NDArray[Any]:
    """The array that starts at a memory address, such as that of an Arrow buffer."""
    return np.frombuffer((ctypes.c_char * (length * np.dtype(dtype).itemsize)).from_address(address), dtype)


def prefetch(array: NDArray[Any], index: Any) -> None:
    """Asks the processor to start loading `array[index]`. The index may be out of range."""
