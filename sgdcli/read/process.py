"""Arrow's threads and allocator belong to the whole process, so a library must leave them as its host set them."""

from sgdcli.settings.reading import Reading

_ours = False


def own_arrow() -> None:
    """For the command, which has the process to itself. It imports nothing, as most of a run may not need Arrow."""
    global _ours
    _ours = True


def arrow_threads(reading: Reading) -> bool:
    """Readies Arrow to decode a typed file, and says whether it may use its threads without passing --threads."""
    import pyarrow as pa

    if _ours:
        pa.set_cpu_count(reading.cores)
        # The default allocator holds on to some 30 MB of the pages that pass between threads. This one reuses them.
        if "jemalloc" in pa.supported_memory_backends():
            pa.set_memory_pool(pa.jemalloc_memory_pool())
    return reading.cores > 1 and (not reading.threads or pa.cpu_count() <= reading.threads)
