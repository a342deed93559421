"""`sgd evaluate`"""

from typing import Any

from sgdcli.cli.options import inputs_argument, json_option, model_option, only, verb
from sgdcli.cli.terminal import Terminal, confusion_table, figure, table
from sgdcli.settings.cluster import Clustering
from sgdcli.settings.output import Deciding

WHAT = {"squared_error": "half the squared error"}
WIDEST_CONFUSION = 12  # classes


@verb("evaluate", Deciding, Clustering)
@inputs_argument
@model_option
@json_option
def command(terminal: Terminal, flags: dict[str, Any], inputs: tuple[str, ...], model: str, as_json: bool) -> None:
    """Measure a model on labelled rows, beside the best constant.

    \b
      sgd evaluate test.parquet
      sgd evaluate test.csv --threshold 0.3 --json
    """
    options, clustering = Deciding(**only(Deciding, flags)), Clustering(**only(Clustering, flags))
    from sgdcli.model.evaluate import evaluate
    from sgdcli.model.model import Model

    loaded = Model.load(model, options.cores)
    if clustering.cluster:
        from sgdcli.cluster.score import evaluate_shards
        from sgdcli.cluster.workers import connected

        with connected(clustering, options) as workers:
            report = evaluate_shards(workers, loaded, inputs, options, terminal).report()
    else:
        report = evaluate(loaded, inputs, options, terminal).report()
    terminal.note(report["notes"])
    if as_json:
        terminal.json(report)
    else:
        terminal.result(_lines(report, str(loaded.settings.loss)))
    terminal.warn(report["warnings"])


def _lines(report: dict[str, Any], loss: str) -> list[str]:
    skipped = f"; skipped {report['rows_skipped']:,} that were bad or had no target" if report["rows_skipped"] else ""
    summed = ", summed over classes" if len(report.get("classes", ())) > 2 and loss != "softmax" else ""
    rows = [("", "model", "constant")]
    for name, constant in report["baseline"].items():
        if report[name] is not None:
            title = f"loss ({WHAT.get(loss, loss)}{summed})" if name == "loss" else name
            rows.append((title, figure(report[name]), figure(constant)))
    lines = [f"{report['rows']:,} rows{skipped}", "", *table(rows)]
    if per_class := report.get("per_class"):
        names = list(per_class)
        heading = ["class", *per_class[names[0]]]
        figures = [[name, f"{row['rows']:,}", *map(figure, list(row.values())[1:])] for name, row in per_class.items()]
        lines += ["", *table([heading, *figures])]
        if len(names) <= WIDEST_CONFUSION:
            lines += ["", *confusion_table(names, report["confusion"])]
    return lines
