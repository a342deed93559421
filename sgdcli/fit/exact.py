"""`--solver exact`: ridge regression, or least squares, from the rows' cross products in float64."""

import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sgdcli.errors import DataError
from sgdcli.fit.loop.run import Fitted, logged
from sgdcli.fit.objective.eval_set import eval_set_of
from sgdcli.fit.objective.measure import Baseline, tallies
from sgdcli.fit.objective.problem import Problem
from sgdcli.kernels.arrays import Doubles, Doubles2
from sgdcli.model.history import Epoch
from sgdcli.store.sampler import Sampler, Window
from sgdcli.system.threads import in_order

MOST_FEATURES = 5000
WIDEST_FACTORS = 1e6  # under --no-scale, columns whose units are further apart would be lost in one SVD
SLAB = 1 << 20  # values in one matrix of rows


def solve_exactly(problem: Problem, sampler: Sampler) -> Fitted:
    features, started = problem.shape[1], time.perf_counter()
    if features - 1 > MOST_FEATURES:
        raise DataError(
            f"--solver exact takes up to {MOST_FEATURES:,} features, and these columns make {features - 1:,}."
            " Leave some out with --ignore, or use --solver sgd."
        )
    sampler, rows = replace(sampler, shuffled=False).counted(problem.settings.cores)
    triangle = _triangle(problem, sampler) / np.sqrt(rows)
    # Its first row fixes the intercept; the others are the centred problem, in the units that the penalty is in.
    first = int(problem.settings.intercept)
    factors = np.where(problem.all_factors > 0, problem.all_factors, 1)
    ridge = _Ridge(triangle[first:, 1:-1], triangle[first:, -1], factors[1:], rows)
    if problem.settings.alpha == "auto":
        alpha = ridge.best_strength() / problem.strengths(1.0)[1] if problem.settings.penalty != "none" else 0.0
        problem = problem.with_alpha(float(f"{alpha:.2g}"))
    weights = np.append(0.0, ridge.solution(problem.l2))
    weights[problem.design.factors() == 0] = 0  # a column that is empty or constant; rounding gave it some
    if first:
        weights[0] = (triangle[0, -1] - triangle[0, :-1] @ weights) / triangle[0, 0]

    sample = eval_set_of(problem, sampler)
    (tally,) = tallies(sample, [(problem, weights[None])])
    record = Epoch(1, rows, seconds=time.perf_counter() - started)
    record = logged(record, problem, tally.loss, tally.loss + problem.penalty(weights[None]))
    return Fitted(problem, weights[None], tally, Baseline.of(problem, sample), record)


def _triangle(problem: Problem, sampler: Sampler) -> Doubles2:
    """R of the QR decomposition of [1, features, target].

    Cross products square the condition number. If that costs digits, they are taken once more, of the
    rows rotated and scaled to be nearly orthonormal.
    """
    spreads, axes = np.linalg.eigh(_cross_products(problem, sampler, None))
    root = np.sqrt(spreads.clip(spreads[-1] * 1e-14))[:, None] * axes.T
    if spreads[0] < spreads[-1] * 1e-6:
        spreads, axes = np.linalg.eigh(_cross_products(problem, sampler, (root / (root**2).sum(axis=1)[:, None]).T))
        root = np.sqrt(spreads.clip(0))[:, None] * axes.T @ root
    return np.linalg.qr(root).R


def _cross_products(problem: Problem, sampler: Sampler, turn: Doubles2 | None) -> Doubles2:
    def of_window(window: Window) -> Doubles2:
        total = np.zeros((problem.shape[1] + 1,) * 2)
        for slab in _slabs(problem, sampler, window):
            slab = slab if turn is None else slab @ turn
            total += slab.T @ slab
        return total

    return sum(
        in_order(of_window, sampler.windows(0), problem.settings.cores), start=np.zeros((problem.shape[1] + 1,) * 2)
    )


def _slabs(problem: Problem, sampler: Sampler, window: Window) -> Iterator[Doubles2]:
    """Scaled rows, [1, features, target], times the root of their weight."""
    layout, design, target = problem.data.rows.layout, problem.design, problem.target
    chosen = sampler.choose(window)
    block = sampler.decoder.block(chosen, np.arange(len(chosen.starts)), sampler.batch_rows)
    step = max(SLAB // problem.shape[1], 1)
    for first in range(0, len(chosen.starts), step):
        starts = chosen.starts[first : first + step]
        doubles = layout.copies(np.lib.stride_tricks.sliding_window_view(chosen.records, layout.slots)[starts])
        slab = np.zeros((len(starts), problem.shape[1] + 1))
        slab[:, : block.dense_features] = block.dense[first : first + step, : block.dense_features]
        for feature, number in enumerate(design.numbers, 1):
            slab[:, feature] = number.scaled(doubles[:, layout.slot(number)])
        offsets = sum(doubles[:, layout.slot(term)] - term.centre for term in design.offsets.values())
        slab[:, -1] = (doubles[:, layout.value] - offsets - target.centre) / target.scale
        bounds = block.row_starts[first : first + step + 1]
        row_of = np.repeat(np.arange(len(starts)), np.diff(bounds))
        entries = slice(bounds[0], bounds[-1])
        listed = block.batch_starts[(first + row_of) // block.batch_rows]
        np.add.at(slab, (row_of, block.features[listed + block.indices[entries]]), block.values[entries])
        if layout.weight:
            slab *= np.sqrt(doubles[:, [layout.weight]] / problem.mean_weight)
        yield slab


class _Ridge:
    """Minimises |x w - y|^2 + strength * |w * factors|^2."""

    def __init__(self, x: Doubles2, y: Doubles, factors: Doubles, rows: int) -> None:
        left, sizes, right = np.linalg.svd(x, full_matrices=False)
        real = sizes > sizes[0] * 1e-11  # the others are collinear columns; they share their weight
        self._x, self._y = sizes[real, None] * right[real], y @ left[:, real]
        self._unexplained = max(y @ y - self._y @ self._y, 0.0)
        self._least_squares = (self._y / sizes[real]) @ right[real]
        self._factors, self._rows = factors, rows
        self._near_factors = np.maximum(factors, factors.max() / WIDEST_FACTORS)
        left, self._sizes, self._right = np.linalg.svd(self._x / self._near_factors, full_matrices=False)
        self._along = self._y @ left

    def solution(self, strength: float) -> Doubles:
        if not strength:
            return self._least_squares
        if (self._near_factors != self._factors).any():  # the penalty as more rows, in columns of equal length
            roots = np.maximum(strength**0.5 * self._factors, 1e-6)  # less would not decide among collinear columns
            stacked = np.vstack([self._x, np.diag(roots)])
            lengths = np.linalg.norm(stacked, axis=0).clip(1e-3)  # a constant column stays at 0
            return np.linalg.lstsq(stacked / lengths, np.pad(self._y, (0, len(lengths))))[0] / lengths
        return (self._along * self._sizes / (self._sizes**2 + strength)) @ self._right / self._factors

    def best_strength(self) -> float:
        """By generalised cross-validation (Golub, Heath and Wahba, 1979)."""
        if not len(self._sizes):
            return 1.0
        strengths = np.geomspace(self._sizes[-1] ** 2 * 1e-9, self._sizes[0] ** 2 * 1e3, 200)[:, None]
        kept = self._sizes**2 / (self._sizes**2 + strengths)
        errors = self._unexplained + (((1 - kept) * self._along) ** 2).sum(axis=1)
        freedom = np.maximum(1 - (1 + kept.sum(axis=1)) / self._rows, 1e-6)
        return float(strengths[np.argmin(errors / freedom**2), 0])
