"""Trains into a model file."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from sgdcli import atomic
from sgdcli.fit.train import continued, train
from sgdcli.jobs.lock import holding
from sgdcli.jobs.log import default_path, logging_to
from sgdcli.model.history import Epoch
from sgdcli.model.model import Model
from sgdcli.progress import Progress
from sgdcli.settings.job import Job
from sgdcli.settings.training import Settings


@contextmanager
def writing(output: Path, job: Job, inputs: Sequence[str]) -> Iterator[Callable[[Epoch], None]]:
    """Holds the output, and gives the log to write to."""
    log = Path(job.log) if job.log else None if atomic.is_stream(output) else default_path(output)
    atomic.refuse_overwriting([output, log], inputs)
    with holding(output), logging_to(log) as log_epoch:
        yield log_epoch


def train_into(output: Path, inputs: Sequence[str], settings: Settings, job: Job, progress: Progress) -> Model:
    with writing(output, job, [*inputs, *filter(None, [settings.validation])]) as log_epoch:
        start = Model.load(job.warm_start) if job.warm_start else None
        settings = continued(start, settings) if start else settings.checked()
        for epoch in start.history if start else ():
            log_epoch(epoch)
        model = train(inputs, settings, start, progress, log_epoch)
        model.save(output)
    return model
