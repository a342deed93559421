"""One cell at a time: numbers and dates as people and spreadsheets write them."""

import re
import unicodedata
from contextlib import suppress
from datetime import UTC, datetime, timedelta

GAPS = frozenset(
    spell(gap) for gap in ("", "?", "NA", "N/A", "NaN", "Null", "None") for spell in (str, str.lower, str.upper)
)
BOOLEANS = {"true": 1.0, "false": 0.0}


class AmbiguousError(ValueError):
    """The cell has two readings. The message completes a sentence about it."""


_CURRENCY = "(?:[$€£¥₹₩₽₺₪฿]|R\\$|US\\$)"
_NUMBER = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+])? ?(?:{_CURRENCY} ?(?P<inner>[-(])?)?"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*[\d.])?)(?P<exponent>[eE][-+]?\d+)?"
    rf" ?(?:(?P<percent>%)|{_CURRENCY})?(?P<close>[-)])?",
    re.ASCII,
)
# Groups of three, or the Indian 12,34,567.
_GROUPED = r"\d*|[1-9]\d{{0,2}}(?:[{0}' ]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"
_DIGITS = {
    ".": re.compile(rf"({_GROUPED.format(',')})(?:\.(\d*))?"),
    ",": re.compile(rf"({_GROUPED.format('.')})(?:,(\d+))?"),
}
_PLAIN_MARKS = str.maketrans("\N{MINUS SIGN}\N{EN DASH}\N{RIGHT SINGLE QUOTATION MARK}", "--'")
_NO_GROUPS = str.maketrans("", "", ".,' ")


def number_readings(text: str) -> dict[str, float]:
    """The cell's value under each decimal mark that can explain it. Empty if it is no number."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_PLAIN_MARKS)
    lowered = text.lower()
    if lowered in BOOLEANS or lowered.lstrip("+-") in ("inf", "infinity"):
        return dict.fromkeys(_DIGITS, BOOLEANS.get(lowered, float("inf")))
    match = _NUMBER.fullmatch(text)
    if not match:
        return {}
    signs = "".join(filter(None, match.group("open", "sign", "inner", "close")))
    if signs not in ("", "+", "-", "()"):
        return {}
    scale = (1 if signs in ("", "+") else -1) * (100 if match["percent"] else 1)
    return {
        mark: float(f"{parts[1].translate(_NO_GROUPS)}.{parts[2] or 0}{match['exponent'] or ''}") / scale
        for mark, pattern in _DIGITS.items()
        if (parts := pattern.fullmatch(match["digits"]))
    }


def number(text: str, decimal: str | None) -> float:
    readings = number_readings(text)
    if not readings:
        raise ValueError("is not a number")
    if decimal is None:
        if "," in text and len(set(readings.values())) > 1:
            raise AmbiguousError("may have a thousands comma or a decimal comma. Set --decimal . or --decimal ,")
        return next(iter(readings.values()))
    if decimal not in readings:
        raise ValueError(f"is not a number with the decimal mark {decimal!r} (see --decimal)")
    return readings[decimal]


_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:length]: index for index, name in enumerate(_MONTH_NAMES.split(), 1) for length in (3, 4, 9)}
_CLOCK = r"(?:,?[ t](?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?(?P<half>[ap]m)?(?: ?utc)?)?"
_DATES = [
    re.compile(date + _CLOCK)
    for date in (
        r"(?P<left>\d\d?)(?P<mark>[-/.])(?P<right>\d\d?)(?P=mark)(?P<year>\d{4}|(?<=/)\d\d)",
        r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
        r"(?P<day>\d\d?)[- ](?P<month>[a-z]{3,9})\.?[- ](?P<year>\d{4}|\d\d)",
        r"(?P<month>[a-z]{3,9})\.? (?P<day>\d\d?),? (?P<year>\d{4})",
    )
]
SERIAL = r"[1-7]\d{4}([.,]\d+)?"  # a date from 1927 to 2119 that a spreadsheet saved as its count of days
_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:$|[T ])")


def _in_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


def _moment(parts: dict[str, str], day: str, month: str) -> datetime:
    year, hour, second = int(parts["year"]), int(parts["hour"] or 0), float(parts["second"] or 0)
    if len(parts["year"]) == 2:
        year += 1900 if year >= 69 else 2000
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"] == "pm")
    clock = hour, int(parts["minute"] or 0), int(second), round(second % 1 * 1e6)
    return datetime(year, _MONTHS.get(month) or int(month), int(day), *clock)


def time_readings(text: str, date_format: str | None = None) -> dict[str, datetime]:
    """The cell's value under each order, "day" or "month" first, that can explain it. Empty if it is no date."""
    orders = ("day", "month")
    with suppress(ValueError, OverflowError):
        if date_format:
            moment = datetime.strptime(text, date_format)
            # strptime would take the quantity 202411 for a date in %Y%m%d.
            if not text.isdigit() or moment.strftime(date_format) == text:
                return dict.fromkeys(orders, _in_utc(moment))
    with suppress(ValueError, OverflowError):
        if _ISO.match(text):
            return dict.fromkeys(orders, _in_utc(datetime.fromisoformat(text)))
    readings = {}
    if match := next(filter(None, (pattern.fullmatch(text.lower()) for pattern in _DATES)), None):
        parts = match.groupdict()
        fields = [("left", "right"), ("right", "left")] if "left" in parts else [("day", "month")] * 2
        for order, (day, month) in zip(orders, fields, strict=True):
            with suppress(ValueError):
                readings[order] = _moment(parts, parts[day], parts[month])
    return readings


def time(text: str, first: str | None, date_format: str | None) -> datetime:
    readings = time_readings(text, date_format)
    if not readings and re.fullmatch(SERIAL, text):
        return datetime(1899, 12, 30) + timedelta(seconds=round(float(text.replace(",", ".")) * 86400))
    if not readings:
        raise ValueError("is not a date (see --date-format)")
    if first is None:
        if len(set(readings.values())) > 1:
            raise AmbiguousError("may have the day or the month first. Set --date-format, such as %d/%m/%Y")
        return next(iter(readings.values()))
    if first not in readings:
        raise ValueError(f"is not a date with the {first} first (see --date-format)")
    return readings[first]
