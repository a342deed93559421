"""Recognises a file by its content, whatever it is called."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from sgdcli.model.model import Model
from sgdcli.read.origins.paths import Input, Part, read_errors
from sgdcli.read.origins.stream import Bytes

PROBES, PROBE_BYTES = 16, 1 << 16
SMALL_BYTES = 32 << 20  # reading so few once more costs next to nothing


def is_pipe(file: Input) -> bool:
    return file.size is None or file.path == "-"


def _digest(file: Input, parts: Iterable[Part], *more: object) -> str:
    digest = hashlib.sha256(repr((file.size, file.partitions, *more)).encode())
    for part in parts:
        with read_errors(file.label), Bytes.of(replace(file, part=part)) as content:
            while piece := content.read():
                digest.update(piece)
    return digest.hexdigest()[:24]


def whole_mark(file: Input) -> str:
    return _digest(file, [Part(0, file.bytes)])


def quick_mark(file: Input) -> str:
    """Of pieces from all over a large file, and of when it was last changed."""
    if file.bytes <= PROBES * PROBE_BYTES:
        return whole_mark(file)
    starts = ((file.bytes - PROBE_BYTES) * probe // (PROBES - 1) for probe in range(PROBES))
    with read_errors(file.label):
        changed = None if file.remote else Path(file.path).stat().st_mtime_ns
    return _digest(file, [Part(start, start + PROBE_BYTES) for start in starts], changed)


def marks_of(files: Iterable[Input]) -> list[str]:
    """For a run that skips nothing, and must not be slowed."""
    files = [file for file in files if not is_pipe(file)]
    small = sum(file.bytes for file in files) <= SMALL_BYTES
    return [(whole_mark if small and not file.remote else quick_mark)(file) for file in files]


def unlearned(files: Iterable[Input], learned: Iterable[str]) -> tuple[list[Input], list[str]]:
    """The files that are neither learned nor copies of an earlier one, and the marks to remember."""
    known, new, marks = set(learned), [], []
    for file in files:
        if is_pipe(file):
            new.append(file)
        elif (quick := quick_mark(file)) not in known:
            own = [quick, quick if file.remote else whole_mark(file)]
            if own[1] not in known:
                new.append(file)
            known.update(own)
            marks += own
    return new, marks


def having_learned(model: Model, marks: Iterable[str]) -> Model:
    model.outcome = replace(model.outcome, learned=list(dict.fromkeys([*model.outcome.learned, *marks])))
    return model
