"""An output folder of parts that is replaced whole or not at all."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from sgdcli.errors import DataError, UsageError
from sgdcli.system.atomic import writing_to
from sgdcli.system.signals import uninterrupted

PART = re.compile(r"part-\d{5,}\.[\w.]+")


@contextmanager
def replacing_folder(folder: Path, inputs: Sequence[str]) -> Iterator[Path]:
    """Gives a hidden folder to write to. Only earlier parts are ever replaced, never a user's other files."""
    target = folder.resolve()
    if any(Path(name).resolve().is_relative_to(target) for name in inputs):
        raise UsageError(f"{folder} is the output, and also holds the input")
    if target.exists() and not (target.is_dir() and all(PART.fullmatch(each.name) for each in target.iterdir())):
        raise DataError(f"cannot write {folder}: it exists, and is not a folder of parts. Give -o another name.")
    draft, old = (target.with_name(f".{target.name[:100]}.{os.urandom(4).hex()}.{end}") for end in ("tmp", "old"))
    try:
        with writing_to(folder):
            draft.mkdir()
        yield draft
        with writing_to(folder), uninterrupted():
            for part in draft.iterdir():
                if not PART.fullmatch(part.name):  # the draft of a worker that was killed
                    part.unlink()
            if target.exists():
                target.rename(old)
            draft.rename(target)
            shutil.rmtree(old, ignore_errors=True)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
