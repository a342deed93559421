"""`--grid`: every combination of some flags' values."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from sgdcli.errors import UsageError
from sgdcli.settings.flag import flag_name
from sgdcli.settings.training import SHAPE_ROWS, Settings
from sgdcli.wording import quoted

MOST_CANDIDATES = 10_000


@dataclass(frozen=True)
class Candidate:
    varied: dict[str, Any]
    settings: Settings


def parse_grid(axes: Sequence[str]) -> dict[str, list[Any]]:
    grid: dict[str, list[Any]] = {}
    for axis in axes:
        key, _, listed = axis.partition("=")
        name, values = key.strip().lstrip("-").replace("-", "_"), [value.strip() for value in listed.split(",")]
        if name not in Settings.declared() or not all(values):
            raise UsageError(f"--grid takes NAME=V1,V2,... where NAME is a flag of train, not {quoted(axis)}")
        literals: dict[str, Any] = {"true": True, "false": False} if Settings.declared()[name].metavar is None else {}
        literals |= {"none": None} if Settings.declared()[name].default in (None, ()) else {}
        grid.setdefault(name, []).extend(literals.get(value.lower(), value) for value in values)
    return grid


def candidates(flags: Mapping[str, Any], grid: Mapping[str, Sequence[Any]]) -> list[Candidate]:
    """A flag that applies to only some combinations is dropped from the others."""
    for name in grid:
        if name in SHAPE_ROWS:
            raise UsageError(f"--grid cannot vary {flag_name(name)}: the input is read only once")
        if name in flags:
            raise UsageError(f"{flag_name(name)} is both set and in the --grid")
    if math.prod(map(len, grid.values())) > MOST_CANDIDATES:
        raise UsageError(f"--grid has more than {MOST_CANDIDATES:,} combinations")
    combinations = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    tried = [Settings.of({**flags, **varied}) for varied in combinations]
    # One that applies to none stays, so that it is refused. So do the two that the others must suit.
    optional = {name for name in [*flags, *grid] if any(settings.applies(name) for settings in tried)}
    optional -= {"solver", "task"}
    found = {}
    for varied, settings in zip(combinations, tried, strict=True):
        kept = {
            name: value for name, value in {**flags, **varied}.items() if settings.applies(name) or name not in optional
        }
        shown = {
            name: Settings.declared()[name].parse(kept[name]) if kept[name] is not None else None
            for name in grid
            if name in kept
        }
        found[repr(shown)] = Candidate(shown, Settings.of(kept).checked())
    return list(found.values())
