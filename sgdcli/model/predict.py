"""The columns that `predict` writes."""

from collections.abc import Callable, Generator, Sequence
from typing import TypeVar

import numpy as np
import pyarrow as pa

from sgdcli.errors import UsageError
from sgdcli.kernels.arrays import Doubles2
from sgdcli.metrics.losses import predicted_classes
from sgdcli.model.explain import Explainer
from sgdcli.model.linear import LinearModel
from sgdcli.model.seen import Seen
from sgdcli.progress import Progress
from sgdcli.read import arrays
from sgdcli.read.batch import Batch, Kind
from sgdcli.read.inputs import Inputs
from sgdcli.settings.output import Answering, Predicting
from sgdcli.wording import counted, quoted

Rendered = TypeVar("Rendered")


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
    def __init__(self, model: LinearModel, options: Predicting) -> None:
        self.model, self.options = model, options
        self.seen = Seen.nothing(model.design)
        self._cut = model.cut(options.threshold)
        self._labels = model.target.labels_array() if model.classes else None
        self._explainer = Explainer(model.scorer, options.explain) if options.explain else None
        self.names = output_names(model, options, self._explainer.names if self._explainer else ())

    def columns(self, scores: Doubles2) -> list[pa.Array]:
        """All but the kept ones and the explanations."""
        if self._labels is None:
            prediction = arrays.from_numpy(self.model.link.inverse(scores[0]))
        else:
            numbers = arrays.from_numpy(predicted_classes(scores, self._cut).astype(np.int32))
            prediction = pa.DictionaryArray.from_arrays(numbers, self._labels, safe=False)
        more = [
            *(self.model.link.probabilities(scores) if self.options.proba else ()),
            *(scores if self.options.scores else ()),
        ]
        return [prediction, *map(arrays.from_numpy, more)]

    def no_rows(self) -> list[pa.Array]:
        columns = [arrays.strings([]) for _ in self.options.keep] + self.columns(
            np.empty((self.model.target.outputs, 0))
        )
        return columns + (self._explainer.no_rows() if self._explainer else [])

    def stream(
        self, inputs: Inputs, render: Callable[[list[pa.Array]], Rendered], progress: Progress
    ) -> Generator[Rendered, None, None]:
        """`render` gets each batch's columns, on a worker thread."""
        kept = len(self.options.keep)

        def work(batch: Batch) -> tuple[Rendered, Seen, int]:
            scored = self.model.scorer.score(batch, kept)
            columns = self.columns(scored.scores)
            if self._explainer:
                columns += self._explainer.columns(scored)
            if batch.bad is not None:
                columns = [arrays.blanked(arrays.decoded(column), batch.bad) for column in columns]
            return render(batch.columns[:kept] + columns), scored.seen, batch.size

        with self.model.open(inputs, self.options, self.options.keep) as source:
            progress.stage("predicting", source.size, "B")
            requests = [(name, Kind.RAW) for name in self.options.keep] + self.model.design.requests()
            for rendered, seen, size in source.batches(requests, work):
                self.seen.merge(seen)
                progress.advance(size)
                yield rendered
            self.seen.notes = source.notes

    @property
    def rows(self) -> int:
        return self.seen.rows + self.seen.skipped

    @property
    def warnings(self) -> list[str]:
        skipped = [f"{counted(self.seen.skipped, 'bad row')} got an empty prediction"] if self.seen.skipped else []
        return self.seen.warnings(self.model.design) + skipped
