"""From the first rows and the flags: which column is the target, and whether it holds classes."""

from collections.abc import Mapping

import numpy as np

from sgdcli.errors import DataError, UsageError
from sgdcli.read.arrays import doubles_of
from sgdcli.read.batch import Kind, Survey
from sgdcli.settings.training import Settings
from sgdcli.terms.vocabulary import Hashed
from sgdcli.wording import listing, quoted

MOST_INTEGER_CLASSES = 20


def distinct(survey: Survey) -> list[float] | list[str]:
    """The values among the first rows, less gaps."""
    if survey.kind is Kind.NUMBER:
        values = doubles_of(survey.values)
        return sorted(set(values[~np.isnan(values)].tolist()))
    if survey.kind is Kind.TEXT:
        hashed = Hashed.of(survey.values)
        return sorted(set(hashed.spelling(np.arange(len(survey.values))).strings()) - {""})
    return []


def named_target(settings: Settings, columns: list[str]) -> str | None:
    if settings.target:
        return settings.target
    free = [name for name in columns if name not in (*settings.ignore, settings.weight)]
    named = [name for name in free if name.lower() in ("label", "target", "class")]
    if len(named) > 1:
        raise UsageError(f"{listing(named)} could each be the target. Name one with --target.")
    named = named or [name for name in (columns[-1], columns[0]) if name in free and name.lower() == "y"]
    return named[0] if named else None


def no_target(surveys: Mapping[str, Survey]) -> UsageError:
    columns = list(surveys)
    few_valued = [name for name in columns[::-1][:200] if 1 < len(distinct(surveys[name])) <= MOST_INTEGER_CLASSES]
    likely = list(dict.fromkeys([columns[-1], *few_valued[:5], columns[0]]))
    return UsageError(f"which column is the target? Name it with --target. Likely ones: {listing(likely)}.")


def choose_target(settings: Settings, surveys: Mapping[str, Survey]) -> str:
    """Unless a name settles it, the last column; it must then prove to have two values."""
    columns = list(surveys)
    name = named_target(settings, columns)
    if name is None:
        name = columns[-1]
        if name in (*settings.ignore, settings.weight) or len(distinct(surveys[name])) not in (1, 2):
            raise no_target(surveys)
    if surveys[name].kind not in (Kind.NUMBER, Kind.TEXT):
        raise DataError(f"column {quoted(name)} holds dates or nested values, so it cannot be the --target")
    return name


def may_be_classes(values: list[float]) -> bool:
    return len(values) <= 2 or (len(values) <= MOST_INTEGER_CLASSES and all(value % 1 == 0 for value in values))


def are_classes(values: list[float], rows: int) -> bool:
    """Two values, or a few integers that repeat many times."""
    return len(values) <= 2 or (may_be_classes(values) and rows >= 10 * len(values))
