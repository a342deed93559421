"""How each database spells things, and how names and values are written so that they stay text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby

from sgdcli.terms.target import Label

WIDEST = 32  # operands side by side. Databases limit an expression's depth, and a function's arguments.


@dataclass(frozen=True)
class Dialect:
    """In the templates, {0} is a column."""

    type_of: str
    number_types: str | None  # that can be cast to a double; the others go by way of text
    float_types: str
    normalised: str  # accents in their composed form
    time: str  # in UTC
    days: str  # since 1970, of a time
    date_parts: dict[str, str]  # of a time: month from 1, weekday from Sunday's 0, hour
    fence: str  # ends a subquery, so that its columns are computed once and not at each use
    character: str = "chr"
    greatest: str = "greatest"
    least: str = "least"

    def text(self, value: str) -> str:
        """Control characters are given by number, so that the query is safe to show."""
        parts = []
        for plain, characters in groupby(value, str.isprintable):
            run = "".join(characters)
            parts += [_quoted(run, "'")] if plain else [f"{self.character}({ord(each)})" for each in run]
        return nested(parts or ["''"], lambda some: f"({' || '.join(some)})")

    def literal(self, value: Label) -> str:
        if isinstance(value, str):
            return self.text(value)
        return double(value) if isinstance(value, float) else str(value).upper()

    @property
    def functions(self) -> dict[str, str]:
        """Those of an expression that differ between databases. greatest() would pass over a NULL."""
        shifts = {"month": "{} - 1", "weekday": "({} + 6) % 7", "hour": "{}"}
        parts = {part: f"coalesce({shifts[part].format(sql)}, -1)" for part, sql in self.date_parts.items()}
        clipped = f"{self.least}({self.greatest}({{0}}, {{1}}), {{2}})"
        return parts | {"days": self.days, "clip": f"CASE WHEN {{0}} IS NOT NULL THEN {clipped} END"}


EXTRACTED = {"month": "extract(month FROM {0})", "weekday": "extract(dow FROM {0})", "hour": "extract(hour FROM {0})"}
DIALECTS = {
    "sqlite": Dialect(
        type_of="typeof({0})",
        number_types="IN ('integer', 'real')",
        float_types="= 'real'",
        normalised="{0}",
        time="julianday(trim({0}))",
        days="({0} - 2440587.5)",
        date_parts={
            part: f"CAST(strftime('%{code}', {{0}}) AS INTEGER)" for part, code in zip(EXTRACTED, "mwH", strict=True)
        },
        fence=" LIMIT -1 OFFSET 0",
        character="char",
        greatest="max",
        least="min",
    ),
    "duckdb": Dialect(
        type_of="typeof({0})",
        number_types="<> 'VARCHAR'",
        float_types="IN ('FLOAT', 'DOUBLE')",
        normalised="nfc_normalize({0})",
        time="make_timestamp(epoch_us({0}))",
        days="(epoch_us({0}) / 86400e6)",
        date_parts=EXTRACTED,
        fence="",
    ),
    "postgres": Dialect(
        type_of="CAST(pg_typeof({0}) AS TEXT)",
        number_types=None,  # a cast from boolean is refused even in a branch that is never taken
        float_types="IN ('real', 'double precision')",
        normalised="normalize({0})",
        time="to_timestamp(extract(epoch FROM {0})) AT TIME ZONE 'UTC'",
        days="(date_part('epoch', {0}) / 86400)",
        date_parts=EXTRACTED,
        fence=" OFFSET 0",
    ),
}


def _quoted(text: str, mark: str) -> str:
    return mark + text.replace(mark, 2 * mark) + mark


def identifier(name: str) -> str:
    return _quoted(name, '"')


def double(value: float) -> str:
    """With an exponent, or DuckDB would take it for a decimal and round what is computed from it."""
    digits = repr(float(value))
    return digits if "e" in digits else digits + "e0"


def nested(operands: Sequence[str], combine: Callable[[Sequence[str]], str]) -> str:
    """Combines any number of operands in a shallow tree."""
    while len(operands) > 1:
        bunches = [operands[start : start + WIDEST] for start in range(0, len(operands), WIDEST)]
        operands = [combine(bunch) if len(bunch) > 1 else bunch[0] for bunch in bunches]
    return operands[0]


def total(terms: Sequence[str], plus: str = " + ") -> str:
    return nested(terms, lambda some: f"({plus.join(some)})")
