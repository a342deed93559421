"""From the first rows and the flags: what each column but the target becomes."""

import difflib
import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from sgdcli.errors import UsageError
from sgdcli.read import arrays
from sgdcli.read.arrays import doubles_of
from sgdcli.read.batch import Kind, Survey
from sgdcli.settings.flag import flag_name
from sgdcli.settings.training import Settings
from sgdcli.terms.design import Design
from sgdcli.terms.named import CALENDAR, Category, DatePart, FreeText, Pair, Slopes
from sgdcli.terms.numbers import DAY, Number, Product, Trend, less
from sgdcli.terms.sparse import Indexed
from sgdcli.terms.task import distinct
from sgdcli.wording import listing, quoted

FEWEST_IDS = 20  # fewer distinct values than this may be chance
ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|idx|index)|id[\W_].*|unnamed: \d+|row[\W_]?(number|no)?|)|.*[a-z]I[Dd]")


def check_names(settings: Settings, columns: list[str]) -> None:
    for flag in ("target", "weight", "ignore", "numeric", "categorical", "text"):
        value = getattr(settings, flag)
        for name in [value] if isinstance(value, str) else value or ():
            if name not in columns:
                close = difflib.get_close_matches(name, columns, 1)
                hint = f"Did you mean {quoted(close[0])}?" if close else f"The columns are {listing(columns, 20)}."
                raise UsageError(f"{flag_name(flag)}: there is no column {quoted(name)}. {hint}")


def plan_design(settings: Settings, surveys: Mapping[str, Survey], target: str) -> Design:
    design = Design()
    roles = {name: _role(name, surveys[name], settings) for name in surveys if name not in (target, settings.weight)}
    for name, role in roles.items():
        if role not in ("number", "time", "category", "text", "pairs"):
            design.left_out[name] = role
        elif number := _add_groups(design, name, role, surveys[name], settings):
            design.numbers.append(number)
    if "ngrams" in settings.typed and "text" not in roles.values():
        raise UsageError("--ngrams needs a column of free text. Name one with --text.")
    for cross in settings.cross:
        _add_cross(design, cross, roles, surveys, settings.max_categories)
    return design


def wake(design: Design, settings: Settings, surveys: Mapping[str, Survey]) -> None:
    """Gives a role to each column that has had no value until these rows."""
    taken = {name for group in design.groups for name, _ in group.requests}
    for place, old in enumerate(design.numbers):
        if old.dormant and old.name in surveys and old.name not in taken:
            survey = surveys[old.name]
            if new := _add_groups(design, old.name, _role(old.name, survey, settings), survey, settings):
                design.numbers[place] = replace(new, gap_share=old.gap_share)


def _add_groups(design: Design, name: str, role: str, survey: Survey, settings: Settings) -> Number | None:
    """Adds the column's sparse features, and returns its dense one."""
    if role == "number":
        return Number(name)
    if role == "time":
        has_hours = np.nansum(doubles_of(survey.values.view(pa.int64())) % DAY) > 0
        parts = [part for part in CALENDAR if part != "hour" or has_hours]
        design.groups += [DatePart(f"{name}.{part}", 64, column=name, part=part) for part in parts]
        return Trend(name)
    if role == "category":
        design.groups.append(Category(name, settings.max_categories))
        if survey.kind is Kind.NUMBER:
            design.numbered.append(name)
    elif role == "text":
        design.groups.append(FreeText(name, settings.max_categories, ngrams=settings.ngrams))
    elif role == "pairs":
        design.groups.append(Indexed(name))
    return None


def _role(name: str, survey: Survey, settings: Settings) -> str:
    """Or why the column is left out."""
    forced = {"--ignore": settings.ignore, "number": settings.numeric, "category": settings.categorical}
    for role, names in (forced | {"text": settings.text}).items():
        if name in names:
            return role
    if survey.index and survey.kind is not Kind.TIME:
        return "a pandas index"
    if survey.kind is Kind.NUMBER:
        return "an id" if _is_integer_id(name, survey) else "number"
    if survey.kind is Kind.TEXT:
        return "text" if _is_free_text(survey) else "category"
    return {Kind.TIME: "time", Kind.PAIRS: "pairs", None: f"of type {survey.stored}"}[survey.kind]


def _is_integer_id(name: str, survey: Survey) -> bool:
    if not ID_NAME.fullmatch(name) or len(survey.values) < FEWEST_IDS:
        return False
    values = distinct(survey)
    return len(values) == len(survey.values) and all(float(value).is_integer() for value in values)


def _is_free_text(survey: Survey) -> bool:
    """Sentences that are not a short list of fixed answers; or phrases, such as names, that seldom come twice."""
    text = arrays.text_bytes(survey.values.dictionary if pa.types.is_dictionary(survey.values.type) else survey.values)
    if text.min(initial=127) > ord(" "):  # no space, and all ASCII
        return False
    values = [str(value) for value in distinct(survey)]
    # Scripts that do without spaces have about one word for every two characters.
    words = sum(
        1 + value.count(" ") + (0 if value.isascii() else sum("\u3040" <= each <= "\u9fff" for each in value) / 2)
        for value in values
    )
    length, variety = words / max(len(values), 1), len(values) / max(len(survey.values) - survey.values.null_count, 1)
    return (length >= 4 and (variety > 0.2 or len(values) > 500)) or (
        length >= 1.5 and variety > 0.5 and len(values) >= 100
    )


def _add_cross(design: Design, cross: str, roles: dict[str, str], surveys: Mapping[str, Survey], limit: int) -> None:
    splits = [(cross[:at], cross[at + 1 :]) for at, mark in enumerate(cross) if mark == ":"]
    pair = next((pair for pair in splits if all(name in roles for name in pair)), None)
    if pair is None:
        raise UsageError(f"--cross takes two columns other than the target, as A:B, not {quoted(cross)}")
    if others := [name for name in pair if roles[name] not in ("number", "category")]:
        raise UsageError(
            f"--cross needs numbers or categories. Name {quoted(others[0])} in --categorical or --numeric."
        )
    origins = {name: _typical_value(surveys[name]) for name in pair if roles[name] == "number"}
    if not origins:
        design.groups.append(Pair(cross, limit, columns=list(pair)))
    elif all(name in origins for name in pair):
        design.numbers.append(Product("*".join(less(name, origins[name]) for name in pair), origins=origins))
    else:
        category, number = sorted(pair, key=origins.__contains__)
        design.groups.append(Slopes(cross, limit, category=category, number=number, origin=origins[number]))


def _typical_value(survey: Survey) -> float:
    """A round number near the mean."""
    values = doubles_of(survey.values) if survey.kind is Kind.NUMBER else np.zeros(0)
    values = values[np.isfinite(values)]
    if not len(values) or not values.std():
        return 0.0
    return round(float(values.mean()), -int(np.floor(np.log10(values.std())))) + 0.0
