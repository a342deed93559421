"""One run at a time for each output."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from sgdcli.errors import BusyError, DataError
from sgdcli.system.atomic import is_stream, writing_to


@contextmanager
def holding(output: Path) -> Iterator[None]:
    """The system frees the lock when its process dies. Taking it also proves that the folder can be written to."""
    if output.is_dir():
        raise DataError(f"cannot write {output}: it is a folder")
    if is_stream(output):
        yield
        return
    target = output.resolve()
    path = target.with_name(f".{target.name}.lock")
    while True:
        with writing_to(output):
            descriptor = os.open(path, os.O_RDONLY | os.O_CREAT, 0o666)
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise BusyError(f"another run is writing {output}") from None
            # The last holder may have removed the file between our opening and locking it.
            if os.fstat(descriptor).st_nlink:
                try:
                    yield
                finally:
                    with suppress(OSError):
                        path.unlink()
                return
        finally:
            os.close(descriptor)
