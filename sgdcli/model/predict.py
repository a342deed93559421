"""The columns that `predict` writes."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
import pyarrow as pa

from sgdcli.errors import UsageError
from sgdcli.kernels.arrays import Doubles2
from sgdcli.metrics.losses import predicted_classes
from sgdcli.model.explain import Explainer
from sgdcli.model.linear import LinearModel
from sgdcli.model.tally import Tally
from sgdcli.progress import Progress
from sgdcli.read import arrays
from sgdcli.read.batch import Batch, Kind
from sgdcli.read.inputs import Inputs
from sgdcli.read.source import Source
from sgdcli.settings.output import Answering, Predicting
from sgdcli.wording import quoted
from sgdcli.write import TableWriter, format_of

Rendered = TypeVar("Rendered")
EVERY_COLUMN = "*"


def output_names(model: LinearModel, options: Answering, more: Sequence[str] = ()) -> list[str]:
    added = ["prediction"]
    if options.proba:
        model.need_probabilities("--proba")
        added += [f"proba_{name}" for name in model.target.names]
    if options.scores:
        added += model.score_names("score")
    added += more
    if clashes := [name for name in options.keep if name in added]:
        raise UsageError(f"--keep: the output has a column {quoted(clashes[0])} of its own")
    return [*options.keep, *added]


class Predictions:
    """`path` is where they will be written, if they are; None is stdout. Its `names` are whole once it is `open`."""

    def __init__(self, model: LinearModel, options: Predicting, path: str | None = None) -> None:
        self.model, self.options, self._path = model, options, path
        self.tally = Tally(model.design)
        self.format = format_of(path, options.output_format)
        self._cut = model.cut(options.threshold)
        self._labels = model.target.labels_array() if model.classes else None
        self._errors = model.error_table("--interval") if options.interval else None
        for_spreadsheet = self.format in ("csv", "tsv")
        self._explainer = Explainer(model.scorer, options.explain, for_spreadsheet) if options.explain else None
        self.names = self._names()

    def _names(self) -> list[str]:
        bounds, reasons = ["lower", "upper"] if self._errors else [], self._explainer.names if self._explainer else []
        return output_names(self.model, self.options, bounds + reasons)

    def open(self, inputs: Inputs) -> Source:
        keep = self.options.keep
        named = [name for name in keep if name != EVERY_COLUMN]
        source = self.model.open(inputs, self.options, named, every_column=EVERY_COLUMN in keep)
        if EVERY_COLUMN in keep and EVERY_COLUMN not in source.names:
            others = [name for name in source.names if name not in named]
            at = keep.index(EVERY_COLUMN)
            self.options = replace(self.options, keep=(*keep[:at], *others, *keep[at + 1 :]))
        try:
            self.names = self._names()
        except UsageError:
            with source:
                raise
        return source

    def writer(self, source: Source) -> TableWriter:
        keep = self.options.keep
        numbers = source.glance(keep) if keep and self.format == "jsonl" else {}
        styles = {keep.index(name): style for name, (kind, style) in numbers.items() if kind is Kind.NUMBER}
        return TableWriter(self.names, self._path, self.format, len(keep), styles)

    def columns(self, scores: Doubles2) -> list[pa.Array]:
        """All but the kept ones and the explanations."""
        link, options = self.model.link, self.options
        more = [*(link.probabilities(scores) if options.proba else ()), *(scores if options.scores else ())]
        if self._labels is None:
            values = link.inverse(scores[0])
            more += self._errors.bounds(values, options.interval) if self._errors and options.interval else ()
            prediction = arrays.from_numpy(values)
        else:
            numbers = arrays.from_numpy(predicted_classes(scores, self._cut).astype(np.int32))
            prediction = pa.DictionaryArray.from_arrays(numbers, self._labels, safe=False)
        return [prediction, *map(arrays.from_numpy, more)]

    def no_rows(self) -> list[pa.Array]:
        kept = [arrays.strings([]) for _ in self.options.keep]
        reasons = self._explainer.no_rows() if self._explainer else []
        return kept + self.columns(np.empty((self.model.target.outputs, 0))) + reasons

    def stream(
        self, source: Source, render: Callable[[list[pa.Array]], Rendered], progress: Progress
    ) -> Generator[Rendered, None, None]:
        """`render` gets each batch's columns, on a worker thread."""
        kept = len(self.options.keep)

        def work(batch: Batch) -> tuple[Rendered, Tally, int]:
            scored = self.model.scorer.score(batch, kept)
            columns = self.columns(scored.scores)
            if self._explainer:
                columns += self._explainer.columns(scored)
            if batch.bad is not None:
                columns = [arrays.blanked(arrays.decoded(column), batch.bad) for column in columns]
            return render(batch.columns[:kept] + columns), scored.tally, batch.size

        progress.stage("predicting", source.size, "B")
        requests = [(name, Kind.RAW) for name in self.options.keep] + self.model.design.requests()
        for rendered, tally, size in source.batches(requests, work):
            self.tally.add(tally)
            progress.advance(size)
            yield rendered
        self.tally.notes = source.notes

    @property
    def rows(self) -> int:
        return self.tally.rows + self.tally.skipped

    @property
    def warnings(self) -> list[str]:
        return self.tally.prediction_warnings(self.model.design)
