"""Cells that are read by their shape have the values that they have one by one."""

import re
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest

from sgdcli.read.cells import shapes, spelling, times

EPOCH, MICROSECOND = datetime(1970, 1, 1), timedelta(microseconds=1)
MOMENTS = [EPOCH + timedelta(seconds=int(each)) for each in np.random.default_rng(0).integers(2 * 10**9, size=3000)]

WITH_ZONE = "%d/%b/%Y:%H:%M:%S %z"


def cells_like(*templates):
    """With any digit for each 9, and a small one for each 1."""
    random = np.random.default_rng(0)
    return [
        re.sub("[19]", lambda digit: str(random.integers(4 if digit[0] == "1" else 10)), template)
        for template in templates
        for _ in range(60)
    ]


NUMBERS = cells_like(
    *("9", "-9.99", "+.99", "9.", "9,99", "9,999", "9.999", "99,999.99", "9.999,99", "9,99,999", "9'999.9", "9,999."),
    *("$9,999", "-$9.9", "$-9.9", "(9.99)", "$(99)", "99-", "9.9%", "-9,9%", "€9.999,9", "9,9€", "R$9,99", "$ 9"),
    *("9.9e-9", "9,9E+99", "9e999", "9e-999", "9e9999", "9-9", "9..9", ",9", "9x", "9 999,99", "9 %", "(-9)", "9²"),
    *("\N{MINUS SIGN}9.9", "9\N{FULLWIDTH DIGIT ONE}", "9\N{NARROW NO-BREAK SPACE}999", "9" * 25 + ",99"),
    *("true", "FALSE", "-inf"),
)
DATES = cells_like(
    *(
        "19/19/1999",
        "9/9/99",
        "19.19.19",
        "1999/19/19",
        "1999-19-19T19:99:99.999",
        "19 Feb 1999",
        "9-SEPT-99",
        "9 Fo 99",
    ),
    *(
        "March 19, 1999",
        "9/19/99 9:99 PM",
        "9/9/1999, 19:19:19 am",
        "9/9/99 9:19:19.9999999",
        "9/9/99 19:19 UTC",
        "19991919",
    ),
    *("1999-19-19T19:19+01:00", "49999", "\N{ARABIC-INDIC DIGIT ONE}/9/99", "9 February 99"),
    *("19/Oct/1999:19:19:19 -1919", "19/Oct/1999:19:19:19 +19:99"),
)


@pytest.mark.parametrize("decimal", [None, ".", ","])
def test_numbers(decimal):
    values, sure = shapes.numbers(pa.array(["", *NUMBERS])[1:], decimal)
    assert values[sure].tolist() == [spelling.number(cell, decimal) for cell in np.array(NUMBERS)[sure].tolist()]
    assert sure.mean() > 0.3


@pytest.mark.parametrize("first", [None, *times.ORDERS])
@pytest.mark.parametrize(
    "date_format", [None, "%Y%m%d", "%m/%d/%y %I:%M %p", "%d %b %Y", "%Y-%d-%mT%H:%M:%S.%f", "%d %B %y", WITH_ZONE]
)
def test_dates(first, date_format):
    values, sure = shapes.microseconds(pa.array(DATES), first, date_format, 1930)
    moments = [times.date(cell, first, date_format, 1930) for cell in np.array(DATES)[sure].tolist()]
    assert values[sure].tolist() == [(moment - EPOCH) // MICROSECOND for moment in moments]
    assert sure.any()


@pytest.mark.parametrize(
    ("written", "first", "typed"),
    [("%d/%m/%Y %H:%M:%S", "day", False), ("%b %d, %Y %I:%M:%S %p", None, False), ("%y%m%d%H%M%S", None, True)],
)
def test_no_ordinary_date_is_left_to_be_read_alone(written, first, typed):
    cells = pa.array([moment.strftime(written) for moment in MOMENTS])
    values, sure = shapes.microseconds(cells, first, written if typed else None, 1969)
    assert sure.all()
    assert values.tolist() == [(moment - EPOCH) // MICROSECOND for moment in MOMENTS]


def test_a_zone_is_taken_off():
    cells = pa.array([moment.strftime("%d/%b/%Y:%H:%M:%S -0730") for moment in MOMENTS])
    values, sure = shapes.microseconds(cells, None, WITH_ZONE, 1969)
    assert sure.all()
    assert values.tolist() == [(moment + timedelta(hours=7.5) - EPOCH) // MICROSECOND for moment in MOMENTS]


@pytest.mark.parametrize("clock", ["hour", "minute"])
def test_elapsed_times(clock):
    clocks = ("9:19:99", "-99:99.9", "19:19,99", "9:19 PM", "-9 days +19:19:19.999", "9 day, 9:19:19")
    cells = cells_like(*clocks, "9h 99m", "PT9H9.9S", "99 ms")
    values, sure = shapes.numbers(pa.array(cells), ".", clock)
    assert [times.seconds(cell, clock) for cell in cells] == np.where(sure, values, None).tolist()


def test_no_ordinary_amount_is_left_to_be_read_alone():
    amounts = (np.random.default_rng(0).integers(10**4, 10**6, 5000) / 100).tolist()
    values, sure = shapes.numbers(pa.array([f"${amount:,.2f}" for amount in amounts]), ".")
    assert (values.tolist(), sure.all()) == (amounts, True)
