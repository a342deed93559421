"""`sgd predict`"""

import sys
from contextlib import closing, nullcontext
from pathlib import Path
from typing import Any

from sgdcli.cli.options import inputs_argument, json_option, model_option, only, output_option, verb
from sgdcli.cli.terminal import Terminal
from sgdcli.errors import UsageError
from sgdcli.progress import Progress
from sgdcli.settings.cluster import Clustering
from sgdcli.settings.output import Predicting
from sgdcli.system import atomic
from sgdcli.wording import counted


@verb("predict", Predicting, Clustering)
@inputs_argument
@model_option
@output_option("Write here instead of stdout. With --cluster, a folder of parts.")
@json_option
def command(
    terminal: Terminal, flags: dict[str, Any], inputs: tuple[str, ...], model: str, output: str | None, as_json: bool
) -> None:
    """Write one prediction for each input row, in order.

    \b
      sgd predict new.parquet --keep id --proba -o scored.parquet
      tail -n +1 -f rows.csv | sgd predict
    """
    options, output = Predicting(**only(Predicting, flags)), None if output == "-" else output
    clustering = Clustering(**only(Clustering, flags))
    if clustering.cluster and not output:
        raise UsageError("--cluster writes a folder of parts. Name it with -o.")
    on_screen = not output and sys.stdout.isatty()
    if as_json and not output:
        raise UsageError("--json prints a summary, so it needs -o. For rows as JSON, use --output-format jsonl.")
    if on_screen and options.output_format == "parquet":
        raise UsageError("Parquet is not for a terminal. Name a file with -o.")
    from sgdcli.model.model import Model
    from sgdcli.model.predict import Predictions
    from sgdcli.read.batch import plain_notes

    if output and Path(output).is_file():
        from sgdcli.read.origins import paths

        atomic.refuse_overwriting([Path(output)], [model, *(file.path for file in paths.find(inputs))])
    loaded = Model.load(model, options.cores)
    if clustering.cluster:
        from sgdcli.cluster.score import predict_shards
        from sgdcli.cluster.workers import connected

        with connected(clustering, options) as workers:
            predictions = predict_shards(workers, loaded, inputs, options, Path(str(output)), terminal)
    else:
        predictions = Predictions(loaded, options, output)
        with predictions.open(inputs) as source:
            writer = predictions.writer(source)
            with (
                closing(predictions.stream(source, writer.render, Progress() if on_screen else terminal)) as rendered,
                atomic.replacing(output, durable=False) if output else nullcontext(sys.stdout.buffer) as file,
            ):
                writer.write_all(rendered, file, predictions.no_rows())
    terminal.note(plain_notes(predictions.tally.notes))
    if output:
        terminal.note([f"Wrote {counted(predictions.rows, 'row')} to {output}"])
    terminal.warn(predictions.warnings)
    if as_json:
        terminal.json({"rows": predictions.rows, "output": output, "warnings": predictions.warnings})
