"""CSV, TSV and LIBSVM: the main thread cuts the text at row ends, into slices for workers to parse."""

import codecs
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import pyarrow as pa

from sgdcli.errors import DataError
from sgdcli.read.batch import Chunk, Doubt, Piece
from sgdcli.read.formats import layout, libsvm, totals
from sgdcli.read.formats.parse import Origin, Parser, Slice, joined
from sgdcli.read.formats.records import LF, LINE, MAX_ROW_BYTES, count_lines, last_line_end
from sgdcli.read.origins.paths import Part
from sgdcli.read.origins.stream import Bytes, Text
from sgdcli.settings.reading import Reading
from sgdcli.wording import counted, quoted

FIRST_READ = 1 << 18
FEWEST_SLICE_BYTES, MOST_SLICE_BYTES = 1 << 20, 8 << 20
MAX_HEAD_BYTES = 32 << 20
TOP_BYTES = 1 << 16
TITLE_LINES = 8
CUT_WINDOW = 1 << 20


class DelimitedFile:
    def __init__(
        self, raw: Bytes, reading: Reading, expected: Sequence[str], like: layout.Layout | None, known: bool = False
    ) -> None:
        """`like` is this file's layout if `known`; else an earlier file's, taken over if the headers are the same."""
        self.source, self.label, self.reading = raw.source, raw.source.label, reading
        self.text = Text(raw, reading.encoding)
        self.pending, self.line = b"", 1
        start, end = self.source.part or (0, self.source.size)
        self._goes_on = end != self.source.size  # in another shard
        if start:
            self.label += f" from byte {start:,}"
            self._fill(1)
        else:
            self._skip_preamble()
        if not (like and (known or (like.header.endswith(b"\n") and self.pending.startswith(like.header)))):
            self._await_layout(expected)
            like = self._recognise(expected)
        self.layout, self.syntax = like, like.syntax
        self.names, self.index, self.notes = like.names, like.index, list(like.notes)
        self.types: dict[str, pa.DataType] = {}  # nothing is stored with a type
        self.parser = (libsvm.LibsvmParser if like == libsvm.LAYOUT else Parser)(like, reading.na)
        if not start:
            while len(self.pending) < like.start and not self.text.ended:
                self._read(FIRST_READ)
            self._drop(like.start)
        self._top = self.pending[:TOP_BYTES]

    def close(self) -> None:
        self.text.raw.close()

    def cuts(self, offsets: Sequence[int]) -> Iterator[int]:
        """Starts of rows, soon after the offsets. One in a very long quoted cell is caught by the shard before it."""
        if not self.text.plain:
            return
        # The top of the table, or a place below it: recoded text has another length.
        top = self.text.raw.position - (0 if self.reading.encoding else len(self.pending))
        for offset in offsets:
            start = max(offset - 1, top)
            with Bytes.of(replace(self.source, part=Part(start, min(start + CUT_WINDOW, self.source.bytes)))) as raw:
                if found := self.syntax.row_start(raw.readall(), self.layout.width):
                    yield start + found

    def head(self, names: Sequence[str], rows: int, wait: bool) -> Chunk:
        """The first rows, as strings. They stay to be read again. Unless `wait`, a silent pipe gives fewer."""
        lines = rows
        while True:
            self._fill(lines, wait)
            ends = np.flatnonzero(np.frombuffer(self.pending, np.uint8) == ord("\n"))
            limit = int(ends[lines - 1]) + 1 if len(ends) > lines else len(self.pending)
            chunk = self.parser.parse(self._cut(limit), names, {})
            if chunk.rows >= rows or (limit == len(self.pending) and not self._may_read_on(wait)):
                return chunk
            lines *= 2

    def pieces(self, names: Sequence[str], numbers: Mapping[str, str | None]) -> Iterator[Piece | None]:
        """`numbers` maps columns that may be parsed as floats to their decimal mark. None means: input has paused."""
        # Each slice costs some Python time per column, but a small file needs small ones to keep the threads busy.
        fewest = max(FEWEST_SLICE_BYTES, self.layout.width << 13)
        most = max(min(max(MOST_SLICE_BYTES, fewest), self.reading.batch_bytes), 1 << 16)
        done, last = 0, b""

        def read(slices: Sequence[Slice]) -> Chunk:
            return self.parser.parse(joined(slices), names, numbers)

        while True:
            part = self._cut(len(self.pending), self.text.raw.position - done)
            if part.end:
                done += part.size
                self._drop(part.end)
                may_join = part.regular and part.data[part.end - 1] == LF
                yield Piece(read, part, self.layout if may_join else None, part.end)
                last = part.data[_last_line(part.data, part.end) : part.end]
            if self.text.ended:
                if self._goes_on and self.pending:
                    raise DataError(
                        f"{self.label}, line {self.line}: a quote is still open where the file was cut for the next"
                        " worker. Close it, or save the file as Parquet. If quotes are plain text, set --quote none."
                    )
                self._note_the_end(last)
                return
            if self.text.idle:
                yield None
            self._read(min(max(done // 4, fewest), most))

    def _read(self, size: int) -> None:
        self.pending = self.text.extended(self.pending, size)
        if len(self.pending) - last_line_end(self.pending, len(self.pending)) > MAX_ROW_BYTES:
            line = self.line + count_lines(self.pending, len(self.pending))
            raise DataError(f"{self.label}, line {line} is longer than the limit of {MAX_ROW_BYTES >> 20} MB")

    def _drop(self, end: int) -> None:
        self.line += count_lines(self.pending, end)
        self.pending = self.pending[end:]

    def _whole_lines(self) -> int:
        return len(self.pending) if self.text.ended else last_line_end(self.pending, len(self.pending))

    def _may_read_on(self, wait: bool) -> bool:
        return not self.text.ended and len(self.pending) < MAX_HEAD_BYTES and (wait or not self.text.idle)

    def _fill(self, lines: int, wait: bool = True) -> None:
        while self._may_read_on(wait) and count_lines(self.pending, self._whole_lines()) < lines:
            self._read(max(FIRST_READ, len(self.pending)))

    def _skip_preamble(self) -> None:
        self._fill(1)
        self.pending = self.pending.removeprefix(codecs.BOM_UTF8)
        skip = self.reading.skip_rows
        if skip is None:
            skip = bool(re.match(rb"sep=.[\r\n]", self.pending))  # a hint that Excel reads
        while skip and (self.pending or not self.text.ended):
            self._fill(1)
            ends = [line.end() for line in islice(LINE.finditer(self.pending, 0, self._whole_lines()), skip) if line[0]]
            skip -= len(ends)
            self._drop(max(ends, default=0))

    def _recognise(self, expected: Sequence[str]) -> layout.Layout:
        end = self._whole_lines()
        if libsvm.is_libsvm(self.pending, end, self.reading, expected):
            return libsvm.LAYOUT
        return layout.recognise(self.pending, end, self.label, self.reading, expected)

    def _await_layout(self, expected: Sequence[str]) -> None:
        """Reads enough to recognise the layout. A model is not kept waiting for a pipe that has fallen silent."""
        while self._may_read_on(wait=True):
            end = self._whole_lines()
            lines = count_lines(self.pending, end)
            if lines > (layout.QUOTE_ROWS if end < FIRST_READ and not self.reading.live else layout.ROWS):
                return
            if self.text.idle and expected and self.pending[:end].strip():
                found = self._recognise(expected)
                maybe_a_title = not set(found.names) & set(expected) or found.width == 1 < len(expected) - 1
                if not maybe_a_title or lines > TITLE_LINES:
                    return
            self._read(FIRST_READ)

    def _cut(self, limit: int, size: int = 0) -> Slice:
        data, final = self.pending, self.text.ended and limit == len(self.pending)
        end = limit if final else last_line_end(data, limit)
        end, quoting = self.syntax.cut(data, end, final and not self._goes_on)
        if not (self.text.idle or (final and self._goes_on)) and (final or end < MAX_ROW_BYTES):
            end = self._before_empty_rows(data, end)
            last = _last_line(data, end)
            if totals.is_totals(data[last:end], self._top, self.syntax):  # unless more rows follow
                end = self._before_empty_rows(data, last)
        return Slice(data, end, [Origin(0, self.label, self.line)], quoting, size)

    def _before_empty_rows(self, data: bytes, end: int) -> int:
        """Spreadsheets leave empty rows below a table, so those count only once a filled row follows."""
        filler = self.syntax.delimiter + b" \r\n"
        start = max(0, end - 4096)
        filled = start + len(data[start:end].rstrip(filler))
        if filled == start:
            filled = len(data[:start].rstrip(filler))
        last = LINE.match(data, filled, end)
        return last.end() if filled and last else 0

    def _note_the_end(self, last: bytes) -> None:
        """`last` is the last line that was read as data. What is still pending was left out."""
        left = [row.text for row in self.parser.rows(Slice(self.pending, len(self.pending), []))]
        if sums := list(filter(totals.TITLE.match, left)):
            text = quoted(sums[0].decode(errors="replace"))
            self.notes.append(Doubt(f"left out the last row of {self.label}, which holds totals: {text}"))
        elif totals.TITLE.match(last) and not self._goes_on:
            self.notes.append(Doubt(f"the last row of {self.label} may hold totals, but was read as data"))
        if empty := len(left) - len(sums):
            self.notes.append(f"left out {counted(empty, 'empty row')} at the end of {self.label}")


def _last_line(data: bytes, end: int) -> int:
    """Where the line that stops at `end` starts."""
    return last_line_end(data, max(end - 1, 0))
