"""What this machine, container or job allows: cores, memory and scratch space."""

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

CGROUPS, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def _limits(controller: str, *kinds: list[str]) -> Iterator[list[int]]:
    """The limits on this process's cgroup and on those above it. Each kind lists the files that hold its numbers."""
    for folder in _cgroups(controller):
        for names in kinds:
            with suppress(OSError, ValueError):  # no limit is a missing file, "max" or -1
                numbers = [int(number) for name in names for number in (folder / name).read_bytes().split()]
                if min(numbers) > 0:
                    yield numbers


def _cgroups(controller: str) -> list[Path]:
    """Up to the top, which is where a container sees its own cgroup, whatever path it is told."""
    folders = []
    with suppress(OSError):
        for line in os.fsdecode(MEMBERSHIP.read_bytes()).splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):  # v2 has one tree; v1, one for each
                top, own = CGROUPS / (controllers and controller), Path(path.lstrip("/"))
                folders += [top / each for each in (own, *own.parents)]
    return folders


def cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = _limits("cpu", ["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"])
    return min([allowed, *(math.ceil(quota / period) for quota, period in quotas)])


def memory() -> int:
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    limits = _limits("memory", ["memory.max"], ["memory.high"], ["memory.limit_in_bytes"])
    return min([physical, *(size for (size,) in limits)])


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
