"""CSV and TSV."""

from collections.abc import Iterator, Mapping, Sequence

from sgdcli.errors import DataError
from sgdcli.read.batch import Doubt, Piece
from sgdcli.read.formats import layout, totals
from sgdcli.read.formats.dialect import MORE_ROWS, ROWS
from sgdcli.read.formats.parse import DelimitedParser
from sgdcli.read.formats.reader import File
from sgdcli.read.formats.records import Quoting
from sgdcli.read.origins.lines import FIRST_READ, LINE, MAX_ROW_BYTES, count_lines, last_line_end
from sgdcli.wording import counted, quoted

TOP_BYTES = 1 << 16  # kept to compare a row of totals with: enough for some dozens of rows
TITLE_LINES = 8  # on a silent pipe; more lines than reports have above their tables


class DelimitedReader(DelimitedParser):
    def __init__(self, file: File) -> None:
        shared = (
            isinstance(file.like, layout.Layout)
            and file.like.header.endswith(b"\n")
            and file.lines.pending.startswith(file.like.header)
        )
        self.layout = file.like if shared else _await_layout(file)
        while len(file.lines.pending) < self.layout.start and not file.lines.ended:
            file.lines.read()
        file.lines.drop(self.layout.start)
        super().__init__(file)
        self.names, self.index, self.notes = self.layout.names, self.layout.index, list(self.layout.notes)
        self.syntax = syntax = self.layout.syntax
        self.conventions = {
            "delimiter": syntax.delimiter.decode(),
            "aligned": syntax.aligned,
            "quoting": bool(syntax.quote),
            "quotes_text": self.layout.quotes_text,
            "header": bool(self.layout.header),
        }
        self._goes_on = bool(self.source.part and self.source.part.end != self.source.size)  # in another shard
        self._top, self._last = self.lines.pending[:TOP_BYTES], b""

    def pieces(self, names: Sequence[str], numbers: Mapping[str, str | None]) -> Iterator[Piece | None]:
        yield from super().pieces(names, numbers)
        if self._goes_on and self.lines.pending:
            raise DataError(
                f"{self.label}, line {self.lines.line}: a quote is still open where the file was cut for the next"
                " worker. Close it, or save the file as Parquet. If quotes are plain text, set --quote none."
            )
        left = [row.text for row in self.rows(self.lines.pending, len(self.lines.pending))]
        if sums := list(filter(totals.TITLE.match, left)):
            text = quoted(sums[0].decode(errors="replace"))
            self.notes.append(Doubt(f"left out the last row of {self.label}, which holds totals: {text}"))
        elif totals.TITLE.match(self._last) and not self._goes_on:
            self.notes.append(Doubt(f"the last row of {self.label} may hold totals, but was read as data"))
        if empty := len(left) - len(sums):
            self.notes.append(f"left out {counted(empty, 'empty row')} at the end of {self.label}")

    def _row_start(self, data: bytes) -> int:
        return self.syntax.row_start(data, self.layout.width)

    def _rows_end(self, end: int, final: bool) -> tuple[int, Quoting]:
        """Empty rows and totals are held back, for they count only if more rows follow."""
        data = self.lines.pending
        end, quoting = self.syntax.cut(data, end, final and not self._goes_on)
        if not (self.lines.idle or (final and self._goes_on)) and (final or end < MAX_ROW_BYTES):
            end = self._before_empty_rows(data, end)
            last = _last_line(data, end)
            if totals.is_totals(data[last:end], self._top, self.syntax):
                end = self._before_empty_rows(data, last)
        self._last = data[_last_line(data, end) : end] or self._last
        return end, quoting

    def _before_empty_rows(self, data: bytes, end: int) -> int:
        filler = self.syntax.delimiter + b" \r\n"
        start = max(0, end - 4096)  # to look at the end first spares a copy of the whole
        filled = start + len(data[start:end].rstrip(filler))
        if filled == start:
            filled = len(data[:start].rstrip(filler))
        last = LINE.match(data, filled, end)
        return last.end() if filled and last else 0


def _await_layout(file: File) -> layout.Layout:
    """Reads enough to recognise the layout. A model is not kept waiting for a pipe that has fallen silent."""
    lines, expected = file.lines, file.expected
    while lines.may_read_on():
        count = count_lines(lines.pending, lines.end)
        if count > (MORE_ROWS if lines.end < FIRST_READ and not file.reading.live else ROWS):
            break
        if lines.idle and expected and lines.pending[: lines.end].strip():
            found = layout.recognise(lines.pending, lines.end, lines.label, file.reading, expected)
            maybe_a_title = not set(found.names) & set(expected) or found.width == 1 < len(expected) - 1
            if not maybe_a_title or count > TITLE_LINES:
                return found
        lines.read()
    return layout.recognise(lines.pending, lines.end, lines.label, file.reading, expected)


def _last_line(data: bytes, end: int) -> int:
    """Where the line that stops at `end` starts."""
    return last_line_end(data, max(end - 1, 0))
