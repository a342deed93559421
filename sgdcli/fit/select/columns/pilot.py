"""A quick model of a table, to try a choice on: least squares on the numbers, then each category's mean error."""

import itertools

import numpy as np

from sgdcli.fit.select.columns.table import Table
from sgdcli.kernels.arrays import Doubles, Doubles2
from sgdcli.terms.number import Number

MOST_NUMBERS = 48  # those most correlated with the target stand for all
MOST_VALUES = 1000  # of a category; more would mostly learn the noise
FARTHEST = 6.0  # deviations that a number counts for, lest one row decide


class Pilot:
    """Fitted to the `learned` rows, or to all. Its arrays are [row, output]."""

    def __init__(self, table: Table, learned: np.ndarray | None = None) -> None:
        self.table, self._learned = table, np.ones(len(table), bool) if learned is None else learned
        targets = table.targets
        if not table.data.target.classes:  # wild targets are no evidence
            targets = targets.clip(*np.quantile(targets, [0.005, 0.995], method="nearest"))
        centre = targets[self._learned].mean(axis=0)
        self._numbers, self._x = self._features(table.data.design.numbers, targets - centre)
        x = self._x[:, self._learned]
        self._weights = np.linalg.solve(x @ x.T + np.eye(len(x)) * 0.1, x @ (targets - centre)[self._learned])
        self.predictions = centre + self._x.T @ self._weights
        for term in table.data.design.sparse:
            if term.stored_as == "code" and term.size <= min(MOST_VALUES, len(table) / 10) and term.kind != "code":
                self.predictions += self._mean_errors(table.codes(term).astype(np.int64), targets - self.predictions)
        self.residuals = targets - self.predictions
        self.noise = float(np.square(self.residuals[self._learned]).sum(axis=1).mean())  # a row's mean squared error

    def _features(self, numbers: list[Number], targets: Doubles2) -> tuple[list[Number], Doubles2]:
        """The numbers that are used; and [feature, row], for them and then for the gaps of those that have any."""
        if len(numbers) > MOST_NUMBERS:
            strengths = [np.abs(self.standardised(each)[0] @ targets).max() for each in numbers]
            numbers = [numbers[place] for place in np.argsort(strengths, kind="stable")[-MOST_NUMBERS:]]
        values = [self.standardised(number)[0] for number in numbers]
        self._gapped = [number for number in numbers if np.isnan(self.table.values(number)).any()]
        gaps = [np.isnan(self.table.values(number)) for number in self._gapped]
        return numbers, np.array([*values, *(each - each[self._learned].mean() for each in gaps)]).reshape(
            -1, len(targets)
        )

    def _mean_errors(self, codes: np.ndarray, errors: Doubles2) -> Doubles2:
        own, size = codes[self._learned], int(codes.max()) + 1
        counts = np.bincount(own, minlength=size) + 5  # so that a rare value says little
        return np.column_stack([(np.bincount(own, each, size) / counts)[codes] for each in errors[self._learned].T])

    def standardised(self, number: Number) -> tuple[Doubles, float, float]:
        """Its feature, in which a gap is 0, and the mean and the deviation that it is measured by."""
        values = self.table.values(number)
        known = values[self._learned & ~np.isnan(values)]
        mean, spread = (float(known.mean()), float(known.std()) or np.inf) if len(known) else (0.0, np.inf)
        return np.nan_to_num((values - mean) / spread).clip(-FARTHEST, FARTHEST), mean, spread

    def slopes(self, number: Number) -> Doubles:
        """For each output, and for one deviation of the number."""
        if number in self._numbers:
            return self._weights[self._numbers.index(number)]
        feature = self.standardised(number)[0] * self._learned
        return feature @ self.residuals / (feature @ feature + 0.1)

    def effect(self, number: Number, values: Doubles) -> Doubles2:
        """What these values of the number would add to a prediction, however far out they are."""
        _, mean, spread = self.standardised(number)
        return np.outer((values - mean) / spread, self.slopes(number))

    def gap_effect(self, number: Number) -> Doubles | float:
        return self._weights[len(self._numbers) + self._gapped.index(number)] if number in self._gapped else 0.0

    def without(self, number: Number) -> Doubles2:
        """The predictions, less what the number's value adds to them."""
        return self.predictions - np.outer(self.standardised(number)[0], self.slopes(number)) * (
            number in self._numbers
        )

    def error(self, predictions: Doubles2, rows: np.ndarray) -> float:
        """The summed squared error on these rows. To be more than sure of the right class costs nothing."""
        targets = self.table.targets[rows]
        errors = targets - predictions
        if self.table.data.target.classes:
            errors = np.where(targets > 0, np.maximum(errors, 0), np.minimum(errors, 0))
        return float(np.square(errors).sum())


def goes_on(table: Table, number: Number) -> bool:
    """Whether rows beyond those learned from are clearly better predicted if the number goes on than if it is held.

    It is tried on each of the last two fifths, since one part of a series may well rise by chance.
    """
    values, ordered = table.values(number), table.ordered(number)
    if len(ordered) < 5:
        return False
    for last, end in itertools.pairwise(ordered[(np.array([0.6, 0.8, 1]) * (len(ordered) - 1)).astype(int)]):
        pilot, later = Pilot(table, values <= last), (last < values) & (values <= end)
        rest = pilot.without(number)[later]
        going_on, held = (pilot.error(rest + pilot.effect(number, each), later) for each in (values[later], last[None]))
        if not held - going_on > 0.02 * held:
            return False
    return True
