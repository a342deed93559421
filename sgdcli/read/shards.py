"""Cuts an input into shards that other processes can read, without reading it through."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from sgdcli.errors import UsageError
from sgdcli.read.origins.paths import Input, Part, read_errors
from sgdcli.read.source import Shard, Source


def split(source: Source, count: int) -> list[Shard]:
    """At most `count` shards of similar size, in input order. The source must not have been read past its survey."""
    if source.size is None or any(file.path == "-" for file in source.inputs):
        raise UsageError(f"{source.label} cannot be shared out among workers. Save it to a file first.")
    whole = source.as_shard()
    groups: dict[int, list[Input]] = {}
    share, done = max(source.size, 1) / count, 0
    for file in source.inputs:
        size = file.bytes
        bounds = range(int(done / share) + 1, min(int((done + size) / share) + 1, count))
        # A small file is not worth opening here.
        offsets = (
            [round(bound * share) - done for bound in bounds]
            if 4 * size > share and not (file.text or file.part)
            else []
        )
        for part in _parts(source, file, offsets):
            place = min(int((done + part.bytes / 2) / share), count - 1)
            groups.setdefault(place, []).append(part)
            done += part.bytes
    first = tuple(map(_absolute, whole.first))
    return [replace(whole, inputs=tuple(map(_absolute, group)), first=first) for group in groups.values()]


def _parts(source: Source, file: Input, offsets: Sequence[int]) -> list[Input]:
    """The file, cut as near to the offsets as it allows."""
    cuts = []
    if offsets:
        with read_errors(file.label), closing(source.files.open(file)) as opened:
            cuts = sorted(set(opened.cuts(offsets)) - {0, file.size})
    return [replace(file, part=Part(*bounds)) for bounds in pairwise([0, *cuts, file.bytes])] if cuts else [file]


def _absolute(file: Input) -> Input:
    return file if file.remote else replace(file, path=str(Path(file.path).absolute()))
