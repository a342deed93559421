"""Training on a cluster. The workers hold the rows; all that is decided is decided here, on a sample of them."""

from collections.abc import Callable, Iterator
from dataclasses import fields
from functools import partial

from sgdcli.cluster import rounds
from sgdcli.cluster.load import read_shards
from sgdcli.cluster.workers import Future, Workers
from sgdcli.fit.engine import Engine
from sgdcli.fit.epochs import epochs
from sgdcli.fit.folds import Split
from sgdcli.fit.learners.adaptive import Adaptive
from sgdcli.fit.load.rows import Rows
from sgdcli.fit.problem import Problem
from sgdcli.fit.run import Run
from sgdcli.kernels.arrays import Ints
from sgdcli.read.source import Source
from sgdcli.settings.cluster import refuse_sequential
from sgdcli.spool.deck import Deck
from sgdcli.spool.store import Store

SMALL_STATE = 1 << 16  # bytes: sooner sent with each task than shared by a task of its own


class ClusterEngine(Engine):
    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self._piles: list[Future] = []

    def read(self, rows: Rows, source: Source, progress: Callable[[int], None]) -> None:
        refuse_sequential(rows.settings)  # they may have come with a model
        self._piles = read_shards(self._workers, rows, source, progress)

    def split(self, problem: Problem) -> Split:
        """The deck deals the sample, but knows how rare each feature is among all the rows."""
        workers, split = self._workers, Split(problem)
        deck_of = self._share(split.deck)
        counts = workers.fold(_total, [workers.submit(_counts, deck_of, pile) for pile in self._piles])
        split.deck, split.rows = split.deck.knowing(workers.result(counts))
        return split

    def epochs(self, run: Run, split: Split, done: int, progress: Callable[[int], None]) -> Iterator[None]:
        workers, learner, deck_of = self._workers, run.learner, self._share(split.deck)
        assert isinstance(learner, Adaptive)

        def one_round(epoch: int) -> int:
            work, start = partial(rounds.learn_pile, epoch, run.problem.data.rows.count), rounds.portable(learner)
            if learner.state["weights"].nbytes <= SMALL_STATE:
                changes = [workers.submit(partial(work, start), deck_of, pile) for pile in self._piles]
            else:
                shared = workers.share(start)
                changes = [workers.submit(work, shared, deck_of, pile) for pile in self._piles]
            rounds.combine(learner, workers.result(workers.fold(rounds.add, changes)), split.rows, split.sample)
            progress(split.rows)
            return split.rows

        return epochs([run], split.deck, split.sample, split.validation, done, elsewhere=one_round)

    def _share(self, deck: Deck) -> Future:
        """A function that makes the same deck of another store."""
        names = {each.name for each in fields(deck)} - {"store"}
        return self._workers.share(partial(Deck, **{name: getattr(deck, name) for name in names}))


def _counts(deck_of: Callable[[Store], Deck], pile: Store) -> Ints | int:
    return deck_of(pile).counts(1) if pile.rows else 0


def _total(*counts: Ints) -> Ints:
    return sum(counts[1:], start=counts[0])
