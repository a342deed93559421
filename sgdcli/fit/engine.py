"""The steps of training that touch every row. These run on this machine; a cluster has its own."""

from collections.abc import Callable, Iterator

from sgdcli.fit.load.rows import Rows
from sgdcli.fit.loop.epochs import epochs
from sgdcli.fit.loop.run import Run
from sgdcli.fit.objective.problem import Problem
from sgdcli.fit.select.folds import Split
from sgdcli.kernels.arrays import Doubles
from sgdcli.read.source import Source
from sgdcli.store.sampler import Sampler


class Engine:
    def read(self, rows: Rows, source: Source, progress: Callable[[int], None]) -> None:
        rows.read(source, progress)

    def split(self, problem: Problem) -> Split:
        return Split(problem)

    def summed(self, split: Split, of_sampler: Callable[[Sampler, int], Doubles]) -> Doubles:
        """`of_sampler(sampler, threads)`, added up over all the rows to learn from."""
        return of_sampler(split.sampler, split.problem.settings.cores)

    def epochs(self, run: Run, split: Split, done: int, progress: Callable[[int], None]) -> Iterator[None]:
        return epochs([run], split.sampler, split.training, split.validation, done, progress)


THIS_MACHINE = Engine()
