"""Recognises a file by its content, whatever it is called and whenever it was touched."""

import hashlib
import os
from collections.abc import Iterable

from sgdcli.read.paths import Input, read_errors

PROBES, PROBE_BYTES = 64, 1 << 15


def fingerprint(file: Input, whole: bool = False) -> str | None:
    """Of its size and of pieces from all over it, or of all of it. A pipe has none."""
    if file.size is None or file.path == "-":
        return None
    digest = hashlib.sha256(str(file.size).encode())
    if "://" in file.path:
        digest.update(file.label.encode())
        return digest.hexdigest()[:24]
    digest.update(repr(file.partitions).encode())
    places: Iterable[int] = range(0, file.size, PROBE_BYTES)
    if not whole and file.size > PROBES * PROBE_BYTES:
        places = ((file.size - PROBE_BYTES) * probe // (PROBES - 1) for probe in range(PROBES))
    with read_errors(file.label), open(file.path, "rb") as content:  # noqa: PTH123
        for place in places:
            digest.update(os.pread(content.fileno(), PROBE_BYTES, place))
    return digest.hexdigest()[:24]
