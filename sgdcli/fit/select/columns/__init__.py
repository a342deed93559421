"""What the rows show of the numbers: far values, ids, counters, codes, and whether a trend goes on.

Each question is put to one quick model of a sample (`pilot.py`), on rows that it was not fitted to.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from sgdcli.fit.load.data import Data, loaded, with_validation
from sgdcli.fit.load.rows import Rows
from sgdcli.fit.select.columns.far import limit_far_values
from sgdcli.fit.select.columns.moved import carry_limits
from sgdcli.fit.select.columns.table import Table
from sgdcli.fit.select.columns.trends import settle_trends
from sgdcli.fit.select.columns.whole import settle_whole_numbers
from sgdcli.fit.select.keys import split_counts
from sgdcli.model.model import Model
from sgdcli.progress import Progress
from sgdcli.read.inputs import Inputs
from sgdcli.read.source import Source
from sgdcli.settings.training import Settings
from sgdcli.terms.number import LEVELS


@contextmanager
def prepared(
    inputs: Inputs,
    settings: Settings,
    start: Model | None,
    progress: Progress,
    read: Callable[[Rows, Source, Callable[[int], None]], None] = Rows.read,
) -> Iterator[Data]:
    """The input's rows. A run that goes on from a model takes its columns as the model does."""
    with loaded(inputs, settings, start, progress, read) as data:
        if start:
            carry_limits(data, start.design)
        else:
            split_counts(data.rows)
            settle_columns(data)
        with with_validation(data):
            yield data


def settle_columns(data: Data) -> None:
    """Changes the design, and the stored rows to match it."""
    if not data.design.numbers:
        return
    table = Table.of(data)
    table = settle_whole_numbers(table)
    table = limit_far_values(table)
    settle_trends(table)
    data.check()
    for number in data.design.numbers:
        if len(ordered := table.ordered(number)):
            quantiles = ordered[np.rint(np.multiply(LEVELS, len(ordered) - 1)).astype(int)]
            number.quantiles = data.rows.sums.as_written(quantiles, data.rows.layout.slot(number))
