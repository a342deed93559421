"""The rows of all the inputs, as one table."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import pyarrow as pa

from sgdcli.errors import UsageError
from sgdcli.read import arrays, faults, heads
from sgdcli.read.batch import Batch, Chunk, Doubt, Kind, Request, Survey
from sgdcli.read.cells.blank import LateValuesError, contradicts, is_blank
from sgdcli.read.cells.convert import Style, convert, stored_kind
from sgdcli.read.cells.styles import Styles, conventions_of
from sgdcli.read.cells.survey import ColumnHead, survey_rows
from sgdcli.read.files import Files, Task, column_of
from sgdcli.read.formats.reader import Reader
from sgdcli.read.origins import paths
from sgdcli.read.origins.paths import Input, read_errors
from sgdcli.read.process import keep_signals
from sgdcli.settings.reading import Reading
from sgdcli.system.threads import in_order, shared_out
from sgdcli.wording import counted, listing, quoted

FEW_ROWS = 1000  # in memory; they take less time than starting a thread

T = TypeVar("T")


@dataclass(frozen=True)
class Shard:
    """A share of an input, with what is needed to read it in another process as the whole input would be."""

    inputs: tuple[Input, ...]
    first: tuple[Input, ...]  # the files that hold the first rows of the whole input
    names: list[str]
    like: object  # the layout of the first text file
    styles: dict[str, Style]
    folders: dict[str, list[str]]
    presumed: dict[str, Kind] | None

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
        keep_signals()
        self.reading, self._expected = reading, expected
        self._shard = shard = inputs if isinstance(inputs, Shard) else None
        table = inputs if isinstance(inputs, pa.Table) else None
        if table is not None:
            self.inputs = [Input("the table", table.get_total_buffer_size())]
        else:
            self.inputs = list(inputs.inputs) if isinstance(inputs, Shard) else paths.find(inputs)
        self.files = Files(self.inputs, reading, expected, table)
        self._styles: dict[str, Style] = dict(shard.styles) if shard else {}
        self._unknown_style = Style(reading.decimal)
        # The kinds given to columns that start blank. None unless the input may be read again, should they be wrong.
        self._presumed = shard.presumed if shard else None
        self._folders = shard.folders if shard else paths.partition_values(self.inputs, expected)
        self.files.keys = list(self._folders)
        if shard:
            self.files.resume(shard.names, shard.like)
        try:
            first = self.files.at(0)
        except BaseException:
            self.files.close()
            raise
        self.names: list[str] = (
            shard.names if shard else list(dict.fromkeys([*(first.names if first else ()), *self._folders]))
        )
        self.files.expected = expected or self.names
        self.notes = list(first.notes) if first else []
        self._layout_conventions = first.conventions if first else {}
        piped = any(file.size is None for file in self.inputs)
        self.size = None if piped else sum(file.bytes for file in self.inputs)
        others = len(self.inputs) - 1
        self.label = (first or self.inputs[0]).label + (f" and {counted(others, 'more file')}" if others else "")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.files.close()

    def note(self, notes: Sequence[str]) -> None:
        self.notes = list(dict.fromkeys([*self.notes, *notes]))

    @property
    def conventions(self) -> dict[str, Any]:
        """How the input is written, as far as a survey has shown. For a model to keep, and give back in `Reading`."""
        known = self.reading.conventions
        return {**known, **self._layout_conventions, **conventions_of(self._styles, known)}

    def survey(self) -> dict[str, Survey]:
        """What the first rows say of each column."""
        return self._surveys(self._heads(self.names, surveying=True))

    def glance(self, names: Sequence[str]) -> dict[str, tuple[Kind | None, Style]]:
        """The kind and style of those of these columns that there are. It does not wait for a pipe, nor leave notes."""
        if not (first := self.files.at(0)):
            return {}
        found = self._heads([name for name in names if name in self.names or first.open_ended], surveying=False)
        with read_errors(self.label):
            styles = self._styles_of(found, [(name, head.kind) for name, head in found.items() if head.kind]).of
        return {name: (head.kind, styles.get(name, self._unknown_style)) for name, head in found.items()}

    def with_survey(self, read: Callable[[dict[str, Survey]], T]) -> T:
        """Calls `read`, which goes through the batches. If later rows overturn the survey, calls it once more."""
        if self.reading.live:
            return read(self.survey())
        first, notes = self._heads(self.names, surveying=True), list(self.notes)
        self._presumed = {name: head.kind for name, head in first.items() if head.kind and is_blank(head)}
        open_ended, surveys = self.files.opened[0].open_ended and self.files.finds_columns, self._surveys(first)
        del first  # on a wide input, the heads take more memory than all else
        try:
            return read(surveys)
        except LateValuesError:
            self._presumed, self.notes = None, notes
        if open_ended:  # the last column stays last, as it may be taken for the target
            self.names[-1:-1] = heads.later_columns(self.files, self.names)
        self.files.rewind()
        first = self._heads(self.names, surveying=True)
        blank = {name: head for name, head in first.items() if is_blank(head) and name not in self._folders}
        return read(self._surveys(first | (heads.with_later_values(self.files, blank) if blank else {})))

    def batches(self, requests: Sequence[Request], work: Callable[[Batch], T]) -> Iterator[T]:
        """`work(batch)` for each batch, in input order, computed on worker threads."""

        def run(task: Task | None) -> Iterable[T]:
            if task is None:
                return []
            with read_errors(task.reader.label):
                chunk = task.read()
                self._check_presumptions(task.reader, chunk, watched)
                batch = self._batch(task.reader, chunk, requests)
            if batch.rows > self.most_rows:  # the parts wait until the consumer comes to them
                return shared_out(work, batch.parts(self.most_rows), threads)
            return [work(batch)] if batch.rows else []

        if not (first := self.files.at(0)):
            return
        spelled = (each for each in requests if stored_kind(first.types.get(each[0], pa.string())) is Kind.TEXT)
        if unseen := [each for each in spelled if each[1] in (Kind.NUMBER, Kind.TIME) and each[0] not in self._styles]:
            self._learn_styles(self._heads(list(dict(unseen)), surveying=False), unseen)
        names = list(dict(requests))
        watched = (
            {name: self._presumed[name] for name in names if name in (self._presumed or ())} if self._presumed else {}
        )
        as_text = {*watched, *(name for name, kind in requests if kind is not Kind.NUMBER)}
        numbers = {name: self._style(name).decimal for name in names if name not in as_text and self._style(name).plain}
        may_rewind = bool(watched) or (self._presumed is not None and first.open_ended)
        threads = 0 if self.files.table is not None and len(self.files.table) <= FEW_ROWS else self.reading.cores
        # Empty tasks push out the results that `in_order` is holding.
        tasks = self.files.tasks(names, numbers, self.note, may_rewind)
        for results in in_order(
            run, (each for task in tasks for each in ([task] if task else [None] * threads)), threads
        ):
            yield from results

    def as_shard(self) -> Shard:
        """All of the input."""
        if self.files.table is not None:
            raise UsageError("a table in memory cannot be shared out among workers. Save it to a file first.")
        self._heads(self.names[:1], surveying=False)  # opens the files that hold the first rows
        first = tuple(reader.source for reader in self.files.opened)
        like = next((reader.layout for reader in self.files.opened if reader.layout), None)
        return Shard(tuple(self.inputs), first, self.names, like, dict(self._styles), self._folders, self._presumed)

    def _heads(self, names: Sequence[str], surveying: bool) -> dict[str, ColumnHead]:
        """The first rows of the whole input."""
        rows = survey_rows(len(self.names))
        with read_errors(self.label):
            if self._shard:
                with closing(Files(self._shard.first, self.reading, self.files.expected)) as whole:
                    found = heads.first_rows(whole, names, rows, surveying)
            else:
                found = heads.first_rows(self.files, names, rows, surveying)
        for name in found.keys() & self._folders.keys() - set(self.files.opened[0].names):
            heads.judge_by_folders(found[name], self._folders[name])
        return found

    def _surveys(self, found: dict[str, ColumnHead]) -> dict[str, Survey]:
        first = self.files.at(0)
        assert first
        with read_errors(self.label):
            self._learn_styles(found, [(name, head.kind) for name, head in found.items() if head.kind])
            return {
                name: Survey(
                    head.kind,
                    head.values(self._style(name)),
                    head.stored,
                    name in first.index,
                    name in first.categorical,
                )
                for name, head in found.items()
            }

    def _learn_styles(self, found: dict[str, ColumnHead], requests: Sequence[Request]) -> None:
        with read_errors(self.label):
            styles = self._styles_of(found, requests)
        self._styles.update(styles.of)
        self.note(styles.notes)

    def _styles_of(self, found: dict[str, ColumnHead], requests: Sequence[Request]) -> Styles:
        spelled = {name: own for name, head in found.items() if (own := head.styled_by or head).is_text}
        numbers, dates = (
            {name: spelled[name] for name, kind in requests if kind is wanted and name in spelled}
            for wanted in (Kind.NUMBER, Kind.TIME)
        )
        separators = {known.get("delimiter") for known in (self._layout_conventions, self.reading.conventions)}
        return Styles(numbers, dates, self.reading, other_separator=len(separators - {None}) > 1)

    def _style(self, name: str) -> Style:
        return self._styles.get(name, self._unknown_style)

    def _check_presumptions(self, reader: Reader, chunk: Chunk, watched: dict[str, Kind]) -> None:
        late = [
            name
            for name, kind in watched.items()
            if contradicts(column_of(reader, chunk, name), kind, bool(reader.types), self._style(name), self.reading)
        ]
        others = sorted(set(chunk.others).difference(self.names)) if chunk.others else []
        if self._presumed is not None and (late or others):
            raise LateValuesError(f"{reader.label}: column {listing(late + others, 3)} starts after the first rows")
        if others:
            reader.notes.append(Doubt(f"left out {listing(others, 3)}, which the first rows of {self.label} lack"))

    def _batch(self, reader: Reader, chunk: Chunk, requests: Sequence[Request]) -> Batch:
        columns, found, mend = [], list(chunk.faults), ". If it means a gap, add it to --na"
        mend += "" if self._expected else "; if the column holds categories, name it in --categorical"
        for name, kind in requests:
            column = column_of(reader, chunk, name)
            if kind is Kind.RAW and not pa.types.is_dictionary(reader.types.get(name, pa.string())):
                column = arrays.decoded(column)  # it was only read as a dictionary
            converted, cell_faults = convert(column, kind, self._style(name), self.reading)
            columns.append(converted)
            for fault in cell_faults:
                reason = f"column {quoted(name)}: {fault.reason}" + (mend if fault.skippable else "")
                found.append(replace(fault, reason=reason))
        if not found:
            return Batch(chunk.rows, columns, chunk.locate, chunk.size)
        faults.refuse(chunk, found, self.reading)
        return faults.with_bad_rows(chunk, columns, requests, found)
