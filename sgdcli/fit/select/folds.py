"""Which rows are learned from and which are held out: to validate, to tune, and to choose alpha."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from sgdcli.errors import DataError
from sgdcli.fit.learners import learner_class, new_learner
from sgdcli.fit.loop.epochs import epochs
from sgdcli.fit.loop.run import Fitted, Run
from sgdcli.fit.objective.eval_set import EvalSet, eval_set_of
from sgdcli.fit.objective.measure import Baseline, Tally, tallies
from sgdcli.fit.objective.problem import Problem
from sgdcli.store.sampler import EVERY_ROW, Sampler, Subset
from sgdcli.wording import counted


class Split:
    """The rows to learn from. Those of a fold, and those for early stopping, are left out."""

    def __init__(self, problem: Problem, fold: Subset = EVERY_ROW, most_rows: int | None = None) -> None:
        settings, self._threads = problem.settings, problem.settings.cores
        self.fold, self._most_rows = fold, most_rows
        self._baselines: dict[tuple[int, float], Baseline] = {}
        validation, unused = None, fold
        if problem.data.validation and settings.early_stopping:
            validation = problem.sampler_of(problem.data.validation, weighted=False)
        elif settings.early_stopping:
            subset = Subset((fold.start + fold.width) % 1, settings.validation_fraction * (1 - fold.width), True)
            validation, unused = (
                replace(problem.sampler(), subset=subset),
                fold._replace(width=fold.width + subset.width),
            )
        self.sampler, self.rows = replace(
            learner_class(settings).sampler(problem), subset=unused, most_rows=most_rows
        ).counted(self._threads)
        self.training = eval_set_of(problem, self.sampler)
        self.validation = EvalSet(replace(validation, shuffled=False), self._threads) if validation else None
        if self.validation and not (self.rows and any(self.validation.each(lambda block: True))):
            rows_read = counted(self.sampler.store.rows, "row")
            raise DataError(f"{rows_read}: too few to hold out --validation-fraction {settings.validation_fraction}")

    def baseline(self, problem: Problem) -> Baseline:
        loss = problem.loss.number, problem.loss.parameter
        if loss not in self._baselines:
            self._baselines[loss] = Baseline.of(problem, self.training)
        return self._baselines[loss]

    def fit(
        self, problems: Sequence[Problem], rough: bool = False, progress: Callable[[int], None] = lambda rows: None
    ) -> list[Fitted]:
        """Side by side, in the same passes."""
        runs = [Run(new_learner(problem), self.rows, self.baseline(problem), rough) for problem in problems]
        for _ in epochs(runs, self.sampler, self.training, self.validation, progress=progress):
            pass
        return [run.kept for run in runs]

    def judge(self, fitted: Sequence[Fitted], sampler: Sampler) -> list[Tally]:
        """On the rows of this sampler that are in the fold."""
        sampler = replace(sampler, subset=self.fold._replace(inside=True), most_rows=self._most_rows, shuffled=False)
        results = tallies(
            EvalSet(sampler, self._threads), [(each.problem, each.weights) for each in fitted], judging=True
        )
        for tally, each in zip(results, fitted, strict=True):
            if each.diverged:
                tally.summed_loss = tally.summed_error = math.inf
        return results


def fold_subset(number: int, folds: int) -> Subset:
    return Subset(number / folds, 1 / folds, False)
