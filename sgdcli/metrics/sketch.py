"""A sorted, weighted stand-in for any number of values."""

import numpy as np

from sgdcli.kernels.arrays import Doubles


class Sketch:
    """Exact up to `capacity` values. Past it, some stand for their neighbours, most finely in the tails."""

    def __init__(self, capacity: int, run: int = 0) -> None:
        """New values are thinned a `run` at a time, so the result does not depend on how they were handed in."""
        self._capacity, self._run = capacity, max(run, capacity)
        self._values, self._weights = np.empty(0), np.empty(0)
        self._waiting: list[Doubles] = []
        self._waiting_count = 0

    def add(self, values: Doubles) -> None:
        while len(values) > (room := self._run - self._waiting_count):
            self._waiting.append(values[:room])
            self._settle(self._capacity // 8)
            values = values[room:]
        self._waiting.append(values)
        self._waiting_count += len(values)

    def _settle(self, most: int) -> None:
        new = np.sort(np.concatenate([np.empty(0), *self._waiting]))
        self._join(*_thinned(new, np.ones(len(new)), most))
        self._waiting, self._waiting_count = [], 0

    def merge(self, other: "Sketch") -> None:
        self._join(*other.sorted())

    def _join(self, new: Doubles, new_weights: Doubles) -> None:
        values = np.concatenate([self._values, new])
        order = np.argsort(values, kind="stable")
        weights = np.concatenate([self._weights, new_weights])
        self._values, self._weights = _thinned(values[order], weights[order], self._capacity)

    def sorted(self) -> tuple[Doubles, Doubles]:
        """Values in ascending order, and how many each stands for."""
        self._settle(self._capacity)
        return self._values, self._weights


def _thinned(values: Doubles, weights: Doubles, most: int) -> tuple[Doubles, Doubles]:
    if len(values) <= most:
        return values, weights
    ranks = np.cumsum(weights)
    edges = np.unique(np.round((1 - np.cos(np.linspace(0, np.pi, most // 2))) / 2 * ranks[-1]))
    return values[np.searchsorted(ranks, (edges[:-1] + edges[1:]) / 2)], np.diff(edges)
