"""A model's features, ranked by how far each moves the scores of typical rows."""

from typing import NamedTuple

import numpy as np

from sgdcli.kernels.arrays import Doubles, Ints
from sgdcli.model.effects import effects_of
from sgdcli.model.linear import LinearModel
from sgdcli.wording import counted, shortened


class Feature(NamedTuple):
    name: str
    label: str | None  # of many classes, the one whose score it moves most
    weight: float | None  # in the column's own units; None if it is a whole term, with many
    influence: float  # the standard deviation of what it adds to that score


def ranked(model: LinearModel) -> tuple[Ints, Doubles]:
    """Every feature but the intercept, most influential first; and the influence of each, unsorted."""
    influences = np.abs(model.scorer.coef).max(axis=0) * model.design.gathered(lambda term: term.spreads(), 0.0)
    return 1 + np.argsort(-influences[1:], kind="stable"), influences


def top_features(model: LinearModel, count: int) -> list[Feature]:
    """Those with no influence are left out. A number with bins or a curve, and a cross of grids, each come once."""
    labels = model.target.names if model.target.outputs > 1 else [None]
    order, influences = ranked(model)
    found, influences[list(model.design.offsets)] = [], 0
    for effect in effects_of(model):
        if effect.is_indivisible:
            name = f"{effect.term.name} ({effect.kind})"
            found.append(Feature(name, labels[effect.spreads.argmax()], None, effect.importance))
            for part in (effect, *effect.bends):
                influences[part.span] = 0
    top = order[influences[order] > 0][:count]
    outputs = np.abs(model.weights[:, top]).argmax(axis=0)
    found += [
        Feature(name, labels[output], model.scorer.coef[output, place], influences[place])
        for name, output, place in zip(model.design.feature_names(top), outputs, top, strict=True)
    ]
    return sorted((each for each in found if each.influence), key=lambda each: -each.influence)[:count]


def top_heading(model: LinearModel, shown: int) -> str:
    features = model.design.features - 1
    return (f"The top {shown:,} of " if shown < features else "") + f"{counted(features, 'feature')}, by influence"


def score_meaning(model: LinearModel) -> str:
    if model.target.outputs > 1:
        return "the score of its class"
    if model.classes:
        return f"the score of {shortened(model.target.names[1])}"
    return ("log " if model.settings.loss_info.logarithmic else "") + shortened(model.target.name)
