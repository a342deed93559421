"""Rows that are nearly copies, wherever they lie in the input: the visits of one patient, in a file sorted by date."""

import numpy as np

from sgdcli.fit.load.rows import Rows
from sgdcli.kernels.arrays import Doubles, Floats2, Ints

FEWEST_NUMBERS, MOST_NUMBERS = 8, 64  # in fewer dimensions, rows are near by chance, and none is learned by heart
MOST_ROWS = 1 << 14  # every pair is compared, in about a second
PROBES, CHUNK = 64, 512  # rows that show whether there are any; and rows that are compared at once
NEAR, APART = 0.12, 0.3  # shares of the mean squared distance between rows. Next to no pair may lie in between
FEWEST_GROUPS = 15  # for each class; fewer are the clusters that the classes form


def near_originals(rows: Rows) -> Ints | None:
    """For each row, the first that it nearly equals. None, unless most rows lie in small clusters of one target."""
    numbers = [number for number in rows.design.numbers if number.kind == "number"][:MOST_NUMBERS]
    if len(numbers) < FEWEST_NUMBERS or not 2 * FEWEST_GROUPS <= rows.store.rows <= MOST_ROWS:
        return None
    slots = [rows.layout.slot(number) for number in numbers]
    x = _standardised(np.concatenate([records[:, slots] for records in rows.store.chunks()]))
    probes = np.linspace(0, len(x) - 1, min(PROBES, len(x))).astype(int)
    distances = _distances(x[probes], x)
    distances[np.arange(len(probes)), probes] = np.inf
    near = distances < NEAR
    pairs, classify = np.count_nonzero(near), bool(rows.layout.label and rows.settings.task != "regress")
    groups = FEWEST_GROUPS * (max(len(rows.labels) - 1, 1) if classify else 1)
    if near.any(axis=1).mean() < 0.5 or pairs * groups > near.size or np.count_nonzero(distances < APART) > 1.2 * pairs:
        return None
    if not _agree(rows.store.column(rows.layout.label if classify else rows.layout.value), probes, near, classify):
        return None
    firsts = np.concatenate(
        [(_distances(x[at : at + CHUNK], x) < NEAR).argmax(axis=1) for at in range(0, len(x), CHUNK)]
    )
    return firsts[firsts[firsts]]


def _standardised(x: Floats2) -> Floats2:
    """So that the mean squared distance between rows is 1. A gap is like the stored column's middle value."""
    values = np.nan_to_num(x).astype(float)
    values -= values.mean(axis=0)
    spreads = np.sqrt(2 * np.einsum("ij,ij->j", values, values) / len(values))
    return (values / np.where(spreads > 0, spreads * np.count_nonzero(spreads) ** 0.5, 1)).astype(np.float32)


def _distances(some: Floats2, x: Floats2) -> Floats2:
    """Squared."""
    return np.einsum("ij,ij->i", some, some)[:, None] + np.einsum("ij,ij->i", x, x) - 2 * some @ x.T


def _agree(targets: np.ndarray, probes: Ints, near: np.ndarray, classify: bool) -> bool:
    """Whether near rows share their target. If not, each is news, as another day at the same shop is."""

    def unlike(one: np.ndarray, other: np.ndarray) -> float:
        gaps: Doubles = one.astype(float) - other
        return float(np.mean(gaps != 0 if classify else gaps**2))

    own, other = np.nonzero(near)
    return unlike(targets[probes[own]], targets[other]) < NEAR / 2 * unlike(targets[probes, None], targets)
