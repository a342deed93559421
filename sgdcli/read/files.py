"""Opens the files of an input in turn, each with the reader for its format."""

from collections import deque
from collections.abc import Sequence

from sgdcli.read.formats.columnar import ColumnarFile
from sgdcli.read.formats.delimited import DelimitedFile
from sgdcli.read.formats.layout import Layout
from sgdcli.read.origins.paths import Input, read_errors
from sgdcli.read.origins.stream import Bytes
from sgdcli.settings.reading import Reading

File = DelimitedFile | ColumnarFile


class Files:
    def __init__(self, inputs: Sequence[Input], reading: Reading, expected: Sequence[str]) -> None:
        self.reading, self.expected = reading, expected
        self.opened: deque[File] = deque()  # and not yet read
        self.known: dict[str, Layout] = {}  # by path
        self.latest: Layout | None = None  # which the next file may well share
        self._unopened = deque(inputs)

    def at(self, place: int) -> File | None:
        """Files are opened as late as can be: the writer of a named pipe may be waiting for the one before."""
        if place == len(self.opened) and self._unopened:
            self.opened.append(self.open(self._unopened.popleft()))
        return self.opened[place] if place < len(self.opened) else None

    def close(self) -> None:
        while self.opened:
            self.opened.pop().close()

    def open(self, source: Input) -> File:
        known = self.known.get(source.path)
        with read_errors(source.label):
            raw = Bytes.of(source)
            try:
                if not known and self._is_parquet(raw):
                    from sgdcli.read.formats.parquet import ParquetFile  # a slow import that text files can do without

                    return ParquetFile(raw, self.reading, self.expected)
                file = DelimitedFile(raw, self.reading, self.expected, known or self.latest, bool(known))
            except BaseException:
                raw.close()
                raise
        self.latest = file.layout
        return file

    def _is_parquet(self, raw: Bytes) -> bool:
        if raw.source.part:  # a part of a text file would have come with its layout
            return True
        if self.reading.format:
            return self.reading.format == "parquet"
        return raw.peek() == b"PAR1" or bool(raw.peek() and raw.source.path.lower().endswith((".parquet", ".pq")))
