"""`sgd inspect`"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sgdcli.cli.options import json_option, model_option, output_option, verb
from sgdcli.cli.terminal import Terminal
from sgdcli.model.summary import describe
from sgdcli.system import atomic
from sgdcli.wording import counted, figure, shortened, table

if TYPE_CHECKING:
    from sgdcli.model.model import Model

SHOWN_EPOCHS = 8


@verb("inspect")
@model_option
@output_option("Write every weight to this CSV or Parquet file.")
@click.option("--top", default=20, metavar="N", type=click.IntRange(0), help="Terms and features to show. Default: 20.")
@json_option
def command(terminal: Terminal, flags: dict[str, Any], model: str, output: str | None, top: int, as_json: bool) -> None:
    """Show a model's settings, terms, weights and history.

    Terms and features are ranked by how far each moves the score of a typical training row.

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
        terminal.json(loaded.inspect())
    elif not output:
        terminal.result([*describe(loaded), *_terms(loaded, top), *_features(loaded, top), "", *_history(loaded)])


def _terms(model: "Model", top: int) -> list[str]:
    terms = model.terms
    rows = [[shortened(term["name"]), term["kind"], figure(term["importance"])] for term in terms[:top]]
    heading = f"The top {top:,} of " * (top < len(terms)) + f"{counted(len(terms), 'term')}, by importance."
    return ["", heading, *table([["term", "kind", "importance"], *rows], left=2)] if rows else []


def _features(model: "Model", top: int) -> list[str]:
    import numpy as np

    from sgdcli.model.influence import score_meaning, top_features, top_heading

    if not top:
        return []
    features, many, as_factors = top_features(model, top), model.target.outputs > 1, model.factors is not None

    def sizes(weight: float | None) -> list[str]:
        factor = "-" if weight is None else f"{model.link.inverse(np.float64(weight)):.6g}"
        return [figure(weight), *[factor] * as_factors]

    rows = [["feature", *["class"] * many, "weight", *["factor"] * as_factors, "influence"]]
    for name, label, weight, influence in features:
        rows.append([shortened(name), *[shortened(str(label), 20)] * many, *sizes(weight), figure(influence)])
    if not many:
        rows.append(["(intercept)", *sizes(model.intercept[0]), ""])
    meaning = f"A positive weight raises {score_meaning(model)}."
    meaning += " One more of a feature multiplies the prediction by its factor." * as_factors
    return ["", f"{top_heading(model, len(features))}.", meaning, *table(rows, left=1 + many)]


def _history(model: "Model") -> list[str]:
    """The first and the last epochs."""
    names = ["loss", "objective"]
    if any(epoch.val_loss is not None for epoch in model.history):
        names += ["val_loss", "val_score"]
    rows = [[f"{epoch.epoch:,}", *(figure(getattr(epoch, name)) for name in names)] for epoch in model.history]
    if len(rows) > SHOWN_EPOCHS + 1:
        rows[SHOWN_EPOCHS // 2 : -SHOWN_EPOCHS // 2] = [["...", *[""] * len(names)]]
    return table([["epoch", *names], *rows], left=0)
