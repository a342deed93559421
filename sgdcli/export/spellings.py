"""Which other spellings a category's known values have, for exports that cannot use `terms/folding.py` itself."""

import unicodedata
from collections import Counter
from collections.abc import Iterable

from sgdcli.terms.folding import changes, folded_strings

ALL_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))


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


def compositions(letters: Iterable[str]) -> dict[str, str]:
    """Each step by which one of these letters is put together: a letter with an accent after it, and what they make."""
    steps = {}
    for parts in (unicodedata.normalize("NFD", letter) for letter in letters):
        for at in range(1, len(parts)):
            pair = unicodedata.normalize("NFC", parts[:at]) + parts[at]
            steps[pair] = unicodedata.normalize("NFC", pair)
    return {pair: whole for pair, whole in steps.items() if len(whole) < len(pair)}
