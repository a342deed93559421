"""How a text file is laid out: the lines above the table, and the names of its columns."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise, zip_longest

from sgdcli.errors import DataError
from sgdcli.read.batch import Doubt
from sgdcli.read.cells import spelling
from sgdcli.read.formats.dialect import COLUMNS, MORE_ROWS, FirstLines, is_value
from sgdcli.read.formats.reader import EmptyFileError, matched_names
from sgdcli.read.formats.records import Syntax
from sgdcli.settings.reading import Reading
from sgdcli.wording import counted

_OTHER_FORMATS = {
    rb"PK\x03\x04": "is an Excel workbook, another spreadsheet or a zip archive. Save it as CSV, or unpack it",
    rb"\xd0\xcf\x11\xe0": "is an Excel workbook. Save it as CSV",
    rb"(?i)(?:\s*+%.*+)*+\s*@relation\s": "is ARFF. Save it as CSV, or set --skip-rows to the number of its @data line",
    rb"\xfd7zXZ": "is compressed with xz. Pipe it through xzcat",
    rb"PAR1[\x00-\x1f]": "is a Parquet file. Pass it uncompressed and without --format",
    rb"ARROW1\0|\xff{4}": "is an Arrow file. Pass it uncompressed and without --format",
    rb"FEA1[\x00-\x1f]": "is in the first version of Feather. Save it again, as version 2",
    rb"ORC[\x00-\x09\x11]": "is ORC. Save it as Parquet",
    rb"Obj\x01": "is Avro. Save it as Parquet",
    rb"SQLite format 3\0": "is a SQLite database. Pipe a query from sqlite3 -csv -header",
    rb"\xff\xfe|\xfe\xff|[^\n\0]{0,200}\0": "is not UTF-8 text. If it is UTF-16, set --encoding utf-16",
    rb'\s*(\[\s*)?\{\s*"': "is JSON. To be read as JSON Lines, it needs one object on each line: try jq -c",
    rb'(?:#|//|```).*\n\{\s*".*\}\r?\n': "has a line above its JSON Lines. Set --skip-rows 1",
    rb"(?i)\s*<(!doctype|html|\?xml)": "is HTML or XML. Save it as CSV or Parquet",
}
_SENTENCE = re.compile(
    r"(\S+ +){4}.*[^?:]|.*\w[.!,]+( .*[^?:])?"
)  # but no question, which may head a column of answers

Row = list[str]


@dataclass(frozen=True)
class Layout:
    syntax: Syntax
    width: int  # fields in a row
    names: list[str]  # of the leading fields; any others are unnamed and empty
    start: int  # of the first row of data
    header: bytes  # all that precedes it, if that ends with a header
    index: list[str]  # columns that look like a saved pandas index
    notes: list[str]
    quotes_text: bool  # so a bare NA is a gap


def recognise(data: bytes, end: int, label: str, reading: Reading, expected: Sequence[str]) -> Layout:
    for pattern, what in _OTHER_FORMATS.items():
        if re.match(pattern, data):
            raise DataError(f"{label} {what}.")
    lines = FirstLines(data, end, label, reading, expected)
    syntax = lines.syntax()
    records = lines.records(syntax)
    rows = [syntax.cells(record) for record in records]
    if not any(map(any, rows)):
        raise EmptyFileError.of(label)
    notes = [] if syntax.quote or reading.quote else ["quotes are read as ordinary characters (--quote)"]
    if syntax.delimiter == b" " and rows[0][:1] == ["#"]:  # as NumPy writes a header
        del rows[0][0]
    if reading.header is not False and _has_row_names(rows[0], rows[1:]):
        rows[0].insert(0, "")
        if not syntax.quote or not records[1].text.lstrip().startswith(syntax.quote):
            notes.append(Doubt("the header lacks one name, so the first column is taken for the names of the rows"))

    top = _top(rows, expected) if reading.skip_rows is None else 0
    if skipped := sum(map(any, rows[:top])):
        notes.append(f"skipped {counted(skipped, 'title row')} (--skip-rows)")
    first, body = rows[top], rows[top + 1 :]
    has_header = reading.header
    if has_header is None:
        has_header = _is_header(first, body, expected, reading.conventions.get("header"))
        if has_header is None:
            has_header = not _is_like_rows(
                first, [syntax.cells(each) for each in lines.records(syntax, MORE_ROWS)[top + 1 :]]
            )
        if not has_header:
            notes.append("no header, so the columns are named 1, 2, ... (--header)")
        elif _is_counting(first):
            notes.append(Doubt("the first row, though numbers, names the columns (--no-header)"))
    if has_header:
        names, width = _header_names(first, body, label)
        start = records[top].end
    else:
        names, width = [""] * len(first), len(first)
        start = records[top].start if skipped else 0
    names = matched_names([name or str(place) for place, name in enumerate(names, 1)], expected, label)
    return Layout(
        syntax if reading.quote else replace(syntax, width=width, numeric=_numeric_fields(body, width)),
        width,
        names,
        start,
        header=data[:start] if has_header else b"",
        index=names[:1] if has_header and len(names) > 1 and first[0] in ("", "Unnamed: 0") else [],
        notes=notes,
        quotes_text=lines.quotes_text(syntax, records[top + has_header :]),
    )


def _header_names(header: Row, body: list[Row], label: str) -> tuple[Row, int]:
    """Also the width of a row. Spreadsheets leave separators at line ends, and not always in the header too."""
    if re.search("[\udc80-\udcff]", "".join(header)):
        raise DataError(f"{label} is not UTF-8 text. Set --encoding, such as cp1252.")
    used = max(map(_used, [header, *body]))
    agreed = body and used <= min(len(header), _usual_width(body))
    return header[:used], _usual_width(body) if agreed else len(header)


def _numeric_fields(body: list[Row], width: int) -> tuple[int, ...]:
    columns = enumerate(islice(zip(*(row for row in body if len(row) == width), strict=True), COLUMNS))
    return tuple(place for place, cells in columns if any(cells) and re.fullmatch(r"[-+\d.,e]*", "".join(cells)))


def _has_row_names(header: Row, body: list[Row]) -> bool:
    """R gives the column of row names no heading, not even an empty one."""
    if not body or any(len(row) != len(header) + 1 for row in body) or not any(row[-1] for row in body):
        return False
    names = {row[0] for row in body}
    are_names = len(names) == len(body) and (all(map(str.isdecimal, names)) or not any(map(is_value, names)))
    is_title = len(header) == 1 or _header_votes(body[0], body[1:]) > 0
    return are_names and not is_title and all(header) and not any(map(is_value, header))


def _used(row: Row) -> int:
    """The length of a row without its trailing empty cells."""
    return next((place for place in range(len(row), 0, -1) if row[place - 1]), 0)


def _usual_width(rows: list[Row]) -> int:
    widths = Counter(map(len, rows))
    return max(widths, key=lambda width: (widths[width], width))


def _top(rows: list[Row], expected: Sequence[str]) -> int:
    """The first row of the table, below any titles and export details."""
    width, used = _usual_width(rows), max(map(_used, rows[len(rows) // 2 :]))
    for top, row in enumerate(rows):
        if len(row) >= min(width, used) and all(row[1:used]) and any(row):
            only_titles = width > 2 and all(sum(map(bool, above)) <= 1 for above in rows[:top])
            if _names_expected(row, expected) or _header_votes(row, rows[top + 1 :]) > 0:
                return top
            if only_titles and _is_header(row, rows[top + 1 :], expected, None) is not False:
                return top
            break
    # With no header to go by, only a lone cell above a wider table is surely no row.
    return next((top for top, row in enumerate(rows) if any(row) and (len(row) > 1 or width <= 2)), 0)


def _header_votes(first: Row, body: list[Row]) -> int:
    """Positive if names stand above numbers, negative if the row is rather numbers itself, else zero."""
    above_values = values = 0
    for name, *cells in islice(zip_longest(first, *body[:6], fillvalue=""), COLUMNS):
        filled = [cell for cell in cells if cell not in spelling.GAPS]
        if is_value(name):
            values += 1
        elif name not in spelling.GAPS and 2 * sum(map(is_value, filled)) > len(filled):
            above_values += 1
    return above_values if above_values >= values else -values


def _is_counting(row: Row) -> bool:
    """Names such as 0, 1, 2 or 2019, 2020, 2021."""
    numbers = [cell for cell in row[:COLUMNS] if is_value(cell)]
    if len(numbers) < 3 or not all(cell.isdecimal() and len(cell) < 9 for cell in numbers):
        return False
    return all(int(right) - int(left) == 1 for left, right in pairwise(numbers))


def _names_expected(row: Row, expected: Sequence[str]) -> bool:
    names = {name.casefold() for name in expected if not name.isdecimal()}
    return any(cell.casefold() in names for cell in row)


def _is_header(first: Row, body: list[Row], expected: Sequence[str], remembered: bool | None) -> bool | None:
    """None for a table of text alone, which these few rows do not settle."""
    if _names_expected(first, expected) or (remembered and expected and set(expected) <= set(first)):
        return True
    if _is_counting(first) and not any(map(_is_counting, body[:1])):
        return remembered is not False and set(expected) <= set(first) and len(set(first)) == len(first)
    if votes := _header_votes(first, body):
        return votes > 0
    if expected and all(name.isdecimal() for name in expected):
        return False
    repeats = any(name and name in cells for name, *cells in zip_longest(first, *body, fillvalue=""))
    return False if repeats else None


def _is_like_rows(first: Row, body: list[Row]) -> bool:
    """Whether one of its cells is a value that comes again and again or, beside a label, a sentence."""
    columns = zip_longest(first, *(row for row in body if row != first), fillvalue="")
    if any(name and cells.count(name) > 1 for name, *cells in columns):
        return True
    return len(first) == 2 and any(" " in cell and _SENTENCE.fullmatch(cell) for cell in first)
