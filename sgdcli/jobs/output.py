"""The files that a run replaces: the model, its log and its backup."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from sgdcli import atomic, threads
from sgdcli.errors import WorseError
from sgdcli.jobs.lock import holding
from sgdcli.jobs.log import default_path, logging_to
from sgdcli.model.evaluate import Evaluation
from sgdcli.model.history import Epoch
from sgdcli.model.model import Model
from sgdcli.progress import Progress
from sgdcli.settings.job import Writing
from sgdcli.settings.output import Deciding
from sgdcli.settings.reading import Reading


@dataclass(frozen=True)
class Comparison:
    metric: str
    old: float
    new: float

    def __str__(self) -> str:
        return f"validation {self.metric} {self.new:.6g} against the old model's {self.old:.6g}"


class Output:
    def __init__(self, path: Path, job: Writing) -> None:
        self.path, self.job = path, job
        self.log = Path(job.log) if job.log else None if atomic.is_stream(path) else default_path(path)
        self.comparison: Comparison | None = None
        self._backed_up = False

    @property
    def exists(self) -> bool:
        return not atomic.is_stream(self.path) and self.path.exists()

    @contextmanager
    def held(self, inputs: Sequence[str | None]) -> Iterator[None]:
        atomic.refuse_overwriting([self.path, self.log], list(filter(None, inputs)))
        with holding(self.path):
            yield

    @contextmanager
    def replacing(self) -> Iterator[tuple[Callable[[Epoch], None], Callable[[Model], None]]]:
        """Gives a function that logs an epoch, and one that saves the model. No signal parts the model from its log."""
        with ExitStack() as ending, logging_to(self.log) as log_epoch:

            def save(model: Model) -> None:
                if self.job.only_if_better and self.exists:
                    self.comparison = _compare(Model.load(self.path), model)
                    if not self.comparison.new <= self.comparison.old:
                        raise WorseError(f"{self.path} stays as it was: the new model has {self.comparison}")
                if not atomic.is_stream(self.path):  # a pipe may block for ever
                    ending.enter_context(threads.uninterrupted())
                if self.job.backup and self.exists and not self._backed_up:
                    with atomic.replacing(f"{self.path}.bak", like=self.path) as copy, self.path.open("rb") as old:
                        shutil.copyfileobj(old, copy)
                self._backed_up = True
                model.save(self.path)

            yield log_epoch, save


def _compare(old: Model, new: Model) -> Comparison:
    """By the loss, if the two have the same one."""
    options = Deciding.of({name: getattr(new.settings, name) for name in Reading.declared()})
    reports = [Evaluation(model, new.settings.validation, options, Progress()).report() for model in (old, new)]
    losses = {(m.settings.loss, m.settings.epsilon, m.settings.quantile, m.target.lanes) for m in (old, new)}
    if len(losses) == 1 and new.settings.loss != "perceptron":
        return Comparison("loss", *(report["loss"] for report in reports))
    if bool(old.classes) != bool(new.classes):
        raise WorseError("--only-if-better cannot compare a classifier with a regression, so the old model stays")
    if new.classes:
        return Comparison("error rate", *(1 - report["accuracy"] for report in reports))
    return Comparison("rmse", *(report["rmse"] for report in reports))
