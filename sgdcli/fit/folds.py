"""Cross-validation, for `tune` and for choosing alpha."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from sgdcli.fit.epochs import epochs, sample_of
from sgdcli.fit.learners import new_learner
from sgdcli.fit.measure import Baseline, Tally, tallies
from sgdcli.fit.problem import BATCH_ROWS, Problem
from sgdcli.fit.run import Fitted, Run
from sgdcli.spool.deck import Deck, Lots


class Fold:
    """A deck with the rows of one range of draws held out."""

    def __init__(self, deck: Deck, number: int, folds: int, threads: int) -> None:
        low, high = number / folds, (number + 1) / folds
        self.deck, self.rows = replace(deck, lots=Lots(low, high, False)).counted()
        self.held_out = replace(self.deck, lots=Lots(low, high, True), batch_rows=BATCH_ROWS, shuffled=False)
        self._threads = threads

    def fit(
        self, problems: Sequence[Problem], hurried: bool = False, progress: Callable[[int], None] = lambda rows: None
    ) -> list[Fitted]:
        """Side by side, in the same passes."""
        sample = sample_of(self.deck, self._threads)
        baselines = {key: Baseline.of(problem, sample) for key, problem in {p.loss[:2]: p for p in problems}.items()}
        runs = [Run(new_learner(problem), self.rows, baselines[problem.loss[:2]], hurried) for problem in problems]
        for _ in epochs(runs, self.deck, sample, progress=progress):
            pass
        return [run.kept for run in runs]

    def judge(self, fitted: Sequence[Fitted]) -> list[Tally]:
        results = tallies(
            lambda: self.held_out.blocks(0, self._threads), [(each.problem, each.weights) for each in fitted]
        )
        for tally, each in zip(results, fitted, strict=True):
            if each.diverged:
                tally.summed_loss = tally.summed_error = math.inf
        return results
