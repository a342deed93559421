"""Where the rows of delimited text begin and end.

Arrow parses whatever it is given, and lets a stray quote swallow rows. So it gets text as it is only when
the quoting is regular. Other text is first taken apart here.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from sgdcli.read.formats.bits import after, mask_of, odd_so_far, places
from sgdcli.read.origins.lines import CR, LF, LINE, MAX_ROW_BYTES, line_end_after

BLOCK_BYTES = 1 << 15  # taken apart row by row in about the time that a dozen such blocks take to check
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


class Grammar(NamedTuple):
    record: re.Pattern[bytes]
    unfinished: re.Pattern[bytes]  # a record that stops inside quotes
    field: re.Pattern[bytes]


class Block(NamedTuple):
    """Whole records."""

    start: int
    end: int
    regular: bytes | None  # their text, if its quoting is regular or could be made so


@dataclass(frozen=True)
class Syntax:
    delimiter: bytes
    quote: bytes  # empty for none
    width: int = 0  # fields in a row; when given, quoted text that holds whole rows counts as a stray quote
    numeric: tuple[int, ...] = ()  # fields that hold numbers, by which a row is known
    aligned: bool = False  # the delimiter is a space, and stands for any run of spaces and tabs

    @property
    def _separators(self) -> bytes:
        return b" \t" if self.aligned else self.delimiter

    def _grammar(self, escapes: bool) -> Grammar:
        separators, quote = re.escape(self._separators), re.escape(self.quote)
        delimiter, indent = (b"[ \t]++", b"[ \t]*+") if self.aligned else (separators, b"")
        pad = b"" if self.delimiter == b" " else b" *+"
        inner = rb"[^%b\\]++|\\(?s:.)" % quote if escapes else rb"[^%b]++" % quote
        opened = rb"%b%b(?:%b|%b%b)*+" % (pad, quote, inner, quote, quote)
        field = rb"(?:%b%b%b|(?!%b%b)[^%b\r\n]*+)" % (opened, quote, pad, pad, quote, separators)
        leading = rb"%b(?:%b%b)*+" % (indent, field, delimiter)
        return Grammar(
            re.compile(rb"(%b%b)(?:\r\n?|\n|\Z)" % (leading, field)),
            re.compile(rb"%b%b\Z" % (leading, opened)),
            re.compile(rb"(%b)%b" % (field, delimiter)),
        )

    @cached_property
    def _doubling(self) -> Grammar:
        """The standard: a quote within a cell is written twice."""
        return self._grammar(escapes=False)

    @cached_property
    def _escaping(self) -> Grammar:
        """As Spark and MySQL write: a quote within a cell follows a backslash."""
        return self._grammar(escapes=True)

    def _doubled(self, text: bytes) -> bytes:
        """The standard form of escaped quotes, which is just as long."""
        escaped = b"\\" + self.quote
        return re.sub(rb"\\.", lambda pair: self.quote * 2 if pair[0] == escaped else pair[0], text)

    def records(self, data: bytes, end: int, final: bool = True, start: int = 0) -> Iterator[Record]:
        """Unless `final`, stops before a record whose quotes may close in text that is yet to come."""
        while start < end:
            line = LINE.match(data, start, end)
            assert line
            record: Record | None = Record(start, line.end(), line[1])
            if self.quote and self.quote in line[1] and not (record := self._quoted_record(data, line, end)):
                may_close = not final and end - start <= MAX_ROW_BYTES
                if may_close and any(
                    each.unfinished.match(data, start, end) for each in (self._doubling, self._escaping)
                ):
                    return
            yield (record := record or Record(start, line.end(), line[1], broken=True))
            start = record.end

    def _quoted_record(self, data: bytes, line: re.Match[bytes], end: int) -> Record | None:
        def found(grammar: Grammar) -> Record | None:
            match = grammar.record.match(data, line.start(), end)
            sound = match and (match.end() == line.end() or not self._swallows_rows(match[1]))
            return Record(line.start(), match.end(), match[1]) if match and sound else None

        def fits(record: Record) -> bool:
            return self.width in (0, len(self.fields(record)))

        standard, escape = found(self._doubling), b"\\" + self.quote
        if standard and (escape not in standard.text or (standard.end == line.end() and fits(standard))):
            return standard
        if (other := found(self._escaping)) and fits(other := other._replace(text=self._doubled(other.text))):
            return other
        return standard

    def fields(self, record: Record) -> list[bytes]:
        """Still in their quotes, but without spaces around the quotes."""
        text = record.text.strip(b" \t") if self.aligned else record.text
        if record.broken or not self.quote or self.quote not in text:
            return text.split(None if self.aligned else self.delimiter)
        fields = self._doubling.field.findall(text + self.delimiter)
        return [bare if (bare := field.strip(b" ")).startswith(self.quote) else field for field in fields]

    def for_arrow(self, text: memoryview) -> memoryview:
        """Regular text, with one delimiter between fields and none around them."""
        if not self.aligned:
            return text
        codes = np.frombuffer(text, np.uint8)
        blank, breaks = (codes == ord(" ")) | (codes == ord("\t")), (codes == LF) | (codes == CR)
        if self.quote and (quotes := codes == ord(self.quote)).any():
            blank &= ~np.logical_xor.accumulate(quotes)
        kept = ~(blank & np.append(True, (blank | breaks)[:-1]))
        codes, trailing = np.where(blank, np.uint8(ord(" ")), codes)[kept], np.append(breaks[kept][1:], True)
        return codes[~(blank[kept] & trailing[: len(codes)])].data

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
        return max((block.end for block in self.blocks(data, end, final)), default=0), Quoting.IRREGULAR

    def blocks(self, data: bytes, end: int, final: bool = True) -> Iterator[Block]:
        """Short runs of records, so that a flaw slows down only the rows near it."""
        start = 0
        while start < end:
            stop = line_end_after(data, start + BLOCK_BYTES, end)
            text, size = data[start:stop], stop - start
            if self.quote and self.quote in text:
                size = self._regular_end(text, size)[0]
                if size < len(text) and b"\\" + self.quote in text:
                    size = self._regular_end(text := self._doubled(text), len(text))[0]
            if size:
                yield Block(start, start + size, text[:size])
            else:
                for record in self.records(data, end, final, start):
                    if (size := record.end - start) >= len(text):
                        break
                if not size:
                    return
                yield Block(start, start + size, None)
            start += size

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
        quotes, breaks = mask_of(codes, self.quote), mask_of(codes, b"\r\n" if b"\r" in data else b"\n")
        inside = odd_so_far(quotes)
        edges = quotes | breaks | mask_of(codes, self._separators)
        opening, closed = quotes & inside, after(quotes & ~inside)
        may_open = after(edges)
        may_open[0] |= 1
        edges[-1] |= np.uint64(1 << end % 64)  # the end of the text
        if (opening & ~may_open).any() or (closed & ~edges).any():
            return 0, Quoting.IRREGULAR
        if not (breaks & inside).any() and not inside[-1] >> 63:
            return end, Quoting.WITHIN_LINES
        inner_breaks = places(breaks & inside)
        bounds = [0, *(places(breaks & ~inside) + 1).tolist(), *([] if inside[-1] >> 63 else [end])]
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
