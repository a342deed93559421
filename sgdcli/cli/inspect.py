"""`sgd inspect`"""

from dataclasses import asdict
from typing import Any

import click

from sgdcli.cli.options import json_option, model_option, output_option, verb
from sgdcli.cli.summary import describe
from sgdcli.cli.terminal import Terminal


@verb("inspect")
@model_option
@output_option("Write every weight to this CSV or Parquet file.")
@click.option("--top", default=20, metavar="N", type=click.IntRange(0), help="Features to show. Default: 20.")
@json_option
def command(terminal: Terminal, flags: dict[str, Any], model: str, output: str | None, top: int, as_json: bool) -> None:
    """Show a model's settings, columns, history and weights.

    \b
      sgd inspect -m churn.sgd
      sgd inspect -o weights.csv
    """
    from sgdcli.model.model import Model

    loaded = Model.load(model)
    if as_json:
        terminal.json(
            {
                "task": loaded.settings.task,
                "target": loaded.target.name,
                "classes": loaded.classes,
                "features": loaded.features,
                "coef": loaded.coef.tolist(),
                "intercept": loaded.intercept.tolist(),
                "epochs": loaded.history[-1].epoch,
                "updates": loaded.updates,
                "settings": loaded.saved_settings(),
                "left_out": loaded.encoder.left_out,
                "outcome": asdict(loaded.outcome),
                "history": [asdict(epoch) for epoch in loaded.history],
            }
        )
    else:
        terminal.result(describe(loaded))
