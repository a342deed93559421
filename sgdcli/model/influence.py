"""A model's features, ranked by how far each moves the scores of typical rows."""

from typing import NamedTuple

import numpy as np

from sgdcli.kernels.arrays import Doubles, Ints
from sgdcli.model.linear import LinearModel
from sgdcli.wording import counted, shortened


class Feature(NamedTuple):
    name: str
    label: str | None  # of many classes, the one whose score it moves most
    weight: float  # in the column's own units
    influence: float  # the standard deviation of what it adds to that score


def ranked(model: LinearModel) -> tuple[Ints, Doubles]:
    """Every feature but the intercept, most influential first; and the influence of each, unsorted."""
    influences = np.abs(model.scorer.coef).max(axis=0) * model.design.gathered(lambda term: term.spreads(), 0.0)
    return 1 + np.argsort(-influences[1:], kind="stable"), influences


def top_features(model: LinearModel, count: int) -> list[Feature]:
    """Those with no influence are left out."""
    order, influences = ranked(model)
    top = order[:count][influences[order[:count]] > 0]
    outputs, labels = np.abs(model.weights[:, top]).argmax(axis=0), model.target.names
    return [
        Feature(name, labels[output] if len(labels) > 2 else None, model.scorer.coef[output, place], influences[place])
        for name, output, place in zip(model.design.feature_names(top), outputs, top, strict=True)
    ]


def top_heading(model: LinearModel, shown: int) -> str:
    features = model.design.features - 1
    return (f"The top {shown:,} of " if shown < features else "") + f"{counted(features, 'feature')}, by influence"


def score_meaning(model: LinearModel) -> str:
    if model.target.outputs > 1:
        return "the score of its class"
    if model.classes:
        return f"the score of {shortened(model.target.names[1])}"
    return ("log " if model.settings.loss_info.logarithmic else "") + shortened(model.target.name)
