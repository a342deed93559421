"""Trains into a model file."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path

from sgdcli import __version__
from sgdcli.errors import NoRowsError, UsageError, counted
from sgdcli.fit.checkpoint import Checkpoint
from sgdcli.fit.engine import THIS_MACHINE, Engine
from sgdcli.fit.online import learn_online
from sgdcli.fit.train import Continuation, train
from sgdcli.fit.tune import Tuned, tune
from sgdcli.jobs.fingerprint import is_pipe, marks_of, quick_mark, unlearned, whole_mark
from sgdcli.jobs.output import Output
from sgdcli.model.model import Model
from sgdcli.progress import Progress
from sgdcli.read import paths
from sgdcli.read.paths import Input
from sgdcli.settings.grid import Candidate
from sgdcli.settings.job import Job, Writing
from sgdcli.settings.training import Settings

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
    with output.holding(inputs, settings.validation) as found:
        start = _start(output, job)
        if start:
            settings.continuing(start.model.settings)  # a conflicting flag is an error even with nothing to learn
        files, marks = (
            unlearned(found, start.model.outcome.learned if start else ()) if job.update else (found, marks_of(found))
        )
        skipped = sorted({file.label for file in found} - {file.label for file in files})
        try:
            if not files:
                raise NoRowsError
            learn = _learn_online if job.online else _learn
            model = learn(output, files, settings, job, start, marks, progress)
        except NoRowsError:
            if not (start and job.update):
                raise
            return Trained(start.model, "unchanged", skipped, [f"Nothing new to learn: {path} stays as it was"])

    notes = [f"Skipped {counted(len(skipped), 'file')} that the model had already learned"] * bool(skipped)
    if job.update:
        notes.append(f"Updated the model in {path}" if start else f"Started afresh: there was no model in {path}")
    notes += [f"The new model has {output.comparison}"] * bool(output.comparison)
    return Trained(model, ("updated" if job.update else "continued") if start else "fresh", skipped, notes)


def _learn(
    output: Output,
    files: list[Input],
    settings: Settings,
    job: Job,
    start: Continuation | None,
    marks: list[str],
    progress: Progress,
) -> Model:
    checkpoint = _checkpoint(job, output, files, settings) if job.checkpoint else None
    with output.replacing() as (log_epoch, save), checkpoint or nullcontext():
        with _engine(job, settings) as engine:
            model = train(files, settings, start, progress, log_epoch, checkpoint, engine)
        save(_having_learned(model, marks))
    return model


@contextmanager
def _engine(job: Job, settings: Settings) -> Iterator[Engine]:
    if not job.cluster:
        yield THIS_MACHINE
        return
    from sgdcli.cluster.train import ClusterEngine
    from sgdcli.cluster.workers import connected

    with connected(job, settings) as workers:
        yield ClusterEngine(workers)


def _start(output: Output, job: Job) -> Continuation | None:
    if job.warm_start:
        return Continuation(Model.load(job.warm_start), 0.0 if job.online else None)
    return Continuation(Model.load(output.path), job.forget or 0.0) if job.update and output.exists else None


def _having_learned(model: Model, marks: Sequence[str]) -> Model:
    model.outcome = replace(model.outcome, learned=list(dict.fromkeys([*model.outcome.learned, *marks])))
    return model


def _checkpoint(job: Job, output: Output, files: list[Input], settings: Settings) -> Checkpoint:
    data = files + (paths.find([settings.validation]) if settings.validation else [])
    if any(map(is_pipe, data)):
        raise UsageError("--checkpoint needs files: a pipe cannot be read again")
    start = str(output.path) if job.update and output.exists else job.warm_start
    about = {
        # To read all of a cluster's input here would take longer than the training.
        "data": [(quick_mark if job.cluster else whole_mark)(file) for file in data],
        "flags": [settings.deciding_weights(), job.forget, bool(job.cluster), job.shards],
        "weights to start from": start and whole_mark(paths.find([start])[0]),
        "software": __version__,
    }
    return Checkpoint(Path(str(job.checkpoint)), about)


def _learn_online(
    output: Output,
    files: list[Input],
    settings: Settings,
    job: Job,
    start: Continuation | None,
    marks: list[str],
    progress: Progress,
) -> Model:
    def write(model: Model) -> None:
        with output.replacing() as (log_epoch, save):
            for epoch in model.history:
                log_epoch(epoch)
            save(model)

    model = None
    with closing(learn_online(files, settings, start, job.save_every or SAVE_EVERY, progress)) as models:
        for model in models:
            write(model)
    if model is None:
        raise NoRowsError("the input has no row with a target")
    if marks:  # only now is it true
        write(_having_learned(model, marks))
    return model


def tune_into(
    path: Path, inputs: Sequence[str], candidates: Sequence[Candidate], folds: int, job: Writing, progress: Progress
) -> Tuned:
    job.check(candidates[0].settings)
    output = Output(path, job)
    with output.holding(inputs, candidates[0].settings.validation) as files, output.replacing() as (log_epoch, save):
        marks, tuned = marks_of(files), tune(files, candidates, folds, progress, log_epoch)
        save(_having_learned(tuned.model, marks))
    return tuned
