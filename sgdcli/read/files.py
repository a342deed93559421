"""Opens the files of an input in turn, each with the reader for its format."""

from collections import deque
from collections.abc import Sequence
from pkgutil import resolve_name

from sgdcli.read.formats.reader import File, Reader
from sgdcli.read.origins.paths import Input, read_errors
from sgdcli.settings.reading import FORMATS, Reading


class Files:
    def __init__(self, inputs: Sequence[Input], reading: Reading, expected: Sequence[str], like: object = None) -> None:
        self.reading, self.expected, self.like = reading, expected, like
        self.opened: deque[Reader] = deque()  # and not yet read
        self._unopened = deque(inputs)

    def at(self, place: int) -> Reader | None:
        """Files are opened as late as can be: the writer of a named pipe may be waiting for the one before."""
        if place == len(self.opened) and self._unopened:
            self.opened.append(self.open(self._unopened.popleft()))
        return self.opened[place] if place < len(self.opened) else None

    def close(self) -> None:
        while self.opened:
            self.opened.pop().close()

    def open(self, source: Input) -> Reader:
        named = self.reading.format
        kinds = (resolve_name(f"sgdcli.read.formats.{FORMATS[name]}") for name in ([named] if named else FORMATS))
        with read_errors(source.label):
            file = File(source, self.reading, self.expected, self.like)
            try:
                reader = next(kind for kind in kinds if named or kind.recognises(file))(file)
            except BaseException:
                file.raw.close()
                raise
        self.like = reader.layout or self.like
        return reader
