"""From the first rows and the flags: which terms each column but the target gets."""

import difflib
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sgdcli.errors import UsageError
from sgdcli.read.arrays import doubles_of
from sgdcli.read.batch import Kind, Survey
from sgdcli.settings.flag import flag_name
from sgdcli.settings.training import Settings
from sgdcli.terms.base import Term
from sgdcli.terms.category import category_terms
from sgdcli.terms.code import EXACT_RANGE, Code, are_whole
from sgdcli.terms.cross import cross_terms
from sgdcli.terms.date import CALENDAR, date_terms
from sgdcli.terms.design import Design
from sgdcli.terms.indexed import indexed_terms
from sgdcli.terms.number import number_terms
from sgdcli.terms.offset import offset_terms
from sgdcli.terms.task import ID_NAME, distinct
from sgdcli.terms.text import is_free_text, text_terms
from sgdcli.wording import listing, quoted

COLUMN_FLAGS = ["target", "weight", "offset", "exposure", "ignore", "numeric", "categorical", "text"]
COLUMN_FLAGS += ["split_time", "split_group"]


class Role(NamedTuple):
    suits: Callable[[Survey], bool]
    terms: Callable[[str, Survey, Settings], list[Term]]
    flag: str | None = None  # that gives a column this role, whatever it holds


# A column gets the first role that suits it.
ROLES = [
    Role(lambda survey: survey.categorical and survey.kind is Kind.NUMBER, category_terms),
    Role(lambda survey: survey.kind is Kind.NUMBER, number_terms, "numeric"),
    Role(lambda survey: survey.kind is Kind.TIME, date_terms),
    Role(lambda survey: survey.kind is Kind.PAIRS, indexed_terms),
    Role(is_free_text, text_terms, "text"),
    Role(lambda survey: survey.kind is Kind.TEXT, category_terms, "categorical"),
]


def check_names(settings: Settings, surveys: Mapping[str, Survey]) -> None:
    columns = list(surveys)
    parts = [f"{name}.{part}" for name in columns if surveys[name].kind is Kind.TIME for part in CALENDAR]
    for flag in COLUMN_FLAGS:
        value = getattr(settings, flag)
        for name in [value] if isinstance(value, str) else value or ():
            if name not in columns and not (flag == "ignore" and name in parts):
                close = difflib.get_close_matches(name, columns, 1)
                hint = f"Did you mean {quoted(close[0])}?" if close else f"The columns are {listing(columns, 20)}."
                raise UsageError(f"{flag_name(flag)}: there is no column {quoted(name)}. {hint}")


def plan_design(settings: Settings, surveys: Mapping[str, Survey], target: str) -> Design:
    taken = {target, *settings.reserved}
    found = {name: _terms(name, surveys[name], settings) for name in surveys if name not in taken}
    by_column = {name: [] if isinstance(own, str) else own for name, own in found.items()}
    terms = [term for own in by_column.values() for term in own]
    if "ngrams" in settings.typed and not any(term.kind == "text" for term in terms):
        raise UsageError("--ngrams needs a column of free text. Name one with --text.")
    terms += _long_codes(terms, surveys, settings) + offset_terms(settings)
    parts = {term.name: [term] for term in terms if term.kind == "date_part"}
    for cross in sorted(set(settings.cross) - {"auto"}, key=settings.cross.index):
        terms += cross_terms(cross, parts | by_column, surveys, settings.max_categories)
    left_out = {name: why for name, why in found.items() if isinstance(why, str)}
    return Design.of(terms, left_out | {name: "--ignore" for name in settings.ignore if name not in surveys})


def wake(design: Design, settings: Settings, surveys: Mapping[str, Survey]) -> None:
    """Gives terms to each column that has had no value until these rows."""
    taken = {name for term in design.sparse for name in term.columns}
    for place, old in enumerate(design.numbers):
        if old.dormant and old.name in surveys and old.name not in taken:
            terms = _terms(old.name, surveys[old.name], settings)
            new = Design.of([] if isinstance(terms, str) else terms, {})
            design.sparse += new.sparse
            if new.numbers:
                design.numbers[place] = replace(new.numbers[0], gap_share=old.gap_share)


def _terms(name: str, survey: Survey, settings: Settings) -> list[Term] | str:
    """Or why the column is left out."""
    if name in settings.ignore:
        return "--ignore"
    role = next((role for role in ROLES if role.flag and name in getattr(settings, role.flag)), None)
    if not role and survey.index and survey.kind is not Kind.TIME:
        return "a pandas index"
    if not role and name == settings.split_group:
        return "it names the groups that are held out"
    role = role or next((role for role in ROLES if role.suits(survey)), None)
    return role.terms(name, survey, settings) if role else f"of type {survey.stored}"


def _long_codes(numbers: list[Term], surveys: Mapping[str, Survey], settings: Settings) -> list[Term]:
    """A stored number can be made a code later, unless it has too many digits. So such a column is stored as both."""

    def may_be_one(name: str) -> bool:
        values = doubles_of(surveys[name].values)
        values = values[np.isfinite(values)]
        if not (len(values) and are_whole(values[:100]) and np.ptp(values) > EXACT_RANGE / 4 and are_whole(values)):
            return False
        return bool(ID_NAME.fullmatch(name)) or len(distinct(surveys[name])) < 0.8 * len(values)

    names = [term.name for term in numbers if term.kind == "number" and may_change(term.name, settings)]
    return [Code(name, settings.max_categories) for name in names if may_be_one(name)]


def may_change(name: str, settings: Settings) -> bool:
    """Whether the rows may show that this number is better taken as something else."""
    return settings.scale and name not in (*settings.numeric, *(term.name for term in offset_terms(settings)))
