"""Grows a model of the sample in rounds: grids that help join it, and those that no longer do are dropped."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, combinations
from typing import NamedTuple

import numpy as np

from sgdcli.fit.select.shapes.backfit import Backfit, Folded, Grid, Key, Lines, usual_penalty
from sgdcli.fit.select.shapes.columns import Categories, Numbers
from sgdcli.system.threads import shared_out
from sgdcli.terms.shape import size_of

# These bound the work. On some fifty real tables, to raise any of them gained under 0.5% of the loss.
MOST_ROUNDS, MOST_IN_A_ROUND = 10, 16
MOST_LEADING = 32  # columns, whose pairs are all tried
PAIR_LEVELS = 4  # a pair such as longitude and latitude shows its worth only on a fine grid
MOST_AXES, MOST_WIDER = 4, 400
MOST_ENTRIES = 256  # in a row
TRIED_ROWS, FEWEST_TRIED = 1.2e7, 2000  # over all the grids of an offer, and for each
LAST_GAIN = 2e-4  # nats for a row: a round that gains less is the last

# In nats. Many weak grids add up, so little is asked of one; but more of the first, lest pure noise get any.
LEAST_GAIN, FIRST_GAIN = 0.5, 4.0  # of a cross. A curve has few rivals, and needs half
FINE_NODES, FINE_GAIN = 20, 1.5e-4  # a curve of more nodes may be jagged, so it must gain this for each row
HELD_OUT_SHARE, HELD_OUT_SLACK = 0.1, 1.0  # of its gain, that the folds must confirm; and how far they may err
SUBJECTS_PENALTY = 3.0  # at least, to classify: else the other weights grow too sure of subjects that are new
STRIDES = 3.0 ** np.arange(8)  # multiples of a penalty that the folds try


class Wishes(NamedTuple):
    curves: bool
    pairs: Sequence[tuple[int, int]] | None  # the columns that may be crossed; None for any
    price: float  # the gain that each entry in a row must bring
    threads: int


class Search:
    """`grids` are what it has found. Its lines and categories stand for the terms that the model has anyway."""

    def __init__(self, fit: Backfit, wishes: Wishes) -> None:
        self.fit, self._wishes, self._columns, self._rows = fit, wishes, fit.sample.columns, len(fit.sample.targets)
        self._numbers = {at: column for at, column in enumerate(self._columns) if isinstance(column, Numbers)}
        self._lines = Lines(fit, self._numbers)
        self._categories = {at: fit.new_grid(((at, 1),)) for at in range(len(self._columns)) if at not in self._numbers}
        self._subjects = {
            at
            for at, own in enumerate(self._columns)
            if isinstance(own, Categories) and own.is_within(fit.sample.folds)
        }
        self.grids: dict[Key, Grid] = {}

    def run(self) -> None:
        self._admit_categories()
        self._sweep()
        self._bend(self._numbers)
        self._bend([at for at in self._numbers if self._sharpen(at)])
        for _ in range(MOST_ROUNDS):
            leading = self._leading()
            gain = self._offer(self._crosses(leading), MOST_IN_A_ROUND)
            self._sweep()
            gain += self._offer(self._curves(leading), MOST_LEADING)
            if gain < LAST_GAIN * self._rows:
                break
        self._sweep()

    def penalties(self) -> dict[int, float]:
        """Of each column's own term."""
        lines = {at: float(self._lines.penalties[line]) for at, line in self._lines.places.items()}
        return lines | {at: grid.penalty for at, grid in self._categories.items()}

    def _admit_categories(self) -> None:
        """Rows that share their noise make a category look stronger than it is. The folds then hold its penalty up."""
        fit = self.fit
        self._lines.step()
        fit.calibrate(self._lines.freedom)
        for grid in sorted(self._categories.values(), key=lambda grid: grid.weights.size):
            folded = fit.folded(grid)
            penalties = grid.penalty * STRIDES
            gains = np.array([folded.held_out_gain(penalty) for penalty in penalties])
            if gains.max() - gains[0] > HELD_OUT_SHARE * grid.gain + HELD_OUT_SLACK:
                grid.penalty = grid.least_penalty = float(penalties[gains.argmax()])
            if grid.columns[0] in self._subjects and fit.loss.first_class >= 0:
                grid.penalty = grid.least_penalty = max(grid.least_penalty, SUBJECTS_PENALTY * fit.dispersion)
            fit.step(grid, folded.sums)

    def _sweep(self) -> None:
        """Two steps for each part of the model. More gained nothing, as SGD has the last word."""
        fit = self.fit
        for _ in range(2):
            self._lines.step()
            usual = usual_penalty(self._categories.values(), fit.dispersion)
            for grid in self._categories.values():
                fit.step(grid, fit.weigh(grid, usual))
            for grid in list(self.grids.values()):
                sums = fit.weigh(grid)
                if grid.gain > self._price_of_detail(grid) / 2:
                    fit.step(grid, sums)
                else:
                    self._drop(grid)
            grids = chain(self._categories.values(), self.grids.values())
            fit.calibrate(self._lines.freedom + sum(grid.freedom for grid in grids))

    def _drop(self, grid: Grid) -> None:
        self.fit.move(self.grids.pop(grid.key), -grid.weights)

    def _bend(self, numbers: Iterable[int]) -> None:
        """From coarse to fine, so that a fine grid gets only what a coarse one cannot hold."""
        if keys := list(self._curves(numbers)):
            for level in sorted({key[0][1] for key in keys}):
                self._offer([key for key in keys if key[0][1] == level], len(keys))
            self._sweep()

    def _sharpen(self, number: int) -> bool:
        """If the number's curve has steps, gives it knots there, and drops it to be fitted again."""
        if not (grids := [grid for grid in self.grids.values() if grid.columns == (number,)]):
            return False
        fit, curve, column = self.fit, np.zeros_like(self.fit.scores), self._numbers[number]
        for grid in grids:
            fit.add_scores(grid, grid.weights, curve)
        slopes, masses = (each.astype(float) / fit.dispersion for each in (fit.slopes, fit.curvatures))
        if levels := column.with_steps(masses * curve - slopes, masses, slopes**2):
            for grid in grids:
                self._drop(grid)
            column.use(levels)
        return bool(levels)

    def _leading(self) -> list[int]:
        """The columns that matter most so far."""
        gains, mass = np.zeros(len(self._columns)), self.fit.curvatures.mean() * self._rows / self.fit.dispersion
        for at, line in self._lines.places.items():
            gains[at] = (self._lines.weights[:, line] ** 2).sum() * mass / 2
        for grid in chain(self._categories.values(), self.grids.values()):
            gains[list(grid.columns)] += grid.gain
        return sorted(np.argsort(-gains, kind="stable")[:MOST_LEADING].tolist())

    def _finest(self, column: int) -> int:
        return len(self._columns[column].levels) - 1 if self._wishes.curves and column in self._numbers else 0

    def _curves(self, columns: Iterable[int]) -> Iterator[Key]:
        return (((at, level),) for at in columns for level in range(1, self._finest(at) + 1))

    def _crosses(self, leading: list[int]) -> Iterator[Key]:
        """Each pair, and each cross that the model has with finer knots or with one more column."""
        any_pair = self._wishes.pairs is None
        pairs: Iterable[tuple[int, int]] = combinations(leading, 2) if any_pair else self._wishes.pairs or ()
        if any_pair and len(leading) < len(self._columns):
            pairs = chain(pairs, self._lines.likeliest_products(MOST_IN_A_ROUND))
        offered = [dict.fromkeys(pair, level) for pair in pairs for level in range(PAIR_LEVELS)]
        crosses = [dict(grid.key) for grid in sorted(self.grids.values(), key=lambda grid: -grid.gain) if grid.key[1:]]
        for levels in crosses:
            offered += [levels | {at: level + 1} for at, level in levels.items()]
            offered.append({at: level + 1 for at, level in levels.items()})
        narrow = [levels for levels in crosses if any_pair and len(levels) < MOST_AXES]
        offered += [levels | {at: 1} for levels in narrow for at in leading if at not in levels][:MOST_WIDER]
        return (tuple((at, min(own[at], self._finest(at))) for at in sorted(own)) for own in offered if len(own) > 1)

    def _offer(self, keys: Iterable[Key], most: int) -> float:
        """Lets the most promising grids join, one by one. Returns what they gained."""
        fit, gains = self.fit, list[float]()
        for promised, key in self._promising(keys)[: 3 * most]:
            if len(gains) == most or sum(grid.entries for grid in self.grids.values()) >= MOST_ENTRIES:
                break
            folded = fit.folded(grid := fit.new_grid(key))
            # If those before it took most of what it promised, it can wait for the next round.
            if grid.gain > max(self._least_gain(grid), promised / 3) and self._is_confirmed(grid, folded):
                fit.step(grid, folded.sums)
                self.grids[key] = grid
                gains.append(grid.gain)
        return sum(gains)

    def _is_confirmed(self, grid: Grid, folded: Folded) -> bool:
        """The folds cannot test a cross with a subject's name. In a regression it does a new subject no harm."""
        if self._subjects & {*grid.columns} and self.fit.loss.first_class < 0:
            return True
        return folded.held_out_gain(grid.penalty) > HELD_OUT_SHARE * grid.gain - HELD_OUT_SLACK

    def _promising(self, keys: Iterable[Key]) -> list[tuple[float, Key]]:
        """Tries the grids on the first rows. Returns those that gain, the best for its cost first."""
        fit, wishes = self.fit, self._wishes
        keys = [key for key in dict.fromkeys(keys) if key not in self.grids and fit.is_small(key)]
        rows = int(max(TRIED_ROWS / (1 + wishes.price) / (len(keys) or 1) / fit.outputs, FEWEST_TRIED))

        def tried(part: int) -> list[tuple[float, float, Key]]:
            grids = (fit.tried(key, rows) for key in keys[part :: wishes.threads])
            return [(-grid.gain / grid.entries**0.5, grid.gain, grid.key) for grid in grids if grid.gain > 0.1]

        ranked = sorted(chain.from_iterable(shared_out(tried, range(wishes.threads), wishes.threads)))
        return [(gain * max(self._rows / rows, 1), key) for _, gain, key in ranked]

    def _price_of_detail(self, grid: Grid) -> float:
        return FINE_GAIN * self._rows * (len(grid.key) == 1 and size_of(grid.points) > FINE_NODES)

    def _least_gain(self, grid: Grid) -> float:
        is_cross = len(grid.key) > 1
        rivals = {other.columns for other in self.grids.values() if (len(other.key) > 1) == is_cross}
        least = LEAST_GAIN if grid.columns in rivals else max(LEAST_GAIN, FIRST_GAIN / (1 + len(rivals)))
        if not is_cross:
            least = max(least / 2, self._price_of_detail(grid))
        return least + self._wishes.price * grid.entries
