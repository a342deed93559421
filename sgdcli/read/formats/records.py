"""Where the rows of delimited text begin and end.

Arrow parses whatever it is given, and lets a stray quote swallow rows. So it gets text as it is only when
the quoting is regular. Other text is first taken apart here, row by row.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from sgdcli.read.origins.lines import LINE, MAX_ROW_BYTES

_NUMBER = re.compile(rb'[ "]*[-+]?[\d.,]*\d(?:[eE][-+]?\d+)?[ "]*')


class Quoting(IntEnum):
    """From worst to best."""

    IRREGULAR = 0
    ACROSS_LINES = 1  # regular, but some cells hold line breaks
    WITHIN_LINES = 2  # so every line break ends a row
    ABSENT = 3


class Record(NamedTuple):
    start: int
    end: int  # past its line end
    text: bytes
    broken: bool = False  # a line with a quote that does not close where its cell does


def _bits(codes: np.ndarray, wanted: bytes) -> np.ndarray:
    """A bit for each byte, set where the byte is one of those wanted, packed into integers of 64 bits."""
    bits = np.zeros(len(codes) // 64 + 1, "<u8")
    for code in wanted:
        packed = np.packbits(codes == code, bitorder="little")
        bits.view(np.uint8)[: len(packed)] |= packed
    return bits


def _odd_so_far(bits: np.ndarray) -> np.ndarray:
    for shift in (1, 2, 4, 8, 16, 32):
        bits = bits ^ (bits << shift)
    bits[1:] ^= -np.bitwise_xor.accumulate(bits[:-1] >> 63)
    return bits


def _after(bits: np.ndarray) -> np.ndarray:
    moved = bits << 1
    moved[1:] |= bits[:-1] >> 63
    return moved


def _places(bits: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.unpackbits(bits.view(np.uint8), bitorder="little").view(bool))


@dataclass(frozen=True)
class Syntax:
    delimiter: bytes
    quote: bytes  # empty for none
    width: int = 0  # fields in a row; when given, quoted text that holds whole rows counts as a stray quote
    numeric: tuple[int, ...] = ()  # fields that hold numbers, by which a row is known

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

    def cut(self, data: bytes, end: int, final: bool) -> tuple[int, Quoting]:
        """Where the last whole record before the line end `end` stops, and how the records are quoted."""
        if not self.quote or data.find(self.quote, 0, end) < 0:
            return end, Quoting.ABSENT
        regular, quoting = self._regular_end(data, end)
        if regular == end or (regular and not final):
            return regular, quoting
        return max((record.end for record in self.records(data, end, final)), default=0), Quoting.IRREGULAR

    def row_start(self, data: bytes, width: int) -> int:
        """In text from the middle of a file, the first line from which it reads as regular rows. Zero if none does."""
        end = data.rfind(b"\n") + 1
        for line in islice(re.finditer(b"\n", data), 200):  # few quoted cells have more lines
            rest = data[line.end() : end]
            if not rest.strip(self.delimiter + b" \r\n"):  # empty rows stay with the end of the file
                break
            if not self.quote or self.quote not in rest:
                return line.end()
            first = next(self.records(rest, len(rest)))
            if len(self.fields(first)) == width and self._regular_end(rest, len(rest))[0]:
                return line.end()
        return 0

    def _regular_end(self, data: bytes, end: int) -> tuple[int, Quoting]:
        """As `cut`, but zero unless quotes open and close at the edges of fields: then counting them is enough."""
        codes = np.frombuffer(data, np.uint8, end)
        quotes, breaks = _bits(codes, self.quote), _bits(codes, b"\r\n" if b"\r" in data else b"\n")
        inside = _odd_so_far(quotes)
        edges = quotes | breaks | _bits(codes, self.delimiter)
        opening, closed = quotes & inside, _after(quotes & ~inside)
        may_open = _after(edges)
        may_open[0] |= 1
        edges[-1] |= np.uint64(1 << end % 64)  # the end of the text
        if (opening & ~may_open).any() or (closed & ~edges).any():
            return 0, Quoting.IRREGULAR
        if not (breaks & inside).any() and not inside[-1] >> 63:
            return end, Quoting.WITHIN_LINES
        inner_breaks = _places(breaks & inside)
        bounds = [0, *(_places(breaks & ~inside) + 1).tolist(), *([] if inside[-1] >> 63 else [end])]
        for record in set(np.searchsorted(bounds, inner_breaks, "right").tolist()) - {len(bounds)}:
            if self._swallows_rows(data[bounds[record - 1] : bounds[record]]):
                return 0, Quoting.IRREGULAR
        return bounds[-1], Quoting.ACROSS_LINES

    def _swallows_rows(self, record: bytes) -> bool:
        """Whether each line of a record is a row by itself: two stray quotes have then paired up."""
        lines = list(filter(None, record.splitlines()))
        if self.width < 2 or len(lines) < 2 or record.count(self.delimiter) != len(lines) * (self.width - 1):
            return False
        rows = [line.split(self.delimiter) for line in lines]
        if set(map(len, rows)) != {self.width}:
            return False
        if self.numeric:
            return any(sum(bool(_NUMBER.fullmatch(row[place])) for row in rows) > 1 for place in self.numeric)
        if self.width > 3 or self.delimiter != b",":
            return self.width > 3 or self.delimiter != b" "
        # Prose may have a comma or two on each line by chance, but unlike the separators, a space or a break follows.
        return len(re.findall(rb",\s", record)) in (0, record.count(b","))
