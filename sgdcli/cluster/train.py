"""Training on a cluster. The workers hold the rows; all that is decided is decided here, on a sample of them."""

import copy
from collections.abc import Callable, Iterator
from dataclasses import fields
from functools import partial
from typing import Any

from sgdcli.cluster import rounds
from sgdcli.cluster.load import read_shards
from sgdcli.cluster.workers import Future, Workers
from sgdcli.fit.engine import Engine
from sgdcli.fit.learners.auto import Auto
from sgdcli.fit.load.rows import Rows
from sgdcli.fit.loop.epochs import epochs
from sgdcli.fit.loop.run import Run
from sgdcli.fit.objective.problem import Problem
from sgdcli.fit.select.folds import Split
from sgdcli.kernels.arrays import Doubles, Floats2, Ints
from sgdcli.read.source import Source
from sgdcli.settings.cluster import refuse_sequential
from sgdcli.store.sampler import Sampler
from sgdcli.store.store import Store

SMALL_STATE = 1 << 16  # bytes: sooner sent with each task than shared by a task of its own


class ClusterEngine(Engine):
    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self._piles: list[Future] = []

    def read(self, rows: Rows, source: Source, progress: Callable[[int], None]) -> None:
        refuse_sequential(rows.settings)  # they may have come with a model
        self._piles, rows.piles = read_shards(self._workers, rows, source, progress), self

    def gather(self, of_records: Callable[[Floats2], Any]) -> Iterator[Any]:
        for results in [self._workers.submit(partial(_gathered, of_records), pile) for pile in self._piles]:
            yield from self._workers.result(results)

    def rewrite(self, change: Callable[[Floats2], None]) -> None:
        shared = self._workers.share(change)
        self._piles = [self._workers.submit(_rewritten, shared, pile) for pile in self._piles]

    def split(self, problem: Problem) -> Split:
        """The sampler decodes the sample, but knows how rare each feature is among all the rows."""
        split = Split(problem)
        split.sampler, split.rows = split.sampler.knowing(self._summed(split.sampler, Sampler.counts))
        return split

    def summed(self, split: Split, of_sampler: Callable[[Sampler, int], Doubles]) -> Doubles:
        return self._summed(split.sampler, of_sampler)

    def _summed(self, sampler: Sampler, of_sampler: Callable[[Sampler, int], Any]) -> Any:
        workers, sampler_of = self._workers, self._share(sampler)
        sums = [workers.submit(partial(_of_pile, of_sampler), sampler_of, pile) for pile in self._piles]
        return workers.result(workers.fold(_total, sums))

    def epochs(self, run: Run, split: Split, done: int, progress: Callable[[int], None]) -> Iterator[None]:
        workers, learner, sampler_of = self._workers, run.learner, self._share(split.sampler)
        assert isinstance(learner, Auto)

        def one_round(epoch: int) -> int:
            work, start = partial(rounds.learn_pile, epoch, run.problem.data.rows.count), rounds.portable(learner)
            if learner.state["weights"].nbytes <= SMALL_STATE:
                changes = [workers.submit(partial(work, start), sampler_of, pile) for pile in self._piles]
            else:
                shared = workers.share(start)
                changes = [workers.submit(work, shared, sampler_of, pile) for pile in self._piles]
            rounds.combine(learner, workers.result(workers.fold(rounds.add, changes)), split.rows, split.training)
            progress(split.rows)
            return split.rows

        return epochs([run], split.sampler, split.training, split.validation, done, remote_pass=one_round)

    def _share(self, sampler: Sampler) -> Future:
        """A function that makes the same sampler of another store."""
        names = {each.name for each in fields(sampler)} - {"store"}
        return self._workers.share(partial(Sampler, **{name: getattr(sampler, name) for name in names}))


def _gathered(of_records: Callable[[Floats2], Any], pile: Store) -> list[Any]:
    return list(map(of_records, pile.chunks()))


def _rewritten(change: Callable[[Floats2], None], pile: Store) -> Store:
    pile = copy.deepcopy(pile)  # Dask may need the old one again
    for records in pile.chunks(writing=True):
        change(records)
    return pile


def _of_pile(of_sampler: Callable[[Sampler, int], Any], sampler_of: Callable[[Store], Sampler], pile: Store) -> Any:
    return of_sampler(sampler_of(pile), 1) if pile.rows else 0


def _total(*counts: Ints) -> Ints:
    return sum(counts[1:], start=counts[0])
