"""The per-epoch log. It grows as FILE.partial, and takes its name when the model does."""

import json
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, fields, replace
from pathlib import Path

from sgdcli.model.history import Epoch
from sgdcli.read.origins.paths import Input
from sgdcli.system import atomic

MOST_NAMES = 20  # of files in one row, as the model keeps the log too


def default_path(model: Path) -> Path:
    return model.with_name(model.name.removesuffix(".sgd") + ".log.csv")


@contextmanager
def logging_to(path: Path | None) -> Iterator[Callable[[Epoch], None]]:
    if path is None:
        yield lambda epoch: None
        return
    as_json = path.suffix.lower() == ".jsonl"
    with atomic.replacing(path, draft=path.with_name(path.name + ".partial")) as file:

        def write(line: str) -> None:
            with atomic.writing_to(path):
                file.write(line.encode() + b"\n")
                file.flush()

        def log(epoch: Epoch) -> None:
            row = asdict(epoch) | {"seconds": round(epoch.seconds, 6)}
            row |= {name: None for name, value in row.items() if isinstance(value, float) and not math.isfinite(value)}
            write(json.dumps(row) if as_json else ",".join(map(_cell, row.values())))

        if not as_json:
            write(",".join(field.name for field in fields(Epoch)))
        yield log


def _cell(value: object) -> str:
    text = "" if value is None else str(value)
    return '"' + text.replace('"', '""') + '"' if "," in text or '"' in text else text


def now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


class Stamp:
    """Tells the epochs of a run when it was, and which files it read. With no files, it changes nothing."""

    def __init__(self, earlier: Sequence[Epoch], files: Sequence[Input]) -> None:
        self._last = earlier[-1].epoch if earlier else 0
        names = [repr(file.label) + (" (its new rows)" if file.text and file.text.start else "") for file in files]
        more = f" and {len(names) - MOST_NAMES:,} more" if len(names) > MOST_NAMES else ""
        self.time, self.files = now(), ", ".join(names[:MOST_NAMES]) + more

    def __call__(self, epoch: Epoch) -> Epoch:
        is_new = self.files and epoch.epoch > self._last and not epoch.time
        return replace(epoch, time=self.time, files=self.files) if is_new else epoch
