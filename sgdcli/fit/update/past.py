"""What a model keeps of the rows that it has learned: their summed loss, as a quadratic about its weights."""

from dataclasses import dataclass, replace

import numpy as np

from sgdcli.fit.objective.problem import Problem
from sgdcli.fit.update.curvature import Curvature
from sgdcli.kernels.arrays import Doubles, Doubles2, Ints
from sgdcli.kernels.losses import SOFTMAX
from sgdcli.model.model import Model
from sgdcli.terms.base import SparseTerm, Term
from sgdcli.terms.number import Number

PREFIX = "past."  # of its arrays in a model's state


@dataclass(frozen=True)
class Past:
    """The loss has no penalty in it, and each row has its own weight."""

    size: float  # the rows' summed weights
    weights: Doubles2
    gradient: Doubles2
    curvature: Curvature

    @classmethod
    def at_optimum(cls, problem: Problem, size: float, weights: Doubles2, curvature: Curvature) -> "Past":
        """For weights that minimise the objective, where the loss's gradient is the opposite of the penalty's."""
        l1, l2 = strengths(problem, size)
        return cls(size, weights, -l1 * np.sign(weights) - l2 * weights, curvature)

    @classmethod
    def of(cls, model: Model, problem: Problem) -> "Past":
        """The model's past. If it saved none, its features are taken as uncorrelated, with a curvature of 1 a row."""
        problem = replace(problem, settings=model.settings, design=model.design, target=model.target, rotation=None)
        weights = learners_weights(model, problem)
        if not is_saved(model):
            size = model.outcome.remembered * problem.data.rows.mean_weight
            return cls.at_optimum(problem, size, weights, _uncorrelated(model) * size)
        sizes, gradient, mass, mean, diagonal, scatter = (
            model.state[PREFIX + name].astype(float)
            for name in ["size", "gradient", "mass", "mean", "diagonal", "scatter"]
        )
        return cls(sizes[0], weights, gradient, Curvature(mass, mean, diagonal, model.state[PREFIX + "core"], scatter))

    def saved(self) -> dict[str, np.ndarray]:
        arrays = {"size": np.array([self.size]), "gradient": self.gradient} | vars(self.curvature)
        narrowed = {name: arrays[name].astype(np.float32) for name in ("gradient", "mean", "diagonal")}
        return {PREFIX + name: array for name, array in (arrays | narrowed).items()}

    def at(self, weights: Doubles2) -> tuple[float, Doubles2]:
        """How much higher the loss is there, and its gradient."""
        step = weights - self.weights
        bent = self.curvature.times(step)
        return float(np.vdot(self.gradient + bent / 2, step)), self.gradient + bent

    def faded(self, share: float) -> "Past":
        """With only this share of each row."""
        return Past(self.size * share, self.weights, self.gradient * share, self.curvature * share)

    def carried_over(self, model: Model, problem: Problem) -> "Past":
        """From the model's features and classes to the problem's, which has more of them and other scales."""
        past, outputs = self, np.zeros(1, np.int64)
        if problem.target.outputs > 1:
            outputs = np.array(problem.target.class_numbers(model.classes))
            past = self._for_both_classes(problem) if model.target.outputs == 1 else self
        past = past._placed(outputs, model.design.places_in(problem.design), problem.shape)

        ratios, shifts = np.ones(problem.shape[1]), np.zeros(problem.shape[1])  # a feature is ratio * old + shift
        for place, (old, new) in enumerate(zip(model.design.numbers, problem.design.numbers, strict=True), 1):
            ratios[place] = new.factor / old.factor if old.factor else 1.0
            shifts[place] = ((old.centre if old.factor else old.mean) - new.centre) * new.factor * old.present
        weights = past.weights / ratios
        weights[:, 0] -= weights @ shifts
        gradient = past.gradient * ratios + past.gradient[:, :1] * shifts
        return Past(past.size, weights, gradient, past.curvature.transformed(ratios, shifts))

    def _for_both_classes(self, problem: Problem) -> "Past":
        """The one score of two classes becomes a score for each. Under softmax, it is their difference."""
        share, signs = 0.5 if problem.loss.number == SOFTMAX else 1.0, np.array([[-1.0], [1.0]])
        return Past(self.size, self.weights * signs * share, self.gradient * signs, self.curvature * (1 / share))

    def _placed(self, outputs: Ints, features: Ints, shape: tuple[int, int]) -> "Past":
        """At these outputs and features of a larger shape. The others get zeros, as nothing is known of them."""

        def placed(old: Doubles2) -> Doubles2:
            new = np.zeros(shape)
            new[np.ix_(outputs, features)] = old
            return new

        old = self.curvature
        mass, scatter, mean = np.zeros((shape[0], 1)), np.zeros((shape[0], *old.scatter.shape[1:])), placed(old.mean)
        mass[outputs], scatter[outputs], mean[:, 0] = old.mass, old.scatter, 1
        curvature = Curvature(mass, mean, placed(old.diagonal), features[old.core], scatter)
        return Past(self.size, placed(self.weights), placed(self.gradient), curvature)


def is_saved(model: Model) -> bool:
    return PREFIX + "size" in model.state


def learners_weights(model: Model, problem: Problem) -> Doubles2:
    """The model's, in the problem's units."""
    weights = model.weights.astype(float)
    weights[:, 0] -= problem.score_origin
    weights[:, list(model.design.offsets)] = 0
    return weights / problem.weight_unit


def strengths(problem: Problem, size: float) -> tuple[Doubles, Doubles]:
    """Each feature's l1 and l2, beside the summed loss of rows of this summed weight."""
    factors = problem.all_factors
    size *= problem.mean_weight / problem.data.rows.mean_weight
    return problem.l1 * size * factors, problem.l2 * size * factors**2


def _uncorrelated(model: Model) -> Curvature:
    def means(term: Term) -> Doubles:
        if isinstance(term, Number):
            return np.array([(term.mean - term.centre) * term.factor, term.gap_share][: term.size])
        assert isinstance(term, SparseTerm)
        shares = np.pad(term.counts, (0, term.size - len(term.counts))) / max(term.counted_rows, 1)
        return np.minimum(shares, 1) * term.units() * term.factors()

    design, ones = model.design, np.ones((model.target.outputs, 1))
    variances = design.gathered(lambda term: (term.spreads() * term.factors()) ** 2, 0.0)
    return Curvature(ones, ones * design.gathered(means, 1.0), ones * variances, np.array([0]), 0 * ones[..., None])
