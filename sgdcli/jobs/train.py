"""Trains into a model file."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from sgdcli import __version__
from sgdcli.errors import DataError, UsageError, counted
from sgdcli.fit.checkpoint import Checkpoint
from sgdcli.fit.engine import THIS_MACHINE, Engine
from sgdcli.fit.online import learn_online
from sgdcli.fit.train import Continuation, train
from sgdcli.fit.tune import Tuned, tune
from sgdcli.jobs.fingerprint import fingerprint
from sgdcli.jobs.output import Output
from sgdcli.model.model import Model
from sgdcli.progress import Progress
from sgdcli.read import paths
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
    with output.held([*inputs, settings.validation]):
        start, skipped = _start(output, job), []
        files = [(file, fingerprint(file)) for file in paths.find(inputs)]
        if start and job.update:
            settings.continuing(start.model.settings)  # a conflicting flag is an error even with nothing to learn
            known = set(start.model.outcome.learned)
            skipped = [file.label for file, mark in files if mark in known]
            files = [(file, mark) for file, mark in files if mark not in known]
            if not files:
                return Trained(start.model, "unchanged", skipped, [f"{path} has already learned this input"])
            inputs = [file.path for file, _ in files]
        learned = [mark for _, mark in files if mark]
        if job.online:
            model = _learn_online(output, inputs, settings, start, job.save_every or SAVE_EVERY, learned, progress)
        else:
            checkpoint = _checkpoint(job, output, inputs, settings) if job.checkpoint else None
            with output.replacing() as (log_epoch, save):
                with _engine(job, settings) as engine:
                    model = train(inputs, settings, start, progress, log_epoch, checkpoint, engine)
                save(_having_learned(model, learned))
                if checkpoint:
                    checkpoint.remove()

    notes = [f"Skipped {counted(len(skipped), 'file')} that the model had already learned"] * bool(skipped)
    if job.update:
        notes.append(f"Updated the model in {path}" if start else f"Started afresh: there was no model in {path}")
    notes += [f"The new model has {output.comparison}"] * bool(output.comparison)
    return Trained(model, ("updated" if job.update else "continued") if start else "fresh", skipped, notes)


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


def _checkpoint(job: Job, output: Output, inputs: Sequence[str], settings: Settings) -> Checkpoint:
    def marks(*names: str | None) -> list[str | None]:
        given = list(filter(None, names))
        # To read all of a cluster's input here would take longer than the training.
        return [fingerprint(file, whole=not job.cluster) for file in paths.find(given)] if given else []

    data = marks(*inputs, settings.validation)
    if None in data:
        raise UsageError("--checkpoint needs files: a pipe cannot be read again")
    about = {
        "data": data,
        "flags": [settings.deciding_weights(), job.forget, bool(job.cluster), job.shards],
        "weights to start from": marks(str(output.path) if job.update and output.exists else job.warm_start),
        "software": __version__,
    }
    return Checkpoint(Path(str(job.checkpoint)), about)


def _learn_online(
    output: Output,
    inputs: Sequence[str],
    settings: Settings,
    start: Continuation | None,
    every: int,
    learned: Sequence[str],
    progress: Progress,
) -> Model:
    def write(model: Model) -> None:
        with output.replacing() as (log_epoch, save):
            for epoch in model.history:
                log_epoch(epoch)
            save(model)

    model = None
    with closing(learn_online(inputs, settings, start, every, progress)) as models:
        for model in models:
            write(model)
    if model is None:
        raise DataError("the input has no row with a target")
    if learned:  # only now is it true
        write(_having_learned(model, learned))
    return model


def tune_into(
    path: Path, inputs: Sequence[str], candidates: Sequence[Candidate], folds: int, job: Writing, progress: Progress
) -> Tuned:
    job.check(candidates[0].settings)
    output = Output(path, job)
    with output.held([*inputs, candidates[0].settings.validation]), output.replacing() as (log_epoch, save):
        learned = [mark for mark in map(fingerprint, paths.find(inputs)) if mark]
        tuned = tune(inputs, candidates, folds, progress, log_epoch)
        save(_having_learned(tuned.model, learned))
    return tuned
