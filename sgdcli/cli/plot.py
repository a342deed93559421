"""`sgd plot`"""

import shutil
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from sgdcli.cli.options import inputs_argument, model_option, output_option, piped_input, verb
from sgdcli.cli.terminal import Terminal, colour
from sgdcli.errors import UsageError
from sgdcli.plot import need_plot_extra
from sgdcli.settings.flag import flag_name
from sgdcli.settings.output import OF_MODEL, OF_ROWS, Deciding
from sgdcli.system import atomic
from sgdcli.wording import quoted


@verb("plot", Deciding)
@click.argument("kind", type=click.Choice([*OF_MODEL, *OF_ROWS]), metavar="KIND")
@inputs_argument
@model_option
@output_option("Write a .png or .svg file instead. Needs the plot extra.")
@click.option(
    "--top", metavar="N", type=click.IntRange(0), help="Effects or weights to show. Default: 6 effects, or 20 weights."
)
def command(
    terminal: Terminal,
    flags: dict[str, Any],
    kind: str,
    inputs: tuple[str, ...],
    model: str,
    output: str | None,
    top: int | None,
) -> None:
    """Draw a model, or how it does on labelled rows.

    \b
    KIND is one of these. The last three read INPUT.
      effects      what each of the most important terms adds to the score
      weights      the most influential features
      loss         training and validation loss, by epoch
      fit          ROC and confusion matrix, or predicted against actual
      pr           precision against recall
      calibration  what happened against what was predicted, in bands

    \b
      sgd plot effects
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
    if kind not in ("effects", "weights") and top is not None:
        raise UsageError("--top needs plot effects or plot weights")
    if output:
        _check_image(Path(output))
        atomic.refuse_overwriting([Path(output)], [*inputs, model])
    from sgdcli.model.model import Model
    from sgdcli.plot import pictures

    picture = pictures.picture(Model.load(model, options.cores), kind, inputs or None, options, terminal, top)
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
    need_plot_extra("-o", "matplotlib")
