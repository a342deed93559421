"""`sgd tune`"""

import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from sgdcli.cli.options import inputs_argument, json_option, only, output_option, piped_input, verb
from sgdcli.cli.terminal import Terminal
from sgdcli.errors import UsageError
from sgdcli.model.summary import describe
from sgdcli.settings.grid import candidates, parse_grid
from sgdcli.settings.job import Writing
from sgdcli.settings.training import Settings
from sgdcli.wording import table


@verb("tune", Settings, Writing)
@inputs_argument
@click.option("--grid", multiple=True, metavar="NAME=V1,V2", help="Values of a flag to try. Repeat it for more flags.")
@output_option("The model to write. Default: model.sgd.", "model.sgd")
@json_option
def command(
    terminal: Terminal,
    flags: dict[str, Any],
    inputs: tuple[str, ...],
    grid: tuple[str, ...],
    output: str,
    as_json: bool,
) -> None:
    """Cross-validate a grid of train's flags, then fit the best on all rows.

    Candidates are ranked by their held-out loss. If their losses differ, they are ranked by error rate or RMSE.

    \b
      sgd tune data.csv --grid alpha=1e-5,1e-4,1e-3 --grid loss=hinge,log_loss
    """
    if not grid:
        raise UsageError("name the values to try, such as --grid alpha=1e-5,1e-4,1e-3")
    # `--grid a=1,2 b=3,4` leaves the second axis among the inputs.
    axes = [
        name
        for name in inputs
        if name.partition("=")[0].replace("-", "_") in Settings.declared() and not Path(name).exists()
    ]
    inputs = tuple(name for name in inputs if name not in axes) or piped_input()
    flags.setdefault("folds", 5)
    everyone, job = candidates(only(Settings, flags), parse_grid([*grid, *axes])), Writing(**only(Writing, flags))
    from sgdcli.jobs.tune import tune_into

    folds = int(everyone[0].settings.folds or 0)
    tuned = tune_into(Path(output), inputs, everyone, folds, job, terminal)
    if as_json:
        results = [asdict(result) for result in tuned.results]
        about = {"metric": tuned.metric, "folds": folds, "model": output, "warnings": tuned.model.outcome.warnings}
        terminal.json({"best": results[0]["settings"], "results": results, **about})
    else:
        names = list(dict.fromkeys(name for candidate in everyone for name in candidate.varied))
        rows = [["rank", *(name.replace("_", "-") for name in names), tuned.metric, "std"]]
        for rank, result in enumerate(tuned.results, start=1):
            mean = "diverged" if math.isinf(result.mean) else f"{result.mean:.6g}"
            varied = [str(result.settings.get(name, "-")).lower() for name in names]
            rows.append([str(rank), *varied, mean, f"{result.std:.3g}".replace("nan", "-")])
        terminal.result(table(rows, left=1 + len(names)))
    terminal.note(["", *describe(tuned.model), f"Wrote {output}"])
    terminal.warn(tuned.model.outcome.warnings)
