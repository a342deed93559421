"""What this machine, or its container, allows: cores, memory and scratch space."""

import ctypes
import math
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from sgdcli.errors import DataError

CGROUP = Path("/sys/fs/cgroup")


def _limit(*files: str) -> list[int]:
    """The numbers in the first of these cgroup files that sets a limit."""
    for name in files:
        with suppress(OSError, ValueError):
            return [int(number) for number in (CGROUP / name).read_text().split()]
    return []


def cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if limit := _limit("cpu.max"):
        quota, period = limit
        return min(allowed, math.ceil(quota / period))
    return allowed


def memory() -> int:
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min([physical, *_limit("memory.max", "memory/memory.limit_in_bytes")])


def default_budget() -> int:
    return min(2 << 30, memory() // 2)


def scratch_folder() -> str:
    # /tmp is often held in memory; /var/tmp is on disk.
    return os.environ.get("TMPDIR") or ("/var/tmp" if os.access("/var/tmp", os.W_OK) else tempfile.gettempdir())


def scratch_file(folder: str | None) -> IO[bytes]:
    """A file with no name, so that no kind of exit can leave it behind."""
    folder = folder or scratch_folder()
    try:
        return tempfile.TemporaryFile(dir=folder)
    except OSError as error:
        raise DataError(f"cannot make a scratch file in {folder}: {error.strerror}. Set --temp-dir.") from None


@contextmanager
def writing_scratch(folder: str | None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DataError(
            f"cannot write the scratch file in {folder or scratch_folder()}: {error.strerror}."
            " Set --temp-dir to a folder with more room, or raise --memory."
        ) from None


def claim(memory: memoryview) -> None:
    """Takes the faults of memory that is about to be written. Only Linux knows this advice."""
    if sys.platform == "linux" and memory.nbytes:
        populate_write, address = 23, ctypes.addressof(ctypes.c_char.from_buffer(memory))
        start = ctypes.c_void_p(address - address % 4096)
        ctypes.CDLL(None).madvise(start, ctypes.c_size_t(memory.nbytes), populate_write)
