"""The row of totals that a spreadsheet may have below its table."""

import re
from itertools import islice

from sgdcli.read.cells import spelling
from sgdcli.read.formats.dialect import ROWS
from sgdcli.read.formats.layout import Row
from sgdcli.read.formats.records import Syntax
from sgdcli.read.origins.lines import last_line_end

TITLE = re.compile(rb"(?i)\W*(grand )?(totals?|sum)\b")


def is_totals(line: bytes, top: bytes, syntax: Syntax) -> bool:
    """Whether a line has such a title, which the table's `top` lacks, and then only numbers, one as large as a sum."""
    if not TITLE.match(line):
        return False
    row = syntax.cells(next(syntax.records(line, len(line))))
    title, *numbers = filter(None, row)
    if not TITLE.fullmatch(title.rstrip(": ").encode(errors="replace")):  # Total Recall
        return False
    above = [syntax.cells(record) for record in islice(syntax.records(top, last_line_end(top, len(top) + 1)), ROWS)]
    above = [other for other in above if other != row and any(other)]
    if len(above) < 2 or any(title in other for other in above) or not all(map(spelling.number_readings, numbers)):
        return False
    return any(
        _may_be_sum(cell, [other[place] for other in above if place < len(other)]) for place, cell in enumerate(row)
    )


def _may_be_sum(cell: str, column: Row) -> bool:
    for mark, total in spelling.number_readings(cell).items():
        values = [value for other in column if (value := spelling.number_readings(other).get(mark))]
        if len(values) > 1 and abs(total) >= 0.99 * max(abs(sum(values)), *map(abs, values)):  # cells may be rounded
            return True
    return False
