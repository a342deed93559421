"""One run at a time for each output."""

import errno
import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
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
    with writing_to(output):
        while (descriptor := _locked(path, output)) is None:
            pass
    try:
        yield
    finally:
        with suppress(OSError):
            path.unlink()
        os.close(descriptor)


def _locked(path: Path, output: Path) -> int | None:
    """A descriptor that holds the lock; or None if the last holder removed the file while we were taking it."""
    with ExitStack() as unless_locked:
        if (descriptor := _opened(path)) is None:
            return None
        unless_locked.callback(os.close, descriptor)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if os.path.samestat(os.fstat(descriptor), path.stat()):  # NFS renames an open file that is removed
                unless_locked.pop_all()
                return descriptor
        except BlockingIOError:
            raise BusyError(f"another run is writing {output}") from None
        except OSError as error:
            if error.errno == errno.EBADF:
                raise DataError(f"cannot lock {output}: {path} is read-only. If no run holds it, remove it.") from None
            if error.errno not in (errno.ENOENT, errno.ESTALE):
                raise
    return None


def _opened(path: Path) -> int | None:
    """For writing, as a lock on NFS must be. So the file is made writable for all, in case a kill leaves it behind."""
    with suppress(FileExistsError):
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o666)
        with suppress(OSError):  # some file systems have no modes
            os.fchmod(descriptor, 0o666)
        return descriptor
    with suppress(FileNotFoundError):
        with suppress(PermissionError):
            return os.open(path, os.O_RDWR | os.O_NOFOLLOW)
        return os.open(path, os.O_RDONLY | os.O_NOFOLLOW)  # which is enough on a local disk
    return None
