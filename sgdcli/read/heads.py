"""The rows that show what each column is: the first ones, and later ones where those are blank."""

from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing
from itertools import count
from typing import TypeVar

import pyarrow as pa

from sgdcli.read import arrays
from sgdcli.read.batch import Chunk, Kind
from sgdcli.read.cells import spelling, times
from sgdcli.read.cells.blank import telling_cells
from sgdcli.read.cells.survey import ColumnHead, distinct_cells
from sgdcli.read.faults import refuse
from sgdcli.read.files import Files, Task, column_of
from sgdcli.read.formats.reader import Reader, check_count
from sgdcli.read.origins.paths import read_errors
from sgdcli.system.threads import in_order

T = TypeVar("T")


def first_rows(files: Files, names: Sequence[str], rows: int, surveying: bool) -> dict[str, ColumnHead]:
    """Only a survey waits for a silent pipe to send them."""
    pieces: dict[str, list[pa.Array]] = {name: [] for name in names}
    for place in count():
        if rows <= 0 or not (reader := files.at(place)):
            break
        with read_errors(reader.label):
            chunk = reader.head(files.present(reader, names), rows, wait=surveying and not files.reading.live)
        if surveying:
            refuse(chunk, [fault for fault in chunk.faults if fault.rows[0] < rows], files.reading)
        for name in names:
            column = column_of(reader, chunk, name)
            pieces[name].append(column[:rows] if chunk.rows > rows else column)
        rows -= chunk.rows
        if reader.head_is_short:
            break
    types = files.opened[0].types
    return {name: ColumnHead(pieces.pop(name), types.get(name), files.reading) for name in names}


def judge_by_folders(head: ColumnHead, folders: Sequence[str]) -> None:
    """Gives a partition key the kind and the style of all its values, which the names of the folders show."""
    every = ColumnHead([arrays.strings(folders)], None, head.reading)
    fits = times.date_readings if every.kind is Kind.TIME else spelling.number_readings
    by_format = every.kind is Kind.TIME and head.reading.date_format
    head.kind = every.kind if by_format or all(map(fits, distinct_cells(every.cells))) else Kind.TEXT
    head.styled_by = every


def later_columns(files: Files, names: Sequence[str]) -> list[str]:
    """The columns that only later rows have."""
    found: set[str] = set()
    for others in _scan(files, [], lambda reader, chunk: chunk.others):
        found.update(others)
        check_count(len(found), files.inputs[0].label)
    return sorted(found - set(names))


def with_later_values(files: Files, blank: Mapping[str, ColumnHead]) -> dict[str, ColumnHead]:
    """Each head, with its second half replaced by the first cells of its column that are not blank."""
    reading = files.reading
    found: dict[str, list[pa.Array]] = {name: [] for name in blank}
    room = {name: (len(head.column) + 1) // 2 for name, head in blank.items()}
    stored = {name: head.stored for name, head in blank.items()}

    def telling(reader: Reader, chunk: Chunk) -> tuple[Reader, list[pa.Array]]:
        return reader, [telling_cells(column_of(reader, chunk, name), reading) for name in blank]

    with closing(_scan(files, list(blank), telling)) as scan:
        for reader, columns in scan:
            for name, cells in zip(blank, columns, strict=True):
                if len(cells := cells[: room[name]]):
                    if not found[name] and stored[name] in (None, pa.null()) and reader.types:
                        stored[name] = reader.types.get(name) if reader.types.get(name) != pa.null() else cells.type
                    found[name].append(pa.concat_arrays([cells]))  # a copy, so that the rest of the batch is freed
                    room[name] -= len(cells)
            if not any(room.values()):
                break
    return {
        name: ColumnHead(
            [head.column[: len(head.column) - sum(map(len, found[name]))], *found[name]], stored[name], reading
        )
        for name, head in blank.items()
    }


def _scan(files: Files, names: Sequence[str], look: Callable[[Reader, Chunk], T]) -> Generator[T, None, None]:
    """Goes through the input from its top, and then rewinds it."""

    def run(task: Task) -> T:
        with read_errors(task.reader.label):
            return look(task.reader, task.read())

    files.rewind()
    tasks = filter(None, files.tasks(names, {}, lambda notes: None, may_rewind=True))
    try:
        yield from in_order(run, tasks, files.reading.cores)
    finally:
        files.rewind()
