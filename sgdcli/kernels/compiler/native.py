"""Calls into the compiled kernels.

Importing Numba takes longer than most jobs. So a child process compiles every kernel once, to
machine code in one cache file, and runs load that file with llvmlite alone.
"""

import ctypes
import fcntl
import functools
import hashlib
import io
import logging
import os
import struct
import subprocess
import sys
import tempfile
import threading
import typing
import zipfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import llvmlite
import llvmlite.binding as llvm
import numpy as np
import platformdirs

from sgdcli.errors import SgdError
from sgdcli.system import machine

Arguments = ParamSpec("Arguments")
Function = TypeVar("Function", bound=Callable[..., Any])

KERNELS: dict[str, Callable[..., Any]] = {}
HELPERS: list[Callable[..., Any]] = []
ENTRY = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_char_p)  # every kernel: packed arguments -> a number

# Where an array's object points to its data and to its shape, as NumPy's C interface lays down.
DATA_AT, SHAPE_AT = object.__basicsize__, object.__basicsize__ + 16

_loading = threading.Lock()


def helper(function: Function) -> Function:
    """Marks a function that kernels call. From Python it stays a plain function."""
    HELPERS.append(function)
    return function


def kernel(function: Callable[Arguments, float]) -> Callable[Arguments, float]:
    """Marks a function that Python calls. It runs without the GIL, and may neither allocate nor raise."""
    KERNELS[function.__name__] = function

    @functools.cache
    def linked() -> tuple[Callable[[bytes], float], Any, struct.Struct]:
        types, formats = _layout(function)
        with _loading:
            return ENTRY(_engine().get_function_address(f"sgd_{function.__name__}")), types, struct.Struct(formats)

    @functools.wraps(function)
    def call(*arguments: Arguments.args, **_: Arguments.kwargs) -> float:
        entry, types, words = linked()
        return entry(words.pack(*_flattened(arguments, types, [])))

    return call


def parameter_hints(function: Callable[..., Any]) -> list[Any]:
    return [hint for name, hint in typing.get_type_hints(function, include_extras=True).items() if name != "return"]


def _flattened(values: Sequence[Any], types: Sequence[Any], words: list[Any]) -> list[Any]:
    """One word for each number, and for each array the address of its object."""
    for value, wanted in zip(values, types, strict=True):
        if wanted is None:
            words.append(value)
        elif type(wanted) is list:
            _flattened(value, wanted, words)
        elif type(value) is np.ndarray and (value.dtype, value.ndim) == wanted and value.flags.c_contiguous:
            words.append(id(value))
        else:
            raise TypeError(f"a kernel needs a contiguous {wanted[1]}-D array of {wanted[0]}")
    return words


def _layout(hint: Any) -> tuple[Any, str]:
    """What `_flattened` needs to know of a parameter, and the format of its words."""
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
    return llvm.Target.from_default_triple().create_target_machine(
        cpu=llvm.get_host_cpu_name(), features=llvm.get_host_cpu_features().flatten(), opt=3, jit=True
    )


def load() -> None:
    """Kernels load themselves. But a first run should wait for the compiler where Ctrl-C reaches it."""
    with _loading:
        _engine()


@functools.cache
def _engine() -> Any:
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
    for code in _machine_code():
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine


def _cache_files() -> list[Path]:
    """Where the code for these sources and this processor may be kept, best place first."""
    digest = hashlib.sha256(f"{llvmlite.__version__} {DATA_AT} {llvm.get_host_cpu_features().flatten()}".encode())
    for source in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(source.read_bytes())
    name = f"kernels-{digest.hexdigest()[:16]}.zip"
    folder = os.environ.get("SGD_CACHE_DIR") or platformdirs.user_cache_dir("sgdcli")
    return [Path(folder, name), Path(machine.scratch_folder(), f"sgdcli-{os.getuid()}-{name}")]


def _cached(paths: list[Path]) -> list[bytes]:
    for path in paths:
        # Whatever is wrong with a cache file, the cure is to compile again. Zip's checksums find damage.
        with suppress(Exception), path.open("rb") as file:
            if os.fstat(file.fileno()).st_uid in (0, os.getuid()):  # never run another user's code
                return _unzipped(file.read())
    return []


def _machine_code() -> list[bytes]:
    paths = _cache_files()
    if code := _cached(paths):
        return code
    logging.getLogger("sgdcli").info("Compiling for this machine. This takes ten seconds or so, and happens only once.")
    with ExitStack() as turn:
        with suppress(OSError):  # of several first runs, one compiles and the others wait
            paths[0].parent.mkdir(parents=True, exist_ok=True)
            turn.callback(os.close, folder := os.open(paths[0].parent, os.O_RDONLY))
            fcntl.flock(folder, fcntl.LOCK_EX)
        if code := _cached(paths):
            return code
        archive = _compiled()
        for path in paths:
            # Not `atomic.replacing`, which follows links: others can write to the second place's folder.
            with suppress(OSError):
                descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=path.name)
                turn.callback(Path(draft).unlink, missing_ok=True)
                with os.fdopen(descriptor, "wb") as output:
                    os.fchmod(descriptor, 0o644)
                    output.write(archive)
                Path(draft).replace(path)
                break
    return _unzipped(archive)


def _unzipped(archive: bytes) -> list[bytes]:
    with zipfile.ZipFile(io.BytesIO(archive)) as parts:
        return [parts.read(f"{part}.o") for part in range(PARTS)]


PARTS = 2  # compiled side by side


def _compiled() -> bytes:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, sys.path))
    command = [sys.executable, "-P", "-m", "sgdcli.kernels.compiler.build"]
    pipes: Any = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    children = [subprocess.Popen([*command, str(part)], env=environment, **pipes) for part in range(PARTS)]
    archive = io.BytesIO()
    try:
        with zipfile.ZipFile(archive, "w") as parts:
            for part, child in enumerate(children):
                code, complaint = child.communicate()
                if child.returncode:
                    raise SgdError(f"could not compile the kernels:\n{complaint.decode(errors='replace')}")
                parts.writestr(f"{part}.o", code)
    finally:
        for child in children:
            child.kill()
    return archive.getvalue()
