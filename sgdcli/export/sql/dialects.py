"""How each database spells things, and how names and values are written so that they stay text."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby

from sgdcli.terms.target import Label

WIDEST = 32  # operands side by side. Databases limit an expression's depth, and a function's arguments.


@dataclass(frozen=True)
class Dialect:
    name: str
    functions: dict[str, str]  # templates for SQL that differs between databases; SQLITE says what each is
    types: dict[str, tuple[str, ...]]  # the database's names for each sort of value
    fence: str = ""  # ends a subquery, so that its columns are computed once and not at each use
    most_columns: int = 1 << 31  # in one SELECT
    longest_name: int = 1 << 31  # in bytes
    names_have_case: bool = False

    def call(self, function: str, *arguments: str) -> str:
        """A template may use another on its own first argument, as in <floor>."""
        template = re.sub(r"<(\w+)>", lambda used: self.functions[used[1]], self.functions[function])
        return template.format(*arguments)

    def is_of(self, column: str, *sorts: str) -> str:
        return self.is_in(self.call("type", column), [name for sort in sorts for name in self.types.get(sort, ())])

    def is_in(self, value: str, choices: Sequence[Label]) -> str:
        return f"{value} IN ({', '.join(map(self.literal, choices))})" if choices else "FALSE"

    def text(self, value: str) -> str:
        """Control characters are given by number, so that the query is safe to show.

        So are backslashes, which PostgreSQL can be set to take for escapes.
        """
        parts = []
        for plain, characters in groupby(value, lambda each: each.isprintable() and each != "\\"):
            run = "".join(characters)
            parts += [_quoted(run, "'")] if plain else [self.call("character", str(ord(each))) for each in run]
        return nested(parts or ["''"], lambda some: f"({' || '.join(some)})")

    def literal(self, value: Label) -> str:
        if isinstance(value, str):
            return self.text(value)
        return double(value) if isinstance(value, float) else str(value).upper()


# A time is its microseconds since 1970, in a double.
SQLITE = {
    "type": "typeof({0})",
    "character": "char({0})",
    "greatest": "max({0})",
    "floor": "(CAST({0} AS INTEGER) - ({0} < CAST({0} AS INTEGER)))",  # floor() is not in every build
    "number": "CAST({0} AS REAL)",  # of a column that is stored as numbers; NULL for NaN
    "is_plain": "CAST({0} AS REAL) = {0}",  # whether text is a number as a program writes one
    "digits": "CASE WHEN CAST(CAST({0} AS TEXT) AS REAL) = {0} THEN CAST({0} AS TEXT) END",  # all of a float's
    "fits": "{0} GLOB {1}",  # a pattern of characters and [ranges]
    "lower": "lower({0})",  # ASCII at least
    "translate": (  # each character of {1} to that of {2}; they are not ASCII
        "CASE WHEN {0} GLOB '*[' || {1} || ']*' THEN (WITH RECURSIVE f (done, rest) AS (SELECT '', {0} UNION ALL SELECT"
        " done || substr({2} || rest, instr({1} || rest, substr(rest, 1, 1)), 1), substr(rest, 2)"
        " FROM f WHERE rest <> '') SELECT done FROM f WHERE rest = '') ELSE {0} END"
    ),
    "iso": "CAST({0} AS TEXT)",  # a column, with its dates in ISO 8601
    "midnight": "CASE WHEN date(julianday({0})) = {0} THEN strftime('%s', {0}) END",  # seconds, if it is a real day
    "seconds": "(CAST({0} AS INTEGER) - (CAST({0} AS INTEGER) % 1000000 + 1000000) % 1000000) / 1000000",
    "month": "CAST(strftime('%m', {0}, 'unixepoch') AS INTEGER)",  # of whole seconds
    "weekday": "CAST(strftime('%w', {0}, 'unixepoch') AS INTEGER)",
    "hour": "CAST(strftime('%H', {0}, 'unixepoch') AS INTEGER)",
    "array": "CAST('{0}' AS BLOB)",  # of numbers that are spelled with commas, in 25 bytes each
    "element": "CAST(substr({0}, 25 * {1} + 1, 24) AS REAL)",
}
PLAIN = "'[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-2]?[0-9]?[0-9])?'"  # a larger exponent could overflow
STANDARD = {
    "character": "chr({0})",
    "greatest": "greatest({0})",
    "floor": "floor({0})",
    "is_plain": f"{{0}} SIMILAR TO {PLAIN}",
    "digits": "CAST({0} AS TEXT)",
    "fits": "{0} SIMILAR TO {1}",
    "translate": "CASE WHEN bit_length({0}) > 8 * length({0}) THEN translate({0}, {1}, {2}) ELSE {0} END",
    "seconds": "floor({0} / 1e6)",
    "month": "extract(month FROM <timestamp>)",
    "weekday": "extract(dow FROM <timestamp>)",
    "hour": "extract(hour FROM <timestamp>)",
    "element": "{0}[CAST({1} AS INTEGER) + 1]",
}
DUCKDB = STANDARD | {
    "type": "split_part(typeof({0}), '(', 1)",
    "number": "NULLIF(TRY_CAST({0} AS DOUBLE), 'NaN')",
    "lower": "lower({0})",
    "composed": "nfc_normalize({0})",
    "iso": "CAST({0} AS TEXT)",
    "midnight": "epoch(TRY_CAST({0} AS DATE))",
    "timestamp": "make_timestamp(CAST({0} AS BIGINT) * 1000000)",
    "array": "CAST('[{0}]' AS DOUBLE[])",
}
POSTGRES = STANDARD | {
    "type": "CAST(pg_typeof({0}) AS TEXT)",
    # By way of text, for a cast from boolean is refused even in a branch that is never taken.
    "number": "NULLIF(CAST(CAST({0} AS TEXT) AS DOUBLE PRECISION), 'NaN')",
    "lower": 'lower({0} COLLATE "C")',
    "composed": "normalize({0})",
    "iso": "(to_json({0}) #>> '{{}}')",  # whatever the DateStyle
    "midnight": (  # a cast of the 30th of February would fail the whole query
        "CASE WHEN {0} !~ '^(?!0000)....-(0[1-9]|1[0-2])' THEN NULL"
        " WHEN to_char(CAST(substr({0}, 1, 8) || '01' AS DATE) + CAST(substr({0}, 9) AS INTEGER) - 1, 'YYYY-MM-DD')"
        " = {0} THEN extract(epoch FROM CAST({0} AS DATE)) END"
    ),
    "timestamp": "to_timestamp({0}) AT TIME ZONE 'UTC'",
    "array": "CAST('{{{0}}}' AS DOUBLE PRECISION[])",
}
DIALECTS = {
    "sqlite": Dialect(
        "SQLite", SQLITE, {"integer": ("integer",), "float": ("real",)}, " LIMIT -1 OFFSET 0", most_columns=2000
    ),
    "duckdb": Dialect(
        "DuckDB",
        DUCKDB,
        {
            "integer": ("TINYINT", "SMALLINT", "INTEGER", "BIGINT"),
            "float": ("FLOAT", "DOUBLE"),
            "float32": ("FLOAT",),  # that is widened bit for bit, and not through its digits
            "decimal": ("DECIMAL",),
            "boolean": ("BOOLEAN",),
            "bytes": ("BLOB",),
            "time": ("DATE", "TIMESTAMP", "TIMESTAMP WITH TIME ZONE"),
        },
    ),
    "postgres": Dialect(
        "PostgreSQL",
        POSTGRES,
        {
            "integer": ("smallint", "integer", "bigint"),
            "float": ("real", "double precision"),
            "decimal": ("numeric",),
            "boolean": ("boolean",),
            "bytes": ("bytea",),
            "time": ("date", "timestamp without time zone", "timestamp with time zone"),
        },
        " OFFSET 0",
        most_columns=1600,
        longest_name=63,
        names_have_case=True,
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


def case(*branches: tuple[str, str], otherwise: str = "NULL", of: str = "") -> str:
    """Of (test, value) pairs. A test that is known to be FALSE is left out."""
    whens = [f"WHEN {test} THEN {value}" for test, value in branches if of or not test.startswith("FALSE")]
    return " ".join(filter(None, ["CASE", of, *whens, f"ELSE {otherwise} END"])) if whens else otherwise


def nested(operands: Sequence[str], combine: Callable[[Sequence[str]], str]) -> str:
    """Combines any number of operands in a shallow tree."""
    while len(operands) > 1:
        bunches = [operands[start : start + WIDEST] for start in range(0, len(operands), WIDEST)]
        operands = [combine(bunch) if len(bunch) > 1 else bunch[0] for bunch in bunches]
    return operands[0]


def total(terms: Sequence[str], plus: str = " + ") -> str:
    return nested(terms, lambda some: f"({plus.join(some)})")
