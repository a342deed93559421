"""The base of the text formats: the main thread cuts the text at row ends, into slices for workers to parse."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, islice
from typing import NamedTuple

import numpy as np

from sgdcli.errors import DataError
from sgdcli.read.batch import Chunk, Columns, Fault, Piece
from sgdcli.read.formats.reader import File, Reader
from sgdcli.read.formats.records import Quoting
from sgdcli.read.origins.lines import LF, Lines, count_lines, last_line_end
from sgdcli.read.origins.paths import Part
from sgdcli.read.origins.stream import Bytes

# Each slice costs some Python time per column, but a small file needs small ones to keep the threads busy.
FEWEST_SLICE_BYTES, MOST_SLICE_BYTES, SLICE_BYTES_A_COLUMN = 1 << 20, 8 << 20, 8 << 10
CUT_WINDOW = 1 << 20  # searched for the start of a row; few rows are longer


class Origin(NamedTuple):
    offset: int  # in a slice
    label: str
    line: int


@dataclass(frozen=True)
class Slice:
    """Whole rows: `data[:end]`, which spares a copy."""

    data: bytes
    end: int
    origins: list[Origin]  # one for each file that it has rows of
    quoting: Quoting = Quoting.ABSENT
    size: int = 0

    def where(self, offset: int) -> str:
        start, label, line = [origin for origin in self.origins if origin.offset <= offset][-1]
        return f"{label}, line {line + count_lines(self.data[start:offset], offset - start)}"

    def chunk(self, rows: int, columns: Columns, starts: Callable[[], Iterator[int]], faults: list[Fault]) -> Chunk:
        """`starts` finds the offsets of the rows, which only a message needs."""
        return Chunk(rows, columns, lambda row: self.where(next(islice(starts(), row, None))), self.size, faults)

    def check_utf8(self) -> None:
        try:
            self.data[: self.end].decode()
        except UnicodeDecodeError as error:
            raise DataError(f"{self.where(error.start)} is not UTF-8 text. Set --encoding, such as cp1252.") from None


def _joined(slices: Sequence[Slice]) -> Slice:
    if len(slices) == 1:
        return slices[0]
    *starts, end = accumulate((each.end for each in slices), initial=0)
    origins = [each.origins[0]._replace(offset=start) for each, start in zip(slices, starts, strict=True)]
    data = b"".join(each.data[: each.end] for each in slices)
    return Slice(data, end, origins, min(each.quoting for each in slices), sum(each.size for each in slices))


class TextReader(Reader):
    """A subclass says how a slice is parsed. Unless it says otherwise, each line is a row."""

    def __init__(self, file: File) -> None:
        self.source, self.reading, self.lines, self.notes = file.source, file.reading, file.lines, []
        if self.source.part or self.source.text:
            self._go_to_own_rows(file)
        self.label = self.lines.label

    def _go_to_own_rows(self, file: File) -> None:
        """`file.lines` must stand at the first row of the whole file."""
        top, part, span = file.lines, self.source.part, self.source.text
        self.close()
        if span and top.plain and not (self.reading.encoding or self.source.piped) and span.start > top.offset:
            part = Part(min(span.start - 1, self.source.bytes), min(max(span), self.source.bytes))
        self.lines = Lines(file.reopen(part), self.reading, span)
        if not (part and part.start):
            self.lines.skip(top.line - self.lines.line)

    @abstractmethod
    def parse(self, part: Slice, names: Sequence[str], numbers: Mapping[str, str | None]) -> Chunk:
        """Runs on several threads at once."""

    def _rows_end(self, end: int, final: bool) -> tuple[int, Quoting]:
        """Where the last whole row before the line end `end` stops, and how the rows are quoted."""
        return end, Quoting.ABSENT

    def _row_start(self, data: bytes) -> int:
        """In text from the middle of the file, where a row starts. Zero if that cannot be told."""
        return data.find(b"\n") + 1

    def close(self) -> None:
        self.lines.raw.close()

    def cuts(self, offsets: Sequence[int]) -> Iterator[int]:
        # The top of the table, or a place below it: recoded text has another length.
        top = self.lines.raw.position - (0 if self.reading.encoding else len(self.lines.pending))
        for offset in offsets if self.lines.plain else ():
            start = max(offset - 1, top)
            with Bytes.of(replace(self.source, part=Part(start, min(start + CUT_WINDOW, self.source.bytes)))) as raw:
                if found := self._row_start(raw.readall()):
                    yield start + found

    def head(self, names: Sequence[str], rows: int, wait: bool) -> Chunk:
        lines, count = self.lines, rows
        while True:
            lines.fill(count, wait)
            ends = np.flatnonzero(np.frombuffer(lines.pending, np.uint8) == LF)
            limit = int(ends[count - 1]) + 1 if len(ends) > count else len(lines.pending)
            chunk = self.parse(self._slice(limit), names, {})
            if chunk.rows >= rows or (limit == len(lines.pending) and not lines.may_read_on(wait)):
                self.head_is_short = chunk.rows < rows and not lines.ended
                return chunk
            count *= 2

    def pieces(self, names: Sequence[str], numbers: Mapping[str, str | None]) -> Iterator[Piece | None]:
        fewest = max(FEWEST_SLICE_BYTES, len(self.names) * SLICE_BYTES_A_COLUMN)
        most = max(min(max(MOST_SLICE_BYTES, fewest), self.reading.batch_bytes), 1 << 16)
        lines, done = self.lines, 0
        while True:
            part = self._slice(len(lines.pending), lines.raw.position - done)
            if part.end:
                done += part.size
                lines.drop(part.end)
                may_join = part.quoting is not Quoting.IRREGULAR and part.data[part.end - 1] == LF
                kind = (type(self), self.layout) if may_join else None
                yield Piece(lambda slices: self.parse(_joined(slices), names, numbers), part, kind, part.end)
            if lines.ended:
                return
            if lines.idle:
                yield None
            lines.read(min(max(done // 4, fewest), most))

    def _slice(self, limit: int, size: int = 0) -> Slice:
        data, final = self.lines.pending, self.lines.ended and limit == len(self.lines.pending)
        end, quoting = self._rows_end(limit if final else last_line_end(data, limit), final)
        return Slice(data, end, [Origin(0, self.label, self.lines.line)], quoting, size)
