"""`sgd inspect`"""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sgdcli.cli.options import json_option, model_option, output_option, verb
from sgdcli.cli.summary import describe
from sgdcli.cli.terminal import Terminal, figure, table
from sgdcli.system import atomic
from sgdcli.wording import counted, shortened

if TYPE_CHECKING:
    from sgdcli.model.model import Model

SHOWN_EPOCHS = 8
TOP = 20
top_option = click.option(
    "--top", default=TOP, metavar="N", type=click.IntRange(0), help=f"Features to show. Default: {TOP}."
)


@verb("inspect")
@model_option
@output_option("Write every weight to this CSV or Parquet file.")
@top_option
@json_option
def command(terminal: Terminal, flags: dict[str, Any], model: str, output: str | None, top: int, as_json: bool) -> None:
    """Show a model's settings, columns, history and weights.

    Features are ranked by influence: how far each moves the score of a typical training row.

    \b
      sgd inspect -m churn.sgd --top 50
      sgd inspect -o weights.csv
    """
    output = "/dev/stdout" if output == "-" else output
    atomic.refuse_overwriting([Path(output)] if output else [], [model])
    from sgdcli.export.weights import write_weights
    from sgdcli.model.model import Model

    loaded = Model.load(model)
    if output:
        write_weights(loaded, output)
        if not atomic.is_stream(Path(output)):
            terminal.note([f"Wrote the weights of {counted(loaded.design.features - 1, 'feature')} to {output}"])
    if as_json:
        terminal.json(_everything(loaded))
    elif not output:
        terminal.result([*describe(loaded), *_features(loaded, top), "", *_history(loaded)])


def _features(model: "Model", top: int) -> list[str]:
    from sgdcli.model.influence import score_meaning, top_features, top_heading

    if not top:
        return []
    features, many = top_features(model, top), model.target.outputs > 1
    rows = [["feature", *["class"] * many, "weight", "influence"]]
    for name, label, weight, influence in features:
        rows.append([shortened(name), *[shortened(str(label), 20)] * many, figure(weight), figure(influence)])
    if not many:
        rows.append(["(intercept)", figure(model.intercept[0]), ""])
    heading = [f"{top_heading(model, len(features))}.", f"A positive weight raises {score_meaning(model)}."]
    return ["", *heading, *table(rows, left=1 + many)]


def _history(model: "Model") -> list[str]:
    """The first and the last epochs."""
    names = ["loss", "objective"]
    if any(epoch.val_loss is not None for epoch in model.history):
        names += ["val_loss", "val_score"]
    rows = [[f"{epoch.epoch:,}", *(figure(getattr(epoch, name)) for name in names)] for epoch in model.history]
    if len(rows) > SHOWN_EPOCHS + 1:
        rows[SHOWN_EPOCHS // 2 : -SHOWN_EPOCHS // 2] = [["...", *[""] * len(names)]]
    return table([["epoch", *names], *rows], left=0)


def _everything(model: "Model") -> dict[str, Any]:
    return {
        "task": model.settings.task,
        "target": model.target.name,
        "classes": model.classes,
        "features": model.features,
        "coef": model.coef.tolist(),
        "intercept": model.intercept.tolist(),
        "epochs": model.history[-1].epoch,
        "updates": model.updates,
        "settings": model.saved_settings(),
        "left_out": model.design.left_out,
        "outcome": asdict(model.outcome),
        "history": [asdict(epoch) for epoch in model.history],
    }
