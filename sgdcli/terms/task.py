"""From the first rows and the flags: which column is the target, and whether it holds classes."""

import re
from collections.abc import Mapping

import numpy as np

from sgdcli.errors import DataError, UsageError
from sgdcli.read.arrays import doubles_of
from sgdcli.read.batch import Kind, Survey
from sgdcli.settings.training import Settings
from sgdcli.terms.target import MOST_CLASSES, Target, label_value
from sgdcli.terms.vocabulary import Hashed
from sgdcli.wording import listing, quoted

MOST_INTEGER_CLASSES = 20
ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|idx|index)|id[\W_].*|unnamed: \d+|row[\W_]?(number|no)?|)|.*[a-z]I[Dd]")
OUTCOMES = {  # words for what people predict. They only order a hint
    *("target", "label", "class", "outcome", "response", "result", "status", "score", "rating", "quality", "grade"),
    *("price", "cost", "value", "amount", "total", "count", "sales", "revenue", "profit", "income", "salary", "wage"),
    *("claims", "charges", "demand", "yield", "delay", "churn", "default", "fraud", "clicked", "diagnosis", "survived"),
}


def distinct(survey: Survey) -> list[float] | list[str]:
    """The values among the first rows, less gaps."""
    if survey.kind is Kind.NUMBER:
        values = doubles_of(survey.values)
        return sorted(set(values[~np.isnan(values)].tolist()))
    if survey.kind is Kind.TEXT:
        hashed = Hashed.of(survey.values)
        return sorted(set(hashed.spelling(np.arange(len(survey.values))).strings()) - {""})
    return []


def _own_columns(surveys: Mapping[str, Survey]) -> list[str]:
    """A saved pandas index comes after the table's last column."""
    return [name for name, survey in surveys.items() if not survey.index] or list(surveys)


def named_target(settings: Settings, surveys: Mapping[str, Survey]) -> str | None:
    if settings.target:
        return settings.target
    columns = _own_columns(surveys)
    free = [name for name in columns if name not in (*settings.ignore, *settings.reserved)]
    named = [name for name in free if name.lower() in ("label", "target", "class")]
    if len(named) > 1:
        raise UsageError(f"{listing(named)} could each be the target. Name one with --target.")
    named = named or [name for name in (columns[-1], columns[0]) if name in free and name.lower() == "y"]
    return named[0] if named else None


def no_target(surveys: Mapping[str, Survey]) -> UsageError:
    columns = _own_columns(surveys)

    def likelihood(name: str) -> float:
        """Its name says most, then its place, then its values."""
        survey, words = surveys[name], re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())
        values = len(distinct(survey))
        if values < 2 or ID_NAME.fullmatch(name) or (survey.kind is Kind.TEXT and values > MOST_CLASSES):
            return -1
        named = 4 * (set(words) <= OUTCOMES and bool(words)) + 3 * bool(OUTCOMES.intersection(words))
        placed = 3.5 * (name == columns[-1]) + (name == columns[0])
        return named + placed + (2 if values == 2 else 0.5 * (values <= MOST_INTEGER_CLASSES))

    likely = sorted(dict.fromkeys([*columns[::-1][:200], *columns[:50]]), key=likelihood, reverse=True)[:6]
    return UsageError(f"which column is the target? Name it with --target. Likely ones: {listing(likely)}.")


def may_be_counts(target: Target) -> bool:
    """Classes such as 0, 1, 2, 3."""
    values = [label_value(label) for label in target.classes]
    return target.numeric and len(values) > 2 and values[0] in (0, 1) and may_be_classes(values)


def choose_target(settings: Settings, surveys: Mapping[str, Survey]) -> str:
    """Unless a name settles it, the last column; it must then prove to have two values."""
    name = named_target(settings, surveys)
    if name is None:
        name = _own_columns(surveys)[-1]
        if name in (*settings.ignore, *settings.reserved) or len(distinct(surveys[name])) not in (1, 2):
            raise no_target(surveys)
    if surveys[name].kind not in (Kind.NUMBER, Kind.TEXT):
        raise DataError(f"column {quoted(name)} holds dates or nested values, so it cannot be the --target")
    return name


def may_be_classes(values: list[float]) -> bool:
    return len(values) <= 2 or (len(values) <= MOST_INTEGER_CLASSES and all(value % 1 == 0 for value in values))


def are_classes(values: list[float], rows: int) -> bool:
    """Two values, or a few integers that repeat many times."""
    return len(values) <= 2 or (may_be_classes(values) and rows >= 10 * len(values))
