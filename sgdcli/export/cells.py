"""A table's columns, read in SQL as `sgd` reads them from a file: trimmed, and with NULL or '' for every gap."""

from math import isfinite

from sgdcli.export.dialects import Dialect, double, identifier
from sgdcli.model.linear import LinearModel
from sgdcli.read.batch import Kind
from sgdcli.read.cells.spelling import BOOLEANS, GAPS
from sgdcli.terms.expression import Cell

SPACES = " \t\n\r"


class Cells:
    def __init__(self, model: LinearModel, dialect: Dialect) -> None:
        self._dialect, self._na = dialect, model.settings.na
        self._na_numbers = list(filter(isfinite, model.settings.na_numbers))

    def read(self, cell: Cell) -> str:
        name, kind = cell.column, cell.kind
        if kind is Kind.TIME:
            return self._dialect.time.format(source(name))
        return self._number(source(name)) if kind is Kind.NUMBER else self._text(name, cell.numbered)

    def _number(self, column: str) -> str:
        """Text is taken too, for that is how a CSV file with gaps is often imported."""
        dialect, cell = self._dialect, f"trim(CAST({column} AS TEXT))"
        gaps = ", ".join(map(dialect.text, sorted({each.lower() for each in (*GAPS, *self._na)})))
        cases = [f"WHEN lower({cell}) IN ({gaps}) THEN NULL"]
        cases += [f"WHEN lower({cell}) = '{each}' THEN {double(value)}" for each, value in BOOLEANS.items()]
        if dialect.number_types:
            typed = f"{dialect.type_of.format(column)} {dialect.number_types}"
            cases.insert(0, f"WHEN {typed} THEN NULLIF(CAST({column} AS DOUBLE PRECISION), 'NaN')")
        number = f"CASE {' '.join(cases)} ELSE CAST({cell} AS DOUBLE PRECISION) END"
        for gap in self._na_numbers:
            number = f"NULLIF({number}, {double(gap)})"
        return number

    def _text(self, name: str, numbered: bool) -> str:
        dialect, column = self._dialect, source(name)
        text = f"CAST({column} AS TEXT)"
        if numbered:
            is_float = f"{dialect.type_of.format(column)} {dialect.float_types}"
            cases = f"WHEN {is_float} AND lower({text}) IN ('nan', '-nan') THEN ''"
            text = f"CASE {cases} WHEN {text} LIKE '%.0' THEN substr({text}, 1, length({text}) - 2) ELSE {text} END"
        spaced = f"replace({text}, {dialect.character}(160), ' ')"
        text = dialect.normalised.format(f"trim({spaced}, {dialect.text(SPACES)})")
        for gap in dict.fromkeys([*self._na, *(f"{gap:{form}}" for gap in self._na_numbers for form in (".15g", ""))]):
            text = f"NULLIF({text}, {dialect.text(gap)})"
        return f"coalesce({text}, '')"


def source(name: str) -> str:
    """With the table's alias: without it, SQLite takes the name of a missing column for a string."""
    return f"t.{identifier(name)}"
