"""A model's metrics on labelled rows: in all, and for each group."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from sgdcli.model.groups import Groups
from sgdcli.model.labelled import Labelled, LabelledInput
from sgdcli.model.linear import LinearModel
from sgdcli.model.scorecard import Scorecard
from sgdcli.model.tally import Tally
from sgdcli.progress import Progress
from sgdcli.read.batch import Request, plain_notes
from sgdcli.read.inputs import Inputs
from sgdcli.settings.output import Deciding, Grouping

UNGROUPED = Grouping()


class Totals(NamedTuple):
    """What a worker sends back."""

    scorecard: Scorecard
    groups: Groups | None
    tally: Tally


class Evaluation:
    """The metrics of an open input. Either `read` it, or `merge` the totals of its shards."""

    def __init__(self, rows: LabelledInput, threshold: float | None, grouping: Grouping = UNGROUPED) -> None:
        self.rows, self.scorecard, self._groups = rows, Scorecard(rows.model, threshold), None
        if grouping.by:
            kind, _ = rows.source.glance([grouping.by]).get(grouping.by, (None, None))
            self._groups = Groups(self.scorecard.like(), grouping, kind)

    def read(
        self, progress: Progress, watch: Callable[[Labelled], None] = lambda batch: None, more: Sequence[Request] = ()
    ) -> Totals:
        """`watch` sees each batch, in order, with the columns of `more`."""
        card, groups = self.scorecard, self._groups

        def work(batch: Labelled) -> tuple[Any, ...]:
            names = groups and groups.names_of(batch.more[-1])
            return batch, card.marks(batch.scores, batch.targets, batch.weights, batch.offsets), names

        for batch, marks, names in self.rows.batches(work, progress, [*more, groups.request] if groups else more):
            card.add(marks)
            watch(batch)
            if groups:
                groups.add(names, batch)
        return Totals(card, groups, self.rows.tally)

    def merge(self, totals: Totals) -> None:
        self.scorecard.merge(totals.scorecard)
        self.rows.tally.add(totals.tally)
        if self._groups and totals.groups:
            self._groups.merge(totals.groups)

    def report(self) -> dict[str, Any]:
        tally = self.rows.tally
        return {
            "rows": tally.rows,
            "rows_skipped": tally.skipped,
            "weight_column": self.rows.weight,
            **self.scorecard.report(),
            **(self._groups.report() if self._groups else {}),
            "notes": plain_notes(tally.notes),
            "warnings": tally.warnings(self.rows.model.design),
        }


def evaluate(
    model: LinearModel, inputs: Inputs, options: Deciding, progress: Progress, grouping: Grouping = UNGROUPED
) -> Evaluation:
    with LabelledInput(model, inputs, options, grouping.columns) as rows:
        evaluation = Evaluation(rows, options.threshold, grouping)
        evaluation.read(progress)
    rows.need_rows()
    return evaluation
