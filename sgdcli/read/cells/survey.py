"""What the first rows say of a column's kind."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, partial

import pyarrow as pa

from sgdcli.read import arrays
from sgdcli.read.arrays import call, holds
from sgdcli.read.batch import Kind
from sgdcli.read.cells import shapes, spelling, times
from sgdcli.read.cells.convert import TIMESTAMP, Style, convert, filled_cells, iso_times, plain_numbers, stored_kind
from sgdcli.settings.reading import Reading

STRAY_SHARE = 0.1  # up to this share of other cells are mistakes in a column of numbers or dates, not categories
MANY_VALUES = 20  # more distinct numbers than this are measurements, not the names of levels
MANY_TIMES = 100  # the 96 quarters of a day's hours do better as categories than as one number
GLANCE = 50  # distinct values that are enough to rule out numbers or dates
MOST_UNITS = 4  # such as mg, g and kg; seats and house numbers end in more letters than this

CODE = r"^(0\d+|\d{3,}[eE]\d+|-?\d{20,}|9[3-9]\d{17}|92[3-9]\d{16})$"  # 007, 287130e0, beyond int64
_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]*\s?([^\W\d]{1,8}|°[CF]?|[a-z]+/[a-z]+)|([A-Z]{3}) [-+]?\d[\d.,]*")
_FRACTION = re.compile(r"[<>≤≥~]?=? ?[-+]?\d+[.,]\d+")  # perhaps a limit of detection, such as <0.05


def survey_rows(columns: int) -> int:
    """Half a million cells take a few hundredths of a second. The widest tables can spare the memory for few more."""
    columns = max(columns, 1)
    return max(min(100, 2_000_000 // columns), min(10_000, 500_000 // columns))


def distinct_cells(cells: pa.Array) -> Iterator[str]:
    return (cell.as_py() for cell in call("unique", call("drop_null", cells)))


class ColumnHead:
    """The first rows of one column, in pieces from one file each. `stored` is its type, if its file has types."""

    def __init__(self, pieces: list[pa.Array], stored: pa.DataType | None, reading: Reading) -> None:
        self.column, self.stored, self.reading = common_array(pieces), stored, reading
        self.is_text = self.column.type == pa.string()
        self.styled_by: ColumnHead | None = None  # other cells of the column, if they show its style better

    @cached_property
    def cells(self) -> pa.Array:
        return filled_cells(self.column, self.reading)

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.null_count

    @cached_property
    def numbers(self) -> pa.Array | None:
        return plain_numbers(self.cells, ".")

    @cached_property
    def kind(self) -> Kind | None:
        """A NUMBER or TIME column may hold cells that will be refused."""
        if not self.is_text:
            return self._stored_kind()
        if self.stored is None or stored_kind(self.stored) is not Kind.TEXT:
            return self._written_kind()
        # The writer chose text, which is how codes are saved. So integers and flags stay text, as categoricals do.
        if (
            pa.types.is_dictionary(self.stored)
            or not arrays.matches(self.cells, r"(?i)^(-?\d+|true|false)$").false_count
        ):
            return Kind.TEXT
        return self._written_kind() if arrays.matches(self.cells, r"\d\D|\D\d").true_count else Kind.TEXT

    @cached_property
    def is_elapsed(self) -> bool:
        """Whether it holds elapsed times or times of day. A column of 5m and 12m may be metres."""
        if not self.filled or not self._nearly_all(lambda cell: times.seconds(cell) is not None):
            return False
        return arrays.matches(self.cells, r"^[\d.,]+ ?[mM]?$").false_count > 0

    def values(self, style: Style) -> pa.Array:
        parsed = self.kind is Kind.NUMBER and style.plain and style.decimal != "," and self.is_text
        return convert(self.numbers if parsed else self.column, self.kind or Kind.RAW, style, self.reading)[0]

    def _stored_kind(self) -> Kind | None:
        stored = self.column.type
        if arrays.is_binary(stored):  # and not text, or it would have been decoded
            return None
        if stored == pa.uint64() or (pa.types.is_decimal(stored) and not stored.scale):
            return Kind.TEXT if arrays.matches(arrays.as_text(self.column), CODE).true_count else Kind.NUMBER
        return stored_kind(stored)

    def _written_kind(self) -> Kind:
        cells, date_format = self.cells, self.reading.date_format
        if not self.filled:
            return Kind.NUMBER
        if date_format and self._are_dates(date_format):
            return Kind.TIME
        if self.numbers is not None or plain_numbers(cells, ",") is not None:
            return Kind.TEXT if self._has_codes() else Kind.NUMBER
        if iso_times(cells) is not None or (self._are_dates(None) and not self._are_versions()):
            return Kind.TIME
        if self._nearly_all(spelling.number_readings, *(partial(shapes.numbers, decimal=mark) for mark in ".,")):
            return Kind.TEXT if self._has_codes() or self._is_hex() else Kind.NUMBER
        if self.is_elapsed:
            return Kind.NUMBER if self._is_varied(MANY_TIMES) else Kind.TEXT
        return Kind.NUMBER if self._is_varied(MANY_VALUES) and self._are_measurements() else Kind.TEXT

    @cached_property
    def _counted(self) -> list[pa.Array]:
        """The distinct cells, and how often each occurs."""
        return call("value_counts", call("drop_null", self.cells)).flatten()

    def _nearly_all(self, fits: Callable[[str], object], *at_once: Callable[[pa.Array], shapes.Read]) -> bool:
        """Cells that one of `at_once` is sure of are known to fit."""
        distinct, counts = self._counted
        glance = distinct[:GLANCE].to_pylist()
        if 5 * sum(bool(fits(cell)) for cell in glance) < len(glance):
            return False
        doubtful = distinct
        for read in at_once:
            unsure = arrays.from_numpy(~read(doubtful)[1])
            doubtful, counts = call("filter", doubtful, unsure), call("filter", counts, unsure)
        strays = [count for cell, count in zip(doubtful.to_pylist(), counts.to_pylist(), strict=True) if not fits(cell)]
        fitting, stray = len(distinct) - len(strays), sum(strays)
        # A few remarks, such as "refused", may be frequent among many different values.
        only_remarks = fitting > MANY_VALUES and len(strays) <= max(2, min(fitting / MANY_VALUES, MANY_VALUES))
        return only_remarks or (stray <= max(1, STRAY_SHARE * self.filled) and 3 * stray < self.filled)

    def _are_dates(self, date_format: str | None) -> bool:
        at_once = partial(shapes.microseconds, date_format=date_format, first_year=times.POSIX_FIRST_YEAR)
        fits = partial(times.date_readings, date_format=date_format)
        return self._nearly_all(fits, partial(at_once, first="day"), partial(at_once, first="month"))

    def _is_varied(self, many: int) -> bool:
        return len(self._counted[0]) > min(many, max(2, self.filled / 2))

    def _has_codes(self) -> bool:
        has_marks = holds(self.cells, ".") or holds(self.cells, ",")
        return not has_marks and arrays.matches(self.cells, CODE).true_count > 0

    def _is_hex(self) -> bool:
        distinct = self._counted[0]
        digits = min(max(len(distinct[0].as_py()), 4), 99)
        return not arrays.matches(distinct, f"^[0-9a-fA-F]{{{digits}}}$").false_count

    def _are_versions(self) -> bool:
        """Like 1.2.10 and 3.11.12: no field has a leading zero, and the first takes few values."""
        if arrays.matches(self.cells, r"^[1-9]\d?[-.][1-9]\d?[-.]\d\d$").false_count:
            return False
        return len({re.split("[-.]", cell)[0] for cell in distinct_cells(self.cells)}) < 12

    def _are_measurements(self) -> bool:
        """Numbers with units, such as 12.5 kg; or fractions that seldom repeat, whatever stands among them."""
        distinct = self._counted[0][:GLANCE].to_pylist()
        seldom_repeat = 2 * len(self._counted[0]) > self.filled > MANY_VALUES
        if seldom_repeat and 2 * sum(bool(_FRACTION.fullmatch(cell)) for cell in distinct) > len(distinct):
            return True
        units = Counter(match[1] or match[2] for cell in distinct if (match := _WITH_UNIT.fullmatch(cell)))
        several = seldom_repeat and len(units) <= MOST_UNITS and (holds(self.cells, " ") or holds(self.cells, "."))
        others = sum(bool(spelling.number_readings(cell)) for cell in distinct)
        return (len(units) == 1 or several) and units.total() + others == len(distinct)


def common_array(pieces: list[pa.Array]) -> pa.Array:
    """One array, of a type that can hold every piece."""
    with suppress(pa.ArrowInvalid):  # the usual case: they all have one type
        pieces = [pa.concat_arrays(pieces)] if len(pieces) > 1 else pieces
    pieces = [arrays.decoded(piece) for piece in pieces]
    types = [piece.type for piece in pieces if piece.null_count < len(piece)] or [pieces[0].type]
    kinds = set(map(stored_kind, types))
    if unfit := [piece for piece in pieces if stored_kind(piece.type) is None or _is_raw_bytes(piece)]:
        return unfit[0]
    if Kind.TEXT in kinds or len(kinds) > 1:
        pieces = [arrays.as_text(piece) for piece in pieces]
    elif all(stored == types[0] for stored in types):
        pieces = [arrays.cast(piece, types[0]) for piece in pieces]
    else:
        pieces = [
            arrays.as_doubles(piece) if Kind.NUMBER in kinds else arrays.cast(piece, TIMESTAMP) for piece in pieces
        ]
    return arrays.whole(pa.chunked_array(pieces))


def _is_raw_bytes(piece: pa.Array) -> bool:
    """Such as images and digests. Older writers save text as bytes too."""
    if not arrays.is_binary(piece.type):
        return False
    text = arrays.cast(piece, pa.string())
    try:
        text.validate(full=True)
    except pa.ArrowInvalid:
        return True
    return arrays.matches(text, r"[\x00-\x08]").true_count > 0
