"""Arrow's threads and the allocators belong to the whole process, so a library must leave them as its host set them."""

import ctypes
from contextlib import suppress

from sgdcli.settings.reading import Reading

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # glibc's numbers for them
_ours = False


def take_over() -> None:
    """For the command, which has the process to itself. It imports nothing, as most of a run may not need Arrow."""
    global _ours
    _ours = True
    # glibc would hand each block's few megabytes back to the system, and have them cleared again for the next.
    _keep_freed(64 << 20, 16 << 20)


def keep_signals() -> None:
    """Arrow would catch them while it parses on the main thread, and lose one that comes just as it finishes."""
    import pyarrow as pa

    if _ours:
        pa.enable_signal_handlers(False)


def arrow_threads(reading: Reading) -> bool:
    """Readies Arrow to decode a typed file, and says whether it may use its threads without passing --threads."""
    import pyarrow as pa

    if _ours:
        pa.set_cpu_count(reading.cores)
        _use_jemalloc()  # the default holds on to some 30 MB of the pages that pass between threads
    return reading.cores > 1 and (not reading.threads or pa.cpu_count() <= reading.threads)


def keep_no_freed_memory() -> None:
    """For huge rows. Each thread would otherwise keep the room of the largest that it has seen."""
    import pyarrow as pa

    if _ours:
        _keep_freed(1 << 20, 1 << 20)
        if "jemalloc" in pa.supported_memory_backends():
            pa.jemalloc_set_decay_ms(0)
        _use_jemalloc()


def give_back_memory() -> None:
    """The pages that lie free among the many small objects of a very wide batch."""
    if _ours:
        with suppress(AttributeError):
            ctypes.CDLL(None).malloc_trim(0)


def _use_jemalloc() -> None:
    import pyarrow as pa

    if "jemalloc" in pa.supported_memory_backends():
        pa.set_memory_pool(pa.jemalloc_memory_pool())


def _keep_freed(in_all: int, largest_block: int) -> None:
    with suppress(AttributeError):
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_TRIM_THRESHOLD, in_all)
        mallopt(_MMAP_THRESHOLD, largest_block)
