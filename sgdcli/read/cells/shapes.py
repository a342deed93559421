"""Formatted numbers and dates, many cells at a time.

Cells that differ only in their digits have one shape, such as $1,111.11. What a shape means is for `spelling` and
`times` to say. Here the digits of all its cells are then read at once. A cell that is in any doubt is left to them.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sgdcli.read import arrays
from sgdcli.read.cells import spelling, times

FEWEST_CELLS = 24  # of one shape; fewer are read sooner one by one
LONGEST = 64  # bytes of a shape
ZERO = np.uint8(ord("0"))
_DIGITS = re.compile(rb"[.,]?1(?:.*1)?")

Cells = NDArray[np.uint8]  # [cell, byte]
Read = tuple[np.ndarray, NDArray[np.bool_]]  # the values, and which of them are sure


def numbers(cells: pa.Array, decimal: str | None, clock: str | None = None) -> Read:
    """With a `clock`, elapsed times are numbers of seconds."""

    def read(shape: str, own: Cells) -> Read:
        is_elapsed = clock and times.seconds(shape, clock) is not None
        return _seconds(shape, own, clock) if is_elapsed else _numbers(shape, own, decimal)

    return _by_shape(cells, np.float64, read)


def microseconds(cells: pa.Array, first: str | None, date_format: str | None, first_year: int) -> Read:
    """Since 1970."""
    return _by_shape(cells, np.int64, lambda shape, own: _moments(shape, own, first, date_format, first_year))


def _by_shape(cells: pa.Array, dtype: type, read: Callable[[str, Cells], Read]) -> Read:
    """The cells have no nulls. `read` raises a ValueError for a shape that it cannot vouch for."""
    values: np.ndarray = np.zeros(len(cells), dtype)
    sure = np.zeros(len(cells), bool)
    for shape, rows, own in _shapes(cells) if len(cells) >= FEWEST_CELLS else ():
        with suppress(ValueError):
            values[rows], sure[rows] = read(shape, own)
    return values, sure


def _shapes(cells: pa.Array) -> Iterator[tuple[str, np.ndarray, Cells]]:
    """Each common shape, its rows, and their cells."""
    text, bounds = arrays.text_bytes(cells).view(np.uint8), arrays.bounds_of(cells)
    digits = text - ZERO
    ones = text + (digits < 10) * (1 - digits)
    shapes = pa.StringArray.from_buffers(len(cells), pa.py_buffer(bounds), pa.py_buffer(ones))
    encoded = arrays.call("dictionary_encode", shapes)
    codes = arrays.values_of(encoded.indices).clip(max=2**16 - 1).astype(np.uint16)  # so short that they sort at once
    order, counts = np.argsort(codes, kind="stable"), np.bincount(codes)[: 2**16 - 1]
    ends = np.cumsum(counts)
    for code in np.flatnonzero(counts >= FEWEST_CELLS).tolist():
        shape, rows = encoded.dictionary[code].as_py(), order[ends[code] - counts[code] : ends[code]]
        if 0 < (length := len(shape.encode())) <= LONGEST:
            yield shape, rows, np.lib.stride_tricks.sliding_window_view(text, length)[bounds[rows]]


def _numbers(shape: str, cells: Cells, decimal: str | None) -> Read:
    """Arrow parses the digits without their groups' marks. The shape's own value shows what its other signs do."""
    value = spelling.number(shape, decimal)
    mark = ord(decimal or next(iter(spelling.number_readings(shape))))
    if not (span := _DIGITS.search(spelled := shape.encode())):
        return np.full(len(cells), value), np.ones(len(cells), bool)  # such as true
    places = [place for place in range(*span.span()) if spelled[place] == mark or spelled[place] in b"1eE+-"]
    scale = float(bytes(spelled[place] for place in places).replace(b",", b".")) / value if value else 0
    if not np.isclose(abs(scale), (1, 100), 1e-12).any() or any(each != "1" and each.isdigit() for each in shape):
        raise ValueError(shape)
    is_grouped = len(places) < len(span[0])  # and then must not start with 0
    return _parsed(cells[:, places]) / round(scale), (cells[:, places[0]] != ZERO) | (not is_grouped)


def _parsed(digits: Cells) -> NDArray[np.float64]:
    """Numbers of one shape, in which a comma is a decimal mark."""
    plain = np.array(digits, order="C")
    plain[:, plain[0] == ord(",")] = ord(".")
    bounds = np.arange(0, plain.size + 1, plain.shape[1], dtype=np.int32)
    texts = pa.StringArray.from_buffers(len(plain), pa.py_buffer(bounds), pa.py_buffer(plain))
    return arrays.values_of(arrays.cast(texts, pa.float64()))


def _seconds(shape: str, cells: Cells, first: str | None) -> Read:
    if not shape.isascii():
        raise ValueError(shape)
    values = times.seconds(shape, first, lambda parts, group: _parsed(cells[:, slice(*parts.span(group))]))
    return values, (cells[:, shape.rfind(":") + 1] < ord("6")) | (":" not in shape)  # a clock's last field is below 60


def _moments(shape: str, cells: Cells, first: str | None, date_format: str | None, first_year: int) -> Read:
    match = times.parts_of(shape, date_format) if shape.isascii() else None
    if not match or not (fields := times.date_fields(match).get(first or "day")) or not (first or "day" in fields):
        raise ValueError(shape)
    parts = match.groupdict()

    def number(name: str) -> NDArray[np.int64]:
        places = [place for place in range(*match.span(name)) if shape[place] == "1"] if parts.get(name) else []
        if parts.get(name) and not places:
            return np.full(len(cells), times.month_number(parts[name]))
        return (cells[:, places] - ZERO) @ 10 ** np.arange(len(places))[::-1]

    year, month, day, hour, minute, second = map(number, (*fields, "hour", "minute", "second"))
    if (decimals := len((parts.get("second") or "").partition(".")[2])) > 6:
        raise ValueError(shape)
    second *= 10 ** (6 - decimals)
    year = times.full_year(year, first_year) if len(parts[fields[0]]) == 2 else year
    sure = (year >= 1000) & (month >= 1) & (month <= 12) & (hour < 24) & (minute < 60) & (second < 60 * 10**6)
    if half := parts.get("half"):
        sure &= (hour >= 1) & (hour <= 12)
        hour = times.full_hour(hour, half)
    months = (12 * (year - 1970) + month - 1).view("M8[M]")
    start, end = (each.astype("M8[D]").view(np.int64) for each in (months, months + np.timedelta64(1, "M")))
    sure &= (day >= 1) & (day <= end - start)
    if zone := parts.get("zone"):
        hours, minutes = np.divmod(number("zone"), 100)
        sure &= (hours < 24) & (minutes < 60) & (year < 9999)
        minute = minute + (60 * hours + minutes) * (1 if zone[0] == "-" else -1)
    return (((start + day - 1) * 24 + hour) * 60 + minute) * 60 * 10**6 + second, sure
