"""Deals stored rows in blocks, in an order that depends on the rows and the seed alone.

The store is cut into pages, and the pages into as many stretches as a window has pages. A window
takes one page at random from every stretch, and shuffles all their rows. So each window is a fair
sample of the whole input, however that was sorted, and a disk reads only whole pages.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import chain, islice
from operator import iadd
from typing import NamedTuple, TypeVar

import numpy as np

from sgdcli.kernels.arrays import Block, Ints
from sgdcli.kernels.deal import add_counts
from sgdcli.kernels.order import choose_rows, shuffle
from sgdcli.spool.dealer import Chosen, Dealer
from sgdcli.spool.store import Store
from sgdcli.threads import shared_out

WINDOW_WORDS = 1 << 19  # a window fits in the processor's cache
PAGES_IN_STORE = 1 << 14  # within these bounds on a page's size:
PAGE_WORDS = (1 << 8, 1 << 13)
FEWEST_STRETCHES = 64

Result = TypeVar("Result")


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
    dealer: Dealer
    batch_rows: int
    seed: int
    shuffled: bool = True
    lots: Lots = EVERY_ROW
    most_rows: int | None = None  # deal from a fixed sample of about this many stored rows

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
        return _permutation(size, self._seed(*stream))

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

    def choose(self, window: Window) -> Chosen:
        records, spans, tails = self.store.read(window.first_rows, window.page_rows)
        starts = np.empty(len(spans) * window.page_rows, np.int64)
        return Chosen(records, tails, starts[: int(choose_rows(records, spans, self.store.words, *self.lots, starts))])

    def deal(self, window: Window) -> Block:
        chosen, batch_rows = self.choose(window), self.batch_rows
        rows = len(chosen.starts)
        if self.shuffled and rows > batch_rows and len(window.first_rows) * window.page_rows < self.store.rows:
            batch_rows = -(-rows // -(-rows // batch_rows))  # no window ends in a batch of a few rows
        return self.dealer.block(chosen, _permutation(rows, window.seed), batch_rows)

    def _helpers(self, threads: int) -> int:
        return 1 if self.store.size <= WINDOW_WORDS else min(threads, 4)

    def each(self, work: Callable[[Block], Result], threads: int) -> Iterator[Result]:
        """`work(block)` for the blocks of the first epoch, in order. The thread that deals a block does the work."""

        def results(window: Window) -> list[Result]:
            block = self.deal(window)
            return [work(block)] if len(block.targets) else []

        return chain.from_iterable(shared_out(results, self.windows(0), self._helpers(threads)))

    def counted(self, threads: int) -> "tuple[Deck, int]":
        """This deck, knowing how rare each sparse feature is among its rows; and how many those are."""
        return self.knowing(self.counts(threads))

    def counts(self, threads: int) -> Ints:
        """How often each sparse feature comes. The intercept's count is that of the rows."""
        features = len(self.dealer.rarity)
        if not self.dealer.has_sparse and self.lots == EVERY_ROW and self.most_rows is None:
            return np.pad([self.store.rows], (0, features - 1))
        parts = self._helpers(threads)

        def count(part: int) -> Ints:
            counts = np.zeros(features, np.int64)
            for window in islice(replace(self, shuffled=False).windows(0), part, None, parts):
                chosen = self.choose(window)
                counts[0] += len(chosen.starts)
                if self.dealer.has_sparse:
                    add_counts(self.dealer.sparse_rows(chosen).features, counts)
            return counts

        return reduce(iadd, shared_out(count, range(parts), parts))

    def knowing(self, counts: Ints) -> "tuple[Deck, int]":
        rarity = np.divide(counts[0], counts, out=np.zeros(len(counts), np.float32), where=counts > 0)
        return replace(self, dealer=replace(self.dealer, rarity=rarity)), int(counts[0])


def _permutation(size: int, seed: int) -> Ints:
    """The same on every machine and in every release of NumPy. A negative seed leaves the order."""
    order = np.arange(size)
    if seed >= 0:
        shuffle(order, seed)
    return order
