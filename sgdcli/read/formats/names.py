"""The rules for column names, whatever the format."""

import unicodedata
from collections import Counter
from collections.abc import Sequence

from sgdcli.errors import DataError
from sgdcli.wording import quoted

MAX_COLUMNS = 50_000


def check_count(columns: int, label: str) -> None:
    if columns > MAX_COLUMNS:
        raise DataError(f"{label} has {columns:,} columns; the limit is {MAX_COLUMNS:,}. Are its line ends missing?")


def matched_names(names: Sequence[str], expected: Sequence[str], label: str) -> list[str]:
    """The names, with one that differs from an expected name only in case or accent form spelled as expected."""

    def folded(name: str) -> str:
        return unicodedata.normalize("NFC", name).strip().casefold()

    check_count(len(names), label)
    present, known = set(names), set(expected)
    if len(present) < len(names):
        raise DataError(f"{label} has more than one column named {quoted(Counter(names).most_common(1)[0][0])}")
    absent = {folded(name): name for name in expected if name not in present}
    return [absent.pop(folded(name), name) if absent and name not in known else name for name in names]
