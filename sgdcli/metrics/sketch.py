"""A sorted, weighted stand-in for any number of values."""

import numpy as np

from sgdcli.kernels.arrays import Doubles

Weights = Doubles | None  # of rows; None if all are 1, which is quicker


class Sketch:
    """Exact up to `capacity` values. Past it, some stand for their neighbours, most finely in the tails."""

    def __init__(self, capacity: int, run: int = 0) -> None:
        """New values are thinned a `run` at a time, so the result does not depend on how they were handed in."""
        self._capacity, self._run = capacity, max(run, capacity)
        self._values, self._weights = np.empty(0), np.empty(0)
        self._waiting: list[tuple[Doubles, Weights]] = []
        self._waiting_count = 0

    def add(self, values: Doubles, weights: Weights = None) -> None:
        """Either all of a sketch's values have weights, or none has."""
        while len(values) > (room := self._run - self._waiting_count):
            self._waiting.append((values[:room], weights_at(weights, slice(room))))
            self._settle(self._capacity // 8)
            values, weights = values[room:], weights_at(weights, slice(room, None))
        self._waiting.append((values, weights))
        self._waiting_count += len(values)

    def _settle(self, most: int) -> None:
        if not self._waiting:
            return
        values, weights = zip(*self._waiting, strict=True)
        new = np.concatenate(values)
        if weights[0] is None:
            self._join(*_thinned(np.sort(new), np.ones(len(new)), most))
        else:
            order = np.argsort(new)
            self._join(*_thinned(new[order], np.concatenate(weights)[order], most))
        self._waiting, self._waiting_count = [], 0

    def merge(self, other: "Sketch") -> None:
        self._join(*other.sorted())

    def shrink(self, capacity: int) -> None:
        """Keeps no more than this many values, until others come."""
        self._values, self._weights = _thinned(*self.sorted(), capacity)

    def _join(self, values: Doubles, weights: Doubles) -> None:
        if len(self._values):
            values, weights = np.concatenate([self._values, values]), np.concatenate([self._weights, weights])
            order = np.argsort(values, kind="stable")
            values, weights = values[order], weights[order]
        self._values, self._weights = _thinned(values, weights, self._capacity)

    def sorted(self) -> tuple[Doubles, Doubles]:
        """Values in ascending order, and the weight that each stands for."""
        self._settle(self._capacity)
        return self._values, self._weights


def _thinned(values: Doubles, weights: Doubles, most: int) -> tuple[Doubles, Doubles]:
    if len(values) <= most:
        return values, weights
    ranks = np.cumsum(weights)
    ends = ranks[np.searchsorted(ranks, fine_in_the_tails(most // 2) * ranks[-1])]
    edges = np.append(0, ends[run_starts(ends)])
    return values[np.searchsorted(ranks, (edges[:-1] + edges[1:]) / 2)], np.diff(edges)


def fine_in_the_tails(count: int) -> Doubles:
    """Shares from 0 to 1."""
    return (1 - np.cos(np.linspace(0, np.pi, count))) / 2


def run_starts(values: np.ndarray) -> np.ndarray:
    """Where each run of equal values begins."""
    return np.flatnonzero(np.append(len(values) > 0, values[1:] != values[:-1]))


def band_starts(values: Doubles, weights: Doubles, bands: int) -> np.ndarray:
    """Cuts sorted values into at most so many bands of about equal weight. Equal values stay together."""
    runs = run_starts(values)
    sizes = np.add.reduceat(weights, runs)
    ranks = np.cumsum(sizes)
    return runs[run_starts(((ranks - sizes / 2) * (bands / ranks[-1])).astype(int).clip(max=bands - 1))]


def weights_at(weights: Weights, rows: slice | np.ndarray) -> Weights:
    return None if weights is None else weights[rows]


def weighted_sum(values: np.ndarray, weights: Weights) -> np.ndarray:
    """Over the last axis."""
    return (values if weights is None else values * weights).sum(axis=-1)


def as_count(weight: float) -> float:
    """An int, if it is whole."""
    return round(weight) if float(weight).is_integer() else float(weight)
