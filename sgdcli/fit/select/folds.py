"""Which rows are learned from and which are held out: to validate, to tune, and to choose alpha."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sgdcli.errors import DataError
from sgdcli.fit.exact import solve_exactly
from sgdcli.fit.learners import learner_class, new_learner
from sgdcli.fit.load.rows import Rows
from sgdcli.fit.loop.epochs import epochs
from sgdcli.fit.loop.run import Fitted, Run
from sgdcli.fit.objective.eval_set import EvalSet, eval_set_of
from sgdcli.fit.objective.measure import Baseline, Tally, tallies
from sgdcli.fit.objective.problem import Problem
from sgdcli.fit.select.keys import give_fold_keys
from sgdcli.kernels.order import FOLD_KEY
from sgdcli.settings.training import Settings
from sgdcli.store.sampler import EVERY_ROW, Sampler, Subset
from sgdcli.terms.date import Trend
from sgdcli.wording import counted


class Fold(NamedTuple):
    """The rows between two shares of the way through the distinct fold keys."""

    start: float = 0.0
    end: float = 0.0

    @classmethod
    def of(cls, number: int, folds: int, settings: Settings) -> "Fold":
        """In time, the folds share the later half, so that each has enough before it to learn from."""
        first = 0.5 if settings.split_time else 0.0
        return cls(first + (1 - first) * number / folds, first + (1 - first) * (number + 1) / folds)

    def subset(self, rows: Rows, inside: bool = True) -> Subset:
        if self.start == self.end:
            return EVERY_ROW._replace(inside=inside)
        give_fold_keys(rows)
        keys = np.unique(rows.sample(min(1 << 16, max((1 << 21) // rows.store.slots, 2048))).store.column(FOLD_KEY))
        edges = [-math.inf, *keys[np.isfinite(keys)].tolist()[1:], math.inf]
        low, high = (edges[round(share * (len(edges) - 1))] for share in self)
        return Subset(low, high, inside)


NO_FOLD = Fold()


class Split:
    """The rows to learn from. Those of a fold, and those for early stopping, are left out; in time, all later ones."""

    def __init__(self, problem: Problem, fold: Fold = NO_FOLD, most_rows: int | None = None) -> None:
        settings, self._threads, rows = problem.settings, problem.settings.cores, problem.data.rows
        self.problem = problem
        self._baselines: dict[tuple[int, float], Baseline] = {}
        unused = Fold(fold.start if fold.end else 1.0, 1.0) if settings.split_time else fold
        validation = None
        if problem.data.validation and settings.early_stopping:
            validation = problem.sampler_of(problem.data.validation, weighted=False)
        elif settings.early_stopping:
            beside = _beside(unused, settings.validation_fraction)
            unused = Fold(min(unused.start, beside.start), max(unused.end, beside.end))
            validation = self._holding(problem.sampler(), problem, beside.subset(rows))
        self._fold, self._unused = fold.subset(rows), unused.subset(rows, inside=False)
        sampler = replace(learner_class(settings).sampler(problem), subset=self._unused, most_rows=most_rows)
        self.sampler, self.rows = sampler.counted(self._threads)
        self.training = eval_set_of(problem, self.sampler)
        self.validation = EvalSet(replace(validation, shuffled=False), self._threads) if validation else None
        if self.validation and not (self.rows and any(self.validation.each(lambda block: True))):
            what = counted(rows.store.rows, "row") + " in too few groups or times" * bool(rows.split)
            raise DataError(f"{what}: too few to hold out --validation-fraction {settings.validation_fraction}")

    @staticmethod
    def _holding(sampler: Sampler, problem: Problem, subset: Subset) -> Sampler:
        """The subset's rows, as a model would meet them: a trend that is held stops where they start."""
        ceiling, sums = None, problem.data.rows.sums
        for feature, term in enumerate(problem.design.numbers, 1):
            if isinstance(term, Trend) and term.held and term.name == problem.settings.split_time:
                ceiling = feature, float(term.scaled(sums.values(np.array([subset.low], np.float32), FOLD_KEY))[0])
        return replace(sampler, decoder=replace(sampler.decoder, ceiling=ceiling), subset=subset, shuffled=False)

    def baseline(self, problem: Problem) -> Baseline:
        loss = problem.loss.number, problem.loss.parameter
        if loss not in self._baselines:
            self._baselines[loss] = Baseline.of(problem, self.training)
        return self._baselines[loss]

    def fit(
        self, problems: Sequence[Problem], rough: bool = False, progress: Callable[[int], None] = lambda rows: None
    ) -> list[Fitted]:
        """Side by side, in the same passes."""
        if problems[0].settings.solver == "exact":
            return [solve_exactly(problem, self.sampler) for problem in problems]
        runs = [Run(new_learner(problem), self.rows, self.baseline(problem), rough) for problem in problems]
        for _ in epochs(runs, self.sampler, self.training, self.validation, progress=progress):
            pass
        return [run.kept for run in runs]

    def held_out(self, problem: Problem, by_class: bool = True) -> Sampler:
        """The fold's rows. Unless `by_class`, without their class weights."""
        return self._holding(problem.sampler_of(problem.data.rows, by_class), problem, self._fold)

    def judge(self, fitted: Sequence[Fitted], by_class: bool = True) -> list[Tally]:
        held_out = EvalSet(self.held_out(fitted[0].problem, by_class), self._threads)
        results = tallies(held_out, [(each.problem, each.weights) for each in fitted], judging=True)
        for tally, each in zip(results, fitted, strict=True):
            if each.diverged:
                tally.summed_loss = tally.summed_error = math.inf
        return results


def _beside(unused: Fold, share: float) -> Fold:
    """That share of the other rows, on the side that has more of them."""
    width = share * (1 - unused.end + unused.start)
    if unused.start > 1 - unused.end:
        return Fold(max(unused.start - width, 0), unused.start)
    return Fold(unused.end, min(unused.end + width, 1))
