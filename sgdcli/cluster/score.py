"""Prediction and evaluation on a cluster: each shard is scored as one machine would, and the results are joined."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from sgdcli import atomic
from sgdcli.cluster.folder import replacing_folder
from sgdcli.cluster.workers import Workers
from sgdcli.errors import DataError
from sgdcli.model.evaluate import Evaluation
from sgdcli.model.model import Inputs, Model
from sgdcli.model.predict import Predictions
from sgdcli.model.scoring import Strangeness
from sgdcli.progress import Progress
from sgdcli.read.shards import Shard, split
from sgdcli.read.source import Source
from sgdcli.settings.output import Deciding, Predicting
from sgdcli.settings.reading import Reading
from sgdcli.write import COMPRESSIONS, TableWriter


class _ShardModel(Model):
    def open(self, inputs: Inputs, reading: Reading, more_columns: Sequence[str] = ()) -> Source:
        """`reading` already has the flags that carry over from training."""
        return Source(inputs, reading, [*self.columns, *more_columns])


def _each_shard(
    workers: Workers, work: Callable[..., Any], model: Model, source: Source, progress: Progress
) -> Iterator[Any]:
    """`work(number, shard, options, model)` for each shard, in order."""
    parts = model.settings, model.encoder, model.target, model.weights
    shared = workers.share(_ShardModel(*parts, state={}, updates=0, history=[], outcome=model.outcome))
    shards, options = split(source, workers.shard_count(source)), replace(source.reading, threads=1)
    futures = [workers.submit(partial(work, number, shard, options), shared) for number, shard in enumerate(shards)]
    for shard in shards:
        yield workers.result(futures.pop(0))
        progress.advance(shard.size)


def evaluate(
    workers: Workers, model: Model, inputs: Sequence[str], options: Deciding, progress: Progress
) -> Evaluation:
    with model.open(inputs, options, [model.target.name]) as source:
        progress.stage("evaluating", source.size, "B")
        parts = _each_shard(workers, _evaluate_shard, model, source, progress)
        whole: Evaluation = next(parts)
        for part in parts:
            whole.merge(part)
    if not whole.rows:
        raise model.target.absent(source.label)
    whole.model = model
    return whole


def _evaluate_shard(number: int, shard: Shard, options: Deciding, model: Model) -> Evaluation:
    evaluation = Evaluation(model, shard, options, Progress(), may_be_empty=True)
    del evaluation.model  # it need not travel back
    return evaluation


class _Written(NamedTuple):
    rows: int
    bad_rows: int
    strange: Strangeness
    notes: list[str]


def predict(
    workers: Workers, model: Model, inputs: Sequence[str], options: Predicting, folder: Path, progress: Progress
) -> Predictions:
    predictions = _PartedPredictions(model, options)
    predictions.write(workers, inputs, folder, progress)
    return predictions


class _PartedPredictions(Predictions):
    def write(self, workers: Workers, inputs: Sequence[str], folder: Path, progress: Progress) -> None:
        """One part for each shard. The workers write them, so they must see the folder too."""
        compression = folder.suffix.lower() if folder.suffix.lower() in COMPRESSIONS else ""
        suffix = TableWriter(self.names, str(folder), self.options.output_format).format + compression
        with (
            self.model.open(inputs, self.options, self.options.keep) as source,
            replacing_folder(folder, [file.path for file in source.inputs]) as draft,
        ):
            progress.stage("predicting", source.size, "B")
            for part in _each_shard(workers, partial(self._write_part, draft, suffix), self.model, source, progress):
                self.rows, self.bad_rows = self.rows + part.rows, self.bad_rows + part.bad_rows
                self._strange.add(part.strange)
                self.notes += [note for note in part.notes if note not in self.notes]

    @classmethod
    def _write_part(
        cls, draft: Path, suffix: str, number: int, shard: Shard, options: Predicting, model: Model
    ) -> _Written:
        if not draft.is_dir():
            raise DataError(f"a worker cannot see the folder {draft.parent}. Give -o a place that all of them share.")
        own, path = cls(model, options), draft / f"part-{number:05}.{suffix}"
        writer = TableWriter(own.names, str(path), options.output_format, len(options.keep))
        with closing(own.stream(shard, writer.render, Progress())) as rendered, atomic.replacing(path) as file:
            writer.write_all(rendered, file, own.no_rows())
        return _Written(own.rows, own.bad_rows, own._strange, own.notes)
