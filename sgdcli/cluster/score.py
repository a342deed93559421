"""Prediction and evaluation on a cluster: each shard is scored as one machine would, and the results are joined."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from sgdcli.cluster.folder import replacing_folder
from sgdcli.cluster.workers import Workers
from sgdcli.errors import DataError
from sgdcli.model.evaluate import Evaluation, Totals
from sgdcli.model.model import Model
from sgdcli.model.predict import Predictions
from sgdcli.model.seen import Seen
from sgdcli.progress import Progress
from sgdcli.read.shards import split
from sgdcli.read.source import Shard, Source
from sgdcli.settings.output import Deciding, Predicting
from sgdcli.system import atomic
from sgdcli.write import COMPRESSIONS, TableWriter


def _each_shard(
    workers: Workers, work: Callable[..., Any], model: Model, source: Source, progress: Progress
) -> Iterator[Any]:
    """`work(number, shard, options, model)` for each shard, in order."""
    shared = workers.share(replace(model, state={}, history=[]))
    shards, options = split(source, workers.shard_count(source)), replace(source.reading, threads=1)
    futures = [workers.submit(partial(work, number, shard, options), shared) for number, shard in enumerate(shards)]
    for shard in shards:
        yield workers.result(futures.pop(0))
        progress.advance(shard.size)


def evaluate_shards(
    workers: Workers, model: Model, inputs: Sequence[str], options: Deciding, progress: Progress
) -> Evaluation:
    evaluation = Evaluation(model, options)
    with model.open(inputs, options, [model.target.name]) as source:
        progress.stage("evaluating", source.size, "B")
        for totals in _each_shard(workers, _evaluate_shard, model, source, progress):
            evaluation.totals.merge(totals)
    return evaluation.having_rows(source.label)


def _evaluate_shard(number: int, shard: Shard, options: Deciding, model: Model) -> Totals:
    evaluation = Evaluation(model, options)
    evaluation.read(shard, Progress())
    return evaluation.totals


def predict_shards(
    workers: Workers, model: Model, inputs: Sequence[str], options: Predicting, folder: Path, progress: Progress
) -> Predictions:
    """Writes one part for each shard. The workers write them, so they must see the folder too."""
    predictions = Predictions(model, options)
    compression = folder.suffix.lower() if folder.suffix.lower() in COMPRESSIONS else ""
    suffix = TableWriter(predictions.names, str(folder), options.output_format).format + compression
    with (
        model.open(inputs, options, options.keep) as source,
        replacing_folder(folder, [file.path for file in source.inputs]) as draft,
    ):
        progress.stage("predicting", source.size, "B")
        for seen in _each_shard(workers, partial(_write_part, draft, suffix), model, source, progress):
            predictions.seen.merge(seen)
    return predictions


def _write_part(draft: Path, suffix: str, number: int, shard: Shard, options: Predicting, model: Model) -> Seen:
    if not draft.is_dir():
        raise DataError(f"a worker cannot see the folder {draft.parent}. Give -o a place that all of them share.")
    own, path = Predictions(model, options), draft / f"part-{number:05}.{suffix}"
    writer = TableWriter(own.names, str(path), options.output_format, len(options.keep))
    with closing(own.stream(shard, writer.render, Progress())) as rendered, atomic.replacing(path) as file:
        writer.write_all(rendered, file, own.no_rows())
    return own.seen
