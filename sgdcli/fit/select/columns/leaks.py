"""A column that gives the target away. It is most often known only once the target is."""

import numpy as np

from sgdcli.fit.load.data import Data
from sgdcli.fit.select.columns.table import Table
from sgdcli.kernels.arrays import Doubles, Doubles2
from sgdcli.kernels.order import GOLDEN
from sgdcli.terms.base import Term
from sgdcli.wording import listing

FEWEST_ROWS = 50  # fewer may agree by chance
# The share of the target's variance that it leaves. A law of physics may leave little, but hardly so little.
LEFT_OF_CLASSES, LEFT_OF_NUMBERS = 0.03, 0.0005


def leak_warnings(data: Data) -> list[str]:
    if len({name for term in data.design.terms for name in term.columns}) < 2 or data.rows.count < FEWEST_ROWS:
        return []
    table = Table.of(data)
    mixed = np.argsort(np.arange(len(table)) * GOLDEN % 1)  # so that ties say nothing of the file's order
    targets = (table.targets - table.targets.mean(axis=0))[mixed]
    most = (LEFT_OF_CLASSES if data.target.classes else LEFT_OF_NUMBERS) * np.square(targets).sum()
    columns: list[tuple[Term, Doubles]] = [(number, table.values(number)) for number in data.design.numbers]
    columns += [
        (term, table.codes(term).astype(float)) for term in data.design.sparse if term.kind in ("category", "code")
    ]
    names = [term.name for term, values in columns if len(term.columns) == 1 and _left(values[mixed], targets) < most]
    advice = "If that is not known when you predict, leave it out with --ignore"
    return [f"{listing(list(dict.fromkeys(names)))} alone gives the target away. {advice}"] * bool(names)


def _left(values: Doubles, targets: Doubles2) -> float:
    """The squared error when each row gets the target of the nearest value among the others, or of a straight line."""
    values = np.where(np.isnan(values), np.fmin.reduce(values, initial=0) - 1, values)
    by_neighbour = np.square(np.diff(targets.take(np.argsort(values), axis=0), axis=0))
    centred = values - values.mean()
    by_line = np.square(targets).sum() - np.square(centred @ targets).sum() / (centred @ centred or 1)
    return min(float(by_neighbour.sum()) / 2, by_line)
