"""`sgd plot`"""

import shutil
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from sgdcli.cli.inspect import TOP, top_option
from sgdcli.cli.options import inputs_argument, model_option, output_option, piped_input, verb
from sgdcli.cli.terminal import Terminal, colour
from sgdcli.errors import SgdError, UsageError
from sgdcli.settings.flag import flag_name
from sgdcli.settings.output import Deciding
from sgdcli.system import atomic
from sgdcli.wording import quoted

OF_MODEL, OF_ROWS = ("weights", "loss"), ("fit", "pr", "calibration")


@verb("plot", Deciding)
@click.argument("kind", type=click.Choice([*OF_MODEL, *OF_ROWS]), metavar="KIND")
@inputs_argument
@model_option
@output_option("Write a .png or .svg file instead. Needs the plot extra.")
@top_option
def command(
    terminal: Terminal,
    flags: dict[str, Any],
    kind: str,
    inputs: tuple[str, ...],
    model: str,
    output: str | None,
    top: int,
) -> None:
    """Draw a model, or how it does on labelled rows.

    \b
    KIND is one of these. The last three read INPUT.
      weights      the most influential features
      loss         training and validation loss, by epoch
      fit          ROC and confusion matrix, or predicted against actual
      pr           precision against recall
      calibration  what happened against what was predicted, in bands

    \b
      sgd plot loss
      sgd plot fit test.csv -o fit.png
    """
    options = Deciding(**flags)
    # A config file may well hold flags for reading, which the other commands need.
    typed = [
        name for name in flags if click.get_current_context().get_parameter_source(name) is ParameterSource.COMMANDLINE
    ]
    if kind in OF_ROWS:
        inputs = inputs or piped_input()
    elif inputs or typed:
        extra = "INPUT" if inputs else flag_name(typed[0])
        raise UsageError(f"plot {kind} reads only the model (-m), so it takes no {extra}")
    if kind != "weights" and top != TOP:
        raise UsageError("--top needs plot weights")
    if output:
        _check_image(Path(output))
        atomic.refuse_overwriting([Path(output)], [*inputs, model])
    from sgdcli.model.model import Model
    from sgdcli.plot import fit, pictures

    loaded = Model.load(model, options.cores)
    if kind in OF_ROWS:
        picture = fit.PICTURES[kind](loaded, inputs, options, terminal)
    else:
        picture = pictures.loss(loaded) if kind == "loss" else pictures.weights(loaded, max(top, 1))
    terminal.note(picture.notes)
    if output:
        from sgdcli.plot.image import save

        save(picture.panels, Path(output))
        terminal.note([f"Wrote {output}"])
    else:
        from sgdcli.cli.draw import drawn

        columns, lines = shutil.get_terminal_size()
        width, height = min(max(columns - 1, 30), 100), min(max(lines - 6 * len(picture.panels), 12), 22)
        click.echo("\n\n".join(drawn(panel, width, height) for panel in picture.panels), color=colour())
    terminal.warn(picture.warnings)


def _check_image(path: Path) -> None:
    """Before any row is read."""
    if path.suffix.lower() not in (".png", ".svg"):
        raise UsageError(f"-o takes a .png or .svg file, not {quoted(path)}")
    if not find_spec("matplotlib"):
        raise SgdError(
            "-o needs the plot extra. Run pip install '.[plot]' in sgd's checkout, or pip install matplotlib."
        )
