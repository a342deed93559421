"""Pictures that need only the model: its loss by epoch, and its weights."""

import math

import numpy as np

from sgdcli.errors import DataError
from sgdcli.model.influence import score_meaning, top_features, top_heading
from sgdcli.model.model import Model
from sgdcli.plot.panels import Bars, Chart, Picture, Series
from sgdcli.wording import shortened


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
    lengths = [math.copysign(each.influence, each.weight) for each in features]
    title = top_heading(model, len(features))
    return Picture([Bars(title, f"weight times spread: the typical effect on {score_meaning(model)}", names, lengths)])
