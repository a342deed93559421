"""Trains into a model file."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from sgdcli import __version__
from sgdcli.errors import NoRowsError, UsageError
from sgdcli.fit.engine import THIS_MACHINE, Engine
from sgdcli.fit.loop.checkpoint import Checkpoint
from sgdcli.fit.train import Trainer
from sgdcli.fit.update.online import learn_online
from sgdcli.fit.update.start import AFRESH, Start
from sgdcli.jobs.fingerprint import having_learned, is_pipe, marks_of, quick_mark, unlearned, whole_mark
from sgdcli.jobs.output import Output
from sgdcli.model.model import Model
from sgdcli.progress import Progress
from sgdcli.read.origins import paths
from sgdcli.read.origins.paths import Input
from sgdcli.settings.job import Job
from sgdcli.settings.training import Settings
from sgdcli.wording import counted

SAVE_EVERY = 100_000  # rows


@dataclass
class Trained:
    model: Model
    how: str  # "fresh", "continued", "updated" or "unchanged"
    skipped: list[str] = field(default_factory=list)  # files that the model had already learned
    notes: list[str] = field(default_factory=list)


def train_into(path: Path, inputs: Sequence[str], settings: Settings, job: Job, progress: Progress) -> Trained:
    job.check(settings)
    output = Output(path, job)
    with output.holding(inputs, settings.validation, job.warm_start) as found:
        start = _start(output, job, settings.cores)
        start.settings(settings)  # a conflicting flag is an error even with nothing to learn
        files, marks = unlearned(found, start.learned) if job.update else (found, marks_of(found))
        skipped = sorted({file.label for file in found} - {file.label for file in files})
        model = _Learning(output, files, marks, settings, job, start, progress).model() if files else None
    if model is None:
        assert start.model
        return Trained(start.model, "unchanged", skipped, [f"Nothing new to learn: {path} stays as it was"])

    notes = []
    if skipped:
        notes.append(f"Skipped {counted(len(skipped), 'file')} that the model had already learned")
    if job.update:
        notes.append(f"Updated the model in {path}" if start.model else f"Started afresh: there was no model in {path}")
    if output.comparison:
        notes.append(f"The new model has {output.comparison}")
    return Trained(model, ("updated" if job.update else "continued") if start.model else "fresh", skipped, notes)


def _start(output: Output, job: Job, threads: int) -> Start:
    if job.warm_start:
        return Start(Model.load(job.warm_start, threads), 0.0 if job.online else None)
    return Start(Model.load(output.path, threads), job.forget or 0.0) if job.update and output.exists else AFRESH


@dataclass(frozen=True)
class _Learning:
    output: Output
    files: list[Input]
    marks: list[str]  # their fingerprints
    settings: Settings
    job: Job
    start: Start
    progress: Progress

    def model(self) -> Model | None:
        """None if a model that is being updated gets no rows."""
        try:
            return self._online() if self.job.online else self._in_epochs()
        except NoRowsError:
            if self.start.model and self.job.update:
                return None
            raise

    def _in_epochs(self) -> Model:
        checkpoint = self._checkpoint() if self.job.checkpoint else None
        with self.output.replacing() as (log_epoch, save), checkpoint or nullcontext():
            with self._engine() as engine:
                trainer = Trainer(self.start, self.progress, log_epoch, checkpoint, engine)
                model = trainer.train(self.files, self.settings)
            save(having_learned(model, self.marks))
        return model

    @contextmanager
    def _engine(self) -> Iterator[Engine]:
        if not self.job.cluster:
            yield THIS_MACHINE
            return
        from sgdcli.cluster.train import ClusterEngine
        from sgdcli.cluster.workers import connected

        with connected(self.job, self.settings) as workers:
            yield ClusterEngine(workers)

    def _checkpoint(self) -> Checkpoint:
        job, settings = self.job, self.settings
        data = self.files + (paths.find([settings.validation]) if settings.validation else [])
        if any(map(is_pipe, data)):
            raise UsageError("--checkpoint needs files: a pipe cannot be read again")
        start = self.start.model and (job.warm_start or self.output.path)
        about = {
            # To read all of a cluster's input here would take longer than the training.
            "data": [(quick_mark if job.cluster else whole_mark)(file) for file in data],
            "flags": [settings.deciding_weights(), job.forget, bool(job.cluster), job.shards],
            "weights to start from": whole_mark(paths.find([start])[0]) if start else None,
            "software": __version__,
        }
        return Checkpoint(Path(str(job.checkpoint)), about)

    def _online(self) -> Model:
        model, every = None, self.job.save_every or SAVE_EVERY
        with closing(learn_online(self.files, self.settings, self.start, every, self.progress)) as models:
            for model in models:
                self._write(model)
        if model is None:
            raise NoRowsError("the input has no row with a target")
        if self.marks:  # only now is it true
            self._write(having_learned(model, self.marks))
        return model

    def _write(self, model: Model) -> None:
        with self.output.replacing() as (log_epoch, save):
            for epoch in model.history:
                log_epoch(epoch)
            save(model)
