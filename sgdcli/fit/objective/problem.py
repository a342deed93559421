"""The objective in the units that learners work in: scaled features, a scaled target, and row weights of mean 1."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sgdcli.fit.load.data import Data
from sgdcli.fit.load.rows import Rows
from sgdcli.fit.objective.rotation import Rotation
from sgdcli.kernels.arrays import Doubles, Doubles2
from sgdcli.kernels.losses import Loss
from sgdcli.metrics.losses import kernel_loss
from sgdcli.model.link import Link, link_of
from sgdcli.settings.training import Settings
from sgdcli.store.decoder import Decoder
from sgdcli.store.recipe import dense_recipe, offset_recipe, sparse_recipe
from sgdcli.store.sampler import Sampler
from sgdcli.terms.design import Design
from sgdcli.terms.target import Target

BATCH_ROWS = 32
WEIGHT_BYTES = 120  # at the peak of a run: about 75 with default flags, and the rest is a margin for others
SAMPLE_ROWS = 1 << 16
LARGEST_FACTOR = 1e100  # its square is finite


@dataclass(frozen=True)
class Problem:
    """Minimise mean(weight * loss) + l1 * |w * factors|_1 + l2 * |w * factors|^2 / 2."""

    data: Data
    settings: Settings
    design: Design
    target: Target
    class_weights: Doubles
    mean_weight: float
    chose_alpha: bool  # it was left to `auto`, so it follows the number of rows
    rotation: Rotation | None = None

    @cached_property
    def shape(self) -> tuple[int, int]:
        return self.target.outputs, self.design.features

    @cached_property
    def row_features(self) -> float:
        """How many features a row has, of all that there are."""
        store = self.data.rows.store
        single = sum(term.row_entries for term in self.design.sparse)
        return self.design.dense_features + single + store.pairs / store.rows

    @cached_property
    def row_work(self) -> float:
        """The cost of learning from a row, in products of a dense feature and a weight. A sparse one costs about 12."""
        dense = self.design.dense_features
        return self.target.outputs * (32 + dense + 12 * (self.row_features - dense))

    def epoch_work(self, rows: int) -> float:
        """With the sums over all the weights that end each epoch."""
        return rows * self.row_work + 20 * math.prod(self.shape)

    @property
    def loss_unit(self) -> float:
        """A loss of 1 here, in the target's units."""
        return self.target.scale**self.settings.loss_degree

    @property
    def weight_unit(self) -> float:
        return 1.0 if self.settings.loss_info.logarithmic else self.target.scale

    @property
    def score_origin(self) -> float:
        """A score of 0 here, in the target's units."""
        return math.log(self.target.scale) if self.settings.loss_info.logarithmic else self.target.centre

    @cached_property
    def offset_centre(self) -> float:
        """An offset of 0 here, in the target's units."""
        return sum(term.centre for term in self.design.offsets.values())

    @cached_property
    def loss(self) -> Loss:
        loss = kernel_loss(self.settings, self.target, self.target.scale)
        return loss._replace(positive_weight=self.class_weights) if self.weighs_own_output_only else loss

    @property
    def link(self) -> Link:
        return link_of(self.settings, self.target)

    @property
    def weighs_own_output_only(self) -> bool:
        """As scikit-learn does, a class's weight counts only where that class stands against the rest."""
        return self.target.outputs > 1 and self.settings.loss != "softmax" and not self.settings.weights_are_counts

    def strengths(self, alpha: float) -> tuple[float, float]:
        """l1 and l2 here, for an alpha in the target's units."""
        if self.settings.penalty == "none":
            return 0.0, 0.0
        rows = self.data.rows
        # scikit-learn's mean is over the rows, with those of weight 0, which may not have been stored.
        alpha *= rows.mean_weight if self.settings.weights_are_counts else 1 + rows.weightless / rows.count
        share, per_weight = self.settings.l1_share, alpha / self.mean_weight * self.weight_unit / self.loss_unit
        return per_weight * share, per_weight * (1 - share) * self.weight_unit

    def with_alpha(self, alpha: float) -> "Problem":
        return replace(self, settings=replace(self.settings, alpha=alpha))

    def on(self, rows: Rows) -> "Problem":
        """The same, with a sample of its rows."""
        return replace(self, data=replace(self.data, rows=rows))

    @cached_property
    def l1(self) -> float:
        return self.strengths(float(self.settings.alpha))[0]

    @cached_property
    def l2(self) -> float:
        return self.strengths(float(self.settings.alpha))[1]

    @cached_property
    def factors(self) -> Doubles:
        """For the dense features. Under --no-scale the penalty is on the weights of the unscaled columns."""
        factors = np.ones(self.design.dense_features)
        factors[0] = 0
        if self.rotation:
            factors[1 : 1 + len(self.rotation.factors)] = self.rotation.factors
        elif not self.settings.scale:
            numbers = self.design.numbers
            factors[1 : 1 + len(numbers)] = [
                min(number.factor * number.penalty**0.5, LARGEST_FACTOR) for number in numbers
            ]
        return factors

    @property
    def all_factors(self) -> Doubles:
        """With a 1 for each sparse feature."""
        return np.pad(self.factors, (0, self.shape[1] - len(self.factors)), constant_values=1)

    @np.errstate(all="ignore")  # weights that have diverged are reported later
    def penalty(self, weights: np.ndarray) -> float:
        factors = self.factors
        parts = weights[:, : len(factors)] * factors, weights[:, len(factors) :]
        l1 = sum(np.abs(part).sum(dtype=float) for part in parts) if self.l1 else 0.0
        return float(self.l1 * l1 + self.l2 * sum(np.square(part).sum(dtype=float) for part in parts) / 2)

    def in_target_units(self, weights: np.ndarray) -> Doubles2:
        scaled = np.multiply(weights, self.weight_unit, dtype=float)
        if self.rotation:
            numbers = scaled[:, 1 : 1 + len(self.rotation.factors)]
            numbers[:] = numbers @ self.rotation.matrix.T
        scaled[:, 0] += self.score_origin
        scaled[:, list(self.design.offsets)] = 1
        return scaled

    def sampler(self) -> Sampler:
        return self.sampler_of(self.data.rows)

    def sampler_of(self, rows: Rows, weighted: bool = True) -> Sampler:
        by_label = (
            self.class_weights if weighted and not self.weighs_own_output_only else np.ones_like(self.class_weights)
        )
        dense = dense_recipe(
            rows.layout,
            rows.sums,
            self.design,
            self.target,
            intercept=self.settings.intercept,
            class_of_label=np.array(self.target.class_numbers(rows.labels.names()) if self.target.classes else [], int),
            class_weights=by_label,
            mean_weight=self.mean_weight if weighted else rows.mean_weight,
        )
        turn = self.rotation.matrix.astype(np.float32) if self.rotation else None
        sparse = sparse_recipe(rows.layout, rows.sums, self.design)
        offset = offset_recipe(rows.layout, rows.sums, self.design, self.weight_unit)
        decoder = Decoder(dense, sparse, np.zeros(self.shape[1], np.float32), turn, offset=offset)
        return Sampler(rows.store, decoder, 1, self.settings.seed).in_batches(BATCH_ROWS)
