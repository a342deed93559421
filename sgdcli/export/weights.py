"""Every weight of a model, as a table."""

import numpy as np

from sgdcli.model.influence import ranked
from sgdcli.model.linear import LinearModel
from sgdcli.read import arrays
from sgdcli.system import atomic
from sgdcli.wording import printable
from sgdcli.write import TableWriter, inert

ROWS_AT_ONCE = 1 << 16


def write_weights(model: LinearModel, path: str) -> None:
    """The intercept, then every feature, most influential first."""
    factor = [] if model.factors is None else ["factor"]
    writer = TableWriter(["feature", *map(printable, model.score_names("weight")), "influence", *factor], path)
    order, influences = ranked(model)
    order = np.append(0, order)
    names = model.design.feature_names(order)
    if writer.format in ("csv", "tsv"):
        names = [inert(name) for name in names]
    figures = [*np.column_stack([model.intercept, model.coef]).take(order, axis=1), influences[order]]
    figures += [model.link.inverse(figures[0])] if factor else []
    columns = [arrays.strings(names), *map(arrays.from_numpy, figures)]
    starts = range(0, len(order), ROWS_AT_ONCE)
    rendered = (writer.render([column.slice(start, ROWS_AT_ONCE) for column in columns]) for start in starts)
    with atomic.replacing(path, durable=False) as file:
        writer.write_all(rendered, file, [])
