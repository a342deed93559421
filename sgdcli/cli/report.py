"""`sgd report`"""

from pathlib import Path
from typing import Any

from sgdcli.cli.options import inputs_argument, model_option, output_option, verb
from sgdcli.cli.terminal import Terminal
from sgdcli.settings.output import Deciding
from sgdcli.system import atomic


@verb("report", Deciding)
@inputs_argument
@model_option
@output_option("The page to write. Default: report.html.", "report.html")
def command(terminal: Terminal, flags: dict[str, Any], inputs: tuple[str, ...], model: str, output: str) -> None:
    """Write one web page that explains a model to anyone.

    Its figures come from the rows of INPUT, or else from those that training held out. Needs the plot extra.

    \b
      sgd report -o churn.html
      sgd report test.csv
    """
    options, output = Deciding(**flags), "/dev/stdout" if output == "-" else output
    atomic.refuse_overwriting([Path(output)], [*inputs, model])
    from sgdcli.model.model import Model
    from sgdcli.report.page import page

    written = page(Model.load(model, options.cores), inputs or None, options, terminal)
    with atomic.replacing(output) as file:
        file.write(written.html.encode(errors="replace"))
    terminal.note([*written.notes, f"Wrote {output}"])
    terminal.warn(written.warnings)
