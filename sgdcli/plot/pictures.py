"""What each picture shows."""

import math
from dataclasses import dataclass, field

import numpy as np

from sgdcli.errors import DataError
from sgdcli.kernels.arrays import Doubles2
from sgdcli.metrics.classification import ClassificationMetrics
from sgdcli.model.evaluate import evaluate
from sgdcli.model.influence import score_meaning, top_features, top_heading
from sgdcli.model.model import Model
from sgdcli.model.seen import Seen
from sgdcli.plot.panels import Bars, Chart, Confusion, Panel, Series
from sgdcli.progress import Progress
from sgdcli.read.arrays import doubles_of
from sgdcli.read.batch import Batch, Kind, plain_notes
from sgdcli.read.inputs import Inputs
from sgdcli.settings.output import Deciding
from sgdcli.terms.target import with_target
from sgdcli.wording import counted, shortened

MOST_POINTS = 2000
MOST_CURVES = 6
MOST_CONFUSED = 12  # in a confusion matrix


@dataclass(frozen=True)
class Picture:
    panels: list[Panel]
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def loss(model: Model) -> Picture:
    series = []
    for name, figure in (("training", "loss"), ("validation", "val_loss")):
        points = np.array([(epoch.epoch, getattr(epoch, figure)) for epoch in model.history], float)
        if len(points := points[np.isfinite(points[:, 1])]):
            series.append(Series(name, points[:, 0], points[:, 1], "line" if len(points) > 1 else "points"))
    return Picture([Chart("Loss by epoch", "epoch", str(model.settings.loss), series, whole_x=True)])


def weights(model: Model, top: int) -> Picture:
    """Weights in different units cannot be compared, so a bar's length is the feature's influence."""
    if not (features := top_features(model, top)):
        raise DataError("there is nothing to plot: no feature has any influence")
    names = [shortened(each.name, 36) + (f" → {shortened(each.label, 16)}" if each.label else "") for each in features]
    lengths = [math.copysign(each.influence, each.weight) for each in features]
    title = top_heading(model, len(features))
    return Picture([Bars(title, f"weight times spread: the typical effect on {score_meaning(model)}", names, lengths)])


def fit(model: Model, inputs: Inputs, options: Deciding, progress: Progress) -> Picture:
    return (_classifier_fit if model.classes else _regression_fit)(model, inputs, options, progress)


def _classifier_fit(model: Model, inputs: Inputs, options: Deciding, progress: Progress) -> Picture:
    evaluation = evaluate(model, inputs, options, progress)
    report, metrics = evaluation.report(), evaluation.totals.metrics
    assert isinstance(metrics, ClassificationMetrics)
    names, rows = [shortened(name, 16) for name in model.target.names], metrics.confusion.sum(axis=1)
    commonest = np.argsort(-rows, kind="stable")

    curves, steps = [], np.linspace(0, 1, MOST_POINTS)
    for number in [1] if len(names) == 2 else sorted(commonest[:MOST_CURVES]):
        hits, false_alarms = metrics.curve(number)
        if hits[-1] and false_alarms[-1]:
            x, y = false_alarms / false_alarms[-1], hits / hits[-1]
            some = np.unique(np.searchsorted(x + y, 2 * steps))  # evenly along the curve
            auc = report["per_class"][model.target.names[number]]["auc"]
            curves.append(Series(f"{names[number]}, AUC {auc:.3f}", x[some], y[some]))
    title = "ROC" + (f" of the {MOST_CURVES} commonest classes" if len(names) > MOST_CURVES else "")
    roc = Chart(title, "false positive rate", "true positive rate", [Series("chance", steps, steps, "guide"), *curves])

    shown = np.sort(commonest[:MOST_CONFUSED])
    title = f"Accuracy {report['accuracy']:.1%} on {counted(report['rows'], 'row')}"
    title += f"; the {MOST_CONFUSED} commonest classes" if len(names) > MOST_CONFUSED else ""
    confusion = Confusion(title, [names[each] for each in shown], metrics.confusion[np.ix_(shown, shown)].tolist())
    return Picture([roc, confusion] if curves else [confusion], report["notes"], report["warnings"])


def _regression_fit(model: Model, inputs: Inputs, options: Deciding, progress: Progress) -> Picture:
    model.cut(options.threshold)  # which refuses a threshold
    requests, target = model.design.requests(), shortened(model.target.name, 30)
    one_number = [kind for _, kind in requests] == [Kind.NUMBER]

    def points(whole: Batch) -> tuple[Doubles2, Seen, int]:
        """[x, actual, predicted] for each row. Without a lone feature, x is the prediction."""
        batch = with_target(whole)
        scored = model.scorer.score(batch, 1)
        predicted = model.link.inverse(scored.scores[0])
        x = doubles_of(batch.columns[1]) if one_number else predicted
        table = np.column_stack([x, doubles_of(batch.columns[0]), predicted])
        return table[np.isfinite(table).all(axis=1)], scored.seen, whole.size

    sample, seen = Reservoir(3), Seen.nothing(model.design)
    with model.open(inputs, options, [model.target.name]) as source:
        progress.stage("sampling", source.size, "B")
        for table, own, size in source.batches([model.target.request, *requests], points):
            sample.add(table)
            seen.merge(own)
            progress.advance(size)
    if not sample.seen:
        raise model.target.absent(source.label)

    x, actual, predicted = sample.rows[sample.rows[:, 0].argsort()].T
    rows = (f"{len(x):,} of " if sample.seen > len(x) else "") + counted(sample.seen, "row")
    if one_number:
        series = [Series("rows", x, actual, "points"), Series("fitted", x, predicted)]
        chart = Chart(f"The fit to {rows}", shortened(requests[0][0], 30), target, series)
    else:
        ends = np.array([actual.min(), actual.max()])
        series = [Series("perfect", ends, ends, "guide"), Series("rows", actual, predicted, "points")]
        chart = Chart(f"Predicted against actual, {rows}", f"actual {target}", "predicted", series)
    seen.notes = source.notes
    return Picture([chart], plain_notes(seen.notes), seen.warnings(model.design))


class Reservoir:
    """An even sample of any number of rows: each draws a random key, and the lowest keys stay."""

    def __init__(self, width: int) -> None:
        self.rows, self.seen = np.empty((0, width)), 0
        self._keys, self._random = np.empty(0), np.random.default_rng(0)

    def add(self, rows: Doubles2) -> None:
        keys = self._random.random(len(rows))
        may_stay = keys < (self._keys[-1] if len(self._keys) == MOST_POINTS else 1)
        keys = np.append(self._keys, keys[may_stay])
        lowest = keys.argsort()[:MOST_POINTS]
        self.rows, self._keys = np.vstack([self.rows, rows[may_stay]])[lowest], keys[lowest]
        self.seen += len(rows)
