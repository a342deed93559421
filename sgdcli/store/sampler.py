"""Decodes stored rows in blocks, in an order that depends on the rows and the seed alone.

The store is cut into pages, and the pages into as many strata as a window has pages. A window
takes one page at random from every stratum, and shuffles all their rows. So each window is a fair
sample of the whole input, however that was sorted, and a disk reads only whole pages.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import chain, islice
from operator import iadd
from typing import NamedTuple, TypeVar

import numpy as np

from sgdcli.kernels.arrays import Block, Ints
from sgdcli.kernels.decode import add_counts
from sgdcli.kernels.order import choose_rows, shuffle
from sgdcli.store.decoder import Chosen, Decoder
from sgdcli.store.store import Store
from sgdcli.system.threads import shared_out

WINDOW_SLOTS = 1 << 19  # a window fits in the processor's cache
PAGES_IN_STORE = 1 << 14  # within these bounds on a page's size:
PAGE_SLOTS = (1 << 8, 1 << 14)
FEWEST_STRATA = 64
FEWEST_PAGE_ROWS = 8  # lest wide rows be read from a disk one at a time
GRID_ROWS = 500_000  # the nodes of curves and crosses are counted on so many: a full count costs a third of an epoch
MOST_WINDOW_SLOTS = 1 << 22  # so rows as long as books have fewer strata, and still fit in memory

Result = TypeVar("Result")


class Subset(NamedTuple):
    """The rows whose fold key is inside, or outside, [low, high)."""

    low: float
    high: float
    inside: bool


EVERY_ROW = Subset(0.0, 0.0, False)


class Window(NamedTuple):
    first_rows: Ints  # of its pages
    page_rows: int
    seed: int  # -1 keeps the rows in order


@dataclass(frozen=True)
class Sampler:
    store: Store
    decoder: Decoder
    batch_rows: int
    seed: int
    shuffled: bool = True
    subset: Subset = EVERY_ROW
    most_rows: int | None = None  # decode from a fixed sample of about this many stored rows

    @property
    def row_slots(self) -> int:
        """What a row counts for in a window: what is decoded of it, for a later run may store other slots."""
        sparse, pairs = self.decoder.sparse, self.store.pairs // self.store.rows
        return 2 + self.decoder.dense.features + len(sparse.coded) + 2 * (pairs + sparse.gridded.corners)

    def _that_fit(self, rows: int) -> int:
        return max(min(rows, MOST_WINDOW_SLOTS // self.row_slots), 1) if self.store.rows else rows

    def in_batches(self, rows: int) -> "Sampler":
        """Of so many rows, or of fewer if they are huge."""
        return replace(self, batch_rows=self._that_fit(rows))

    @cached_property
    def _paging(self) -> tuple[int, int]:
        """Rows in a page, and pages in a window."""
        page_slots = min(max(self.store.rows * self.row_slots // PAGES_IN_STORE, PAGE_SLOTS[0]), PAGE_SLOTS[1])
        # Large pages make larger windows. Each costs some time in the interpreter, which threads cannot share.
        window_slots = max(WINDOW_SLOTS, page_slots * FEWEST_STRATA)
        strata = self._that_fit(FEWEST_STRATA)
        page_rows = max(page_slots // self.row_slots, self._that_fit(strata * FEWEST_PAGE_ROWS) // strata)
        return page_rows, max(max(window_slots // self.row_slots, self.batch_rows) // page_rows, strata)

    @property
    def window_rows(self) -> int:
        return math.prod(self._paging)

    def _random(self, size: int, *stream: int) -> Ints:
        return permutation(size, self._seed(*stream))

    def _seed(self, *stream: int) -> int:
        seed = self.seed
        for part in stream:
            seed = (seed * 0x5851F42D4C957F2D + part + 1) % 2**63
        return seed

    def _scattered(self, epoch: int, count: int | None = None) -> Iterator[Window]:
        page_rows, window_pages = self._paging
        pages = -(-self.store.rows // page_rows)
        windows = -(-pages // window_pages)
        strata = np.arange(0, pages, windows)
        shifts = self._random(max(len(strata), windows), epoch, -2)[: len(strata)]
        for turn in self._random(windows, epoch, -3)[:count].tolist():
            chosen = strata + (turn + shifts) % windows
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
        return Chosen(
            records, tails, starts[: int(choose_rows(records, spans, self.store.slots, *self.subset, starts))]
        )

    def decode(self, window: Window) -> Block:
        chosen, batch_rows = self.choose(window), self.batch_rows
        rows = len(chosen.starts)
        if self.shuffled and rows > batch_rows and len(window.first_rows) * window.page_rows < self.store.rows:
            batch_rows = -(-rows // -(-rows // batch_rows))  # no window ends in a batch of a few rows
        return self.decoder.block(chosen, permutation(rows, window.seed), batch_rows)

    def _helpers(self, threads: int) -> int:
        return 1 if self.store.size <= WINDOW_SLOTS else min(threads, 4)

    def each(self, work: Callable[[Block], Result], threads: int) -> Iterator[Result]:
        """`work(block)` for the blocks of the first epoch, in order. The thread that decodes a block does the work."""

        def results(window: Window) -> list[Result]:
            block = self.decode(window)
            return [work(block)] if len(block.targets) else []

        return chain.from_iterable(shared_out(results, self.windows(0), self._helpers(threads)))

    def counted(self, threads: int) -> "tuple[Sampler, int]":
        """This sampler, knowing how rare each sparse feature is among its rows; and how many those are."""
        return self.knowing(self.counts(threads))

    def counts(self, threads: int) -> Ints:
        """How often each sparse feature comes. The intercept's count is that of the rows."""
        features = len(self.decoder.rarity)
        if not self.decoder.has_sparse and self.subset == EVERY_ROW and self.most_rows is None:
            return np.pad([self.store.rows], (0, features - 1))
        if not self.decoder.sparse.gridded.corners or (self.most_rows or self.store.rows) < 2 * GRID_ROWS:
            return self._counts(threads)
        sparse = self.decoder.sparse
        gridless = replace(self.decoder, sparse=sparse._replace(gridded=sparse.gridded._replace(corners=0)))
        counts = replace(self, decoder=gridless)._counts(threads)
        sampled = replace(self, most_rows=GRID_ROWS)._counts(threads)
        nodes = (counts == 0) & (np.arange(features) >= sparse.gridded.grids.first_features[0])
        # A node that the sample missed may yet have a few rows, and they must pay its penalty.
        counts[nodes] = np.maximum(sampled[nodes], 0.5) * (counts[0] / max(sampled[0], 1))
        return counts

    def _counts(self, threads: int) -> Ints:
        parts = self._helpers(threads)

        def count(part: int) -> Ints:
            counts = np.zeros(len(self.decoder.rarity), np.int64)
            for window in islice(replace(self, shuffled=False).windows(0), part, None, parts):
                chosen = self.choose(window)
                counts[0] += len(chosen.starts)
                if self.decoder.has_sparse:
                    add_counts(self.decoder.sparse_rows(chosen).features, counts)
            return counts

        return reduce(iadd, shared_out(count, range(parts), parts))

    def knowing(self, counts: Ints) -> "tuple[Sampler, int]":
        rarity = np.divide(counts[0], counts, out=np.zeros(len(counts), np.float32), where=counts > 0)
        return replace(self, decoder=replace(self.decoder, rarity=rarity)), int(counts[0])


def permutation(size: int, seed: int) -> Ints:
    """The same on every machine and in every release of NumPy. A negative seed leaves the order."""
    order = np.arange(size)
    if seed >= 0:
        shuffle(order, seed)
    return order
