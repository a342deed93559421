"""Trains into a model file."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path

from sgdcli import __version__
from sgdcli.errors import NoRowsError, NoUsableRowsError, UsageError, WorseError
from sgdcli.fit.engine import THIS_MACHINE, Engine
from sgdcli.fit.loop.checkpoint import Checkpoint
from sgdcli.fit.train import Trainer
from sgdcli.fit.update.online import learn_online
from sgdcli.fit.update.start import AFRESH, Start
from sgdcli.jobs.fingerprint import timed_mark, whole_mark
from sgdcli.jobs.learned import Intake
from sgdcli.jobs.log import Stamp, now
from sgdcli.jobs.output import Output
from sgdcli.model.model import Model
from sgdcli.progress import Progress
from sgdcli.read.origins import paths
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
        here = not job.cluster
        intake = Intake.of_new(found, start.learned, here) if job.update else Intake.of_all(found, here)
        if not (intake.files or start.model):
            raise NoRowsError(f"{found[0].label} has no rows")
        model = _Learning(output, intake, settings, job, start, progress).model() if intake.files else None

    skipped = intake.skipped
    notes = [f"Left the last line of {label} for a later run: it has no line end yet" for label in intake.unfinished]
    if model is None:
        assert start.model
        return Trained(start.model, "unchanged", skipped, [*notes, f"Nothing new to learn: {path} stays as it was"])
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
    intake: Intake
    settings: Settings
    job: Job
    start: Start
    progress: Progress

    def model(self) -> Model | None:
        """None if a model that is being updated gets no rows at all."""
        skip = self.intake.rows_to_skip(self.job.online)
        stamp = Stamp(self.start.history, self.intake.files if self.job.update or self.job.online else [])
        try:
            return self._online(stamp, skip) if self.job.online else self._in_epochs(stamp)
        except NoUsableRowsError:
            raise
        except NoRowsError:
            if self.start.model and self.job.update:
                return None
            raise
        except WorseError as error:
            if not self.job.update:
                raise
            advice = "Each run will try them again, so move away any that is at fault"
            raise WorseError(f"{error}. The new rows are in {stamp.files}. {advice}.") from None

    def _in_epochs(self, stamp: Stamp) -> Model:
        checkpoint = self._checkpoint() if self.job.checkpoint else None
        with self.output.replacing() as (log_epoch, save), checkpoint or nullcontext():
            with self._engine() as engine:
                trainer = Trainer(self.start, self.progress, lambda each: log_epoch(stamp(each)), checkpoint, engine)
                model = trainer.train(self.intake.files, self.settings)
            model = self.intake.note_in(replace(model, history=list(map(stamp, model.history))))
            save(model)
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
        data = self.intake.files + (paths.find([settings.validation]) if settings.validation else [])
        if any(file.piped for file in data):
            raise UsageError("--checkpoint needs files: a pipe cannot be read again")
        start = self.start.model and (job.warm_start or self.output.path)
        about = {
            # To read all of a cluster's input here would take longer than the training.
            "data": [((timed_mark if job.cluster else whole_mark)(file), file.text) for file in data],
            "flags": [settings.deciding_weights(), job.forget, bool(job.cluster), job.shards],
            "weights to start from": whole_mark(paths.find([start])[0]) if start else None,
            "software": __version__,
        }
        return Checkpoint(Path(str(job.checkpoint)), about)

    def _online(self, stamp: Stamp, skip: int) -> Model:
        model, every = None, self.job.save_every or SAVE_EVERY
        with closing(learn_online(self.intake.files, self.settings, self.start, every, self.progress, skip)) as models:
            for model, taken in models:
                stamp.time = now()
                model.history[:] = map(stamp, model.history)  # in place, as the stream goes on from this model
                self._write(self.intake.note_stop_in(model, taken))
        if model is None:
            raise NoRowsError("the input has no rows")
        self._write(model := self.intake.note_in(model))
        return model

    def _write(self, model: Model) -> None:
        with self.output.replacing() as (log_epoch, save):
            for epoch in model.history:
                log_epoch(epoch)
            save(model)
