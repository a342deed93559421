"""What the first rows say: each column's kind, and how columns of text spell their numbers and dates."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property

import pyarrow as pa

from sgdcli.read import arrays
from sgdcli.read.arrays import call, holds
from sgdcli.read.batch import PAIRS, Doubt, Kind
from sgdcli.read.cells import spelling
from sgdcli.read.cells.convert import TIMESTAMP, Style, convert, filled_cells, iso_times, plain_numbers, stored_kind
from sgdcli.settings.reading import Reading
from sgdcli.wording import listing

STRAY_SHARE = 0.1  # up to this share of other cells are mistakes in a column of numbers or dates, not categories
MANY_VALUES = 20  # more distinct numbers than this are measurements, not the names of levels
GLANCE = 50  # distinct values that are enough to rule out numbers or dates

_CODE = r"^(0\d+|\d{3,}[eE]\d+|-?\d{20,}|9[3-9]\d{17}|92[3-9]\d{16})$"  # 007, 287130e0, beyond int64
_DATE_NAME = re.compile(r"(?i)date|day|time|when|_at$|_on$")
_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]*\s?([^\W\d]{1,8}|°[CF]?|[a-z]+/[a-z]+)|([A-Z]{3}) [-+]?\d[\d.,]*")


def survey_rows(columns: int) -> int:
    """Half a million cells take a few hundredths of a second."""
    return max(100, min(10_000, 500_000 // max(columns, 1)))


class ColumnHead:
    """The first rows of one column, in pieces from one file each."""

    def __init__(self, pieces: list[pa.Array], stored: pa.DataType | None, reading: Reading) -> None:
        self.column, self.stored, self.reading = _joined(pieces), stored, reading
        self.is_text = self.column.type == pa.string()

    @cached_property
    def cells(self) -> pa.Array:
        return filled_cells(self.column, self.reading)

    @cached_property
    def numbers(self) -> pa.Array | None:
        return plain_numbers(self.cells, ".")

    @cached_property
    def kind(self) -> Kind | None:
        """A NUMBER or TIME column may hold cells that will be refused."""
        if not self.is_text:
            return Kind.PAIRS if self.stored is None and self.column.type == PAIRS else stored_kind(self.column.type)
        if self.stored is None or stored_kind(self.stored) is not Kind.TEXT:
            return self._written_kind()
        # The writer chose strings, so only decimals are taken for numbers that were saved as text.
        has_decimals = arrays.is_string(self.stored) and arrays.matches(self.column, r"\d[.,]\d").true_count
        return Kind.NUMBER if has_decimals and self._written_kind() is Kind.NUMBER else Kind.TEXT

    def values(self, style: Style) -> pa.Array:
        parsed = self.kind is Kind.NUMBER and style.plain and style.decimal != "," and self.is_text
        return convert(self.numbers if parsed else self.column, self.kind or Kind.RAW, style, self.reading)[0]

    def _written_kind(self) -> Kind:
        cells, date_format = self.cells, self.reading.date_format
        if cells.null_count == len(cells):
            return Kind.NUMBER
        if date_format and self._nearly_all(lambda cell: spelling.time_readings(cell, date_format)):
            return Kind.TIME
        if self.numbers is not None or plain_numbers(cells, ",") is not None:
            return Kind.TEXT if self._has_codes() else Kind.NUMBER
        if iso_times(cells) is not None or self._nearly_all(spelling.time_readings):
            return Kind.TIME
        if self._nearly_all(spelling.number_readings):
            return Kind.TEXT if self._has_codes() or self._is_hex() else Kind.NUMBER
        return Kind.NUMBER if self._has_one_unit() else Kind.TEXT

    @cached_property
    def _counted(self) -> list[pa.Array]:
        """The distinct cells, and how often each occurs."""
        return call("value_counts", call("drop_null", self.cells)).flatten()

    def _nearly_all(self, fits: Callable[[str], object]) -> bool:
        distinct, counts = self._counted
        glance = distinct[:GLANCE].to_pylist()
        if 5 * sum(bool(fits(cell)) for cell in glance) < len(glance):
            return False
        strays = [count for cell, count in zip(distinct.to_pylist(), counts.to_pylist(), strict=True) if not fits(cell)]
        total, stray = len(self.cells) - self.cells.null_count, sum(strays)
        marks_a_gap = len(strays) <= 2 and len(distinct) - len(strays) > MANY_VALUES
        return marks_a_gap or (stray <= max(1, STRAY_SHARE * total) and 3 * stray < total)

    def _has_codes(self) -> bool:
        return (
            not (holds(self.cells, ".") or holds(self.cells, ",")) and arrays.matches(self.cells, _CODE).true_count > 0
        )

    def _is_hex(self) -> bool:
        distinct = self._counted[0]
        return not arrays.matches(distinct, f"^[0-9a-fA-F]{{{min(max(len(distinct[0].as_py()), 4), 99)}}}$").false_count

    def _has_one_unit(self) -> bool:
        """Measurements such as 12.5 kg, as opposed to a few levels such as 36 months and 60 months."""
        distinct = self._counted[0][:GLANCE].to_pylist()
        units = Counter(match[1] or match[2] for cell in distinct if (match := _WITH_UNIT.fullmatch(cell)))
        varied = len(distinct) > min(MANY_VALUES, max(2, (len(self.cells) - self.cells.null_count) / 2))
        if not varied or len(units) != 1:
            return False
        return units.total() + sum(bool(spelling.number_readings(cell)) for cell in distinct) == len(distinct)

    def decimal_mark(self) -> str | None:
        marked = call("filter", self.cells, arrays.matches(self.cells, "[.,]"))
        return _first_clear(map(spelling.number_readings, _distinct(marked)))

    def date_order(self) -> str | None:
        if iso_times(self.cells) is not None:
            return None
        return _first_clear(spelling.time_readings(cell, self.reading.date_format) for cell in _distinct(self.cells))

    def are_serials(self) -> bool:
        serials = arrays.matches(self.cells, f"^{spelling.SERIAL}$")
        return bool(serials.true_count and not serials.false_count)

    def may_group_by_points(self) -> bool:
        """Like 7, 950, 1.200: some cells have no point, and the others have three digits after it."""
        return bool(arrays.matches(self.cells, r"\.").false_count) and not self.decimal_mark()


def styles_of(
    numbers: Mapping[str, ColumnHead], times: Mapping[str, ColumnHead], reading: Reading
) -> tuple[dict[str, Style], list[str]]:
    """With notes on what was guessed. A column that does not show its style follows those that do."""
    commas, points = ([name for name, head in numbers.items() if holds(head.cells, mark)] for mark in ",.")
    if reading.decimal:
        marks = dict.fromkeys(numbers, reading.decimal)
    elif commas:
        marks = _following_others({name: head.decimal_mark() for name, head in numbers.items()})
    else:
        marks = dict.fromkeys(numbers, ".") if any(numbers[name].decimal_mark() for name in points) else {}
    orders = _following_others({name: head.date_order() for name, head in times.items()})

    styles = {name: Style(first=orders.get(name), plain=False) for name in times}
    for name, head in numbers.items():
        parsed = plain_numbers(head.cells, ",") if marks.get(name) == "," else head.numbers
        styles[name] = Style(marks.get(name), orders.get(name), plain=parsed is not None)
    guesses = {
        "decimal comma (--decimal)": [name for name in commas if marks.get(name) == "," and not reading.decimal],
        "percentages read as fractions": [name for name, head in numbers.items() if holds(head.cells, "%")],
        "day before month (--date-format)": [name for name in times if orders.get(name) == "day"],
        "month before day (--date-format)": [name for name in times if orders.get(name) == "month"],
    }
    doubts = {
        "points read as decimal marks, not thousands (--decimal)": [
            name for name in points if name not in marks and numbers[name].may_group_by_points()
        ],
        "a spreadsheet's dates, it seems, read as plain numbers (save them as dates)": [
            name for name, head in numbers.items() if _DATE_NAME.search(name) and head.are_serials()
        ],
        "numbers read as a spreadsheet's dates, in days since 1900,": [
            name for name, head in times.items() if arrays.matches(head.cells, f"^{spelling.SERIAL}$").true_count
        ],
    }
    return styles, [*_as_notes(guesses), *map(Doubt, _as_notes(doubts))]


def _as_notes(guesses: dict[str, list[str]]) -> list[str]:
    return [f"{guess} in {listing(names, 3)}" for guess, names in guesses.items() if names]


def _distinct(cells: pa.Array) -> Iterator[str]:
    return (cell.as_py() for cell in call("unique", call("drop_null", cells)))


def _first_clear(readings: Iterable[Mapping[str, object]]) -> str | None:
    return next((next(iter(options)) for options in readings if len(options) == 1), None)


def _following_others(shown: dict[str, str | None]) -> dict[str, str]:
    choices = set(filter(None, shown.values()))
    common = choices.pop() if len(choices) == 1 else None
    return {name: choice for name, own in shown.items() if (choice := own or common)}


def _joined(pieces: list[pa.Array]) -> pa.Array:
    """One array, of a type that can hold every piece."""
    with suppress(pa.ArrowInvalid):  # the usual case: they all have one type
        pieces = [pa.concat_arrays(pieces)] if len(pieces) > 1 else pieces
    pieces = [arrays.decoded(piece) for piece in pieces]
    types = [piece.type for piece in pieces if piece.null_count < len(piece)] or [pieces[0].type]
    kinds = set(map(stored_kind, types))
    if None in kinds:
        return next(piece for piece in pieces if stored_kind(piece.type) is None)
    if Kind.TEXT in kinds or len(kinds) > 1:
        common = pa.string()
    elif all(stored == types[0] for stored in types):
        common = types[0]
    else:
        common = pa.float64() if Kind.NUMBER in kinds else TIMESTAMP
    return arrays.whole(pa.chunked_array([arrays.cast(piece, common) for piece in pieces]))
