"""Output files that are replaced whole or not at all."""

import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from sgdcli.errors import DataError, UsageError


@contextmanager
def writing_to(path: str | os.PathLike[str]) -> Iterator[None]:
    """Turns the system's complaints into a message that names the file."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise DataError(f"cannot write {path}: {error.strerror or error}") from None


def is_stream(path: Path) -> bool:
    """A pipe or a device, such as /dev/stdout: it can be written to, but not replaced."""
    return str(path).startswith(("/dev/std", "/dev/fd/", "/proc/")) or (path.exists() and not path.is_file())


@contextmanager
def replacing(
    path: str | os.PathLike[str], draft: Path | None = None, durable: bool = True, like: Path | None = None
) -> Iterator[IO[bytes]]:
    """A file to write to. It takes the place of `path` only if the block ends without an error.

    Until then it is called `draft`, or has no name if the system allows that, so that a kill leaves nothing.
    If `durable`, it and its new name are on the disk when the block ends, and so survive a power cut.
    It gets the permissions, owner and group of the file that it replaces, or of `like`.
    """
    with writing_to(path):
        if is_stream(Path(path)):
            # Opened anew, a file behind stdout would get a position of its own, and the shell would write over ours.
            with os.fdopen(os.dup(1), "wb") if str(path) == "/dev/stdout" else Path(path).open("ab") as stream:
                yield stream
            return
        target = Path(path).resolve()  # a link stays a link
        nameless = None if draft else _nameless_file(target.parent)
        draft = draft or target.with_name(f".{target.name[:100]}.{os.urandom(4).hex()}.tmp")
        try:
            with nameless or draft.open("wb") as file:
                with suppress(FileNotFoundError):
                    _inherit(file.fileno(), (like or target).stat())
                yield file
                file.flush()
                if durable:
                    os.fsync(file.fileno())
                if nameless:  # any src_dir_fd makes this follow the link
                    os.link(f"/proc/self/fd/{file.fileno()}", draft, src_dir_fd=file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
        if durable:
            _sync(target.parent)


def _inherit(descriptor: int, old: os.stat_result) -> None:
    """Only root may give a file away, but anyone may give it to a group of their own. So each is tried alone."""
    with suppress(OSError):
        os.fchown(descriptor, -1, old.st_gid)
    os.fchmod(descriptor, stat.S_IMODE(old.st_mode))
    with suppress(OSError):
        os.fchown(descriptor, old.st_uid, -1)


def _sync(folder: Path) -> None:
    """Not every folder can be read or synced. That is no failure of the run, whose file is in place by now."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _nameless_file(folder: Path) -> IO[bytes] | None:
    if hasattr(os, "O_TMPFILE") and Path("/proc/self/fd").exists():
        with suppress(OSError):
            return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666), "wb")
    return None


def refuse_overwriting(outputs: Sequence[Path | None], inputs: Sequence[str]) -> None:
    """A slip of the hand must not cost the user a file that the run reads, or its other output."""
    written = [path.resolve() for path in outputs if path and not is_stream(path)]
    read = {Path(name).resolve() for name in inputs}
    for path in written:
        if path in read or written.count(path) > 1:
            raise UsageError(f"{path.name} is an output, and also {'an input' if path in read else 'the log'}")
