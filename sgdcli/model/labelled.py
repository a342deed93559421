"""Rows that have a target, with their scores and weights."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Self, TypeVar

import numpy as np
import pyarrow as pa

from sgdcli.errors import DataError, NoRowsError
from sgdcli.kernels.arrays import Doubles, Doubles2
from sgdcli.metrics.losses import NO_OFFSETS
from sgdcli.metrics.sketch import Weights
from sgdcli.model.linear import LinearModel
from sgdcli.model.tally import Tally
from sgdcli.progress import Progress
from sgdcli.read.arrays import doubles_of
from sgdcli.read.batch import Batch, Kind, Request
from sgdcli.read.inputs import Inputs
from sgdcli.settings.output import Deciding
from sgdcli.terms.target import only_rows, with_target
from sgdcli.wording import quoted

T = TypeVar("T")


class Labelled(NamedTuple):
    scores: Doubles2  # [output, row]
    targets: Doubles  # values, or class numbers
    weights: Weights  # above 0: a row of weight 0 is no row
    offsets: Doubles  # which the scores include; empty if there are none
    more: list[pa.Array]  # the other columns that were asked for


class LabelledInput:
    def __init__(self, model: LinearModel, inputs: Inputs, options: Deciding, more_columns: Sequence[str] = ()) -> None:
        weight = None if options.weight == "none" else options.weight or model.settings.weight
        self.model, self.tally = model, Tally(model.design)
        self.source = model.open(inputs, options, [model.target.name, *filter(None, [weight]), *more_columns])
        self.weight = weight if options.weight or weight in self.source.names else None  # the column

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.source.__exit__()

    def batches(self, work: Callable[[Labelled], T], progress: Progress, more: Sequence[Request] = ()) -> Iterator[T]:
        """`work` runs on the reading threads."""
        model = self.model
        first = [model.target.request, *([(self.weight, Kind.NUMBER)] if self.weight else []), *more]

        def score(whole: Batch) -> tuple[int, Tally, T]:
            batch = with_target(whole)
            skipped = whole.rows - batch.rows
            batch, weights = self._weighted(batch)
            targets = model.target.read(batch.columns[0], batch)
            scores, tally, values = model.scorer.score(batch, len(first))
            tally.skipped = skipped
            others = batch.columns[len(first) - len(more) : len(first)]
            given = [doubles_of(values[feature - 1]) for feature in model.design.offsets]
            offsets = np.sum(given, axis=0) if given else NO_OFFSETS
            return whole.size, tally, work(Labelled(scores, targets, weights, offsets, others))

        progress.stage("evaluating", self.source.size, "B")
        for size, tally, result in self.source.batches([*first, *model.design.requests()], score):
            self.tally.add(tally)
            progress.advance(size)
            yield result
        self.tally.notes = self.source.notes

    def _weighted(self, batch: Batch) -> tuple[Batch, Weights]:
        if not self.weight:
            return batch, None
        weights = doubles_of(batch.columns[1])
        if len(wrong := np.flatnonzero(~((weights >= 0) & (weights < np.inf)))):
            where = f"{batch.locate(int(wrong[0]))}, column {quoted(self.weight)}"
            found = "a gap" if np.isnan(weights[wrong[0]]) else f"{weights[wrong[0]]:g}"
            raise DataError(f"{where}: a weight must be a number, 0 or more, not {found}. Or use --weight none.")
        return only_rows(batch, weights > 0), weights[weights > 0]

    def need_rows(self) -> None:
        if self.tally.rows:
            return
        if self.weight:
            weight = f"a weight above 0 in column {quoted(self.weight)}"
            raise NoRowsError(f"{self.source.label}: no row has both a target and {weight}")
        raise self.model.target.absent(self.source.label)
