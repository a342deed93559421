"""Whether each shard is a fair sample of the input, by Pearson's chi-squared on some rows of each.

On millions of rows any trifle is beyond chance, so a difference must also be large enough to mislead a shard's fit.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from sgdcli.fit.load.rows import Rows
from sgdcli.kernels.arrays import Doubles, Floats, Ints
from sgdcli.store.store import Packed

SPREAD = 0.2  # how much a value's share may vary from shard to shard, relative to itself
DEVIATIONS = 6  # of chance: many columns are tested
MOST_UNEVEN = 3  # the largest shard over the smallest. Each has the same say in a common weight
MOST_ROWS = 1 << 16  # that a column is judged by
FEWEST_ROWS = 5  # of a value that is judged
BINS = 8  # of a number


def are_fair(rows: Rows, samples: Sequence[Packed], sizes: Sequence[int]) -> bool:
    """`sizes` are the shards' rows. Every class counts, however rare; a column's values count as often as they come."""
    filled, samples = [size for size in sizes if size], [each for each in samples if len(each.records)]
    if max(filled) > MOST_UNEVEN * min(filled):
        return False
    if len(samples) < 2:
        return True
    layout = rows.layout
    classes = layout.label and not rows.labels.too_many
    targets = [each.records[:, layout.label if classes else layout.value] for each in samples]
    if _differ(*_chi_squared([each.astype(int) for each in targets] if classes else _binned(targets))).any():
        return False
    return not any(_differ(*np.sum(_chi_squared(column), axis=1)) for column in _columns(rows, samples))


def _columns(rows: Rows, samples: Sequence[Packed]) -> Iterator[list[np.ndarray]]:
    """Each as every shard's codes. Words and other pairs count as one column."""
    layout, step = rows.layout, -(-sum(len(each.records) for each in samples) // MOST_ROWS)
    by_slot = [np.ascontiguousarray(each.records[::step].T) for each in samples]
    for number in rows.design.numbers:
        yield _binned([each[layout.slot(number)] for each in by_slot])
    for term in rows.design.stored_sparse:
        if term.stored_as == "code":
            yield [each[layout.slot(term)].view(np.uint32) for each in by_slot]
    if layout.tail:
        yield [each.tails.view(np.uint32)[:: 2 * step] for each in samples]


def _binned(values: Sequence[Floats]) -> list[Ints]:
    """Gaps have the last bin."""
    ordered = np.sort(np.concatenate(values))
    edges = np.append(ordered[np.arange(1, BINS) * np.searchsorted(ordered, np.nan) // BINS], np.inf)
    return [np.searchsorted(np.sort(edges), each) for each in values]


def _chi_squared(codes: Sequence[Ints]) -> tuple[Doubles, Doubles, Doubles]:
    """For each value that is common enough: the statistic, what chance would make it, and the value's count."""
    totals = np.bincount(np.concatenate(codes))
    common, squares = np.flatnonzero(totals >= FEWEST_ROWS), 0.0
    for own in filter(len, codes):
        squares = squares + np.bincount(own, minlength=len(totals))[common] ** 2 * (totals.sum() / len(own))
    counts = totals[common].astype(float)
    return squares / counts - counts, np.full(len(counts), len(codes) - 1.0), counts


def _differ(statistic: Doubles, expected: Doubles, count: Doubles) -> np.ndarray:
    return statistic - expected > SPREAD**2 * count + DEVIATIONS * np.sqrt(2 * expected)
