"""A column that was left out as an id, but whose values come again in the next input: a key with a row a day."""

import re
from collections.abc import Mapping

import numpy as np

from sgdcli.kernels.arrays import Codes
from sgdcli.read.arrays import doubles_of
from sgdcli.read.batch import Kind, Survey
from sgdcli.settings.training import Settings
from sgdcli.terms.category import Category
from sgdcli.terms.code import Code, hashed_numbers
from sgdcli.terms.design import Design
from sgdcli.terms.vocabulary import Hashed

PREFIX = "ids."  # of a column's hashes in a model's state
REASONS = ("an id", "a row counter")
KEPT = 64  # hashes of a column
RECURRING = 0.25  # of them. Fewer may be rows that two exports share
# Such a column starts again in each file, and names nothing.
ROW_NUMBER = re.compile(r"(?i)id|idx|index|unnamed: \d+|(row|line|record|seq)[\W_]?(id|num|number|no)?|num|no|\w?")


def hashes_of_ids(design: Design, surveys: Mapping[str, Survey]) -> dict[str, np.ndarray]:
    names = [name for name, why in design.left_out.items() if why in REASONS and name in surveys]
    return {PREFIX + name: np.sort(_hashes(surveys[name]))[:KEPT] for name in names}


def revive(design: Design, settings: Settings, surveys: Mapping[str, Survey], state: Mapping[str, np.ndarray]) -> None:
    """Makes a category of each such column."""
    for name in [name for name in design.left_out if name in surveys]:
        survey, before = surveys[name], state.get(PREFIX + name, ())
        numeric = survey.kind is Kind.NUMBER
        if numeric and ROW_NUMBER.fullmatch(name) and (np.diff(doubles_of(survey.values)) == 1).all():
            continue
        if len(before) and np.isin(before, _hashes(survey)).mean() >= RECURRING:
            design.sparse.append((Code if numeric else Category)(name, settings.max_categories))
            del design.left_out[name]


def _hashes(survey: Survey) -> Codes:
    """Of its first rows."""
    if survey.kind not in (Kind.NUMBER, Kind.TEXT):
        return np.empty(0, np.uint32)
    hashed = hashed_numbers(doubles_of(survey.values)) if survey.kind is Kind.NUMBER else Hashed.of(survey.values)
    return np.unique((hashed.row_keys() >> np.uint64(32)).astype(np.uint32))
