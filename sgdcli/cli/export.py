"""`sgd export`"""

import sys
from pathlib import Path
from typing import Any

from sgdcli.cli.options import model_option, output_option, verb
from sgdcli.cli.terminal import Terminal
from sgdcli.settings.exporting import Exporting
from sgdcli.system import atomic


@verb("export", Exporting)
@model_option
@output_option("Write here instead of stdout.")
def command(terminal: Terminal, flags: dict[str, Any], model: str, output: str | None) -> None:
    """Write a SQL query that gives what predict gives.

    \b
      sgd export --to sql --table customers --keep id | sqlite3 shop.db
      sgd export --to sql --dialect postgres --proba -o score.sql
    """
    options, output = Exporting(**flags), None if output == "-" else output
    atomic.refuse_overwriting([Path(output)] if output else [], [model])
    from sgdcli.export.sql.query import query
    from sgdcli.model.model import Model

    text = query(Model.load(model), options)
    if output:
        with atomic.replacing(output) as file:
            file.write(text.encode())
        terminal.note([f"Wrote {output}"])
    elif sys.stdout.isatty():  # a column's name may hold control characters, which SQL has no way to spell out
        terminal.result(text.rstrip().split("\n"))
    else:
        sys.stdout.buffer.write(text.encode())
        sys.stdout.buffer.flush()
