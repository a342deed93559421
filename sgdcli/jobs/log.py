"""The per-epoch log. It grows as FILE.partial, and takes its name when the model does."""

import json
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields
from pathlib import Path

from sgdcli.model.history import Epoch
from sgdcli.system import atomic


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
            row = {name: value if value is not None and math.isfinite(value) else None for name, value in row.items()}
            write(
                json.dumps(row) if as_json else ",".join("" if value is None else str(value) for value in row.values())
            )

        if not as_json:
            write(",".join(field.name for field in fields(Epoch)))
        yield log
