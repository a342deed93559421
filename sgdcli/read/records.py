"""Where the rows of delimited text begin and end.

Arrow parses whatever it is given, and lets a stray quote swallow rows. So it gets text as it is only when
the quoting is regular. Other text is first taken apart here, row by row.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

MAX_ROW_BYTES = 16 << 20
LINE = re.compile(rb"([^\r\n]*+)(?:\r\n?|\n|\Z)")
LF, CR = b"\n\r"
_NUMERIC = re.compile(rb" *[-+]?[\d.]+ *")


class Record(NamedTuple):
    start: int
    end: int  # past its line end
    text: bytes
    broken: bool = False  # a line with a quote that does not close where its cell does


def count_lines(data: bytes, end: int) -> int:
    codes = np.frombuffer(data, np.uint8, end)
    lines = np.count_nonzero(codes == LF)
    if data.find(b"\r", 0, end) >= 0:
        returns = codes == CR
        lines += np.count_nonzero(returns) - np.count_nonzero(returns[:-1] & (codes[1:] == LF))
    return int(lines)


def last_line_end(data: bytes, limit: int) -> int:
    end = data.rfind(b"\n", 0, limit) + 1
    # A CR in the last place may be the first half of a CRLF.
    return max(end, data.rfind(b"\r", end, max(limit - 1, 0)) + 1)


def _odd_so_far(marks: np.ndarray) -> np.ndarray:
    """The running XOR of booleans, 64 at a time."""
    words = np.zeros(len(marks) // 64 + 1, "<u8")
    packed = np.packbits(marks, bitorder="little")
    words.view(np.uint8)[: len(packed)] = packed
    for shift in (1, 2, 4, 8, 16, 32):
        words ^= words << shift
    words[1:] ^= -np.bitwise_xor.accumulate(words[:-1] >> 63)
    return np.unpackbits(words.view(np.uint8), count=len(marks), bitorder="little").view(bool)


@dataclass(frozen=True)
class Syntax:
    delimiter: bytes
    quote: bytes  # empty for none
    width: int = 0  # fields in a row; when given, quoted text that holds whole rows counts as a stray quote

    @cached_property
    def _patterns(self) -> tuple[re.Pattern[bytes], re.Pattern[bytes], re.Pattern[bytes]]:
        """A whole record, a record that stops inside quotes, and one field."""
        delimiter, quote = re.escape(self.delimiter), re.escape(self.quote)
        pad = b"" if self.delimiter == b" " else b" *+"
        opened = rb"%b%b(?:[^%b]++|%b%b)*+" % (pad, *[quote] * 4)
        field = rb"(?:%b%b%b|(?!%b%b)[^%b\r\n]*+)" % (opened, quote, pad, pad, quote, delimiter)
        leading = rb"(?:%b%b)*+" % (field, delimiter)
        return (
            re.compile(rb"(%b%b)(?:\r\n?|\n|\Z)" % (leading, field)),
            re.compile(rb"%b%b\Z" % (leading, opened)),
            re.compile(rb"(%b)%b" % (field, delimiter)),
        )

    def records(self, data: bytes, end: int, final: bool = True) -> Iterator[Record]:
        """Unless `final`, stops before a record whose quotes may close in text that is yet to come."""
        start = 0
        while start < end:
            match = LINE.match(data, start, end)
            assert match
            broken = False
            if self.quote and self.quote in match[1]:
                complete, unfinished, _ = self._patterns
                record = complete.match(data, start, end)
                if record and (record.end() == match.end() or not self._swallows_rows(record[1])):
                    match = record
                elif not final and end - start <= MAX_ROW_BYTES and unfinished.match(data, start, end):
                    return
                else:
                    broken = True
            yield Record(start, match.end(), match[1], broken)
            start = match.end()

    def fields(self, record: Record) -> list[bytes]:
        """Still in their quotes, but without spaces around the quotes."""
        if record.broken or not self.quote or self.quote not in record.text:
            return record.text.split(self.delimiter)
        fields = self._patterns[2].findall(record.text + self.delimiter)
        return [bare if (bare := field.strip(b" ")).startswith(self.quote) else field for field in fields]

    def cells(self, record: Record) -> list[str]:
        fields = self.fields(record)
        if (quote := self.quote) and quote in record.text and not record.broken:
            fields = [field[1:-1].replace(quote * 2, quote) if field.startswith(quote) else field for field in fields]
        return [field.decode(errors="surrogateescape").strip() for field in fields]

    def cut(self, data: bytes, end: int, final: bool) -> tuple[int, bool]:
        """Where the last whole record before the line end `end` stops, and whether the quoting is regular."""
        if not self.quote or data.find(self.quote, 0, end) < 0:
            return end, True
        regular = self._regular_end(data, end)
        if regular == end or (regular and not final):
            return regular, True
        return max((record.end for record in self.records(data, end, final)), default=0), False

    def _regular_end(self, data: bytes, end: int) -> int:
        """Zero unless quotes open and close at the edges of fields, in which case counting them is enough."""
        codes = np.frombuffer(data, np.uint8, end)
        quotes, breaks = codes == ord(self.quote), (codes == LF) | (codes == CR)
        inside = _odd_so_far(quotes)
        bare = ~(inside | quotes | breaks | (codes == ord(self.delimiter)))
        if (quotes[1:] & bare[:-1]).any() or (quotes[:-1] & bare[1:]).any():
            return 0
        inner_breaks = np.flatnonzero(breaks & inside)
        if not (len(inner_breaks) or inside[-1]):
            return end
        bounds = [0, *(np.flatnonzero(breaks & ~inside) + 1).tolist(), *([] if inside[-1] else [end])]
        for record in set(np.searchsorted(bounds, inner_breaks, "right").tolist()) - {len(bounds)}:
            if self._swallows_rows(data[bounds[record - 1] : bounds[record]]):
                return 0
        return bounds[-1]

    def _swallows_rows(self, record: bytes) -> bool:
        """Whether each line of a record is a row by itself: two stray quotes have then paired up."""
        if self.width < 2 or record.count(self.delimiter) < 2 * (self.width - 1):
            return False
        rows = [line.split(self.delimiter) for line in record.splitlines() if line]
        if len(rows) < 2 or any(len(row) != self.width for row in rows):
            return False
        # Prose has a comma or two on each line by chance, but not numbers in the same places.
        numeric = any(all(map(_NUMERIC.fullmatch, column)) for column in zip(*rows, strict=True))
        return numeric or self.width > 3 or self.delimiter not in b", "
