"""How a text file is laid out: its separator, the lines above the table, and the names of its columns."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise, zip_longest

from sgdcli.errors import DataError
from sgdcli.read.batch import Doubt
from sgdcli.read.cells import spelling
from sgdcli.read.formats.reader import check_count, matched_names
from sgdcli.read.formats.records import Record, Syntax
from sgdcli.settings.reading import Reading
from sgdcli.wording import counted

ROWS = 40  # that decide the layout: most of them lie below any titles
QUOTE_ROWS = 1000  # that decide whether a TSV file uses quoting, as few rows have a quote
DELIMITERS = b"\t;|,"  # on a tie the comma loses, since it also turns up in numbers and prose

_OTHER_FORMATS = {
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "is a spreadsheet or a zip archive. Save it as CSV or Parquet",
    rb"\xfd7zXZ": "is compressed with xz. Pipe it through xzcat",
    rb"PAR1[\x00-\x1f]": "is a Parquet file. Pass it uncompressed and without --format",
    rb"\xff\xfe|\xfe\xff|[^\n\0]{0,200}\0": "is not UTF-8 text. If it is UTF-16, set --encoding utf-16",
    rb'\s*(\[\s*)?\{\s*"': "is JSON. Save it as CSV or Parquet",
    rb"(?i)\s*<(!doctype|html|\?xml)": "is HTML or XML. Save it as CSV or Parquet",
}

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


def recognise(data: bytes, end: int, label: str, reading: Reading, expected: Sequence[str]) -> Layout:
    for pattern, what in _OTHER_FORMATS.items():
        if re.match(pattern, data):
            raise DataError(f"{label} {what}.")
    syntax, notes = _syntax(data, end, label, reading)
    records = _first_records(syntax, data, end)
    rows = [syntax.cells(record) for record in records]
    if not any(map(any, rows)):
        raise DataError(f"{label} is empty")

    top = _top(rows, expected) if reading.skip_rows is None else 0
    if skipped := sum(map(any, rows[:top])):
        notes.append(f"skipped {counted(skipped, 'title row')} (--skip-rows)")
    first, body = rows[top], rows[top + 1 :]
    has_header = reading.header
    if has_header is None:
        has_header = _is_header(first, body, expected)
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
    )


def _header_names(header: Row, body: list[Row], label: str) -> tuple[Row, int]:
    """Also the width of a row. Spreadsheets leave separators at line ends, and not always in the header too."""
    if re.search("[\udc80-\udcff]", "".join(header)):
        raise DataError(f"{label} is not UTF-8 text. Set --encoding, such as cp1252.")
    used = max(map(_used, [header, *body]))
    agreed = body and used <= min(len(header), _usual_width(body))
    return header[:used], _usual_width(body) if agreed else len(header)


def _numeric_fields(body: list[Row], width: int) -> tuple[int, ...]:
    columns = enumerate(islice(zip(*(row for row in body if len(row) == width), strict=True), 50))
    return tuple(place for place, cells in columns if any(cells) and re.fullmatch(r"[-+\d.,e]*", "".join(cells)))


def _first_records(syntax: Syntax, data: bytes, end: int) -> list[Record]:
    return list(islice((record for record in syntax.records(data, end) if record.text.strip(b" ")), ROWS))


def _syntax(data: bytes, end: int, label: str, reading: Reading) -> tuple[Syntax, list[str]]:
    quote = b"" if reading.quote == "none" else (reading.quote or '"').encode()

    def evenness(syntax: Syntax) -> float:
        widths = [len(syntax.fields(record)) for record in _first_records(syntax, data, end)]
        check_count(max(widths, default=0), label)
        width, rows = max(Counter(widths).items(), key=lambda item: item[::-1], default=(1, 0))
        if width > 1:
            return rows / len(widths)
        return 0.1 if widths and widths[0] > 1 else 0  # perhaps a header above broken rows

    pinned = reading.delimiter or ("\t" if reading.format == "tsv" else "")
    candidates = [Syntax(bytes([code]), quote) for code in pinned.encode() or DELIMITERS if pinned or code in data]
    scores = {syntax: score for syntax in candidates if (score := evenness(syntax)) or pinned}
    syntax = max(scores, key=scores.__getitem__, default=Syntax(b",", quote))
    if syntax.delimiter == b"\t" and not reading.quote and _has_bare_quotes(syntax, data, end):
        return Syntax(b"\t", b""), ["quotes are read as ordinary characters (--quote)"]
    return syntax, []


def _has_bare_quotes(syntax: Syntax, data: bytes, end: int) -> bool:
    """Many programs write TSV with no quoting at all. Cells that start with a quote then seldom end with one."""
    if syntax.quote not in data:
        return False
    records = list(islice(syntax.records(data, end, final=False), QUOTE_ROWS))
    broken = sum(record.broken for record in records)
    in_quotes = sum(b'\t"' in b"\t" + record.text for record in records)
    return 4 * broken > in_quotes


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
            if only_titles and _is_header(row, rows[top + 1 :], expected):
                return top
            break
    # With no header to go by, only a lone cell above a wider table is surely no row.
    return next((top for top, row in enumerate(rows) if any(row) and (len(row) > 1 or width <= 2)), 0)


def _is_value(cell: str) -> bool:
    plainly = cell.replace(".", "").lstrip("-").isdecimal()
    return plainly or bool(spelling.number_readings(cell) or spelling.time_readings(cell))


def _header_votes(first: Row, body: list[Row]) -> int:
    """Positive if names stand above numbers, negative if the row is rather numbers itself, else zero."""
    above_values = values = 0
    for name, *cells in islice(zip_longest(first, *body[:6], fillvalue=""), 50):
        filled = [cell for cell in cells if cell not in spelling.GAPS]
        if _is_value(name):
            values += 1
        elif name not in spelling.GAPS and 2 * sum(map(_is_value, filled)) > len(filled):
            above_values += 1
    return above_values if above_values >= values else -values


def _is_counting(row: Row) -> bool:
    """Names such as 0, 1, 2 or 2019, 2020, 2021."""
    numbers = [cell for cell in row[:50] if _is_value(cell)]
    if len(numbers) < 3 or not all(cell.isdecimal() and len(cell) < 9 for cell in numbers):
        return False
    return all(int(right) - int(left) == 1 for left, right in pairwise(numbers))


def _names_expected(row: Row, expected: Sequence[str]) -> bool:
    names = {name.casefold() for name in expected if not name.isdecimal()}
    return any(cell.casefold() in names for cell in row)


def _is_header(first: Row, body: list[Row], expected: Sequence[str]) -> bool:
    if _names_expected(first, expected):
        return True
    if _is_counting(first) and not any(map(_is_counting, body[:1])):
        return set(expected) <= set(first) and len(set(first)) == len(first)
    if votes := _header_votes(first, body):
        return votes > 0
    if expected and all(name.isdecimal() for name in expected):
        return False
    return not any(name and name in cells for name, *cells in zip_longest(first, *body, fillvalue=""))
