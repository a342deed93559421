"""A table's columns, of whatever type, read in SQL as `sgd` reads them from a file.

A gap is NULL, or '' in text. A cell that SQL cannot read as `predict` would makes its row unreadable.
"""

import math
from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from sgdcli.export.formulas import gap_numbers, gap_texts
from sgdcli.export.spellings import ALL_SPACES, loose_marks
from sgdcli.export.sql.chain import Chain, source
from sgdcli.export.sql.dialects import Dialect, case, double, total
from sgdcli.model.linear import LinearModel
from sgdcli.read.batch import Kind
from sgdcli.read.cells.spelling import BOOLEANS, GAPS
from sgdcli.terms.expression import Cell
from sgdcli.terms.target import label_value

SPACES = " \t\n\r"
UNREADABLE = double(1e308)  # stands for such a number for one step, to spare a second column for each
DIGITS = "0123456789"
# The words that an importer turns into booleans, and what those are as text afterwards.
TRUTHS = dict.fromkeys(("true", "t", "yes", "y"), ("true", "1")) | dict.fromkeys(
    ("false", "f", "no", "n"), ("false", "0")
)


class Cells:
    def __init__(self, model: LinearModel, dialect: Dialect, chain: Chain, known: Mapping[str, list[str]]) -> None:
        self._settings, self._dialect, self._chain, self._known = model.settings, dialect, chain, known
        self._gap_texts, self._gap_numbers = gap_texts(model), gap_numbers(model)
        self._gap_words = sorted({*GAPS, *self._gap_texts})  # among numbers and dates
        self._names: dict[Cell, str] = {}
        self._doubts: dict[int, list[str]] = defaultdict(list)  # by step, so that none is carried further

    def read(self, cell: Cell) -> str:
        if cell not in self._names:
            read = {Kind.NUMBER: self._number, Kind.TEXT: self._text, Kind.TIME: self._time}[cell.kind]
            self._names[cell] = self._chain.named(read(cell))
        return self._names[cell]

    def unreadable(self) -> str:
        """Whether any cell that has been read is so. It may be NULL for no."""
        return total([self._chain.named(total(own, " OR ")) for own in self._doubts.values()] or ["FALSE"], " OR ")

    def _doubt(self, test: str) -> None:
        self._doubts[self._chain.step_of(test)].append(f"({test})")

    def _number(self, cell: Cell) -> str:
        """Plain text is taken too, for that is how a CSV file with gaps is often imported."""
        dialect, column = self._dialect, source(cell.column)
        stored, text = dialect.call("number", column), f"trim(CAST({column} AS TEXT), {dialect.text(SPACES)})"
        digits = text
        if (self._settings.decimal or self._settings.remembered(cell.column, "decimal")) == ",":
            digits = f"replace(replace({text}, '.', '?'), ',', '.')"  # a point may mark thousands, or not
        with np.errstate(over="ignore"):
            rounded = [gap for gap in np.array(self._gap_numbers, np.float32).tolist() if math.isfinite(gap)]
        number = case(
            (dialect.is_of(column, "float32") if rounded else "FALSE", self._without(stored, rounded)),
            (dialect.is_of(column, "integer", "float", "decimal"), stored),
            (f"{column} IS NULL OR {dialect.is_in(text, self._gap_words)}", "NULL"),
            (dialect.call("is_plain", digits), f"CAST({digits} AS DOUBLE PRECISION)"),
            otherwise=case(
                *((dialect.text(word), double(value)) for word, value in BOOLEANS.items()),
                of=f"lower({text})",
                otherwise=UNREADABLE,
            ),
        )
        number = self._chain.named(number)
        self._doubt(unreadable := f"abs({number}) >= {UNREADABLE}")
        return case((unreadable, "NULL"), otherwise=self._without(number, self._gap_numbers))

    def _without(self, number: str, gaps: list[float]) -> str:
        return case((self._dialect.is_in(number, gaps), "NULL"), otherwise=number)

    def _text(self, cell: Cell) -> str:
        dialect, named, known = self._dialect, self._chain.named, self._known.get(cell.column, [])
        text = f"trim({self._as_text(source(cell.column), known)}, {dialect.text(ALL_SPACES)})"
        text = f"replace({text}, {dialect.text(chr(0xA0))}, ' ')"
        text = named(dialect.call("composed", text) if "composed" in dialect.functions else text)
        self._doubt(f"{text} IS NULL")
        if "composed" not in dialect.functions and (marks := loose_marks(known)):
            marked = dialect.is_in(text, [value for value in known if not set(marks).isdisjoint(value)])
            self._doubt(f"{dialect.call('fits', text, dialect.text(f'*[{marks}]*'))} AND NOT {marked}")
        if lost := _lost_in_import(known):
            typed = named(dialect.is_of(source(cell.column), "integer", "float", "decimal", "boolean"))
            self._doubt(f"{typed} AND {dialect.is_in(text, lost)}")

        branches = [(dialect.is_in(text, self._gap_texts), "''")]
        if self._gap_numbers:  # which match by value, if they are written without an exponent
            digits = f"replace({text}, ',', '.')"
            plain = f"{dialect.call('is_plain', digits)} AND lower({text}) NOT LIKE '%e%' AND {digits} NOT LIKE '.%'"
            number = case((plain, f"CAST({digits} AS DOUBLE PRECISION)"))
            branches.append((dialect.is_in(number, self._gap_numbers), "''"))
        if cell.numbered:
            branches.append((f"{text} LIKE '%.0'", f"substr({text}, 1, length({text}) - 2)"))
        return case(*branches, otherwise=text)

    def _as_text(self, column: str, known: list[str]) -> str:
        """As `arrays.as_text` spells each type, or NULL."""
        dialect, text = self._dialect, f"CAST({column} AS TEXT)"
        number, old = dialect.call("number", column), self._settings.format_1
        whole = f"{number} = {dialect.call('floor', number)} AND abs({number}) < {double(1e10 if old else 2.0**63)}"
        of_float = case(
            (f"{number} IS NULL", "''"),
            (whole, f"CAST(CAST({number} AS BIGINT) AS TEXT)"),
            (f"abs({number}) < 1e10 AND {text} NOT LIKE '%e%'", dialect.call("digits", column)),
        )
        point_zero = f"{dialect.is_of(column, 'decimal')} AND rtrim({text}, '0') LIKE '%.'"
        letters = not {"t", "f"}.isdisjoint(known) and {"true", "false"}.isdisjoint(known)  # as COPY writes booleans
        return case(
            (f"{column} IS NULL", "''"),
            (dialect.is_of(column, "float"), of_float),
            ("FALSE" if old else point_zero, f"rtrim(rtrim({text}, '0'), '.')"),
            (dialect.is_of(column, "boolean") if letters else "FALSE", f"substr({text}, 1, 1)"),
            (dialect.is_of(column, "bytes"), "NULL"),
            otherwise=text,
        )

    def _time(self, cell: Cell) -> str:
        """From ISO 8601, which is taken apart here because each database's own cast guesses, fails or drops zones."""
        dialect, named, column = self._dialect, self._chain.named, source(cell.column)
        text = f"trim({dialect.call('iso', column)}, {dialect.text(SPACES)})"
        text = named(case((dialect.is_in(text, self._gap_words), "NULL"), otherwise=text))
        day, rest = named(f"substr({text}, 1, 10)"), f"substr({text}, 12)"
        zone = f"ltrim({rest}, '{DIGITS}:.')"
        clock = named(f"substr({rest}, 1, length({rest}) - length({zone}))")
        zone = named(case((dialect.is_in(zone, ["", "Z", " UTC"]), "'+00'"), otherwise=f"replace({zone}, ':', '')"))
        lengths = f"length({clock}) NOT IN (1, 2, 3, 4, 6, 7, 9) AND length({zone}) IN (3, 5, 7)"
        clock, zone = _padded(clock, "00:00:00.000000"), _padded(zone, "+000000")

        def fits(value: str, pattern: str) -> str:
            return dialect.call("fits", value, dialect.text(pattern.replace("d", "[0-9]")))

        def count(value: str, *parts: tuple[int, int, float]) -> str:
            """Microseconds, from each part's start, length and unit."""
            return total(
                [f"CAST(substr({value}, {at}, {size}) AS INTEGER) * {double(unit)}" for at, size, unit in parts]
            )

        tests = [lengths, fits(day, "dddd-dd-dd"), f"substr({text}, 11, 1) IN ('', 'T', ' ')"]
        tests += [fits(f"substr({clock}, 1, 15)", "[0-2]d:[0-5]d:[0-5]d[.]dddddd"), f"substr({clock}, 1, 2) < '24'"]
        tests += [fits(zone, "[-+][0-2]d[0-5]d[0-5]d")]
        if (self._settings.date_format or "").startswith("%Y-%d"):  # then text only looks like ISO 8601
            tests.append(named(dialect.is_of(column, "time")))
        local = count(clock, (1, 2, 3600e6), (4, 2, 60e6), (7, 2, 1e6), (10, 6, 1))
        ahead = count(zone, (2, 2, 3600e6), (4, 2, 60e6), (6, 2, 1e6))
        sign = case((f"{zone} LIKE '-%'", "-1"), otherwise="1")
        midnight = f"CAST({dialect.call('midnight', day)} AS DOUBLE PRECISION) * 1e6"
        time = named(case((" AND ".join(tests), f"{midnight} + {local} - {sign} * {ahead}")))
        self._doubt(f"{text} IS NOT NULL AND {time} IS NULL")
        return time


def _padded(text: str, full: str) -> str:
    return f"({text} || substr('{full}', length({text}) + 1))"


def _lost_in_import(known: list[str]) -> list[str]:
    """What known values turn into if they are stored as numbers or booleans, as 007 turns into 7."""
    typed = {each for value in known for each in TRUTHS.get(value.lower(), ())}
    for number in filter(math.isfinite, map(label_value, known)):
        typed.add(f"{number:.0f}" if number.is_integer() else repr(number))
    return sorted(typed.difference(known, map(str.lower, known)))
