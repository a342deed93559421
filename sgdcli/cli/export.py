"""`sgd export`"""

import sys
from pathlib import Path
from typing import Any

from sgdcli.cli.options import model_option, output_option, verb
from sgdcli.cli.terminal import Terminal
from sgdcli.errors import UsageError
from sgdcli.settings.exporting import FORMATS, Exporting
from sgdcli.system import atomic


@verb("export", Exporting)
@model_option
@output_option("Write here instead of stdout.")
def command(terminal: Terminal, flags: dict[str, Any], model: str, output: str | None) -> None:
    """Write the model as SQL, ONNX or JSON, to get predict's values elsewhere.

    \b
      sgd export --to sql --table customers --keep id | sqlite3 shop.db
      sgd export --to sql --dialect postgres --proba -o score.sql
      sgd export --to onnx -o model.onnx
      sgd export --to json -o model.json
    """
    output = None if output == "-" else output
    extension = Path(output or "").suffix[1:].lower()
    options = Exporting.of({"to": extension if extension in FORMATS else None} | flags)
    atomic.refuse_overwriting([Path(output)] if output else [], [model])
    shown = not output and sys.stdout.isatty()
    if shown and options.to == "onnx":
        raise UsageError("ONNX is not text. Name a file with -o.")
    from sgdcli.export.formats import exported
    from sgdcli.model.model import Model

    content = exported(Model.load(model), options)
    if output:
        with atomic.replacing(output) as file:
            file.write(content)
        terminal.note([f"Wrote {output}"])
    elif shown:  # a column's name may hold control characters, which SQL has no way to spell out
        terminal.result(content.decode().rstrip().split("\n"))
    else:
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
