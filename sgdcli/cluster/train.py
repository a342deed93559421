"""Training on a cluster. The workers hold the rows; all that is decided is decided here, on a sample of them."""

from collections.abc import Callable, Iterator
from dataclasses import fields, replace
from functools import partial
from typing import Any

import numpy as np

from sgdcli.cluster import rounds
from sgdcli.cluster.load import read_shards
from sgdcli.cluster.pile import Pile
from sgdcli.cluster.workers import Future, Workers
from sgdcli.fit.engine import Engine
from sgdcli.fit.learners.auto import Auto
from sgdcli.fit.load.rows import Rows
from sgdcli.fit.loop.epochs import epochs
from sgdcli.fit.loop.rounds import add, combine
from sgdcli.fit.loop.run import Run
from sgdcli.fit.loop.stopping import CHEAP_WORK
from sgdcli.fit.objective.measure import tallies
from sgdcli.fit.objective.problem import Problem
from sgdcli.fit.select.folds import Split
from sgdcli.kernels.arrays import Doubles, Floats2, Ints
from sgdcli.read.source import Source
from sgdcli.settings.cluster import refuse_sequential
from sgdcli.store.sampler import Sampler
from sgdcli.store.store import Store


class ClusterEngine(Engine):
    def __init__(self, workers: Workers) -> None:
        self._workers = workers
        self._piles: list[Pile] = []
        self._counts: Ints | None = None  # of each feature, in the rows of the last split

    def read(self, rows: Rows, source: Source, progress: Callable[[int], None]) -> None:
        refuse_sequential(rows.settings)  # they may have come with a model
        self._piles, rows.piles = read_shards(self._workers, rows, source, progress), self

    def gather(self, of_records: Callable[[Floats2], Any]) -> Iterator[Any]:
        for results in [pile.read(partial(_gathered, of_records)) for pile in self._piles]:
            yield from self._workers.result(results)

    def rewrite(self, change: Callable[[Floats2], None]) -> None:
        shared = self._workers.share(change, packed=True)
        for pile in self._piles:
            pile.change(_rewrite, shared)

    def split(self, problem: Problem) -> Split:
        """The sampler decodes the sample, but knows how rare each feature is among all the rows."""
        split, self._counts = Split(problem), None
        counts = self._counts = self._summed(split.sampler, Sampler.counts)
        split.sampler, split.rows = split.sampler.knowing(counts)
        return split

    def summed(self, split: Split, of_sampler: Callable[[Sampler, int], Doubles]) -> Doubles:
        return self._summed(split.sampler, of_sampler)

    def _summed(self, sampler: Sampler, of_sampler: Callable[[Sampler, int], Any]) -> Any:
        sampler_of = self._share(sampler)
        return self._workers.fold(
            _total, [pile.read(partial(_of_pile, of_sampler), sampler_of) for pile in self._piles]
        )

    def epochs(self, run: Run, split: Split, done: int, progress: Callable[[int], None]) -> Iterator[None]:
        workers, learner, sampler_of = self._workers, run.learner, self._share(split.sampler)
        counts = self._counts
        assert isinstance(learner, Auto) and counts is not None

        def one_round(stretch: rounds.Stretch) -> None:
            work = partial(rounds.learn_pile, stretch, run.problem.data.rows.count)
            shared = workers.share(rounds.portable(learner, counts), packed=True)
            change = workers.fold(add, [pile.read(work, shared, sampler_of) for pile in self._piles])
            combine(learner, change, split.training)
            progress(change.rows)

        def one_epoch(epoch: int) -> int:
            """A costly first one is measured halfway, as on one machine, so that it may be the last."""
            halved = run.may_stop_after_one_epoch and run.problem.epoch_work(split.rows) > len(self._piles) * CHEAP_WORK
            if halved:
                one_round(rounds.Stretch(epoch, 0, 0.5))
                weights = learner.weights()
                run.halfway(weights, tallies(split.training, [(run.problem, weights)])[0])
            one_round(rounds.Stretch(epoch, 0.5 * halved, 1))
            return split.rows

        return epochs([run], split.sampler, split.training, split.validation, done, remote_pass=one_epoch)

    def _share(self, sampler: Sampler) -> Future:
        """A function that makes the same sampler of another store. Counts pack far smaller than rarities do."""
        parts = {each.name: getattr(sampler, each.name) for each in fields(sampler) if each.name != "store"}
        parts["decoder"] = replace(sampler.decoder, rarity=np.zeros_like(sampler.decoder.rarity))
        return self._workers.share(partial(_sampler, parts, self._counts), packed=True)


def _sampler(parts: dict[str, Any], counts: Ints | None, store: Store) -> Sampler:
    sampler = Sampler(store, **parts)
    return sampler if counts is None else sampler.knowing(counts)[0]


def _gathered(of_records: Callable[[Floats2], Any], pile: Store) -> list[Any]:
    return list(map(of_records, pile.chunks()))


def _rewrite(change: Callable[[Floats2], None], pile: Store) -> None:
    for records in pile.chunks(writing=True):
        change(records)


def _of_pile(of_sampler: Callable[[Sampler, int], Any], sampler_of: Callable[[Store], Sampler], pile: Store) -> Any:
    return of_sampler(sampler_of(pile), 1) if pile.rows else 0


def _total(*counts: Ints) -> Ints:
    return sum(counts[1:], start=counts[0])
