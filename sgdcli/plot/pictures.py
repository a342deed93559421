"""Each kind of picture by its name, and those that need only the model."""

import math

import numpy as np

from sgdcli.errors import DataError, UsageError
from sgdcli.model.effects import effects_of
from sgdcli.model.influence import score_meaning, top_features, top_heading
from sgdcli.model.model import Model
from sgdcli.plot.effects import EffectPanels, score_scale
from sgdcli.plot.fit import PICTURES
from sgdcli.plot.panels import Bars, Chart, Picture, Series
from sgdcli.progress import Progress
from sgdcli.read.inputs import Inputs
from sgdcli.settings.output import OF_MODEL, OF_ROWS, Deciding
from sgdcli.wording import counted, listing, quoted, shortened

TOP_FEATURES, TOP_TERMS = 20, 6
MOST_TERMS = 60  # in one picture


def picture(
    model: Model, kind: str, inputs: Inputs | None, options: Deciding, progress: Progress, top: int | None = None
) -> Picture:
    """`top` is how many terms or features to show."""
    if kind not in (*OF_MODEL, *OF_ROWS):
        raise UsageError(f"the kinds of plot are {listing([*OF_MODEL, *OF_ROWS])}, not {quoted(kind)}")
    if (inputs is None) == (kind in OF_ROWS):
        raise UsageError(f"plot {kind} " + ("needs labelled rows" if inputs is None else "takes no rows"))
    if inputs is not None:
        return PICTURES[kind](model, inputs, options, progress)
    if kind == "loss":
        return loss(model)
    return effects(model, top or TOP_TERMS) if kind == "effects" else weights(model, top or TOP_FEATURES)


def loss(model: Model) -> Picture:
    series = []
    for name, figure in (("training", "loss"), ("validation", "val_loss")):
        points = np.array([(epoch.epoch, getattr(epoch, figure)) for epoch in model.history], float)
        if len(points := points[np.isfinite(points[:, 1])]):
            series.append(Series(name, points[:, 0], points[:, 1], "line" if len(points) > 1 else "points"))
    return Picture([Chart("Loss by epoch", "epoch", str(model.settings.loss), series, "counts")])


def weights(model: Model, top: int) -> Picture:
    """Weights in different units cannot be compared, so a bar's length is the feature's influence."""
    if not (features := top_features(model, top)):
        raise DataError("there is nothing to plot: no feature has any influence")
    names = [shortened(each.name, 36) + (f" → {shortened(each.label, 16)}" if each.label else "") for each in features]
    lengths = [math.copysign(each.influence, each.weight or 1) for each in features]
    unsigned = frozenset(place for place, each in enumerate(features) if each.weight is None)
    measure = f"weight times spread: the typical effect on {score_meaning(model)}"
    return Picture([Bars(top_heading(model, len(features)), measure, names, lengths, unsigned)])


def effects(model: Model, top: int) -> Picture:
    if top > MOST_TERMS:
        raise UsageError(f"plot effects draws at most --top {MOST_TERMS} terms")
    if not (found := [effect for effect in effects_of(model) if effect.importance]):
        raise DataError("there is nothing to plot: no term has any effect")
    notes = [f"These are the {top} most important of {counted(len(found), 'term')}. --top shows more."]
    return Picture([*map(EffectPanels(model, score_scale(model)).of, found[:top])], notes * (len(found) > top))
