"""`sgd evaluate`"""

from typing import TYPE_CHECKING, Any

from sgdcli.cli.options import inputs_argument, json_option, model_option, only, verb
from sgdcli.cli.terminal import Terminal, confusion_table
from sgdcli.settings.cluster import Clustering
from sgdcli.settings.output import Deciding, Grouping
from sgdcli.wording import amount, counted, figure, quoted, shortened, table

if TYPE_CHECKING:
    from sgdcli.model.model import Model

Report = dict[str, Any]
WHAT = {"squared_error": "half the squared error"}
WIDEST_CONFUSION = 12  # classes
PER_CLASS = ("precision", "recall", "f1", "auc", "average_precision")
PER_GROUP = ("accuracy", "auc", "rmse", "r2", "coverage", "mean_prediction", "mean_target")


@verb("evaluate", Grouping, Deciding, Clustering)
@inputs_argument
@model_option
@json_option
def command(terminal: Terminal, flags: dict[str, Any], inputs: tuple[str, ...], model: str, as_json: bool) -> None:
    """Measure a model on labelled rows, beside the best constant.

    \b
      sgd evaluate test.parquet
      sgd evaluate scored.csv --by date --json
    """
    options, grouping = Deciding(**only(Deciding, flags)), Grouping(**only(Grouping, flags))
    clustering = Clustering(**only(Clustering, flags))
    from sgdcli.model.evaluate import evaluate
    from sgdcli.model.model import Model

    loaded = Model.load(model, options.cores)
    if clustering.cluster:
        from sgdcli.cluster.score import evaluate_shards
        from sgdcli.cluster.workers import connected

        with connected(clustering, options) as workers:
            report = evaluate_shards(workers, loaded, inputs, options, terminal, grouping).report()
    else:
        report = evaluate(loaded, inputs, options, terminal, grouping).report()
    terminal.note(report["notes"])
    if as_json:
        terminal.json(report)
    else:
        terminal.result(_lines(report, loaded))
    terminal.warn(report["warnings"])


def _lines(report: Report, model: "Model") -> list[str]:
    rows, metrics = counted(report["rows"], "row"), _suited(report, model)
    if report["weight_column"]:
        rows += f", weighted by {quoted(report['weight_column'])} to {amount(report['weight'])}"
    if report["rows_skipped"]:
        rows += f"; skipped {report['rows_skipped']:,} that were bad or had no target"
    figures = [(title, figure(report[name]), figure(report["baseline"][name])) for name, title in metrics.items()]
    sections = [[rows], table([("", "model", "constant"), *figures]), _remarks(report, model)]
    if "groups" in report:
        sections.append(_groups(report, metrics))
    elif model.classes:
        sections += _class_tables(report)
    return [line for section in sections for line in ("", *section)][1:]


def _suited(report: Report, model: "Model") -> dict[str, str]:
    """The metrics that suit the loss, each once, with their titles."""
    loss, many = str(model.settings.loss), len(model.classes) > 2
    names = [name for name in report["baseline"] if report[name] is not None]
    title = WHAT.get(loss, loss) + (", summed over classes" if many and loss != "softmax" else "")
    if loss == "quantile":
        names, title = ["loss"], f"quantile {model.settings.quantile:g}"
    elif loss == "softmax" or (loss == "log_loss" and not many):
        names, title = [name for name in names if name != "log_loss"], "log_loss"
    return {name: f"loss ({title})" if name == "loss" else name for name in names}


def _remarks(report: Report, model: "Model") -> list[str]:
    """What the constant is, and how the mean prediction compares."""
    names, given = model.target.names, _given(model)
    if names:
        commonest = quoted(names[model.classes.index(report["constant"])])
        lines = [f"The constant always answers {commonest}, with the classes' shares of these rows as probabilities."]
        lines += [f"For the loss, it is the best constant score{given}."] * bool(given)
        if report.get("mean_prediction") is not None:
            means = f"{report['mean_prediction']:.2%}, and its actual share is {report['mean_target']:.2%}"
            lines.append(f"The mean probability of {quoted(names[1])} is {means}.")
        if report.get("threshold") is not None:
            lines.append(f"{quoted(names[1])} is chosen when its probability is above {report['threshold']:.4g}.")
        return lines
    constant = f"The constant is {figure(report['constant'])}{given}, the best for this loss on these rows"
    predicted, actual = figure(report["mean_prediction"]), figure(report["mean_target"])
    means = f"The mean prediction is {predicted}, and the mean target {actual}."
    if "coverage" in report:
        covered = f"{report['coverage']:.1%} of the targets are at or below their prediction"
        return [f"{constant}.", means, f"{covered}; the aim is {100 * model.settings.quantile:g}%."]
    return [f"{constant}; for rmse it is their mean, and for mae their median.", means]


def _given(model: "Model") -> str:
    """How a constant goes with the offset and the exposure."""
    settings, words = model.settings, ""
    if settings.exposure:
        words += f" for each unit of {quoted(settings.exposure)}"
    if settings.offset:
        offset = quoted(settings.offset)
        words += f" times exp({offset})" if model.link.name == "log" else f" plus {offset}"
    return words


def _class_tables(report: Report) -> list[list[str]]:
    per_class = report["per_class"]
    names, tables = list(per_class), []
    if len(names) > 2:  # of two, the second's are above
        rows = [
            [name, amount(own["rows"]), *(figure(own[key]) for key in PER_CLASS)] for name, own in per_class.items()
        ]
        tables.append(table([["class", "rows", *PER_CLASS], *rows]))
    if len(names) <= WIDEST_CONFUSION:
        tables.append(confusion_table(names, report["confusion"]))
    if report.get("calibration"):
        rows = [
            [f"{band['low']:.4g} to {band['high']:.4g}", amount(band["rows"]), *_fixed(band, "predicted", "actual")]
            for band in report["calibration"]
        ]
        tables.append(table([[f"probability of {shortened(names[1], 24)}", "rows", "predicted", "actual"], *rows]))
        keys = ("precision", "recall", "f1")
        rows = [
            [f"{own['threshold']:.4g}", f"{own['chosen']:.1%}", *_fixed(own, *keys), f"{own['lift']:.2f}"]
            for own in report["thresholds"]
            if own["recall"]
        ]
        tables += [table([["threshold", "chosen", *keys, "lift"], *rows])] if rows else []
    return tables


def _fixed(row: Report, *keys: str) -> list[str]:
    return [f"{row[key]:.4f}" for key in keys]


def _groups(report: Report, metrics: dict[str, str]) -> list[str]:
    names = [name for name in PER_GROUP if report.get(name) is not None]
    names = [name for name in names if name in metrics or name not in report["baseline"]]
    title = shortened(report["by"], 24) + (f" ({report['period']})" if report["period"] else "")
    rows = [
        [
            "(gap)" if group["value"] is None else shortened(group["value"], 32),
            f"{group['rows']:,}",
            *map(figure, (group["loss"], group["baseline"]["loss"], *(group[name] for name in names))),
        ]
        for group in report["groups"]
    ]
    return table([[title, "rows", "loss", "constant", *names], *rows])
