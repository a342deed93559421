"""The files that a run replaces: the model, its log and its backup."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from sgdcli.errors import WorseError
from sgdcli.jobs.log import default_path, logging_to
from sgdcli.model.appraisal import Appraisal
from sgdcli.model.evaluate import evaluate
from sgdcli.model.history import Epoch
from sgdcli.model.model import Model
from sgdcli.progress import Progress
from sgdcli.read.origins import paths
from sgdcli.read.origins.paths import Input
from sgdcli.settings.job import Writing
from sgdcli.settings.output import Deciding
from sgdcli.settings.reading import Reading
from sgdcli.system import atomic
from sgdcli.system.lock import holding
from sgdcli.system.signals import uninterrupted
from sgdcli.wording import quoted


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
    def holding(self, inputs: Sequence[str], validation: str | None, start: str | None = None) -> Iterator[list[Input]]:
        """Locks the output, and gives the input's files. `start` is the path of a model to go on from."""
        atomic.refuse_overwriting([self.log], [start] if start else [])
        with holding(self.path):
            files = paths.find(inputs)
            read = [file.path for file in files + (paths.find([validation]) if validation else [])]
            atomic.refuse_overwriting([self.path, self.log, Path(f"{self.path}.bak")], read)
            yield files

    @contextmanager
    def replacing(self) -> Iterator[tuple[Callable[[Epoch], None], Callable[[Model], None]]]:
        """Gives a function that logs an epoch, and one that saves the model. No signal parts the model from its log."""
        with ExitStack() as ending, logging_to(self.log) as log_epoch:

            def save(model: Model) -> None:
                if self.job.only_if_better and self.exists:
                    self.comparison = _compare(Model.load(self.path, model.settings.cores), model)
                    if not self.comparison.new <= self.comparison.old:
                        raise WorseError(f"{self.path} stays as it was: the new model has {self.comparison}")
                if not atomic.is_stream(self.path):  # a pipe may block for ever
                    ending.enter_context(uninterrupted())
                if self.job.backup and self.exists and not self._backed_up:
                    with atomic.replacing(f"{self.path}.bak", like=self.path) as copy, self.path.open("rb") as old:
                        shutil.copyfileobj(old, copy)
                self._backed_up = True
                model.save(self.path)

            yield log_epoch, save


def _compare(old: Model, new: Model) -> Comparison:
    """On the validation rows: by the loss if the two have the same one, and else by error rate or RMSE."""
    if (old.target.name, old.settings.task) != (new.target.name, new.settings.task):
        raise WorseError(f"the old model predicts another target, {quoted(old.target.name)}, so it stays")
    # Both must be measured alike. Even with the same flags, a default epsilon follows each run's rows.
    measure = {name: getattr(new.settings, name) for name in ("weight", "epsilon", "quantile", "tweedie_power")}
    old = replace(old, settings=replace(old.settings, **measure))
    options = Deciding.of({name: getattr(new.settings, name) for name in Reading.declared()})
    same_classes = not old.target.strangers(new.classes)
    reports = [
        evaluate(model, str(new.settings.validation), options, Progress()).report()
        for model in (old if same_classes else _never_predicting(old, new), new)
    ]
    same_loss = old.settings.loss == new.settings.loss and old.target.outputs == new.target.outputs and same_classes
    if same_loss and not new.settings.loss_info.judged_by_errors:
        return Comparison("loss", *(report["loss"] for report in reports))
    if new.classes:
        return Comparison("error rate", *(1 - report["accuracy"] for report in reports))
    return Comparison("rmse", *(report["rmse"] for report in reports))


def _never_predicting(old: Model, new: Model) -> Model:
    """The old model with the new one's classes too, so that it gets each row of those wrong."""
    target = new.target.with_classes([*new.classes, *new.target.strangers(old.classes)])
    weights = np.zeros((len(target.classes), old.weights.shape[1]))
    weights[:, 0] = -1e30
    weights[target.class_numbers(old.classes)] = old.weights if len(old.weights) > 1 else old.weights * [[-1], [1]]
    return replace(old, target=target, weights=weights, appraisal=Appraisal())  # its own was for the old classes
