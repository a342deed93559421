"""Tunes into a model file."""

from collections.abc import Sequence
from pathlib import Path

from sgdcli.fit.select.tune import Tuned, tune
from sgdcli.jobs.learned import Intake
from sgdcli.jobs.output import Output
from sgdcli.progress import Progress
from sgdcli.settings.grid import Candidate
from sgdcli.settings.job import Writing


def tune_into(
    path: Path, inputs: Sequence[str], candidates: Sequence[Candidate], folds: int, job: Writing, progress: Progress
) -> Tuned:
    job.check(candidates[0].settings)
    output = Output(path, job)
    with output.holding(inputs, candidates[0].settings.validation) as files, output.replacing() as (log_epoch, save):
        intake = Intake.of_all(files)
        tuned = tune(intake.files, candidates, folds, progress, log_epoch)
        save(intake.note_in(tuned.model))
    return tuned
