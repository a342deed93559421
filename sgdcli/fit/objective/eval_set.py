"""Rows to measure weights on, time after time."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeVar

from sgdcli.fit.loop.stopping import CHEAP_WORK
from sgdcli.fit.objective.problem import BATCH_ROWS, SAMPLE_ROWS, Problem
from sgdcli.kernels.arrays import Block
from sgdcli.store.sampler import EVERY_ROW, Sampler
from sgdcli.system.threads import shared_out

KEPT_SLOTS = 1 << 22

Result = TypeVar("Result")


class EvalSet:
    """All the rows that a sampler decodes. If they are few, they are decoded only once."""

    def __init__(self, sampler: Sampler, threads: int) -> None:
        self._sampler, self._threads = sampler, threads
        few = min(sampler.store.rows, sampler.most_rows or sampler.store.rows) * sampler.row_slots <= KEPT_SLOTS
        self._blocks = list(sampler.each(lambda block: block, threads)) if few else None

    def each(self, work: Callable[[Block], Result]) -> Iterator[Result]:
        if self._blocks is None:
            return self._sampler.each(work, self._threads)
        return shared_out(work, self._blocks, self._threads if len(self._blocks) > 2 else 1)


def eval_set_of(problem: Problem, sampler: Sampler) -> EvalSet:
    """The rows that the training loss is measured on: all of them, if they are few."""
    rows = sampler.most_rows or sampler.store.rows
    if rows > SAMPLE_ROWS or rows * problem.row_work > CHEAP_WORK / 4:
        costly = SAMPLE_ROWS * problem.row_work > CHEAP_WORK / 16
        rows = min(rows, SAMPLE_ROWS // 4 if costly else SAMPLE_ROWS)
        in_a_fold = sampler.subset != EVERY_ROW and not problem.settings.early_stopping
        if costly and in_a_fold:  # there it only says when to stop, and must not rival an epoch
            rows = min(rows, max(sampler.store.rows // 8, SAMPLE_ROWS // 16))
    return EvalSet(replace(sampler, most_rows=rows).in_batches(BATCH_ROWS), problem.settings.cores)
