"""Pictures of how a model's predictions compare with the targets of some rows."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from sgdcli.errors import DataError, UsageError
from sgdcli.kernels.arrays import Doubles, Doubles2
from sgdcli.metrics.classification import ClassificationMetrics
from sgdcli.metrics.errors import bands
from sgdcli.metrics.ranking import Ranking
from sgdcli.metrics.sketch import run_starts
from sgdcli.model.evaluate import Evaluation
from sgdcli.model.labelled import Labelled, LabelledInput
from sgdcli.model.linear import LinearModel
from sgdcli.plot.panels import Chart, Confusion, Panel, Picture, Series
from sgdcli.progress import Progress
from sgdcli.read.arrays import doubles_of
from sgdcli.read.batch import Kind
from sgdcli.read.inputs import Inputs
from sgdcli.settings.output import Deciding
from sgdcli.wording import counted, shortened

Report = dict[str, Any]
MOST_POINTS = 2000
MOST_SAMPLED = 200_000  # rows, which give a band's mean to about 1% of the targets' spread
MOST_CURVES = 6
MOST_CONFUSED = 12  # in a confusion matrix


class Fit:
    """A model's metrics on an input and, of a regression, an even sample of the rows."""

    def __init__(self, model: LinearModel, inputs: Inputs, options: Deciding, progress: Progress) -> None:
        self.model, self._sample = model, Reservoir(4)
        requests = model.design.requests()
        self._lone = requests if [kind for _, kind in requests] == [Kind.NUMBER] and not model.classes else []
        with LabelledInput(model, inputs, options) as rows:
            evaluation = Evaluation(rows, options.threshold)
            evaluation.read(progress, self._keep, self._lone)
        rows.need_rows()
        self.report, self.label, self._metrics = evaluation.report(), rows.source.label, evaluation.scorecard.metrics
        if not model.classes:
            self.report["bands"] = bands(*self._sample.rows.T[1:])

    def _keep(self, batch: Labelled) -> None:
        """[x, predicted, actual, weight] for each row. Without a lone feature, x is the prediction."""
        if not self.model.classes:
            predicted = self.model.link.inverse(batch.scores[0])
            x = doubles_of(batch.more[0]) if self._lone else predicted
            weights = np.ones(len(x)) if batch.weights is None else batch.weights
            self._sample.add(np.column_stack([x, predicted, batch.targets, weights]))

    def picture(self, panels: list[Panel]) -> Picture:
        return Picture(panels, self.report["notes"], self.report["warnings"])

    def rankings(self) -> Iterator[tuple[str, Ranking]]:
        """Of the second of two classes, or of the commonest few."""
        names, metrics = self.model.target.names, self._metrics
        assert isinstance(metrics, ClassificationMetrics)
        for number in [1] if len(names) == 2 else _commonest(self.report, MOST_CURVES):
            if (ranking := metrics.ranking(number)).has_both:
                yield shortened(names[number], 16), ranking

    def curves_title(self, title: str) -> str:
        return title + f" of the {MOST_CURVES} commonest classes" * (len(self.model.classes) > MOST_CURVES)

    def regression(self) -> Chart:
        """Counts take few values, so their points would only lie in lines."""
        target, rows = shortened(self.model.target.name, 30), self._sample.rows
        actual = np.sort(rows[:, 2])
        is_count = not (actual % 1).any() and len(run_starts(actual[: -len(actual) // 100])) <= 30 < len(actual) / 10
        if is_count or (self.model.settings.loss_info.logarithmic and not self._lone):
            return bands_chart(self.report, target)
        rows = rows[~np.isnan(rows[:, 0])]
        draws = np.random.default_rng(0).exponential(size=len(rows)) / rows[:, 3]  # a row's chance follows its weight
        rows = rows[draws.argsort()[:MOST_POINTS]]
        x, predicted, actual, _ = rows[rows[:, 0].argsort()].T
        shown = f"{len(x):,} of " * (self.report["rows"] > len(x)) + counted(self.report["rows"], "row")
        if not len(x):
            raise DataError(f"there is nothing to plot: {self.label} has only gaps to predict from")
        if self._lone:
            series = [Series("rows", x, actual, "points"), Series("fitted", x, predicted)]
            return Chart(f"The fit to {shown}", shortened(self._lone[0][0], 30), target, series)
        series = [_diagonal("perfect", actual), Series("rows", actual, predicted, "points")]
        return Chart(f"Predicted against actual, {shown}", f"actual {target}", "predicted", series)


def fit(model: LinearModel, inputs: Inputs, options: Deciding, progress: Progress) -> Picture:
    found = Fit(model, inputs, options, progress)
    if not model.classes:
        return found.picture([found.regression()])
    curves = []
    for name, ranking in found.rankings():
        x, y = ranking.false_alarms / ranking.false_alarms[-1], ranking.hits / ranking.hits[-1]
        some = _along(x + y)
        curves.append(Series(f"{name}, AUC {ranking.areas()[0]:.3f}", x[some], y[some]))
    series = [_diagonal("chance", np.array([0.0, 1.0])), *curves]
    roc = Chart(found.curves_title("ROC"), "false positive rate", "true positive rate", series)
    return found.picture([*[roc] * bool(curves), confusion(found.report)])


def precision_recall(model: LinearModel, inputs: Inputs, options: Deciding, progress: Progress) -> Picture:
    if not model.classes:
        raise UsageError("plot pr needs a model of classes. For a number, use plot fit.")
    found, series = Fit(model, inputs, options, progress), []
    for name, ranking in found.rankings():
        recall, precision = ranking.hits[1:] / ranking.hits[-1], ranking.precisions()
        some = _along(np.cumsum(np.abs(np.diff(precision, prepend=precision[0]))) + recall)
        series.append(Series(f"{name}, average precision {ranking.areas()[1]:.3f}", recall[some], precision[some]))
    if not series:
        raise DataError(f"there is nothing to plot: all rows of {found.label} are of one class")
    if len(model.classes) == 2:
        report = found.report
        series.insert(0, Series("chance", np.array([0.0, 1.0]), np.full(2, report["mean_target"]), "guide"))
        if report["recall"]:
            series.append(
                Series("as predicted", np.array([report["recall"]]), np.array([report["precision"]]), "points")
            )
    return found.picture([Chart(found.curves_title("Precision and recall"), "recall", "precision", series)])


def calibration(model: LinearModel, inputs: Inputs, options: Deciding, progress: Progress) -> Picture:
    if model.classes:
        model.need_probabilities("plot calibration")
    found = Fit(model, inputs, options, progress)
    if not model.classes:
        return found.picture([bands_chart(found.report, shortened(model.target.name, 30))])
    if len(model.classes) == 2:
        tables = {shortened(model.target.names[1], 16): found.report["calibration"]}
    else:  # each class is ranked by its probability
        tables = {
            name: ranking.calibration(lambda chances: chances, is_rare=True) for name, ranking in found.rankings()
        }
    if not tables:
        raise DataError(f"there is nothing to plot: all rows of {found.label} are of one class")
    return found.picture([replace(calibration_chart(tables), title=found.curves_title("Calibration"))])


PICTURES: dict[str, Callable[[LinearModel, Inputs, Deciding, Progress], Picture]] = {
    "fit": fit,
    "pr": precision_recall,
    "calibration": calibration,
}


def calibration_chart(tables: dict[str, list[Report]]) -> Chart:
    series = [Series(name, *_columns(table, "predicted", "actual"), style="marked") for name, table in tables.items()]
    ends = np.concatenate([[0], *(each.x for each in series), *(each.y for each in series)])
    series.insert(0, _diagonal("perfect", ends))
    return Chart("Calibration", "predicted probability", "actual share", series, "shares", "shares")


def bands_chart(report: Report, target: str) -> Chart:
    table = report["bands"]
    predicted, actual = _columns(table, "predicted", "actual")
    low, high = (Series("8 in 10 rows", predicted, edge) for edge in _columns(table, "low", "high"))
    series = [_diagonal("perfect", predicted), Series("mean of the band", predicted, actual, "marked")]
    title = f"Actual against expected, in {counted(len(table), 'band')}"
    return Chart(title, f"expected {target}", f"actual {target}", series, band=(low, high))


def confusion(report: Report) -> Confusion:
    names, shown = list(report["per_class"]), _commonest(report, MOST_CONFUSED)
    title = f"Accuracy {report['accuracy']:.1%} on {counted(report['rows'], 'row')}"
    title += f" ({MOST_CONFUSED} classes shown)" * (len(names) > MOST_CONFUSED)
    counts = [[report["confusion"][actual][predicted] for predicted in shown] for actual in shown]
    return Confusion(title, [shortened(names[each], 16) for each in shown], counts)


def _commonest(report: Report, most: int) -> list[int]:
    rows = np.array([own["rows"] for own in report["per_class"].values()])
    return sorted(np.argsort(-rows, kind="stable")[:most].tolist())


def _columns(table: list[Report], first: str, second: str) -> tuple[Doubles, Doubles]:
    return np.array([row[first] for row in table]), np.array([row[second] for row in table])


def _diagonal(name: str, values: Doubles) -> Series:
    ends = np.array([values.min(), values.max()])
    return Series(name, ends, ends, "guide")


def _along(distances: Doubles) -> np.ndarray:
    """Some of a curve's points, spread evenly over its length."""
    places = np.searchsorted(distances, np.linspace(0, distances[-1], MOST_POINTS))
    return places[run_starts(places)]


class Reservoir:
    """An even sample of any number of rows: each draws a random key, and the lowest keys stay."""

    def __init__(self, width: int) -> None:
        self.rows, self._keys = np.empty((0, width)), np.empty(0)
        self._random, self._highest = np.random.default_rng(0), 1.0

    def add(self, rows: Doubles2) -> None:
        keys = self._random.random(len(rows))
        may_stay = keys < self._highest
        self.rows, self._keys = np.vstack([self.rows, rows[may_stay]]), np.append(self._keys, keys[may_stay])
        if len(self._keys) > MOST_SAMPLED:
            self._highest = np.partition(self._keys, MOST_SAMPLED)[MOST_SAMPLED]
            self.rows, self._keys = self.rows[self._keys < self._highest], self._keys[self._keys < self._highest]
