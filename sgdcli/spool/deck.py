"""Deals stored rows in blocks, in an order that depends on the rows and the seed alone.

The store is cut into pages, and the pages into as many stretches as a window has pages. A window
takes one page at random from every stretch, and shuffles all their rows. So each window is a fair
sample of the whole input, however that was sorted, and a disk reads only whole pages.
"""

import threading
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from sgdcli.kernels.arrays import Block, Floats2, Ints
from sgdcli.kernels.deal import Recipe, Stored, choose_rows, deal_rows, shuffle
from sgdcli.spool.store import Store
from sgdcli.threads import in_order

WINDOW_WORDS = 1 << 19  # a window fits in the processor's cache
PAGES_IN_STORE = 1 << 14  # within these bounds on a page's size:
PAGE_WORDS = (1 << 8, 1 << 13)
FEWEST_STRETCHES = 64
DEALERS = 3  # threads that keep any one consumer busy
NO_COUNTS = np.empty(0, np.int64)


class Lots(NamedTuple):
    """The rows whose draw is inside, or outside, a range. One that passes 1 goes on from 0."""

    start: float
    width: float
    inside: bool


EVERY_ROW = Lots(0.0, 0.0, False)


class Window(NamedTuple):
    first_rows: Ints  # of its pages
    page_rows: int
    seed: int  # -1 keeps the rows in order


@dataclass(frozen=True)
class Deck:
    store: Store
    recipe: Recipe
    dense_features: int
    batch_rows: int
    seed: int
    shuffled: bool = True
    lots: Lots = EVERY_ROW
    most_rows: int | None = None  # deal from a fixed sample of about this many stored rows
    turn: Floats2 | None = None  # the features after the intercept are multiplied by this matrix
    _thread: threading.local = field(default_factory=threading.local)

    @property
    def row_words(self) -> int:
        return self.store.size // self.store.rows

    @cached_property
    def _paging(self) -> tuple[int, int]:
        """Rows in a page, and pages in a window."""
        page_words = min(max(self.store.size // PAGES_IN_STORE, PAGE_WORDS[0]), PAGE_WORDS[1])
        page_rows = max(page_words // self.row_words, 1)
        return page_rows, max(max(WINDOW_WORDS // self.row_words, self.batch_rows) // page_rows, FEWEST_STRETCHES)

    def _random(self, size: int, *stream: int) -> Ints:
        """A permutation that is the same on every machine and in every release of NumPy."""
        order = np.arange(size)
        shuffle(order, self._seed(*stream))
        return order

    def _seed(self, *stream: int) -> int:
        seed = self.seed
        for part in stream:
            seed = (seed * 0x5851F42D4C957F2D + part + 1) % 2**63
        return seed

    def _scattered(self, epoch: int, count: int | None = None) -> Iterator[Window]:
        page_rows, window_pages = self._paging
        pages = -(-self.store.rows // page_rows)
        windows = -(-pages // window_pages)
        stretches = np.arange(0, pages, windows)
        shifts = self._random(max(len(stretches), windows), epoch, -2)[: len(stretches)]
        for turn in self._random(windows, epoch, -3)[:count].tolist():
            chosen = stretches + (turn + shifts) % windows
            yield Window(chosen[chosen < pages] * page_rows, page_rows, self._seed(epoch, turn))

    def windows(self, epoch: int) -> list[Window] | Iterator[Window]:
        page_rows, window_pages = self._paging
        window_rows = page_rows * window_pages
        if self.most_rows is not None and self.most_rows < self.store.rows:
            sample = list(self._scattered(-2, -(-self.most_rows // window_rows)))
            return [
                sample[turn]._replace(seed=self._seed(epoch, turn))
                for turn in self._random(len(sample), epoch).tolist()
            ]
        if self.shuffled:
            return self._scattered(epoch)
        window_rows += -window_rows % self.batch_rows
        return (Window(np.array([first]), window_rows, -1) for first in range(0, self.store.rows, window_rows))

    @cached_property
    def window_count(self) -> int:
        return sum(1 for _ in self.windows(0))

    def choose(self, window: Window) -> Stored:
        records, spans, tails = self.store.read(window.first_rows, window.page_rows)
        chosen = np.empty(len(spans) * window.page_rows, np.int64)
        chosen = chosen[: int(choose_rows(records, spans, self.store.words, *self.lots, chosen))]
        if window.seed >= 0:
            shuffle(chosen, window.seed)
        return Stored(records, records.view(np.uint32), tails, tails.view(np.uint32), chosen)

    def deal(self, window: Window) -> Block:
        stored, batch_rows = self.choose(window), self.batch_rows
        rows = len(stored.chosen)
        if self.shuffled and rows > batch_rows and len(window.first_rows) * window.page_rows < self.store.rows:
            batch_rows = -(-rows // -(-rows // batch_rows))  # no window ends in a batch of a few rows
        return self.block_of(stored, batch_rows)

    def block_of(self, stored: Stored, batch_rows: int, counts: Ints = NO_COUNTS) -> Block:
        rows, recipe = len(stored.chosen), self.recipe
        entries = rows * (len(recipe.coded) + len(recipe.binned))
        if recipe.tail_at:
            entries += int(stored.codes[stored.chosen + recipe.tail_at + 2].sum()) // 2
        block = Block(
            targets=np.empty(rows),
            weights=np.empty(rows),
            dense=np.empty((rows, recipe.scaling.shape[1]), np.float32),
            dense_features=self.dense_features,
            batch_rows=batch_rows,
            row_starts=np.empty(rows + 1, np.int64),
            slots=np.empty(entries, np.uint32),
            values=np.empty(entries, np.float32),
            batch_starts=np.empty(-(-rows // batch_rows) + 1, np.int64),
            features=np.empty(entries + 1, np.uint32),
            shares=np.empty(entries + 1, np.float32),
        )
        if not hasattr(self._thread, "tickets") or int(self._thread.tickets[0]) + entries >= 2**32:
            self._thread.tickets = np.zeros(len(recipe.rarity), np.uint32)
        deal_rows(stored, recipe, self._thread.tickets, counts, block)
        if self.turn is not None and not len(counts):
            numbers = block.dense[:, 1 : 1 + len(self.turn)]
            numbers[:] = numbers @ self.turn
        return block

    def _is_small(self) -> bool:
        return self.store.size <= WINDOW_WORDS

    def blocks(self, epoch: int, threads: int) -> Iterator[Block]:
        """One of the threads is left for the consumer."""
        dealers = 0 if self._is_small() else min(threads - 1, DEALERS)
        return (block for block in in_order(self.deal, self.windows(epoch), dealers, 2) if len(block.targets))

    def counted(self, threads: int) -> "tuple[Deck, int]":
        """This deck, knowing how rare each sparse feature is among its rows; and how many those are."""
        return self.knowing(self.counts(threads))

    def counts(self, threads: int) -> Ints:
        """How often each sparse feature comes. The intercept's count is that of the rows."""
        features = len(self.recipe.rarity)
        if features == self.dense_features and self.lots == EVERY_ROW and self.most_rows is None:
            return np.pad([self.store.rows], (0, features - 1))
        parts = 1 if self._is_small() else min(threads, 4)

        def count(part: int) -> Ints:
            counts = np.zeros(features, np.int64)
            for window in islice(replace(self, shuffled=False).windows(0), part, None, parts):
                stored = self.choose(window._replace(seed=-1))
                counts[0] += len(self.block_of(stored, self.batch_rows, counts).targets)
            return counts

        return np.sum(list(in_order(count, range(parts), parts * (parts > 1))), axis=0)

    def knowing(self, counts: Ints) -> "tuple[Deck, int]":
        rarity = np.divide(counts[0], counts, out=np.zeros(len(counts), np.float32), where=counts > 0)
        return replace(self, recipe=self.recipe._replace(rarity=rarity)), int(counts[0])
