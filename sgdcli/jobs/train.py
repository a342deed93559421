"""Trains into a model file."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from sgdcli import atomic
from sgdcli.fit.train import train
from sgdcli.fit.tune import Tuned, tune
from sgdcli.jobs.lock import holding
from sgdcli.jobs.log import default_path, logging_to
from sgdcli.model.history import Epoch
from sgdcli.model.model import Model
from sgdcli.progress import Progress
from sgdcli.settings.grid import Candidate
from sgdcli.settings.job import Job, Writing
from sgdcli.settings.training import Settings


@contextmanager
def writing(output: Path, job: Writing, inputs: Sequence[str]) -> Iterator[Callable[[Epoch], None]]:
    """Holds the output, and gives the log to write to."""
    log = Path(job.log) if job.log else None if atomic.is_stream(output) else default_path(output)
    atomic.refuse_overwriting([output, log], inputs)
    with holding(output), logging_to(log) as log_epoch:
        yield log_epoch


def train_into(output: Path, inputs: Sequence[str], settings: Settings, job: Job, progress: Progress) -> Model:
    with writing(output, job, [*inputs, *filter(None, [settings.validation])]) as log_epoch:
        start = Model.load(job.warm_start) if job.warm_start else None
        for epoch in start.history if start else ():
            log_epoch(epoch)
        model = train(inputs, settings, start, progress, log_epoch)
        model.save(output)
    return model


def tune_into(
    output: Path, inputs: Sequence[str], candidates: Sequence[Candidate], folds: int, job: Writing, progress: Progress
) -> Tuned:
    with writing(output, job, inputs) as log_epoch:
        tuned = tune(inputs, candidates, folds, progress, log_epoch)
        tuned.model.save(output)
    return tuned
