"""Calls into the compiled kernels.

Importing Numba takes longer than most jobs. So a child process compiles every kernel once, to
machine code in one cache file, and runs load that file with llvmlite alone.
"""

import ctypes
import functools
import os
import struct
import sys
import threading
import typing
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeVar

import llvmlite
import llvmlite.binding as llvm
import numpy as np

from sgdcli.errors import SgdError
from sgdcli.kernels.compiler import cache

Arguments = ParamSpec("Arguments")
Function = TypeVar("Function", bound=Callable[..., Any])

KERNELS: dict[str, Callable[..., Any]] = {}  # by symbol
HELPERS: list[Callable[..., Any]] = []
ENTRY = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_char_p)  # every kernel: packed arguments -> a number
TRIPLE, CPU, FEATURES = llvm.get_default_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
CHECK_BOUNDS = os.environ.get("SGD_CHECK_BOUNDS") == "1"  # for tests: slower kernels that check every index
OVERRUN = -sys.float_info.max  # what one of those returns when an index is out of range

# Where an array's object points to its data and to its shape, as NumPy's C interface lays down.
DATA_AT, SHAPE_AT = object.__basicsize__, object.__basicsize__ + 16

_loading = threading.Lock()


def helper(function: Function) -> Function:
    """Marks a function that kernels call. From Python it stays a plain function."""
    HELPERS.append(function)
    return function


def kernel(function: Callable[Arguments, float]) -> Callable[Arguments, float]:
    """Marks a function that Python calls. It runs without the GIL, and may neither allocate nor raise."""
    KERNELS[symbol := f"{function.__module__}.{function.__name__}"] = function

    @functools.cache
    def linked() -> tuple[Callable[[bytes], float], Any, struct.Struct]:
        types, formats = _layout(function)
        if not (address := load().get_function_address(symbol)):
            raise SgdError(f"the kernel {symbol} was not compiled: its module must be in sgdcli/kernels/")
        return ENTRY(address), types, struct.Struct(formats)

    @functools.wraps(function)
    def call(*arguments: Arguments.args, **_: Arguments.kwargs) -> float:
        entry, types, fields = linked()
        if (result := entry(fields.pack(*_flattened(arguments, types, [])))) == OVERRUN:
            raise IndexError(f"the kernel {symbol} used an index that is out of range")
        return result

    return call


def parameter_hints(function: Callable[..., Any]) -> list[Any]:
    return [hint for name, hint in typing.get_type_hints(function, include_extras=True).items() if name != "return"]


def _flattened(values: Sequence[Any], types: Sequence[Any], fields: list[Any]) -> list[Any]:
    """One 64-bit field for each number, and for each array the address of its object."""
    for value, wanted in zip(values, types, strict=True):
        if wanted is None:
            fields.append(value)
        elif type(wanted) is list:
            _flattened(value, wanted, fields)
        elif type(value) is np.ndarray and (value.dtype, value.ndim) == wanted and value.flags.c_contiguous:
            fields.append(id(value))
        else:
            raise TypeError(f"a kernel needs a contiguous {wanted[1]}-D array of {wanted[0]}")
    return fields


def _layout(hint: Any) -> tuple[Any, str]:
    """What `_flattened` needs to know of a parameter, and the format of its fields."""
    if hint in (int, float):
        return None, "q" if hint is int else "d"
    if hasattr(hint, "__metadata__"):
        dtype, dimensions = hint.__metadata__
        return (np.dtype(dtype), dimensions), "q"
    types, formats = zip(*map(_layout, parameter_hints(hint)), strict=True)
    return list(types), "".join(formats)


def address_of(array: np.ndarray) -> int:
    """`array.ctypes.data`, in a tenth of the time."""
    return ctypes.c_size_t.from_address(id(array) + DATA_AT).value


def target_machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    return llvm.Target.from_triple(TRIPLE).create_target_machine(cpu=CPU, features=FEATURES, opt=3, jit=True)


def cache_key() -> str:
    return repr((TRIPLE, CPU, FEATURES, llvmlite.__version__, DATA_AT, CHECK_BOUNDS))


def load() -> Any:
    """Kernels load themselves. But a first run should wait for the compiler where Ctrl-C reaches it."""
    with _loading:
        return _engine()


@functools.cache
def _engine() -> Any:
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
    for code in cache.machine_code(cache_key()):
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine
