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
from sgdcli.model.evaluate import UNGROUPED, Evaluation, Totals
from sgdcli.model.labelled import LabelledInput
from sgdcli.model.model import Model
from sgdcli.model.predict import Predictions
from sgdcli.model.tally import Tally
from sgdcli.progress import Progress
from sgdcli.read.shards import split
from sgdcli.read.source import Shard, Source
from sgdcli.settings.output import Deciding, Grouping, Predicting
from sgdcli.system import atomic
from sgdcli.write import COMPRESSIONS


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
    workers: Workers,
    model: Model,
    inputs: Sequence[str],
    options: Deciding,
    progress: Progress,
    grouping: Grouping = UNGROUPED,
) -> Evaluation:
    with LabelledInput(model, inputs, options, grouping.columns) as rows:
        evaluation = Evaluation(rows, options.threshold, grouping)
        progress.stage("evaluating", rows.source.size, "B")
        for totals in _each_shard(workers, partial(_evaluate_shard, grouping), model, rows.source, progress):
            evaluation.merge(totals)
    rows.need_rows()
    return evaluation


def _evaluate_shard(grouping: Grouping, number: int, shard: Shard, options: Deciding, model: Model) -> Totals:
    with LabelledInput(model, shard, options, grouping.columns) as rows:
        return Evaluation(rows, options.threshold, grouping).read(Progress())


def predict_shards(
    workers: Workers, model: Model, inputs: Sequence[str], options: Predicting, folder: Path, progress: Progress
) -> Predictions:
    """Writes one part for each shard. The workers write them, so they must see the folder too."""
    predictions = Predictions(model, options, str(folder))
    suffix = predictions.format + (folder.suffix.lower() if folder.suffix.lower() in COMPRESSIONS else "")
    with predictions.open(inputs) as source, replacing_folder(folder, [file.path for file in source.inputs]) as draft:
        progress.stage("predicting", source.size, "B")
        for tally in _each_shard(workers, partial(_write_part, draft, suffix), model, source, progress):
            predictions.tally.add(tally)
    return predictions


def _write_part(draft: Path, suffix: str, number: int, shard: Shard, options: Predicting, model: Model) -> Tally:
    if not draft.is_dir():
        raise DataError(f"a worker cannot see the folder {draft.parent}. Give -o a place that all of them share.")
    path = draft / f"part-{number:05}.{suffix}"
    own = Predictions(model, options, str(path))
    with own.open(shard) as source:
        writer = own.writer(source)
        with closing(own.stream(source, writer.render, Progress())) as rendered, atomic.replacing(path) as file:
            writer.write_all(rendered, file, own.no_rows())
    return own.tally
