"""How each column of text spells its numbers and dates: as its first rows show, or else as a model remembers."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from sgdcli.read import arrays
from sgdcli.read.arrays import call, holds
from sgdcli.read.batch import Doubt
from sgdcli.read.cells import spelling, times
from sgdcli.read.cells.convert import Style, iso_times, plain_numbers
from sgdcli.read.cells.survey import MANY_VALUES, ColumnHead, distinct_cells
from sgdcli.settings.reading import Reading
from sgdcli.wording import listing

CLEAR_SPAN = 90  # years; with two digits, a longer span leaves no clear gap between its end and its start
_DATE_NAME = re.compile(r"(?i)date|day|time|when|_at$|_on$")

Heads = Mapping[str, ColumnHead]


class Styles:
    """The styles of the columns that were asked for as numbers and as dates, with notes on what was guessed."""

    def __init__(self, numbers: Heads, dates: Heads, reading: Reading, other_separator: bool) -> None:
        """`other_separator` says that the file is laid out unlike the model's own, and so may be spelled otherwise."""
        self.reading, self.other_separator = reading, other_separator
        self.of: dict[str, Style] = {}
        self._guesses: dict[str, list[str]] = {}
        self._add_numbers(numbers)
        self._add_dates(dates)

    @property
    def notes(self) -> list[str]:
        return [type(guess)(f"{guess} in {listing(names, 3)}") for guess, names in self._guesses.items() if names]

    def _note(self, guess: str, names: Iterable[str]) -> None:
        self._guesses.setdefault(guess, []).extend(names)

    def _settled(self, shown: dict[str, str | None], what: str) -> dict[str, str]:
        """A column that does not show its style has the one it had in training, unless the others show a change."""
        known = {name: self.reading.remembered(name, what) for name in shown}
        unchanged = all(known[name] in (own, None) for name, own in shown.items() if own)
        choices = set(filter(None, shown.values()))
        common = choices.pop() if len(choices) == 1 else None
        return {name: found for name, own in shown.items() if (found := own or (unchanged and known[name]) or common)}

    def _add_numbers(self, heads: Heads) -> None:
        commas, points = ([name for name, head in heads.items() if holds(head.cells, mark)] for mark in ",.")
        if self.reading.decimal:
            marks = dict.fromkeys(heads, self.reading.decimal)
        elif not commas and any(_decimal_mark(heads[name]) == "." for name in points):  # spares a look at the others
            marks = dict.fromkeys(heads, ".")
        else:
            shown = dict.fromkeys(heads) | {name: _decimal_mark(heads[name]) for name in [*commas, *points]}
            marks = self._settled(shown, "decimal")
            self._note("decimal comma (--decimal)", [name for name in commas if marks.get(name) == ","])
            if self.other_separator and not any(shown.values()):
                grouped = [
                    name
                    for mark, names in zip(".,", (commas, points), strict=True)
                    for name in names
                    if marks.get(name) == mark
                ]
                self._note(
                    Doubt("thousands marks read as in training, though the separator differs (--decimal)"), grouped
                )
        for name, head in heads.items():
            parsed = plain_numbers(head.cells, ",") if marks.get(name) == "," else head.numbers
            clock = self.reading.remembered(name, "clock")
            if parsed is None and head.is_elapsed:
                clock = _clock_order(head) or clock or "hour"
                self._note("times read as seconds", [name])
            self.of[name] = Style(marks.get(name), clock=clock, plain=parsed is not None)
        self._note("percentages read as fractions", [name for name, head in heads.items() if holds(head.cells, "%")])
        self._note(
            Doubt("points read as decimal marks, not thousands (--decimal)"),
            # Like 7, 950, 1.200: some cells have no point, and the others have three digits after it.
            [name for name in points if name not in marks and arrays.matches(heads[name].cells, r"\.").false_count],
        )
        self._note(
            Doubt("a spreadsheet's dates, it seems, read as plain numbers (save them as dates)"),
            [name for name, head in heads.items() if _DATE_NAME.search(name) and _serials(head) == head.filled > 0],
        )

    def _add_dates(self, heads: Heads) -> None:
        spelled = {name: head for name, head in heads.items() if not head.filled or iso_times(head.cells) is None}
        orders = self._settled({name: _date_order(head) for name, head in spelled.items()}, "order")
        for name, head in heads.items():
            first_year = self.reading.remembered(name, "first_year") or self._first_year(name, head, orders.get(name))
            self.of[name] = Style(order=orders.get(name), first_year=first_year, plain=False)
        wordings = {"day": "day before month", "month": "month before day", "year": Doubt("a two-digit year first")}
        for order, wording in wordings.items():
            self._note(type(wording)(f"{wording} (--date-format)"), [name for name in orders if orders[name] == order])
        serials = [name for name, head in spelled.items() if _serials(head)]
        self._note(Doubt("numbers read as a spreadsheet's dates, in days since 1900,"), serials)

    def _first_year(self, name: str, head: ColumnHead, order: str | None) -> int | None:
        """None unless years have two digits."""
        date_format = self.reading.date_format
        short = call("filter", head.cells, call("invert", arrays.matches(head.cells, r"\d{4}")))
        cells = distinct_cells(head.cells if "%y" in (date_format or "") else short)
        readings = (times.date_readings(cell, date_format).get(order or "day") for cell in cells)
        years = {moment.year % 100 for moment in readings if moment}
        if not years or self.reading.format_1:
            return None
        earliest, latest = times.span_of(years)
        if earliest < times.POSIX_FIRST_YEAR:
            wording = Doubt if latest - earliest > CLEAR_SPAN else str
            self._note(wording(f"two-digit years read as {earliest} to {latest} (or save all four digits)"), [name])
        return times.first_year_for(earliest, latest)


def conventions_of(styles: Mapping[str, Style], known: Mapping[str, Any]) -> dict[str, Any]:
    """What `Styles` takes back from `Reading.conventions`. The usual decimal mark is not repeated for each column."""
    marks = Counter(style.decimal for style in styles.values() if style.decimal)
    usual = marks.most_common(1)[0][0] if marks else known.get("decimal")
    columns = dict(known.get("columns", {}))
    for name, style in styles.items():
        found = {what: value for what, value in vars(style).items() if value and what != "plain"}
        columns[name] = {what: value for what, value in (columns.get(name, {}) | found).items() if value != usual}
    return {"decimal": usual, "columns": {name: own for name, own in columns.items() if own}}


def _first_clear(readings: Iterable[Mapping[str, object]]) -> str | None:
    return next((next(iter(options)) for options in readings if len(options) == 1), None)


def _decimal_mark(head: ColumnHead) -> str | None:
    marked = call("filter", head.cells, arrays.matches(head.cells, "[.,]"))
    return _first_clear(map(spelling.number_readings, distinct_cells(marked)))


def _date_order(head: ColumnHead) -> str | None:
    date_format = head.reading.date_format
    if not date_format and times.SHORT_DATE.match(next(distinct_cells(head.cells), "")):
        fields = [match.groups() for cell in distinct_cells(head.cells) if (match := times.SHORT_DATE.match(cell))]
        firsts, _, lasts = map(set, zip(*fields, strict=True))
        # Days take many values up to 31, and years few.
        if max(lasts) <= "31" and (max(firsts) > "31" or len(lasts) > max(MANY_VALUES, 2 * len(firsts))):
            return "year"
    return _first_clear(times.likely(times.date_readings(cell, date_format)) for cell in distinct_cells(head.cells))


def _clock_order(head: ColumnHead) -> str | None:
    """02:03 is minutes and seconds if it has a fraction, or stands among times that have hours too."""
    short, fraction, long = (
        arrays.matches(head.cells, pattern).true_count for pattern in (r"^\d+:\d\d$", r"^\d+:\d\d[.,]", r"^\d+:\d\d:")
    )
    return "minute" if fraction or (short and long) else None


def _serials(head: ColumnHead) -> int:
    return arrays.matches(head.cells, f"^{times.SERIAL}$").true_count
