"""The second derivatives of a loss that is summed over rows, in a form that grows only as the model does."""

from dataclasses import dataclass, replace

import numpy as np

from sgdcli.kernels.arrays import Doubles, Doubles2, Doubles3, Ints

RIDGE = 1e-7  # of each variance: float32's rounding, which must not be taken for a direction to move in


@dataclass(frozen=True)
class Curvature:
    """For each output, H = mass * mean mean' + scatter: the features' moments, with rows weighted by their curvature.

    The scatter is about the mean. It is whole among the `core` features, and diagonal among the others.
    Feature 0 has a mean of 1, and is the first of the core.
    """

    mass: Doubles2  # [output, 1]
    mean: Doubles2  # [output, feature]
    diagonal: Doubles2  # [output, feature] of the scatter
    core: Ints  # ascending
    scatter: Doubles3  # [output, core, core]

    def times(self, vector: Doubles2) -> Doubles2:
        product = self.diagonal * vector
        product[:, self.core] = (self.scatter @ vector[:, self.core, None])[..., 0]
        return product + self.mass * _dot(self.mean, vector) * self.mean

    def solve(self, vector: Doubles2, penalty: Doubles, free: np.ndarray) -> Doubles2:
        """x in (H + diag(penalty)) x = vector, where only the `free` weights may be other than 0."""
        intercept, others = free[:, :1], free & (np.arange(free.shape[1]) > 0)
        mean, extra = self.mean * others, penalty + RIDGE * (self.diagonal + 1e-3 * self.mass) + 1e-30
        sides = np.stack([(vector - mean * vector[:, :1] * intercept) * others, mean], axis=-1)
        solved, inside = sides / (self.diagonal + extra)[..., None], others[:, self.core]
        scatter = self.scatter * inside[:, None] * inside[..., None] + _diagonal_matrices(extra[:, self.core])
        solved[:, self.core] = np.linalg.solve(scatter, sides[:, self.core])
        x, along_mean = solved[..., 0], solved[..., 1]
        if intercept.all():  # it takes up whatever the others do to the mean score
            x[:, :1] = vector[:, :1] / np.maximum(self.mass, 1e-30) - _dot(mean, x)
            return x
        return x - along_mean * self.mass * _dot(mean, x) / (1 + self.mass * _dot(mean, along_mean))  # Sherman-Morrison

    def __mul__(self, factor: float | Doubles2) -> "Curvature":
        """`factor` may be [output, 1]."""
        scatter = self.scatter * np.asarray(factor)[..., None]
        return replace(self, mass=self.mass * factor, diagonal=self.diagonal * factor, scatter=scatter)

    def __add__(self, other: "Curvature") -> "Curvature":
        """They must have the same core."""
        mass, apart = self.mass + other.mass, other.mean - self.mean
        share = other.mass / np.maximum(mass, 1e-300)
        between = apart * np.sqrt(self.mass * share)
        outer = between[:, self.core, None] * between[:, None, self.core]
        diagonal = self.diagonal + other.diagonal + between**2
        return Curvature(mass, self.mean + share * apart, diagonal, self.core, self.scatter + other.scatter + outer)

    def with_core(self, core: Ints) -> "Curvature":
        """A feature that joins it is taken to have been uncorrelated."""
        scatter = _diagonal_matrices(self.diagonal[:, core])
        _, ours, theirs = np.intersect1d(self.core, core, return_indices=True)
        scatter[:, theirs[:, None], theirs] = self.scatter[:, ours[:, None], ours]
        return replace(self, core=core, scatter=scatter)

    def transformed(self, ratios: Doubles, shifts: Doubles) -> "Curvature":
        """For features that are `ratios * x + shifts`."""
        scatter = self.scatter * np.outer(ratios[self.core], ratios[self.core])
        return replace(self, mean=self.mean * ratios + shifts, diagonal=self.diagonal * ratios**2, scatter=scatter)


def _dot(one: Doubles2, other: Doubles2) -> Doubles2:
    return (one * other).sum(axis=1, keepdims=True)


def _diagonal_matrices(diagonals: Doubles2) -> Doubles3:
    return diagonals[..., None] * np.eye(diagonals.shape[1])
