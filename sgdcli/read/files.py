"""Opens the files of an input in turn, each with the reader for its format, and hands out their rows as tasks."""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pkgutil import resolve_name
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from sgdcli.errors import DataError
from sgdcli.read import arrays
from sgdcli.read.batch import ARRAY_BYTES, Chunk, Piece
from sgdcli.read.formats.columnar import TableReader
from sgdcli.read.formats.reader import EmptyFileError, File, Reader
from sgdcli.read.origins.paths import Input, Part, read_errors
from sgdcli.read.origins.pipe import Pipe
from sgdcli.read.origins.stream import Bytes
from sgdcli.read.process import give_back_memory
from sgdcli.settings.reading import FORMATS, Reading
from sgdcli.wording import listing

JOINED_BYTES = 4 << 20  # of small files in one task, which is enough to hide a batch's fixed cost


class Task(NamedTuple):
    """Work for one thread."""

    reader: Reader
    pieces: list[Piece]

    def read(self) -> Chunk:
        return self.pieces[0].read([piece.content for piece in self.pieces])

    @property
    def size(self) -> int:
        return sum(piece.size for piece in self.pieces)

    def may_take(self, reader: Reader, piece: Piece, most_bytes: int) -> bool:
        alike = piece.kind == self.pieces[0].kind and reader.source.partitions == self.reader.source.partitions
        return alike and self.size + piece.size <= most_bytes


class Files:
    """`expected` names the columns that the files should have. `table` stands in for the one input, if it is given."""

    def __init__(
        self, inputs: Sequence[Input], reading: Reading, expected: Sequence[str], table: pa.Table | None = None
    ) -> None:
        self.inputs, self.reading, self.expected, self.table = inputs, reading, expected, table
        self.like: object = None  # the latest layout
        self.keys: Sequence[str] = ()  # of partitions; a file that lies in no such folder has gaps there
        self.finds_columns = not expected
        self.opened: deque[Reader] = deque()  # and not yet read
        self._unopened = deque(inputs)
        self._pipes: dict[str, Pipe] = {}
        self._found_rows = self._had_huge = False
        self._latest: Reader | None = None

    def at(self, place: int) -> Reader | None:
        """Files are opened as late as can be: the writer of a named pipe may be waiting for the one before."""
        while place == len(self.opened) and self._unopened:
            try:
                self.opened.append(self.open(self._unopened.popleft()))
                self._found_rows = True
            except EmptyFileError:  # jobs leave such parts beside the others
                if not (self._unopened or self._found_rows):
                    raise
        return self.opened[place] if place < len(self.opened) else None

    def resume(self, names: Sequence[str], like: object) -> None:
        """For files that follow others, which had these columns and this layout."""
        self.expected, self.like, self._found_rows = self.expected or names, like, True

    def rewind(self) -> None:
        while self.opened:
            self.opened.pop().close()
        self._unopened, self.like, self._latest = deque(self.inputs), None, None

    def close(self) -> None:
        self.rewind()
        for pipe in self._pipes.values():
            pipe.close()
        if self._had_huge:
            give_back_memory()

    def open(self, source: Input) -> Reader:
        if self.table is not None:
            return TableReader(self.table, source, self.reading, self.expected)
        named = self.reading.format
        kinds = map(_reader_class, [named] if named else FORMATS)
        with read_errors(source.label):
            file = File(
                source,
                partial(self._bytes, source),
                self.reading,
                self.expected,
                self.like,
                self.finds_columns,
                self._latest,
            )
            try:
                if not file.raw.peek():
                    raise EmptyFileError.of(source.label)
                reader = next(kind for kind in kinds if named or kind.recognises(file))(file)
            except BaseException:
                file.raw.close()
                raise
        self.like, self._latest = reader.layout or self.like, reader
        return reader

    def _bytes(self, source: Input, part: Part | None) -> Bytes:
        if not source.piped:
            return Bytes.of(source if part == source.part else replace(source, part=part))
        if source.path not in self._pipes:
            self._pipes[source.path] = Pipe(source, self.reading.temp_dir)
        elif self.reading.live:  # it is opened twice at most
            self._pipes[source.path].keeps_copy = False
        return self._pipes[source.path].from_the_top()

    def tasks(
        self,
        names: Sequence[str],
        numbers: Mapping[str, str | None],
        note: Callable[[Sequence[str]], None],
        may_rewind: bool,
    ) -> Iterator[Task | None]:
        """Joins the pieces of small files. None asks for the results so far: a pipe has paused, or a task is huge."""
        waiting: Task | None = None
        most = min(JOINED_BYTES, self.reading.batch_bytes)
        prompt = self.reading.live or any(source.size is None for source in self.inputs)
        very_wide = len(names) * ARRAY_BYTES > self.reading.budget // 2
        while reader := self.at(0):
            if reader.source.piped:
                self._pipes[reader.source.path].keeps_copy = may_rewind
            with read_errors(reader.label):
                for piece in _checked_pieces(reader, self._needed(reader, names), numbers):
                    if waiting and piece and waiting.may_take(reader, piece, most):
                        waiting.pieces.append(piece)
                        continue
                    if waiting:
                        yield waiting
                    waiting = Task(reader, [piece]) if piece else None
                    huge = piece and (very_wide or piece.size > max(2 * self.reading.batch_bytes, JOINED_BYTES))
                    if piece is None or piece.kind is None or prompt or huge:
                        yield waiting
                        waiting = None
                    if huge:
                        self._had_huge = True
                        yield None
                        give_back_memory()
            note(reader.notes)
            self.opened.popleft().close()
        if waiting:
            yield waiting

    def _needed(self, reader: Reader, names: Sequence[str]) -> list[str]:
        present = self.present(reader, names)
        if missing := sorted(set(names) - {*present, *self.keys, *reader.source.partitions}, key=names.index):
            raise DataError(f"{reader.label} has no column {listing(missing, 3)}. It has {listing(reader.names)}.")
        return present

    def present(self, reader: Reader, names: Sequence[str]) -> list[str]:
        """Those of the names that are for the reader to give."""
        available = {*reader.names, *reader.types}
        return [name for name in names if name in available or (reader.open_ended and name not in self.keys)]


@cache
def _reader_class(format_name: str) -> Any:
    return resolve_name(f"sgdcli.read.formats.{FORMATS[format_name]}")


def _checked_pieces(reader: Reader, names: Sequence[str], numbers: Mapping[str, str | None]) -> Iterator[Piece | None]:
    """A file that was replaced on the way may seem sound, or damaged."""
    try:
        yield from reader.pieces(names, numbers)
    except Exception:
        reader.check_unchanged()
        raise
    reader.check_unchanged()


def column_of(reader: Reader, chunk: Chunk, name: str) -> pa.Array:
    """Of the file itself, or of the folders that it lies in."""
    if name in chunk.columns:
        return chunk.columns[name]
    if name not in reader.source.partitions:
        return pa.nulls(chunk.rows)
    first = arrays.from_numpy(np.zeros(chunk.rows, np.int32))
    return pa.DictionaryArray.from_arrays(first, arrays.strings([reader.source.partitions[name]]))
