"""Rows to measure weights on, time after time."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeVar

from sgdcli.fit.problem import BATCH_ROWS, SAMPLE_ROWS, Problem
from sgdcli.fit.stopping import CHEAP_WORK
from sgdcli.kernels.arrays import Block
from sgdcli.spool.deck import Deck
from sgdcli.threads import shared_out

KEPT_WORDS = 1 << 22

Result = TypeVar("Result")


class Sample:
    """All the rows that a deck deals. If they are few, they are dealt only once."""

    def __init__(self, deck: Deck, threads: int) -> None:
        self._deck, self._threads = deck, threads
        few = min(deck.store.rows, deck.most_rows or deck.store.rows) * deck.row_words <= KEPT_WORDS
        self._blocks = list(deck.each(lambda block: block, threads)) if few else None

    def each(self, work: Callable[[Block], Result]) -> Iterator[Result]:
        if self._blocks is None:
            return self._deck.each(work, self._threads)
        return shared_out(work, self._blocks, self._threads if len(self._blocks) > 2 else 1)


def sample_of(problem: Problem, deck: Deck) -> Sample:
    """The rows that the training loss is measured on: all of them, if they are few."""
    rows = deck.most_rows or deck.store.rows
    if rows > SAMPLE_ROWS or rows * problem.row_work > CHEAP_WORK / 4:
        costly = SAMPLE_ROWS * problem.row_work > CHEAP_WORK / 16
        rows = min(rows, SAMPLE_ROWS // 4 if costly else SAMPLE_ROWS)
    return Sample(replace(deck, most_rows=rows, batch_rows=BATCH_ROWS), problem.settings.cores)
