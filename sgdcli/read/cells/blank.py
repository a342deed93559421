"""Columns whose first rows are blank, and so do not show their kind."""

import pyarrow as pa

from sgdcli.errors import DataError
from sgdcli.read import arrays
from sgdcli.read.arrays import call
from sgdcli.read.batch import Kind
from sgdcli.read.cells.convert import Style, filled_cells, plain_numbers, stored_kind
from sgdcli.read.cells.survey import CODE, ColumnHead
from sgdcli.settings.reading import Reading

# These may be categories, so they are no gaps. But they say nothing about the values that follow.
_PLACEHOLDER = r"(?i)^([[:punct:]]+|missing|unknown|undefined|unavailable|n\.?[ad]\.?|nil|tbd|pending|not? \w+)$"


class LateValuesError(DataError):
    """A column turns out to be of another kind than its blank first rows were taken for."""


def telling_cells(column: pa.Array, reading: Reading) -> pa.Array:
    """Without the blank ones."""
    if column.null_count == len(column):
        return pa.nulls(0)
    column = arrays.decoded(column)
    if pa.types.is_floating(column.type):
        column = arrays.blanked(column, call("is_nan", column))
    elif column.type == pa.binary_view():
        column = arrays.cast(column, pa.binary())
    elif arrays.is_string(column.type):
        column = call("drop_null", filled_cells(column, reading))
        column = arrays.blanked(column, arrays.matches(column, _PLACEHOLDER))
    return call("drop_null", column)


def is_blank(head: ColumnHead) -> bool:
    if head.kind is Kind.NUMBER and head.is_text:
        return not head.filled
    first = head.column[:1]  # which nearly always settles it
    return head.kind is not None and not any(len(telling_cells(part, head.reading)) for part in (first, head.column))


def contradicts(column: pa.Array, presumed: Kind, typed: bool, style: Style, reading: Reading) -> bool:
    """Whether a cell is more than blank or, among presumed numbers, a plain number. `typed`: its file has types.

    Each cell is judged alone, so the answer for the whole input does not depend on how it is cut into batches.
    """
    if column.null_count == len(column):
        return False
    if presumed is Kind.NUMBER and stored_kind(column.type) is Kind.NUMBER:
        return False
    if presumed is not Kind.NUMBER or typed or not arrays.is_string(column.type):
        return len(telling_cells(column, reading)) > 0
    cells = call("drop_null", filled_cells(column, reading))
    return plain_numbers(cells, style.decimal) is None or arrays.matches(cells, CODE).true_count > 0
