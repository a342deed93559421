"""The sample's columns as the axes of grids, each at a few levels of detail."""

import numpy as np

from sgdcli.kernels.arrays import UNSEEN, Bytes, Codes, Doubles, Doubles2, Floats, Ints
from sgdcli.terms.shape import Points, positions_of

INTERVALS = (1, 3, 9, 27, 81, 243)  # of each level. By thirds did better on real tables than by halves or quarters
TAIL = 0.01  # of the rows, at each end: coarse levels are flat there, so that a few far values cannot stretch them
FIRST_WITH_TAILS = 27
LATEST = 0.04  # of the rows share a date's last knot. It stands for the future, which a few odd days must not set
MOST_MASS = 1 / 32  # that one value counts for in spacing the knots, so that a column of mostly zeros gets detail too
MOST_VALUES = 255  # of a category in a cross. Rarer ones share a node
FEWEST_ROWS = 3  # for a value to have a node in a cross

STEP_WINDOW = 1 / 32  # of the rows: narrow enough for a smooth curve to be nearly straight in it
FEWEST_IN_WINDOW = 30
STEP_ERRORS = 4.5  # standard errors, which chance gives in about one column of a thousand
MOST_STEPS = 4


class Column:
    """`levels` has the points of each level, from the coarsest. A constant column has none."""

    smooth: bool
    levels: list[Points]

    def __init__(self, values: Doubles | Codes) -> None:
        self.values = values
        self._positions: dict[int, Floats] = {}

    def positions(self, level: int) -> Floats:
        if level not in self._positions:
            self._positions[level] = self._placed(level).astype(np.float32)
        return self._positions[level]

    def _placed(self, level: int) -> np.ndarray:
        return positions_of(self.values, self.levels[level])


class Categories(Column):
    """Level 0 has the common values, for crosses. Level 1 has them all, and stands for the category's own term."""

    smooth = False

    def __init__(self, values: Codes) -> None:
        super().__init__(values)
        codes, self._places, counts = np.unique(values, return_inverse=True, return_counts=True)
        common = np.argsort(-counts, kind="stable")[:MOST_VALUES]
        common = np.sort(codes[common[(counts[common] >= FEWEST_ROWS) & (codes[common] != UNSEEN)]])
        self.levels = [common.tolist(), codes.tolist()] if len(codes) > 1 and len(common) else []

    def is_within(self, folds: Bytes) -> bool:
        """Whether nearly every row's value is in one fold only, as a patient's name is."""
        spread = np.bincount(np.unique(self._places * 256 + folds) // 256)
        return bool(np.mean(spread[self._places] == 1) > 0.9)

    def _placed(self, level: int) -> np.ndarray:
        return self._places + 1 if level else super()._placed(level)


class Numbers(Column):
    """Knots are values that rows have, about evenly spaced in rank. Each level has the knots of those before it."""

    smooth = True

    def __init__(self, values: Doubles, is_time: bool = False) -> None:
        super().__init__(values)
        present = values[~np.isnan(values)]
        if is_time and len(present):
            present = present.clip(max=np.quantile(present, 1 - LATEST, method="higher"))
        self._distinct, self._counts = np.unique(present, return_counts=True)
        self.levels = self._levels(np.empty(0, np.int64)) if len(self._distinct) > 1 else []

    def _levels(self, steps: Ints) -> list[Points]:
        counts, last = self._counts, len(self._counts) - 1
        totals, masses = np.cumsum(counts), np.minimum(counts, max(len(self.values) * MOST_MASS, 1))
        ranks = np.cumsum(masses) - masses / 2
        low, high = np.searchsorted(totals, np.array([TAIL, 1 - TAIL]) * totals[-1])
        start, end = ranks[[low, high] if low < high else [0, last]]
        spaced = np.interp(np.linspace(start, end, INTERVALS[-1] + 1), ranks, np.arange(last + 1.0))
        finest = np.rint(spaced).astype(int).tolist()
        levels: list[Points] = []
        for intervals in INTERVALS:
            places = finest[:: INTERVALS[-1] // intervals]
            extra = [*steps, *[0, last] * (intervals >= FIRST_WITH_TAILS)] if levels else []
            knots = self._distinct if intervals >= last else self._distinct[sorted({*places, *extra})]
            if not levels or len(knots) > len(levels[-1]):
                levels.append(knots.tolist())
        return levels

    def use(self, levels: list[Points]) -> None:
        self.levels, self._positions = levels, {}

    def with_steps(self, pulls: Doubles2, masses: Doubles2, noises: Doubles2) -> list[Points]:
        """Levels that have a knot on each side of each step, or none if there is no step.

        pulls[output, row] / masses[output, row] is what the row would have its score moved by, with a variance of
        1 / mass, or noise / mass^2 if that is more: so a few wild rows make no step. The difference across a point is
        measured in two widths of window: a slope shows twice as much in the wider one, and a step the same.
        """
        rows = int(self._counts.sum())
        if len(self._distinct) <= INTERVALS[2]:  # each value soon has a knot anyway
            return []
        order, width = np.argsort(self.values)[:rows], max(int(rows * STEP_WINDOW), FEWEST_IN_WINDOW)
        cuts = np.cumsum(self._counts)[:-1]
        totals = np.pad(np.array([pulls, masses, noises])[..., order].cumsum(axis=2), [(0, 0), (0, 0), (1, 0)])

        def window(reach: int) -> tuple[Doubles2, Doubles2]:
            pull, mass, noise = totals.take(cuts + reach, axis=2, mode="clip") - totals.take(cuts, axis=2)
            mass = np.abs(mass) + 1e-3
            return pull / mass, np.maximum(mass, np.abs(noise)) / mass**2

        (left, left_variance), (right, right_variance) = window(-width), window(width)
        jumps = 2 * (right + left) - (window(2 * width)[0] + window(-2 * width)[0])  # a left window's sum is negated
        strengths = (jumps**2 / (2.5 * (left_variance + right_variance))).max(axis=0)
        steps: list[int] = []
        for _ in range(MOST_STEPS):
            if strengths[at := int(strengths.argmax())] < STEP_ERRORS**2:
                break
            special = self._counts[at : at + 2] > width / 4  # a common value may stand apart on both its sides
            steps += range(max(at - special[0], 0), min(at + 2 + special[1], len(self._counts)))
            strengths[np.abs(cuts - cuts[at]) < 2 * width] = 0
        return self._levels(np.array(steps)) if steps else []

    def standardised(self) -> list[Doubles]:
        """The features of the number's own term."""
        gaps = np.isnan(self.values)
        present = self.values[~gaps]
        scaled = np.where(gaps, 0, (self.values - present.mean()) / present.std())
        return [scaled, gaps.astype(float)] if gaps.any() else [scaled]
