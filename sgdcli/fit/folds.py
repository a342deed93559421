"""Which rows are learned from and which are held out: to validate, to tune, and to choose alpha."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from sgdcli.errors import DataError
from sgdcli.fit.epochs import epochs
from sgdcli.fit.learners import new_learner
from sgdcli.fit.measure import Baseline, Tally, tallies
from sgdcli.fit.problem import Problem
from sgdcli.fit.run import Fitted, Run
from sgdcli.fit.sample import Sample, sample_of
from sgdcli.spool.deck import EVERY_ROW, Deck, Lots
from sgdcli.wording import counted


class Split:
    """The rows to learn from. Those of a fold, and those for early stopping, are left out."""

    def __init__(self, problem: Problem, fold: Lots = EVERY_ROW, most_rows: int | None = None) -> None:
        settings, self._threads = problem.settings, problem.settings.cores
        self.fold, self._most_rows = fold, most_rows
        self._baselines: dict[tuple[int, float], Baseline] = {}
        validation, unused = None, fold
        if problem.data.validation and settings.early_stopping:
            validation = problem.deck_of(problem.data.validation, weighted=False)
        elif settings.early_stopping:
            lots = Lots((fold.start + fold.width) % 1, settings.validation_fraction * (1 - fold.width), True)
            validation, unused = replace(problem.deck(), lots=lots), fold._replace(width=fold.width + lots.width)
        self.deck, self.rows = replace(problem.training_deck(), lots=unused, most_rows=most_rows).counted(self._threads)
        self.sample = sample_of(problem, self.deck)
        self.validation = Sample(replace(validation, shuffled=False), self._threads) if validation else None
        if self.validation and not (self.rows and any(self.validation.each(lambda block: True))):
            rows_read = counted(self.deck.store.rows, "row")
            raise DataError(f"{rows_read}: too few to hold out --validation-fraction {settings.validation_fraction}")

    def baseline(self, problem: Problem) -> Baseline:
        loss = problem.loss.number, problem.loss.parameter
        if loss not in self._baselines:
            self._baselines[loss] = Baseline.of(problem, self.sample)
        return self._baselines[loss]

    def fit(
        self, problems: Sequence[Problem], hurried: bool = False, progress: Callable[[int], None] = lambda rows: None
    ) -> list[Fitted]:
        """Side by side, in the same passes."""
        runs = [Run(new_learner(problem), self.rows, self.baseline(problem), hurried) for problem in problems]
        for _ in epochs(runs, self.deck, self.sample, self.validation, progress=progress):
            pass
        return [run.kept for run in runs]

    def judge(self, fitted: Sequence[Fitted], deck: Deck) -> list[Tally]:
        """On the rows of this deck that are in the fold."""
        deck = replace(deck, lots=self.fold._replace(inside=True), most_rows=self._most_rows, shuffled=False)
        results = tallies(Sample(deck, self._threads), [(each.problem, each.weights) for each in fitted], judging=True)
        for tally, each in zip(results, fitted, strict=True):
            if each.diverged:
                tally.summed_loss = tally.summed_error = math.inf
        return results


def fold_lots(number: int, folds: int) -> Lots:
    return Lots(number / folds, 1 / folds, False)
