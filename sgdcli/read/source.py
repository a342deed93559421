"""The rows of all the inputs, as one table."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Self, TypeVar

import numpy as np
import pyarrow as pa

from sgdcli.errors import DataError, UsageError
from sgdcli.read import arrays
from sgdcli.read.batch import Batch, Chunk, Fault, Kind, Piece, Request, Survey
from sgdcli.read.cells.convert import Style, convert, stored_kind
from sgdcli.read.cells.survey import ColumnHead, styles_of, survey_rows
from sgdcli.read.files import Files
from sgdcli.read.formats.columnar import TableReader
from sgdcli.read.formats.reader import Reader
from sgdcli.read.origins import paths
from sgdcli.read.origins.paths import Input, read_errors
from sgdcli.settings.reading import Reading
from sgdcli.system.threads import in_order, shared_out
from sgdcli.wording import counted, listing, quoted

FEW_ROWS = 1000  # in memory; they take less time than starting a thread
JOINED_BYTES = 4 << 20  # of small files in one batch, which is enough to hide a batch's fixed cost

T = TypeVar("T")
Task = tuple[Reader, list[Piece]]


@dataclass(frozen=True)
class Shard:
    """A share of an input, with what is needed to read it in another process as the whole input would be."""

    inputs: tuple[Input, ...]
    first: tuple[Input, ...]  # the files that hold the first rows of the whole input
    names: list[str]
    like: object  # the layout of the first text file
    styles: dict[str, Style]

    @property
    def size(self) -> int:
        return sum(file.bytes for file in self.inputs)


class Source:
    """Can be surveyed and then read, once. `expected` names a model's columns, which helps to spot a header."""

    most_rows = sys.maxsize  # in a batch; for work whose results are far larger than the rows

    def __init__(
        self,
        inputs: Sequence[str | os.PathLike | Input] | pa.Table | Shard,
        reading: Reading,
        expected: Sequence[str] = (),
    ) -> None:
        self.reading, self._expected = reading, expected
        self._shard = shard = inputs if isinstance(inputs, Shard) else None
        self._styles: dict[str, Style] = dict(shard.styles) if shard else {}
        self._unknown_style, self._surveyed = Style(reading.decimal), False
        self._table = inputs if isinstance(inputs, pa.Table) else None
        if isinstance(inputs, Shard):
            self.inputs = list(inputs.inputs)
            self.files = Files(self.inputs, reading, expected or inputs.names, inputs.like)
        elif isinstance(inputs, pa.Table):
            self.inputs = [Input("the table", inputs.get_total_buffer_size())]
            self.files = Files([], reading, expected)
            self.files.opened.append(TableReader(inputs, self.inputs[0], reading, expected))
        else:
            self.inputs = paths.find(inputs)
            self.files = Files(self.inputs, reading, expected)
        first = self.files.at(0)
        assert first
        keys = [key for key in first.source.partitions if key in first.source.varying or key in expected]
        self.names: list[str] = shard.names if shard else list(dict.fromkeys([*first.names, *keys]))
        self.files.expected = expected or self.names
        self.notes = list(first.notes)
        piped = any(file.size is None for file in self.inputs)
        self.size = None if piped else sum(file.bytes for file in self.inputs)
        others = len(self.inputs) - 1
        self.label = first.label + (f" and {counted(others, 'more file')}" if others else "")

    def note(self, notes: Sequence[str]) -> None:
        self.notes = list(dict.fromkeys([*self.notes, *notes]))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.files.close()

    def survey(self) -> dict[str, Survey]:
        index, self._surveyed = self.files.opened[0].index, True
        with read_errors(self.label):
            heads = self._heads(self.names)
            self._learn_styles(heads, [(name, head.kind) for name, head in heads.items() if head.kind])
            return {
                name: Survey(head.kind, head.values(self._style(name)), head.stored, name in index)
                for name, head in heads.items()
            }

    def batches(self, requests: Sequence[Request], work: Callable[[Batch], T]) -> Iterator[T]:
        """`work(batch)` for each batch, in input order, computed on worker threads."""

        def run(task: Task | None) -> Iterable[T]:
            if task is None:
                return []
            file, pieces = task
            with read_errors(file.label):
                batch = self._batch(file, pieces[0].read([piece.content for piece in pieces]), requests)
            if batch.rows > self.most_rows:  # the parts wait until the consumer comes to them
                return shared_out(work, batch.parts(self.most_rows), threads)
            return [work(batch)] if batch.rows else []

        first = self.files.opened[0]
        spelled = (each for each in requests if stored_kind(first.types.get(each[0], pa.string())) is Kind.TEXT)
        if unseen := [each for each in spelled if each[1] in (Kind.NUMBER, Kind.TIME) and each[0] not in self._styles]:
            with read_errors(self.label):
                self._learn_styles(self._heads(list(dict(unseen))), unseen)
        threads = 0 if self._table is not None and len(self._table) <= FEW_ROWS else self.reading.cores
        for results in in_order(run, self._tasks(requests), threads):
            yield from results

    def as_shard(self) -> Shard:
        """All of the input."""
        if self._table is not None:
            raise UsageError("a table in memory cannot be shared out among workers. Save it to a file first.")
        self._heads(self.names[:1])  # opens the files that hold the first rows
        first = tuple(file.source for file in self.files.opened)
        like = next((file.layout for file in self.files.opened if file.layout), None)
        return Shard(tuple(self.inputs), first, self.names, like, dict(self._styles))

    def _heads(self, names: Sequence[str]) -> dict[str, ColumnHead]:
        """The first rows of the whole input. Only a survey waits for a silent pipe to send them."""
        if self._shard:
            with Source(self._shard.first, self.reading, self._expected) as whole:
                return whole._heads(names)
        pieces: dict[str, list[pa.Array]] = {name: [] for name in names}
        wanted = survey_rows(len(self.names))
        for place in count():
            if wanted <= 0 or not (file := self.files.at(place)):
                break
            with read_errors(file.label):
                chunk = file.head(_present(file, names), wanted, wait=self._surveyed and not self.reading.live)
            if self._surveyed:
                self._refuse(chunk, [fault for fault in chunk.faults if fault.rows[0] < wanted])
            for name in names:
                column = _column(file, chunk, name)  # that it is missing matters only if it is asked for
                pieces[name].append((pa.nulls(chunk.rows) if column is None else column)[:wanted])
            wanted -= chunk.rows
            if file.head_is_short:
                break
        return {name: ColumnHead(pieces[name], self.files.opened[0].types.get(name), self.reading) for name in names}

    def _learn_styles(self, heads: dict[str, ColumnHead], requests: Sequence[Request]) -> None:
        numbers, times = (
            {name: heads[name] for name, kind in requests if kind is wanted and heads[name].is_text}
            for wanted in (Kind.NUMBER, Kind.TIME)
        )
        styles, notes = styles_of(numbers, times, self.reading)
        self._styles.update(styles)
        self.notes += notes

    def _style(self, name: str) -> Style:
        return self._styles.get(name, self._unknown_style)

    def _tasks(self, requests: Sequence[Request]) -> Iterator[Task | None]:
        """Joins the pieces of small files."""
        waiting: Task | None = None
        most = min(JOINED_BYTES, self.reading.batch_bytes)
        for file, piece in self._pieces(requests):
            if waiting and not (piece and _may_join(waiting, file, piece, most)):
                yield waiting
                waiting = None
            if piece is None:  # while a pipe is silent, empty tasks push out the results that `in_order` is holding
                yield from [None] * self.reading.cores
            elif waiting:
                waiting[1].append(piece)
            elif piece.kind is None or self.size is None or self.reading.live:
                yield file, [piece]
            else:
                waiting = file, [piece]
        if waiting:
            yield waiting

    def _pieces(self, requests: Sequence[Request]) -> Iterator[tuple[Reader, Piece | None]]:
        names = list(dict(requests))
        as_text = {name for name, kind in requests if kind is not Kind.NUMBER}
        numbers = {name: self._style(name).decimal for name in names if name not in as_text and self._style(name).plain}
        while file := self.files.at(0):
            present = _present(file, names)
            if missing := sorted(set(names) - {*present, *file.source.partitions}, key=names.index):
                raise DataError(f"{file.label} has no column {listing(missing, 3)}. It has {listing(file.names)}.")
            with read_errors(file.label):
                yield from ((file, piece) for piece in file.pieces(present, numbers))
            self.note(file.notes)
            self.files.opened.popleft().close()

    def _batch(self, file: Reader, chunk: Chunk, requests: Sequence[Request]) -> Batch:
        columns, faults, mend = [], list(chunk.faults), ". If it means a gap, add it to --na"
        mend += "" if self._expected else "; if the column holds categories, name it in --categorical"
        for name, kind in requests:
            column = _column(file, chunk, name)
            if kind is Kind.RAW and not pa.types.is_dictionary(file.types.get(name, pa.string())):
                column = arrays.decoded(column)  # it was only read as a dictionary
            converted, cell_faults = convert(column, kind, self._style(name), self.reading)
            columns.append(converted)
            for fault in cell_faults:
                reason = f"column {quoted(name)}: {fault.reason}" + (mend if fault.skippable else "")
                faults.append(replace(fault, reason=reason))
        if not faults:
            return Batch(chunk.rows, columns, chunk.locate, chunk.size)
        self._refuse(chunk, faults)
        mask = np.zeros(chunk.rows, bool)
        mask[np.concatenate([fault.rows for fault in faults])] = True
        bad = arrays.from_numpy(mask)
        columns = [
            column if kind is Kind.RAW else arrays.blanked(arrays.decoded(column), bad)
            for column, (_, kind) in zip(columns, requests, strict=True)
        ]
        return Batch(chunk.rows, columns, chunk.locate, chunk.size, bad)

    def _refuse(self, chunk: Chunk, faults: Sequence[Fault]) -> None:
        skipping = self.reading.on_bad_rows == "skip"
        if fatal := [fault for fault in faults if not (skipping and fault.skippable)]:
            first = min(fatal, key=lambda fault: fault.rows[0])
            mend = ". To leave out such rows, set --on-bad-rows skip." if first.skippable else ""
            raise DataError(f"{chunk.locate(int(first.rows[0]))}, {first.reason}{mend}")


def _may_join(task: Task, file: Reader, piece: Piece, most_bytes: int) -> bool:
    first, pieces = task
    alike = piece.kind == pieces[0].kind and file.source.partitions == first.source.partitions
    return alike and piece.size + sum(each.size for each in pieces) <= most_bytes


def _present(file: Reader, names: Sequence[str]) -> list[str]:
    available = {*file.names, *file.types}
    return [name for name in names if name in available]


def _column(file: Reader, chunk: Chunk, name: str) -> pa.Array | None:
    if name in chunk.columns or name not in file.source.partitions:
        return chunk.columns.get(name)
    first = arrays.from_numpy(np.zeros(chunk.rows, np.int32))
    return pa.DictionaryArray.from_arrays(first, arrays.strings([file.source.partitions[name]]))
