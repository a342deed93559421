"""What columns of text hold, and how they spell it, judged from their first rows."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain

import pyarrow as pa

from sgdcli.errors import listing
from sgdcli.read import arrays, spelling
from sgdcli.read.arrays import call
from sgdcli.read.batch import Kind
from sgdcli.read.convert import Style, iso_times, plain_numbers
from sgdcli.settings.reading import Reading

STRAY_SHARE = 0.1  # up to this share of other cells are mistakes in a column of numbers or dates, not categories
MANY_VALUES = 20  # more distinct numbers than this are measurements, not the names of levels
GLANCE = 50  # distinct values that are enough to rule out numbers or dates

_CODE = r"^(0\d+|\d{3,}[eE]\d+|-?\d{20,}|9[3-9]\d{17}|92[3-9]\d{16})$"  # 007, 287130e0, beyond int64
_WITH_UNIT = re.compile(r"([-+]?\d[\d.,]*) ?([^\W\d]{1,8}|°[CF]?|[a-z]+/[a-z]+)|([A-Z]{3}) ([-+]?\d[\d.,]*)")


def kind_of(cells: pa.Array, reading: Reading) -> Kind:
    """The kind of a column whose gaps are null. A NUMBER or TIME column may hold cells that will be refused."""
    if cells.null_count == len(cells):
        return Kind.NUMBER
    if reading.date_format and _nearly_all(cells, lambda cell: spelling.time_readings(cell, reading.date_format)):
        return Kind.TIME
    if any(plain_numbers(cells, decimal) is not None for decimal in ".,"):
        return Kind.TEXT if _has_codes(cells) else Kind.NUMBER
    if iso_times(cells) is not None or _nearly_all(cells, spelling.time_readings):
        return Kind.TIME
    if _nearly_all(cells, spelling.number_readings):
        return Kind.TEXT if _has_codes(cells) or _is_hex(cells) else Kind.NUMBER
    return Kind.NUMBER if _has_one_unit(cells) else Kind.TEXT


def _nearly_all(cells: pa.Array, fits: Callable[[str], object]) -> bool:
    words, counts = call("value_counts", call("drop_null", cells)).flatten()
    glance = words[:GLANCE].to_pylist()
    if 5 * sum(bool(fits(word)) for word in glance) < len(glance):
        return False
    strays = [count for word, count in zip(words.to_pylist(), counts.to_pylist(), strict=True) if not fits(word)]
    total, stray = len(cells) - cells.null_count, sum(strays)
    word_for_a_gap = len(strays) <= 2 and len(words) - len(strays) > MANY_VALUES
    return word_for_a_gap or (stray <= max(1, STRAY_SHARE * total) and 3 * stray < total)


def _has_codes(cells: pa.Array) -> bool:
    return not (arrays.holds(cells, ".") or arrays.holds(cells, ",")) and arrays.matches(cells, _CODE).true_count > 0


def _is_hex(cells: pa.Array) -> bool:
    lengths = call("unique", call("binary_length", call("drop_null", cells)))
    return len(lengths) == 1 and not arrays.matches(cells, "^[0-9a-fA-F]{4,}$").false_count


def _has_one_unit(cells: pa.Array) -> bool:
    """Measurements such as 12.5 kg, as opposed to a few levels such as 36 months and 60 months."""
    words = call("unique", call("drop_null", cells))[:GLANCE].to_pylist()
    units = Counter(match[2] or match[3] for word in words if (match := _WITH_UNIT.fullmatch(word)))
    bare = sum(bool(spelling.number_readings(word)) for word in words)
    varied = len(words) > min(MANY_VALUES, max(2, (len(cells) - cells.null_count) / 2))
    return varied and len(units) == 1 and units.total() + bare == len(words)


def styles_of(numbers: Mapping[str, pa.Array], times: Mapping[str, pa.Array], reading: Reading) -> dict[str, Style]:
    """A column that does not show its decimal mark or its order of day and month follows those that do."""
    if reading.decimal:
        marks = dict.fromkeys(numbers, reading.decimal)
    elif any(arrays.holds(cells, ",") for cells in numbers.values()):
        marks = _settled({name: _decimal_mark(cells) for name, cells in numbers.items()})
    else:
        marks = {name: "." for name, cells in numbers.items() if arrays.holds(cells, ".")}
    orders = _settled({name: _date_order(cells, reading) for name, cells in times.items()})
    return {
        name: Style(
            marks.get(name),
            orders.get(name),
            plain=name in numbers and plain_numbers(numbers[name], marks.get(name)) is not None,
        )
        for name in chain(numbers, times)
    }


def _distinct(cells: pa.Array) -> Iterator[str]:
    words = call("unique", call("drop_null", cells))
    for start in range(0, len(words), GLANCE):
        yield from words[start : start + GLANCE].to_pylist()


def _first_clear(readings: Iterable[Mapping[str, object]]) -> str | None:
    return next((next(iter(options)) for options in readings if len(options) == 1), None)


def _decimal_mark(cells: pa.Array) -> str | None:
    marked = call("filter", cells, arrays.matches(cells, "[.,]"))
    return _first_clear(map(spelling.number_readings, _distinct(marked)))


def _date_order(cells: pa.Array, reading: Reading) -> str | None:
    if iso_times(cells) is not None:
        return None
    return _first_clear(spelling.time_readings(cell, reading.date_format) for cell in _distinct(cells))


def _settled(shown: dict[str, str | None]) -> dict[str, str]:
    choices = set(filter(None, shown.values()))
    common = choices.pop() if len(choices) == 1 else None
    return {name: choice for name, own in shown.items() if (choice := own or common)}


def notes_on(styles: Mapping[str, Style], numbers: Mapping[str, pa.Array], reading: Reading) -> list[str]:
    commas = [name for name, cells in numbers.items() if styles[name].decimal == "," and arrays.holds(cells, ",")]
    guesses = {
        "decimal comma (--decimal)": [] if reading.decimal else commas,
        "percentages read as fractions": [name for name, cells in numbers.items() if arrays.holds(cells, "%")],
        "day before month (--date-format)": [name for name, style in styles.items() if style.first == "day"],
        "month before day (--date-format)": [name for name, style in styles.items() if style.first == "month"],
    }
    return [f"{guess} in {listing(names, 3)}" for guess, names in guesses.items() if names]
