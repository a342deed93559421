"""The rows of all the inputs, as one table."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Self, TypeVar

import numpy as np
import pyarrow as pa

from sgdcli.errors import DataError, UsageError, listing, quoted
from sgdcli.read import arrays, paths
from sgdcli.read.batch import Batch, Chunk, Doubt, Fault, Job, Kind, Request, Survey
from sgdcli.read.columnar import ColumnarFile, MemoryTable
from sgdcli.read.convert import Style, convert, stored_kind
from sgdcli.read.delimited import DelimitedFile
from sgdcli.read.layout import Layout
from sgdcli.read.paths import Input, read_errors
from sgdcli.read.stream import Bytes
from sgdcli.read.survey import Sample, styles_of, survey_rows
from sgdcli.settings.reading import Reading
from sgdcli.threads import in_order

FEW_ROWS = 1000

T = TypeVar("T")
File = DelimitedFile | ColumnarFile


@dataclass(frozen=True)
class Shard:
    """A stretch of an input, with what is needed to read it in another process as the whole input would be."""

    inputs: tuple[Input, ...]
    first: tuple[Input, ...]  # the files that hold the first rows of the whole input
    names: list[str]
    layouts: dict[str, Layout]  # by path, of the text files whose layout is known; the others are Parquet or whole
    like: Layout | None  # of the first text file
    styles: dict[str, Style]

    @property
    def size(self) -> int:
        return sum(file.bytes for file in self.inputs)


class Source:
    """Can be surveyed and then read, once. `expected` names a model's columns, which helps to spot a header."""

    def __init__(
        self,
        inputs: Sequence[str | os.PathLike | Input] | pa.Table | Shard,
        reading: Reading,
        expected: Sequence[str] = (),
    ) -> None:
        self.reading, self._expected = reading, expected
        self._opened: deque[File] = deque()  # and not yet read
        self._layout: Layout | None = None
        self._styles: dict[str, Style] = {}
        self._unknown_style = Style(reading.decimal)
        self._surveyed = False
        self._shard = shard = inputs if isinstance(inputs, Shard) else None
        self._asked = expected
        if isinstance(inputs, Shard):
            found = list(inputs.inputs)
            self._expected, self._layout, self._styles = expected or inputs.names, inputs.like, dict(inputs.styles)
            self._opened.append(self.open(found[0]))
        elif isinstance(inputs, pa.Table):
            found = [Input("the table", inputs.get_total_buffer_size())]
            self._opened.append(MemoryTable(inputs, found[0], reading, expected))
        else:
            found = paths.find(inputs)
            self._opened.append(self.open(found[0]))
        self.inputs, self._unopened = found, deque(found[1:])
        first = self._opened[0]
        self._is_tiny = isinstance(first, MemoryTable) and first.rows <= FEW_ROWS
        keys = [key for key in found[0].partitions if key in found[0].varying or key in expected]
        self.names: list[str] = shard.names if shard else list(dict.fromkeys([*first.names, *keys]))
        self._expected = expected or self.names
        self._training = not expected
        self.notes = list(first.notes)
        sizes = [source.bytes for source in found if source.size is not None]
        self.size = sum(sizes) if len(sizes) == len(found) else None
        others = len(found) - 1
        self.label = first.label + (f" and {others:,} more {'file' if others == 1 else 'files'}" if others else "")

    @property
    def warnings(self) -> list[str]:
        """Those of the notes that must not go unseen."""
        return [note for note in self.notes if isinstance(note, Doubt)]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        while self._opened:
            self._opened.pop().close()

    def survey(self) -> dict[str, Survey]:
        index, self._surveyed = self._opened[0].index, True
        with read_errors(self.label):
            samples = self._samples(self.names)
            self._learn_styles(samples, [(name, sample.kind) for name, sample in samples.items() if sample.kind])
            return {
                name: Survey(sample.kind, sample.values(self._style(name)), sample.stored, name in index)
                for name, sample in samples.items()
            }

    def batches(self, requests: Sequence[Request], work: Callable[[Batch], T]) -> Iterator[T]:
        """`work(batch)` for each batch, in input order, computed on worker threads."""

        def run(task: tuple[File, Job] | None) -> list[T]:
            if task is None:
                return []
            file, job = task
            with read_errors(file.label):
                batch = self._batch(file, job(), requests)
            return [work(batch)] if batch.rows else []

        types = self._opened[0].types
        unseen = [
            (name, kind)
            for name, kind in requests
            if kind in (Kind.NUMBER, Kind.TIME)
            and name not in self._styles
            and stored_kind(types.get(name, pa.string())) is Kind.TEXT
        ]
        if unseen:
            with read_errors(self.label):
                self._learn_styles(self._samples(list(dict(unseen))), unseen)
        # Starting a thread would take longer than a few rows in memory do.
        threads = 0 if self._is_tiny else self.reading.cores
        for results in in_order(run, self._tasks(requests), threads):
            yield from results

    def as_shard(self) -> Shard:
        """All of the input."""
        if isinstance(self._opened[0], MemoryTable):
            raise UsageError("a table in memory cannot be shared out among workers. Save it to a file first.")
        with read_errors(self.label):
            self._samples(self.names[:1])  # opens the files that hold the first rows
        layouts = {file.source.path: file.layout for file in self._opened if isinstance(file, DelimitedFile)}
        first = tuple(file.source for file in self._opened)
        like = next(iter(layouts.values()), None)
        return Shard(tuple(self.inputs), first, self.names, layouts, like, dict(self._styles))

    def open(self, source: Input) -> File:
        known = self._shard.layouts.get(source.path) if self._shard else None
        with read_errors(source.label):
            raw = Bytes.of(source)
            try:
                by_name = source.path.lower().endswith((".parquet", ".pq")) and raw.peek()
                evident = not known and (raw.peek() == b"PAR1" or by_name or source.part)
                if self.reading.format == "parquet" or (evident and not self.reading.format):
                    from sgdcli.read.parquet import ParquetFile  # a slow import that text files can do without

                    return ParquetFile(raw, self.reading, self._expected)
                file = DelimitedFile(raw, self.reading, self._expected, known or self._layout, bool(known))
            except BaseException:
                raw.close()
                raise
        self._layout = file.layout
        return file

    def _file(self, place: int) -> File | None:
        """Files are opened as late as can be: the writer of a named pipe may be waiting for the one before."""
        if place == len(self._opened) and self._unopened:
            self._opened.append(self.open(self._unopened.popleft()))
        return self._opened[place] if place < len(self._opened) else None

    def _samples(self, names: Sequence[str]) -> dict[str, Sample]:
        """The first rows of the whole input. Only a survey waits for a silent pipe to send them."""
        if self._shard:
            with Source(self._shard.first, self.reading, self._asked) as whole:
                return whole._samples(names)
        pieces: dict[str, list[pa.Array]] = {name: [] for name in names}
        wanted = survey_rows(len(self.names))
        for place in count():
            if wanted <= 0 or not (file := self._file(place)):
                break
            with read_errors(file.label):
                chunk = file.head(_present(file, names), wanted, wait=self._surveyed)
            if self._surveyed:
                self._refuse(chunk, [fault for fault in chunk.faults if fault.rows[0] < wanted])
            for name in names:
                column = _column(file, chunk, name)  # that it is missing matters only if it is asked for
                pieces[name].append((pa.nulls(chunk.rows) if column is None else column)[:wanted])
            wanted -= chunk.rows
            if isinstance(file, DelimitedFile) and not file.text.ended:
                break
        return {name: Sample(pieces[name], self._opened[0].types.get(name), self.reading) for name in names}

    def _learn_styles(self, samples: dict[str, Sample], requests: Sequence[Request]) -> None:
        numbers, times = (
            {name: samples[name] for name, kind in requests if kind is wanted and samples[name].is_text}
            for wanted in (Kind.NUMBER, Kind.TIME)
        )
        styles, notes = styles_of(numbers, times, self.reading)
        self._styles.update(styles)
        self.notes += notes

    def _style(self, name: str) -> Style:
        return self._styles.get(name, self._unknown_style)

    def _tasks(self, requests: Sequence[Request]) -> Iterator[tuple[File, Job] | None]:
        names = list(dict(requests))
        as_text = {name for name, kind in requests if kind is not Kind.NUMBER}
        numbers = {name: self._style(name).decimal for name in names if name not in as_text and self._style(name).plain}
        while file := self._file(0):
            present = _present(file, names)
            if missing := sorted(set(names) - {*present, *file.source.partitions}, key=names.index):
                raise DataError(f"{file.label} has no column {listing(missing, 3)}. It has {listing(file.names)}.")
            if Kind.PAIRS in dict(requests).values() and isinstance(file, ColumnarFile):
                raise DataError(f"{file.label} is not in LIBSVM format")
            with read_errors(file.label):
                for job in file.jobs(present, numbers):
                    # While a pipe is silent, empty tasks push out the results that `in_order` is holding.
                    yield from [(file, job)] if job else [None] * self.reading.cores
            self.notes += [note for note in file.notes if note not in self.notes]
            self._opened.popleft().close()

    def _batch(self, file: File, chunk: Chunk, requests: Sequence[Request]) -> Batch:
        columns, faults = [], list(chunk.faults)
        for name, kind in requests:
            column = _column(file, chunk, name)
            if kind is Kind.RAW and not pa.types.is_dictionary(file.types.get(name, pa.string())):
                column = arrays.decoded(column)  # it was only read as a dictionary
            converted, cell_faults = convert(column, kind, self._style(name), self.reading)
            columns.append(converted)
            for fault in cell_faults:
                faults.append(self._in_column(fault, name))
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

    def _in_column(self, fault: Fault, name: str) -> Fault:
        reason = f"column {quoted(name)}: {fault.reason}"
        if fault.skippable:
            reason += ". If it means a gap, add it to --na"
            reason += "; if the column holds categories, name it in --categorical" if self._training else ""
        return replace(fault, reason=reason)

    def _refuse(self, chunk: Chunk, faults: Sequence[Fault]) -> None:
        skipping = self.reading.on_bad_rows == "skip"
        if fatal := [fault for fault in faults if not (skipping and fault.skippable)]:
            first = min(fatal, key=lambda fault: fault.rows[0])
            mend = ". To leave out such rows, set --on-bad-rows skip." if first.skippable else ""
            raise DataError(f"{chunk.locate(int(first.rows[0]))}, {first.reason}{mend}")


def _present(file: File, names: Sequence[str]) -> list[str]:
    available = {*file.names, *file.types}
    return [name for name in names if name in available]


def _column(file: File, chunk: Chunk, name: str) -> pa.Array | None:
    if name in chunk.columns or name not in file.source.partitions:
        return chunk.columns.get(name)
    first = arrays.from_numpy(np.zeros(chunk.rows, np.int32))
    return pa.DictionaryArray.from_arrays(first, arrays.strings([file.source.partitions[name]]))
