"""A model of the sample, fitted one part at a time by Newton steps. Each part's penalty is learned with it."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sgdcli.fit.select.shapes.columns import Column, Numbers
from sgdcli.kernels import curves, evidence
from sgdcli.kernels.arrays import Bytes, Doubles, Doubles2, Floats, Floats2, Floats3, Ints2
from sgdcli.kernels.curves import CURVATURE, MASS, SLOPE
from sgdcli.kernels.losses import GAMMA, LOG_LOSS, POISSON, SOFTMAX, TWEEDIE, Loss, add_losses
from sgdcli.terms.shape import Points, grid_table, size_of

LONGEST_STEP = 2.0  # of a weight. Newton's step is far too long where a loss is nearly straight
SOFTMAX_STEP = 0.7  # all the classes step at once, each as if the others stood still
FIRST_STEPS = 8  # towards a new grid's penalty, which starts weak
USUAL_PENALTY = 10.0  # times the dispersion: weights of about 0.3, in log odds or in the target's deviations
PRODUCT_ROWS, PRODUCT_OUTPUTS = 10_000, 10  # bound the cost of trying every product
PEERS = 8  # weights that the numbers' shared prior counts for in each one's own. Fewer overfit a wide table

Key = tuple[tuple[int, int], ...]  # a grid's columns in order, each with its level


class Sample(NamedTuple):
    """Rows in random order, so that any first few are a sample too."""

    columns: Sequence[Column]
    targets: Doubles  # class numbers, or scaled values
    weights: Doubles
    folds: Bytes
    offsets: Doubles  # of the scores


@dataclass
class Grid:
    key: Key
    points: list[Points]
    table: Ints2
    weights: Floats2  # [output, node]
    penalty: float
    least_penalty: float = 0.0
    gain: float = 0.0
    freedom: float = 0.0  # how many of its weights the rows decide, and not the penalty

    @property
    def columns(self) -> tuple[int, ...]:
        return tuple(dict(self.key))

    @property
    def entries(self) -> int:
        """How many of its nodes a row touches."""
        return 1 << int(self.table[:, curves.SMOOTH].sum())


class Folded(NamedTuple):
    """A new grid's sums, in each fold and in all."""

    fold_sums: Floats3
    sums: Floats2
    dispersion: float

    def held_out_gain(self, penalty: float) -> float:
        return evidence.held_out_gain(self.fold_sums, self.sums, self.dispersion, penalty)


class Backfit:
    """Minimises sum(weight * loss) + sum(penalty * w^2) / 2.

    Every loss that classifies is stood in for by the logistic one, or by softmax, whose curvature is known.
    """

    def __init__(self, sample: Sample, loss: Loss, scores: Doubles2) -> None:
        self.sample, self.scores, self.outputs = sample, scores, len(scores)
        if loss.first_class >= 0:
            loss = loss._replace(number=SOFTMAX if self.outputs > 1 else LOG_LOSS, positive_weight=np.ones(len(scores)))
        self.loss, self.dispersion, self._curvature = loss, 1.0, 1.0
        self._power = {POISSON: 1.0, GAMMA: 2.0, TWEEDIE: loss.parameter}.get(loss.number)  # of a log link's variance
        self.calibrate(0.0)

    def _slopes(self, scores: Doubles2) -> Doubles2:
        slopes = np.empty_like(scores)
        add_losses(self.loss, scores, self.sample.targets, self.sample.weights, slopes, np.empty(0))
        return slopes

    def refresh(self) -> None:
        """Works out each row's slope and curvature again, after the scores have changed."""
        slopes, weights = self._slopes(self.scores), self.sample.weights
        self.slopes = slopes.astype(np.float32)
        if self.loss.first_class >= 0:  # p (1 - p)
            sizes = np.abs(self.slopes)
            self.curvatures = np.maximum(sizes - sizes * sizes / weights.astype(np.float32), 0)
        elif self._power:  # its expected value
            self.curvatures = (weights * np.exp(((2 - self._power) * self.scores).clip(max=60))).astype(np.float32)
        else:
            self.curvatures = (self._curvature * weights[None]).astype(np.float32)

    def calibrate(self, freedom: float) -> None:
        """Measures the dispersion, which is a slope's variance over its curvature: for squared errors, their mean."""
        weights, rows = self.sample.weights, len(self.sample.weights)
        if self.loss.first_class < 0 and not self._power:  # by a secant, which suits a kink too
            reach = max(float(np.abs(self.scores - self.sample.targets).mean()), 1e-6)
            rise = (self._slopes(self.scores + reach) - self._slopes(self.scores - reach)).sum()
            self._curvature = max(float(rise / (2 * reach * weights.sum())), 1e-6)
        self.refresh()
        if self.loss.first_class >= 0:
            self.dispersion = float((weights * weights).sum() / weights.sum())
        else:
            ratio = np.square(self.slopes).sum(dtype=float) / self.curvatures.sum(dtype=float)
            self.dispersion = max(float(ratio) * rows / max(rows - freedom, rows / 5), 1e-8)

    def is_small(self, key: Key) -> bool:
        """Whether the grid has few enough weights. A larger one would be nearly empty."""
        nodes = size_of([self.sample.columns[column].levels[level] for column, level in key])
        return nodes * self.outputs <= max(4 * len(self.sample.targets), 20_000)

    def new_grid(self, key: Key) -> Grid:
        columns = self.sample.columns
        points = [columns[column].levels[level] for column, level in key]
        table = grid_table(range(len(key)), points, [columns[column].smooth for column, _ in key])
        return Grid(key, points, table, np.zeros((self.outputs, size_of(points)), np.float32), self.dispersion)

    def _positions(self, grid: Grid, rows: int | None = None) -> list[Floats]:
        return [self.sample.columns[column].positions(level)[:rows] for column, level in grid.key]

    def _sums(self, positions: list[np.ndarray], table: Ints2, nodes: int) -> Floats2:
        sums = np.zeros((self.outputs, 4 * nodes), np.float32)
        curves.add_node_sums(
            np.array(positions), table, self.slopes, self.curvatures, sums, curves.Corners.of(1 << len(table))
        )
        return sums

    def _first_sums(self, grid: Grid, rows: int | None) -> Floats2:
        """[output * nodes + node, 4], of the first rows."""
        return self._sums(self._positions(grid, rows), grid.table, grid.weights.shape[1]).reshape(-1, 4)

    def weigh(self, grid: Grid, usual: float = 0.0) -> Floats2:
        """Brings its penalty and its gain up to date, and returns its sums."""
        self._weigh(grid, sums := self._first_sums(grid, None), 1, usual)
        return sums

    def _weigh(self, grid: Grid, sums: Floats2, steps: int, usual: float = 0.0) -> None:
        weights = grid.weights.ravel()
        grid.penalty = evidence.likeliest_penalty(sums, weights, self.dispersion, grid.penalty, usual, steps)
        grid.penalty = max(grid.penalty, grid.least_penalty)
        grid.gain = evidence.log_evidence(sums, weights, self.dispersion, grid.penalty)

    def tried(self, key: Key, rows: int | None = None) -> Grid:
        """A new grid, weighed on the first rows. Nothing changes, so threads may share this."""
        grid = self.new_grid(key)
        self._weigh(grid, self._first_sums(grid, rows), FIRST_STEPS)
        return grid

    def folded(self, grid: Grid) -> Folded:
        """Weighs a new grid on all the rows."""
        nodes, folds = grid.weights.shape[1], int(self.sample.folds.max()) + 1
        table = np.vstack([(len(grid.key), nodes, False), grid.table])  # the fold is one more axis
        by_output = self._sums([*self._positions(grid), self.sample.folds], table, folds * nodes)
        fold_sums = np.ascontiguousarray(by_output.reshape(self.outputs, folds, -1).swapaxes(0, 1)).reshape(
            folds, -1, 4
        )
        self._weigh(grid, sums := fold_sums.sum(axis=0), FIRST_STEPS)
        return Folded(fold_sums, sums, self.dispersion)

    def step(self, grid: Grid, sums: Floats2) -> None:
        damping = 1 / (sums[:, MASS] + np.float32(grid.penalty))
        grid.freedom = float((sums[:, CURVATURE] * damping).sum())
        change = (-(sums[:, SLOPE] + grid.penalty * grid.weights.ravel()) * damping).clip(-LONGEST_STEP, LONGEST_STEP)
        self.move(grid, change.reshape(grid.weights.shape) * (SOFTMAX_STEP if self.outputs > 1 else 1))

    def move(self, grid: Grid, change: Floats2) -> None:
        grid.weights += change
        self.add_scores(grid, change, self.scores)
        self.refresh()

    def add_scores(self, grid: Grid, weights: Floats2, scores: Doubles2) -> None:
        scratch = curves.Corners.of(grid.entries)
        curves.add_grid_scores(np.array(self._positions(grid)), grid.table, weights, scores, scratch)


class Lines:
    """The intercept and the numbers' own terms. Numbers are often correlated, so they take each step together."""

    def __init__(self, fit: Backfit, numbers: Mapping[int, Numbers]) -> None:
        features: list[Doubles] = []
        self.places: dict[int, int] = {}  # of each number's weight
        for column, number in numbers.items():
            self.places[column] = 1 + len(features)
            features += number.standardised()
        self._fit, self._features = fit, np.array([np.ones(fit.scores.shape[1]), *features])
        self.weights = np.zeros((fit.outputs, len(self._features)))
        self.penalties = np.append(1e-6, np.full(len(features), fit.dispersion))
        self.freedom = 0.0

    def step(self) -> None:
        fit, features, freedoms = self._fit, self._features, np.zeros(len(self._features))
        for output, weights in enumerate(self.weights):
            rooted = features * np.sqrt(fit.curvatures[output])
            inverse = np.linalg.inv(rooted @ rooted.T + np.diag(self.penalties))
            change = -inverse @ (features @ fit.slopes[output] + self.penalties * weights)
            shifts = change @ features
            share = 1 / max(np.abs(shifts).mean(), 1) * (SOFTMAX_STEP if fit.outputs > 1 else 1)
            weights += share * change
            fit.scores[output] += share * shifts
            freedoms += (1 - np.diag(inverse) * self.penalties).clip(0, 1)
        fit.refresh()
        # One weight says little of its own prior, so it leans on the prior that suits them all.
        squares, self.freedom = (self.weights**2).sum(axis=0)[1:] / fit.dispersion, freedoms.sum()
        usual = (freedoms[1:].sum() + 1) / (squares.sum() + 1 / (USUAL_PENALTY * fit.dispersion))
        self.penalties[1:] = (freedoms[1:] + PEERS) / (squares + PEERS / usual)

    def likeliest_products(self, count: int) -> list[tuple[int, int]]:
        """The pairs of numbers whose products go most with the slopes. One product of matrices tries them all."""
        features = self._features[list(self.places.values()), :PRODUCT_ROWS].clip(-2, 2)  # no far value may decide
        slopes = self._fit.slopes[:, :PRODUCT_ROWS]
        pulls = sum(((features * own) @ features.T) ** 2 for own in slopes[:PRODUCT_OUTPUTS])
        noises = (features**2 * (slopes**2).sum(axis=0)) @ (features**2).T
        ones, others = np.triu_indices(len(features), 1)
        best = np.argsort(-(pulls / (noises + 1e-30))[ones, others], kind="stable")[:count]
        columns = list(self.places)
        return [(columns[ones[pair]], columns[others[pair]]) for pair in best]


def usual_penalty(grids: Iterable[Grid], dispersion: float) -> float:
    logarithms = [math.log(penalty) for penalty in (USUAL_PENALTY * dispersion, *(grid.penalty for grid in grids))]
    return math.exp(sum(logarithms) / len(logarithms))
