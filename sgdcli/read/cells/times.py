"""One cell at a time: dates and elapsed times as people and spreadsheets write them."""

import operator
import re
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import Any, TypeVar

import numpy as np

from sgdcli.read.cells.spelling import AmbiguousError

POSIX_FIRST_YEAR = 1969  # of the hundred that two digits stand for, in strptime and most programs
EARLIEST_FIRST_YEAR = 1930  # as in spreadsheets; early enough for the births of most living people
ORDERS = ("day", "month", "year")  # what a date may start with

Whole = TypeVar("Whole", int, np.ndarray)

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:length]: index for index, name in enumerate(_MONTH_NAMES.split(), 1) for length in (3, 4, 9)}
_CLOCK = r"(?:,?[ t](?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?(?P<half>[ap]m)?(?: ?utc)?)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_DATES = [
    re.compile(date + _CLOCK)
    for date in (
        r"(?P<left>\d\d?)(?P<mark>[-/.])(?P<right>\d\d?)(?P=mark)" + _YEAR,
        r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        r"(?P<day>\d\d?)[- ](?P<month>[a-z]{3,9})\.?[- ]" + _YEAR,
        r"(?P<month>[a-z]{3,9})\.? (?P<day>\d\d?),? (?P<year>\d{4})",
    )
]
_TWO = r"\d\d|(?<!\d)\d(?!\d)"  # one digit will do where it stands alone
_DIRECTIVES = {
    directive: f"(?P<{field}>{pattern})"
    for directive, field, pattern in (
        ("%Y", "year", r"\d{4}"),
        ("%y", "year", r"\d\d"),
        ("%m", "month", _TWO),
        ("%b", "month", "[a-z]{3}"),
        ("%B", "month", _MONTH_NAMES.replace(" ", "|")),
        ("%d", "day", _TWO),
        ("%H", "hour", _TWO),
        ("%I", "hour", _TWO),
        ("%p", "half", "[ap]m"),
        ("%M", "minute", _TWO),
        ("%S", "second", _TWO),
        ("%S.%f", "second", r"\d\d\.\d+"),
        ("%z", "zone", r"[-+]\d\d:?\d\d"),
    )
}
SHORT_DATE = re.compile(r"(\d\d)[-/.](\d\d)[-/.](\d\d)\b")  # 24-01-31 may also start with its year
SERIAL = r"[1-7]\d{4}([.,]\d+)?"  # a date from 1927 to 2119 that a spreadsheet saved as its count of days
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:$|[T ])")


def _in_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


def full_year(year: Whole, first_year: int) -> Whole:
    return first_year + (year - first_year) % 100


def full_hour(hour: Whole, half: str) -> Whole:
    return hour % 12 + 12 * (half == "pm")


def month_number(month: str) -> int:
    return _MONTHS.get(month) or int(month)


def parts_of(text: str, date_format: str | None = None) -> re.Match[str] | None:
    """Where a date has its fields. Given a format, it must be in that one."""
    patterns = _format_patterns(date_format) if date_format else _DATES
    return next(filter(None, (pattern.fullmatch(text.lower()) for pattern in patterns)), None)


def date_fields(parts: re.Match[str]) -> dict[str, tuple[str, str, str]]:
    """For each order that a date may have, the groups that hold its year, month and day."""
    if "left" not in parts.re.groupindex:
        return dict.fromkeys(ORDERS, ("year", "month", "day"))
    fields = {"day": ("year", "right", "left"), "month": ("year", "left", "right")}
    return fields | ({"year": ("left", "right", "year")} if SHORT_DATE.match(parts[0]) else {})


@cache
def _format_patterns(date_format: str) -> list[re.Pattern[str]]:
    """Empty if the format has a directive that only strptime knows."""
    if ("%I" in date_format) == ("%p" in date_format):
        with suppress(KeyError, re.error):
            pieces = re.findall(r"(?s)%S\.%f|%?.", date_format)
            pattern = re.compile("".join(_DIRECTIVES[p] if p[0] == "%" else re.escape(p.lower()) for p in pieces))
            return [pattern] if {"year", "month", "day"} <= set(pattern.groupindex) else []
    return []


def _moment(parts: dict[str, str], year: str, month: str, day: str, first_year: int) -> datetime:
    hour, second = int(parts["hour"] or 0), float(parts["second"] or 0)
    hour = full_hour(hour, parts["half"]) if parts["half"] else hour
    clock = hour, int(parts["minute"] or 0), int(second), round(second % 1 * 1e6)
    number = full_year(int(year), first_year) if len(year) == 2 else int(year)
    return datetime(number, month_number(month), int(day), *clock)


def date_readings(text: str, date_format: str | None = None, first_year: int = POSIX_FIRST_YEAR) -> dict[str, datetime]:
    """The cell's value under each order, "day", "month" or "year" first, that explains it. Empty if it is no date."""
    with suppress(ValueError, OverflowError):
        if date_format:
            moment = datetime.strptime(text, date_format)
            # strptime would take the quantity 202411 for a date in %Y%m%d.
            if not text.isdigit() or moment.strftime(date_format) == text:
                moment = moment.replace(full_year(moment.year, first_year)) if "%y" in date_format else moment
                return dict.fromkeys(ORDERS, _in_utc(moment))
    with suppress(ValueError, OverflowError):
        if _ISO.match(text):
            return dict.fromkeys(ORDERS, _in_utc(datetime.fromisoformat(text)))
    if not (match := parts_of(text)):
        return {}
    parts, readings = match.groupdict(), {}
    for order, (year, month, day) in date_fields(match).items():
        with suppress(ValueError):
            readings[order] = _moment(parts, parts[year], parts[month], parts[day], first_year)
    return readings


def likely(readings: dict[str, datetime]) -> dict[str, datetime]:
    """A short year comes first so seldom that this reading counts only if there is no other."""
    return {order: moment for order, moment in readings.items() if order != "year"} or readings


def date(text: str, first: str | None, date_format: str | None, first_year: int) -> datetime:
    readings = date_readings(text, date_format, first_year)
    if not readings and re.fullmatch(SERIAL, text):
        return datetime(1899, 12, 30) + timedelta(seconds=round(float(text.replace(",", ".")) * 86400))
    if not readings:
        raise ValueError("is not a date (see --date-format)")
    if first is None:
        moment, *others = set(likely(readings).values())
        if others:
            raise AmbiguousError("may have the day or the month first. Set --date-format, such as %d/%m/%Y")
        return moment
    if first not in readings:
        raise ValueError(f"is not a date with the {first} first (see --date-format)")
    return readings[first]


def span_of(short_years: Collection[int]) -> tuple[int, int]:
    """The earliest and the latest of years written with two digits: as close together, and to 1990, as they can be."""
    years = sorted(short_years)
    gaps = zip(years, [*years[1:], years[0] + 100], strict=True)
    last, first = max(gaps, key=lambda gap: gap[1] - gap[0])
    length = (last - first) % 100
    earliest = full_year(first + length // 2, 1940) - length // 2
    return earliest, earliest + length


def first_year_for(earliest: int, latest: int) -> int:
    """Where the hundred years start that hold this span. Later rows may well reach further, most often back."""
    usual = min(max(earliest - 70, EARLIEST_FIRST_YEAR), POSIX_FIRST_YEAR)
    return max(min(usual, earliest), latest - 99)


_AMOUNT = r"(\d+(?:[.,]\d+)?)"
# 1:02:03, 02:03.5, 1:05 PM, and with days in front as pandas, Python and PostgreSQL write them.
_ON_A_CLOCK = re.compile(rf"(?:(-?\d+) days?,? )?([-+]?)(?:(\d+):)?(\d+):(?=[0-5]\d(?!\d)){_AMOUNT} ?([ap]m)?")
_UNITS = {"d(?:ays?)?": 86400, "h(?:ours?|rs?)?": 3600, "m(?:in(?:ute)?s?)?": 60, "s(?:ec(?:ond)?s?)?": 1, "ms": 0.001}
# 1h 30m, or ISO 8601's PT1H30M. In its P1M, with no T, the M is a month.
_WITH_UNITS = re.compile(r"(?:p(?=t|\d+d))?" + "".join(rf"t?(?:{_AMOUNT} ?{unit},? ?)?" for unit in _UNITS))


def _amount(parts: re.Match[str], group: int) -> Any:
    return float(parts[group].replace(",", "."))


def seconds(text: str, first: str | None = "hour", amount: Callable[[re.Match[str], int], Any] = _amount) -> Any:
    """An elapsed time, or a time of day since midnight; or None.

    `first` says whether 02:03 starts with an hour or a minute. `amount` gives the number in a group of a match.
    """

    def amounts(parts: re.Match[str], groups: Iterable[int]) -> list[Any]:
        return [amount(parts, group) if parts[group] else 0.0 for group in groups]

    if clock := _ON_A_CLOCK.fullmatch(text.lower()):
        (days, hours, minutes, rest), sign, half = amounts(clock, (1, 3, 4, 5)), clock[2], clock[6]
        if clock[3] is None and (half or first != "minute"):
            hours, minutes, rest = minutes, rest, 0.0
        hours = full_hour(hours, half) if half else hours
        return 86400 * days + (-1 if sign == "-" else 1) * (3600 * hours + 60 * minutes + rest)
    if (parts := _WITH_UNITS.fullmatch(text.lower())) and parts.lastindex and text[0] not in "tT":
        return sum(map(operator.mul, amounts(parts, range(1, len(_UNITS) + 1)), _UNITS.values()))
    return None
