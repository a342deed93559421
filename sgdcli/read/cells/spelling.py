"""One cell at a time: gaps and numbers as people and spreadsheets write them."""

import re
import unicodedata

NULLS = ("\\N", "#N/A")  # as databases and spreadsheets write a gap; so they are gaps among text too
_GAP_NAMES = ("NA", "N/A", "<NA>", "NaN", "NaT", "Null", "None")
_GAP_MARKS = ("", "?", ".", "-", "--", "---", "\N{EN DASH}", "\N{EM DASH}")
# Among numbers and dates.
GAPS = frozenset([*NULLS, *_GAP_MARKS, *(spell(gap) for gap in _GAP_NAMES for spell in (str, str.lower, str.upper))])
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
