"""Which other spellings a category's known values have, for exports that cannot use `terms/folding.py` itself."""

import unicodedata
from collections import Counter
from collections.abc import Iterable

from sgdcli.terms.folding import changes, folded_strings


def folds(values: list[str]) -> tuple[list[str], set[str]]:
    """Each value's folded spelling; and those that several values share, which match only as they are."""
    spellings = folded_strings(values)
    return spellings, {spelling for spelling, count in Counter(spellings).items() if count > 1}


def changes_into(spellings: Iterable[str]) -> dict[str, str]:
    """The characters beyond ASCII that are folded into one of these spellings' own. No others can make a match."""
    alphabet = set("".join(spellings))
    return {old: new for old, new in changes().items() if new in alphabet}


def loose_marks(values: list[str]) -> str:
    """The accents that these values would show apart from their letters, if they were not composed."""
    return "".join(sorted({mark for each in set("".join(values)) for mark in unicodedata.normalize("NFD", each)[1:]}))
