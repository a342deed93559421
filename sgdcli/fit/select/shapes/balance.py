"""A sample of about as many rows of each class. A plain one would have too few of a rare class to show its shapes.

To thin a class changes only the intercept of a logistic model, so what is found here holds for all the rows.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sgdcli.fit.load.rows import Rows
from sgdcli.fit.objective.problem import Problem
from sgdcli.kernels.arrays import Doubles, Floats2, Ints
from sgdcli.kernels.order import GOLDEN
from sgdcli.store.store import Store

RARE = 1 / 8  # of the commonest class. Short of that, pages of rows do as well, and take no pass to find


class Thinned(NamedTuple):
    rows: Rows
    shares: Doubles | None = None  # of each label's rows that were kept, unless that is the same for all


def balanced_sample(problem: Problem, size: int) -> Thinned:
    rows = problem.data.rows
    counts = rows.labels.counts[: len(rows.labels)] * (rows.store.rows / rows.count)
    if not problem.target.classes or size >= rows.store.rows or counts[counts > 0].min() > RARE * counts.max():
        return Thinned(rows.sample(size))
    ordered = np.sort(counts)  # the rarer classes give all their rows, and the others share the rest equally
    most = ((size - np.cumsum(ordered) + ordered) / np.arange(len(counts), 0, -1)).max()
    shares = np.minimum(most / np.maximum(counts, 1e-9), 1)

    def kept() -> Iterator[Ints]:
        first = 0
        for records in rows.store.chunks():
            yield first + np.flatnonzero(_picks(shares[labels_of(rows, records)], first))
            first += len(records)

    return Thinned(rows.holding(Store.of([rows.store.packed(np.concatenate(list(kept())))], rows.layout)), shares)


def labels_of(rows: Rows, records: Floats2) -> Ints:
    return records[:, rows.layout.label].astype(np.int64)


def in_usual_proportions(shares: Doubles) -> Ints:
    """Of rows that were kept with these chances, some that resemble a plain sample."""
    return np.flatnonzero(_picks(shares.min() / shares))


def _picks(chances: Doubles, first: int = 0) -> np.ndarray:
    """Whether each row is picked, given its chance. The picks are evenly spread, and have no period."""
    turns = np.arange(first, first + len(chances)) * GOLDEN
    return turns - np.floor(turns) < chances
