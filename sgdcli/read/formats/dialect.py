"""Which separator and quoting a text file uses: as its first rows show, or else as a model remembers."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice, takewhile

from sgdcli.read.cells import spelling, times
from sgdcli.read.formats.reader import check_count
from sgdcli.read.formats.records import Record, Syntax
from sgdcli.settings.reading import Reading

ROWS = 40  # that decide the layout: most of them lie below any titles
MORE_ROWS = 1000  # that decide what few rows show, such as whether a TSV file uses quoting
FEWEST_ROWS, MOST_BYTES = 8, 1 << 20  # fewer rows do if they are long, as their cells take 20 times their bytes
COLUMNS = 50  # that are looked at; more would only slow a wide file down
DELIMITERS = b"\t;|,"  # on a tie the comma loses, since it also turns up in numbers and prose
_LINED_UP = re.compile(rb"\d {2,}[-+.]?\d")


def is_value(cell: str) -> bool:
    plainly = cell.replace(".", "").lstrip("-").isdecimal()
    return plainly or bool(spelling.number_readings(cell) or times.date_readings(cell))


class FirstLines:
    def __init__(self, data: bytes, end: int, label: str, reading: Reading, expected: Sequence[str]) -> None:
        self.data, self.end, self.label, self.reading = data, end, label, reading
        self._names = {name.casefold() for name in expected if not name.isdecimal()}
        self._quote = b"" if reading.quote == "none" else (reading.quote or '"').encode()

    def records(self, syntax: Syntax, count: int = ROWS) -> list[Record]:
        filled = (each for each in syntax.records(self.data, self.end) if each.text.strip(b" "))
        first = list(islice(filled, FEWEST_ROWS))
        return [*first, *islice(takewhile(lambda each: each.end <= MOST_BYTES, filled), count - FEWEST_ROWS)]

    def syntax(self) -> Syntax:
        pinned = self.reading.delimiter or ("\t" if self.reading.format == "tsv" else "")
        syntax = self._pinned(pinned.encode()) if pinned else self._or_remembered(self._shown())
        if syntax.delimiter == b"\t" and not self.reading.quote:
            quotes = self._uses_quotes(syntax)
            if not (self.reading.conventions.get("quoting", True) if quotes is None else quotes):
                return replace(syntax, quote=b"")
        return syntax

    def quotes_text(self, syntax: Syntax, body: Sequence[Record]) -> bool:
        """Whether all text is in quotes, as R writes it. A bare NA is then a gap, and not a value."""
        if self.reading.format_1 or not syntax.quote:
            return False
        remembered = self.reading.conventions.get("quotes_text", False)
        if not remembered and syntax.quote not in self.data:
            return False
        fields = {field.strip() for record in body for field in syntax.fields(record)[:COLUMNS]}
        bare = (field.decode(errors="replace") for field in fields if not field.startswith(syntax.quote))
        needless = (field for field in fields if re.fullmatch(rb"%b[^,;|\t\r\n\"']+." % re.escape(syntax.quote), field))
        return (remembered or any(needless)) and all(cell in spelling.GAPS or is_value(cell) for cell in bare)

    def _evenness(self, syntax: Syntax) -> float:
        widths = [len(syntax.fields(record)) for record in self.records(syntax)]
        check_count(0 if syntax.aligned else max(widths, default=0), self.label)  # spaces may be those of a long text
        width, rows = max(Counter(widths).items(), key=lambda item: item[::-1], default=(1, 0))
        if width > 1:
            return rows / len(widths)
        return 0.1 if widths and widths[0] > 1 else 0  # perhaps a header above broken rows

    def _named(self, syntax: Syntax) -> int:
        """How many of the expected columns it finds."""
        rows = map(syntax.cells, self.records(syntax) if self._names else ())
        return max((len(self._names.intersection(map(str.casefold, row))) for row in rows), default=0)

    def _has_numbers(self, syntax: Syntax) -> bool:
        """Whether a column holds nothing else, which is not so if prose was cut up."""
        rows = [syntax.cells(record)[:COLUMNS] for record in self.records(syntax)]
        columns = zip(*rows[len(rows) // 2 :], strict=False)
        return any(all(map(spelling.number_readings, column)) for column in columns)

    def _pinned(self, delimiter: bytes) -> Syntax:
        plain, aligned = Syntax(delimiter, self._quote), Syntax(b" ", self._quote, aligned=True)
        padded = delimiter == b" " and any(b"  " in b" " + record.text for record in self.records(plain))
        evenness = self._evenness(plain)
        return aligned if padded and self._evenness(aligned) >= evenness else plain

    def _shown(self) -> Syntax:
        candidates = [Syntax(bytes([code]), self._quote) for code in DELIMITERS if code in self.data]
        scores = {syntax: score for syntax in candidates if (score := self._evenness(syntax))}
        best = max(scores, key=scores.__getitem__, default=Syntax(b",", self._quote))
        lined_up = _LINED_UP.search(self.data, 0, 4096)
        if scores.get(best, 0) > 0.9 and not lined_up:
            return best
        aligned = Syntax(b" ", self._quote, aligned=True)
        evenness, to_beat = self._evenness(aligned), max(scores.get(best, 0), 0.5)
        better = evenness > to_beat or (lined_up and evenness == to_beat)
        named = not self._names or self._named(aligned) > self._named(best)
        return aligned if better and named and self._has_numbers(aligned) else best

    def _or_remembered(self, shown: Syntax) -> Syntax:
        known = self.reading.conventions
        old = Syntax(known.get("delimiter", "").encode(), self._quote, aligned=known.get("aligned", False))
        if not old.delimiter or old == shown:
            return shown
        if any(named := (self._named(old), self._named(shown))):
            return old if named[0] >= named[1] else shown
        prose = any(shown.delimiter + b" " in each.text for each in self.records(shown)) and not self._has_numbers(
            shown
        )
        return old if prose or self._evenness(old) >= self._evenness(shown) else shown

    def _uses_quotes(self, syntax: Syntax) -> bool | None:
        """Many programs write TSV with no quoting at all. None if these rows do not show which it is."""
        quote = syntax.quote
        if quote not in self.data:
            return None
        records = list(islice(syntax.records(self.data, self.end, final=False), MORE_ROWS))
        fields = [field for record in records if not record.broken for field in syntax.fields(record)[:COLUMNS]]
        bare = [field for field in fields if not field.startswith(quote)]
        quoted = [field[1:-1] for field in fields if field.startswith(quote)]
        # A phrase in quotes may be speech, if a writer that quotes would not have left the other phrases bare.
        phrases = [cell for cell in quoted if b" " in cell and not re.search(rb'[\t\n"]', cell)]
        reason = b"," if all(b"," in cell for cell in phrases) else b" "  # spreadsheets quote for a comma
        speech = len(phrases) if any(reason in cell and b" " in cell for cell in bare) else 0
        against = speech + sum(record.broken for record in records) + sum(quote in cell for cell in bare)
        if against:
            return len(quoted) - speech > against
        return True if len(quoted) > 1 or len(quoted) > len(phrases) else None
