"""`sgd train`"""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from sgdcli.cli.options import inputs_argument, json_option, only, output_option, verb
from sgdcli.cli.terminal import Terminal
from sgdcli.model.summary import describe
from sgdcli.settings.job import Job
from sgdcli.settings.training import Settings


@verb("train", Settings, Job)
@inputs_argument
@output_option("The model to write. Default: model.sgd.", "model.sgd")
@json_option
def command(terminal: Terminal, flags: dict[str, Any], inputs: tuple[str, ...], output: str, as_json: bool) -> None:
    """Fit a model, and write it and its per-epoch log.

    INPUT is a file, a folder, a glob, or - for stdin.

    \b
      sgd train data.parquet --loss hinge
      zcat sales.csv.gz | sgd train --target price --ignore notes -o price.sgd
    """
    settings, job = Settings.of(only(Settings, flags)), Job(**only(Job, flags))
    from sgdcli.jobs.train import train_into

    trained = train_into(Path(output), inputs, settings, job, terminal)
    model, outcome = trained.model, trained.model.outcome
    if trained.how == "unchanged":
        outcome = replace(outcome, rows=0, epochs=0, stop_reason="already_learned", notes=[], warnings=[])
        terminal.note(trained.notes)
    else:
        terminal.note([*describe(model), *trained.notes, f"Wrote {output}"])
    terminal.warn(outcome.warnings)
    if as_json:
        report = {name: value for name, value in asdict(outcome).items() if name != "learned"}
        about: dict[str, Any] = {"task": model.settings.task, "target": model.target.name, "classes": model.classes}
        about["threshold"] = model.threshold
        start = {"start": trained.how, "skipped_files": trained.skipped}
        terminal.json({"model": output, **report, **start, **about, "settings": model.saved_settings()})
