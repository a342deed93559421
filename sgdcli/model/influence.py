"""A model's features, ranked by how far each moves the scores of typical rows."""

from typing import NamedTuple

import numpy as np

from sgdcli import atomic
from sgdcli.errors import counted, printable
from sgdcli.kernels.arrays import Doubles, Ints
from sgdcli.model.model import Model
from sgdcli.read import arrays
from sgdcli.write import TableWriter

ROWS_AT_ONCE = 1 << 16


class Feature(NamedTuple):
    name: str
    label: str | None  # of many classes, the one whose score it moves most
    weight: float  # in the column's own units
    influence: float  # the standard deviation of what it adds to that score


def _ranked(model: Model) -> tuple[Ints, Doubles]:
    """Every feature but the intercept, most influential first; and the influence of each, unsorted."""
    influences = np.abs(model.weights).max(axis=0) * model.encoder.spreads() * (model.encoder.factors() != 0)
    return 1 + np.argsort(-influences[1:], kind="stable"), influences


def top_features(model: Model, count: int) -> list[Feature]:
    """Those with no influence are left out."""
    order, influences = _ranked(model)
    top = order[:count][influences[order[:count]] > 0]
    lanes, labels = np.abs(model.weights[:, top]).argmax(axis=0), model.target.names
    return [
        Feature(name, labels[lane] if len(labels) > 2 else None, model.scorer.coef[lane, place], influences[place])
        for name, lane, place in zip(model.encoder.names_at(top), lanes, top, strict=True)
    ]


def write_weights(model: Model, path: str) -> None:
    """The intercept, then every feature, most influential first."""
    writer = TableWriter(["feature", *map(printable, model.score_names("weight")), "influence"], path)
    order, influences = _ranked(model)
    order = np.append(0, order)
    names = model.encoder.names_at(order)
    if writer.format in ("csv", "tsv"):
        names = [_inert(name) for name in names]
    figures = [*np.column_stack([model.intercept, model.coef]).take(order, axis=1), influences[order]]
    columns = [arrays.strings(names), *map(arrays.from_numpy, figures)]
    starts = range(0, len(order), ROWS_AT_ONCE)
    rendered = (writer.render([column.slice(start, ROWS_AT_ONCE) for column in columns]) for start in starts)
    with atomic.replacing(path, durable=False) as file:
        writer.write_all(rendered, file, [])


def _inert(name: str) -> str:
    """So that a spreadsheet does not take it for a formula, nor a terminal for a command."""
    return "'" * name.lstrip().startswith(("=", "+", "-", "@")) + printable(name)


def shortened(name: str, width: int = 48) -> str:
    """A name that is fit to show. It loses its middle, for a category's value is at its end."""
    name = printable(name)
    return name if len(name) <= width else f"{name[: width // 2 - 1]}…{name[-(width // 2) :]}"


def top_heading(model: Model, shown: int) -> str:
    features = model.encoder.features - 1
    return f"The top {shown:,} of " * (shown < features) + f"{counted(features, 'feature')}, by influence"


def score_meaning(model: Model) -> str:
    if model.target.lanes > 1:
        return "the score of its class"
    if model.classes:
        return f"the score of {shortened(model.target.names[1])}"
    return "log " * (model.link == "exp") + shortened(model.target.name)
