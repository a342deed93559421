"""A column as the file gave it, turned into the kind that was asked for.

Arrow converts whole columns. One that it refuses goes through `shapes`, and what is left through `spelling` or `times`.
"""

import unicodedata
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache

import numpy as np
import pyarrow as pa

from sgdcli.read import arrays
from sgdcli.read.arrays import call, cast, compute
from sgdcli.read.batch import PAIRS, Fault, Kind
from sgdcli.read.cells import shapes, spelling, times
from sgdcli.settings.reading import Reading
from sgdcli.wording import quoted

TIMESTAMP = pa.timestamp("us")
EPOCH, MICROSECOND = datetime(1970, 1, 1), timedelta(microseconds=1)

_TYPES = {Kind.NUMBER: pa.float64(), Kind.TEXT: pa.string(), Kind.TIME: TIMESTAMP, Kind.PAIRS: PAIRS}
_READY_NUMBERS = {stored.id for stored in arrays.DTYPES if stored != pa.float16()}

Converted = tuple[pa.Array, list[Fault]]


@dataclass(frozen=True)
class Style:
    """How a column of text spells its values. Where it does not say, each cell must speak for itself."""

    decimal: str | None = None
    order: str | None = None  # what a date starts with: "day", "month" or "year"
    first_year: int | None = None  # of the hundred that two digits stand for
    clock: str | None = None  # what an elapsed time such as 02:03 starts with: "hour" or "minute"
    plain: bool = True  # Arrow can parse it as numbers


def stored_kind(stored: pa.DataType) -> Kind | None:
    types = pa.types
    if types.is_dictionary(stored):
        return stored_kind(stored.value_type)
    if any(test(stored) for test in (types.is_floating, types.is_integer, types.is_boolean, types.is_decimal)):
        return Kind.NUMBER
    if types.is_timestamp(stored) or types.is_date(stored):
        return Kind.TIME
    if types.is_null(stored) or types.is_duration(stored) or types.is_time(stored):
        return Kind.NUMBER
    if arrays.is_string(stored) or arrays.is_binary(stored):
        return Kind.TEXT
    return Kind.PAIRS if stored == PAIRS else None


def convert(column: pa.Array, kind: Kind, style: Style, reading: Reading) -> Converted:
    """Cells that do not fit become gaps, and are reported."""
    if kind is Kind.RAW or (kind is Kind.PAIRS and column.type == PAIRS):
        return column, []
    if kind is Kind.NUMBER and column.type.id in _READY_NUMBERS:
        return _without_na(column, reading), []
    stored = stored_kind(column.type)
    if Kind.PAIRS in (kind, stored) or (not (stored and Kind.TEXT in (stored, kind)) and stored is not kind):
        rows = arrays.true_at(call("is_valid", column))
        fault = Fault(rows, f"its type is {quoted(column.type)}, which cannot be read as {kind.value}", skippable=False)
        return pa.nulls(len(column), _TYPES[kind]), [fault] if len(rows) else []
    if kind is Kind.TEXT:
        return _text(column, reading), []
    column = arrays.decoded(column)
    if stored is Kind.TEXT:
        return (_parse_numbers if kind is Kind.NUMBER else _parse_times)(filled_cells(column, reading), style, reading)
    return (_without_na(arrays.as_doubles(column), reading) if kind is Kind.NUMBER else cast(column, TIMESTAMP)), []


def trimmed(column: pa.Array) -> pa.Array:
    """Without spaces around each cell, and with one form of accents and spaces, so equal values are equal bytes."""
    column = cast(column, pa.string())
    lowest = arrays.text_bytes(column).min(initial=127)
    if lowest > ord(" "):
        return column
    if lowest >= 0:
        return call("ascii_trim_whitespace", column) if _is_padded(column) else column
    column.validate(full=True)
    column = call("utf8_trim_whitespace", column)
    unusual = arrays.matches(column, r"[\p{M}\x{1100}-\x{11FF}\x{A0}]")
    if not unusual.true_count:
        return column
    cells = call("filter", column, unusual).to_pylist()
    usual = [unicodedata.normalize("NFC", cell).replace("\N{NO-BREAK SPACE}", " ") for cell in cells]
    return call("replace_with_mask", column, unusual, arrays.strings(usual))


def _is_padded(column: pa.Array) -> bool:
    text, bounds = arrays.text_bytes(column), arrays.bounds_of(column)
    return text.take(bounds, mode="wrap").min() <= ord(" ") or text.take(bounds - 1, mode="wrap").min() <= ord(" ")


def filled_cells(column: pa.Array, reading: Reading) -> pa.Array:
    """Trimmed, with nulls for whatever means a gap among numbers and dates."""
    column = trimmed(column)
    return arrays.blanked(column, arrays.is_in(column, _gap_cells(reading.na)))


def plain_numbers(cells: pa.Array, decimal: str | None) -> pa.Array | None:
    """The cells as float64, if Arrow can parse every one."""
    if decimal == ",":
        if arrays.holds(cells, "."):
            return None
        cells = call("replace_substring", cells, options=compute.ReplaceSubstringOptions(",", "."))
    return _parsed(cells, pa.float64())


def iso_times(cells: pa.Array) -> pa.Array | None:
    for attempt in (TIMESTAMP, pa.timestamp("us", "UTC"), pa.timestamp("ns"), pa.timestamp("ns", "UTC")):
        if (moments := _parsed(cells, attempt)) is not None:
            return cast(moments, TIMESTAMP)
    return None


def _parsed(cells: pa.Array, to: pa.DataType) -> pa.Array | None:
    with suppress(pa.ArrowInvalid):
        cast(cells[:16], to)  # Arrow writes an error for every cell that fails, so try a few first
        return cast(cells, to)
    return None


@cache
def _gap_cells(na: tuple[str, ...]) -> pa.Array:
    return arrays.strings([*spelling.GAPS, *na])


def _without_na(numbers: pa.Array, reading: Reading) -> pa.Array:
    for gap in reading.na_numbers:
        precision = pa.float32() if numbers.type == pa.float32() else pa.float64()  # -999.9 differs between them
        value = cast(arrays.from_numpy(np.array([gap])), precision)[0]
        numbers = arrays.blanked(numbers, call("equal", cast(numbers, precision), value))
    return numbers


def _text(column: pa.Array, reading: Reading) -> pa.Array:
    if pa.types.is_floating(column.type):
        column = arrays.blanked(column, call("is_nan", column))
    elif arrays.is_string(column.type) or column.null_count == len(column):
        column = trimmed(column)
        if not (reading.na or _may_hold_nulls(column)):
            return column
    if not pa.types.is_dictionary(column.type):
        column = arrays.encoded(column)
    distinct = trimmed(column.dictionary if reading.format_1 else arrays.as_text(column.dictionary))
    indices = cast(column.indices, pa.int32())
    if len(distinct) > len(column) or distinct.null_count:
        return _text(call("take", distinct, indices), reading)
    if reading.na or _may_hold_nulls(distinct):
        indices = arrays.blanked(indices, call("take", _is_na(distinct, reading), indices))
    return pa.DictionaryArray.from_arrays(indices, distinct, safe=False)


def _may_hold_nulls(cells: pa.Array) -> bool:
    """Far quicker than a search for `spelling.NULLS`."""
    return arrays.holds(cells, "N") and (arrays.holds(cells, "\\") or arrays.holds(cells, "#"))


def _is_na(distinct: pa.Array, reading: Reading) -> pa.Array:
    gaps = [*reading.na, *(() if reading.format_1 else spelling.NULLS)]
    if numbers := reading.na_numbers:
        numeric = call("filter", distinct, arrays.matches(distinct, r"^[-+]?\d+([.,]\d*)?$")).to_pylist()
        gaps += [cell for cell in numeric if float(cell.replace(",", ".")) in numbers]
    return arrays.is_in(distinct, arrays.strings(gaps))


def _parse_numbers(cells: pa.Array, style: Style, reading: Reading) -> Converted:
    def number(cell: str) -> float:
        elapsed = times.seconds(cell, style.clock) if style.clock else None
        return spelling.number(cell, style.decimal) if elapsed is None else elapsed

    if (numbers := plain_numbers(cells, style.decimal)) is not None:
        return _without_na(numbers, reading), []
    numbers, faults = _spelled(cells, lambda distinct: shapes.numbers(distinct, style.decimal, style.clock), number)
    return _without_na(numbers, reading), faults


def _parse_times(cells: pa.Array, style: Style, reading: Reading) -> Converted:
    how = style.order, reading.date_format, style.first_year or times.POSIX_FIRST_YEAR
    looks_iso_but_is_not = (reading.date_format or "").startswith("%Y-%d")
    if not looks_iso_but_is_not and (moments := iso_times(cells)) is not None:
        return moments, []
    moments, faults = _spelled(
        cells,
        lambda distinct: shapes.microseconds(distinct, *how),
        lambda cell: (times.date(cell, *how) - EPOCH) // MICROSECOND,
    )
    return cast(moments, TIMESTAMP), faults


def _spelled(cells: pa.Array, at_once: Callable[[pa.Array], shapes.Read], parse: Callable[[str], float]) -> Converted:
    """`parse` takes each distinct cell that `at_once` is not sure of."""
    encoded = call("dictionary_encode", cells)
    values, valid = at_once(encoded.dictionary)
    others = np.flatnonzero(~valid)
    distinct = dict(
        zip(others.tolist(), call("take", encoded.dictionary, arrays.from_numpy(others)).to_pylist(), strict=True)
    )
    errors: dict[bool, dict[int, str]] = {False: {}, True: {}}  # by whether the cell is ambiguous
    for index, cell in distinct.items():
        try:
            values[index], valid[index] = parse(cell), True
        except ValueError as error:
            errors[isinstance(error, spelling.AmbiguousError)][index] = str(error)
    faults = []
    for ambiguous, reasons in errors.items():
        if reasons:
            first = min(reasons)  # the dictionary is in order of first appearance
            rows = arrays.true_at(arrays.is_in(encoded.indices, arrays.from_numpy(np.array([*reasons], np.int32))))
            faults.append(Fault(rows, f"{quoted(distinct[first])} {reasons[first]}", skippable=not ambiguous))
    return call("take", arrays.from_numpy(values, valid), encoded.indices), faults
