"""Measures the curvature of the loss of all the rows on a sample of them."""

from dataclasses import replace

import numpy as np

from sgdcli.fit.objective.measure import scores_of
from sgdcli.fit.objective.problem import Problem
from sgdcli.fit.select.folds import Split
from sgdcli.fit.update.curvature import Curvature
from sgdcli.kernels.arrays import UNSEEN, Block, Doubles, Doubles2, Ints
from sgdcli.kernels.losses import SOFTMAX
from sgdcli.kernels.moments import COUNT, SQUARES, SUM, add_sparse_moments
from sgdcli.metrics.losses import summed_loss

MOST_CORE = 256  # features: their scatter is solved in a millisecond, and takes half a megabyte
MOST_SCATTER = 1 << 17  # values, over all outputs
FEWEST_ROWS, MOST_ROWS = 1 << 10, 1 << 14  # the most measure a variance to about 1%
MOST_PRODUCTS = 1e8  # a few hundredths of a second
MOST_ENTRIES = 1 << 22  # of all the rows, which are held in memory
SCORE_WIDTH = 0.5  # of a secant, where scores are margins or logarithms
LEAST_CURVATURE = 1e-6  # of a row, lest a step be endless where the loss is straight


class Sample:
    def __init__(self, problem: Problem, split: Split) -> None:
        self._problem, self._all_rows, self.core = problem, split.rows, _core(problem)
        rarity = split.sampler.decoder.rarity
        self._counts = np.divide(split.rows, rarity, out=np.zeros(len(rarity)), where=rarity > 0)
        row_products = problem.shape[0] * min(problem.row_features, len(self.core)) ** 2
        wanted = int(np.clip(MOST_PRODUCTS / row_products, FEWEST_ROWS, MOST_ROWS))
        wanted = min(wanted, max(int(MOST_ENTRIES / problem.row_features), 1))
        decoder = split.sampler.decoder if problem.rotation else replace(split.sampler.decoder, turn=None)
        sampler = replace(split.sampler, decoder=decoder, most_rows=wanted, shuffled=True)
        blocks = list(sampler.each(lambda block: block, 1))
        self._blocks = [_head(block, wanted) for block in blocks]
        self._rows = sum(len(block.targets) for block in self._blocks)
        self._curvatures: list[Doubles2] = []

    def curvature(self, weights: Doubles2) -> Curvature:
        """Of all the rows, at these weights."""
        narrow = np.ascontiguousarray(weights, np.float32)
        self._curvatures = [_row_curvatures(self._problem, block, narrow) for block in self._blocks]
        mass, mean, diagonal, scatter = map(np.stack, zip(*map(self._of_output, range(len(weights))), strict=True))
        return Curvature(mass[:, None], mean, diagonal, self.core, scatter)

    def curvature_along(self, step: Doubles2) -> float:
        """step' H step, where `curvature` last measured. Unlike that, it leaves out no pair of features."""
        narrow = np.ascontiguousarray(step, np.float32)
        pairs = zip((block._replace(offsets=np.empty(0)) for block in self._blocks), self._curvatures, strict=True)
        total = sum((own * scores_of(block, narrow)[:, : len(block.targets)] ** 2).sum() for block, own in pairs)
        return float(total * self._all_rows / self._rows)

    def _of_output(self, output: int) -> tuple[float, Doubles, Doubles, Doubles2]:
        mass, sums, products = self._sums(output)
        core, growth, dense = self.core, self._all_rows / self._rows, self._problem.design.dense_features
        scatter = products - np.outer(sums[SUM, core], sums[SUM, core]) / mass
        sampled = sums[COUNT].copy()
        missed = np.maximum(self._counts - sampled, 0)
        sums[:, :dense] *= growth
        for span in self._problem.design.spans():  # an entry that was not sampled is like the feature's, or the term's
            usual = sums[:, span].sum(axis=1, keepdims=True) / max(sampled[span].sum(), 1)
            sums[:, span] += missed[span] * (sums[:, span] + usual) / (sampled[span] + 1)
        mass *= growth
        mean = np.append(1, sums[SUM, 1:] / mass)
        diagonal = np.maximum(sums[SQUARES] - mass * mean**2, 0)

        # The sample gives the correlations. Those of a feature that it seldom met count for less.
        trust = 1 - missed[core] / np.maximum(self._counts[core], 1) / (sampled[core] + 1)
        varies = scatter.diagonal() > 1e-12 * products.diagonal()
        ratios = np.sqrt(np.divide(trust * diagonal[core], scatter.diagonal(), out=np.zeros(len(core)), where=varies))
        scatter *= np.outer(ratios, ratios)
        np.fill_diagonal(scatter, diagonal[core])
        return mass, mean, diagonal, scatter

    def _sums(self, output: int) -> tuple[float, Doubles2, Doubles2]:
        """Weighted by each row's curvature: of 1; of the features, as [part, feature]; and of the core's products."""
        features, dense = self._problem.shape[1], self._problem.design.dense_features
        places, dense_core = np.full(features, UNSEEN, np.uint32), min(dense, len(self.core))
        places[self.core] = np.arange(len(self.core))
        mass, sums, products = 1e-300, np.zeros((3, features)), np.zeros((len(self.core), len(self.core)))
        scratch = np.empty(len(self.core)), np.empty(len(self.core), np.uint32)
        for block, curvatures in zip(self._blocks, self._curvatures, strict=True):
            weights, x = curvatures[output], block.dense[:, :dense].astype(float)
            weighted = x * weights[:, None]
            mass += weights.sum()
            sums[COUNT, :dense] += len(x)
            sums[SUM, :dense] += weights @ x
            sums[SQUARES, :dense] += np.einsum("ij,ij->j", weighted, x)
            products[:dense_core, :dense_core] += weighted[:, :dense_core].T @ x[:, :dense_core]
            if len(block.indices):
                add_sparse_moments(block, weights, places, dense_core, sums, products, *scratch)
        products[:dense_core, dense_core:] = products[dense_core:, :dense_core].T
        sums[SQUARES, self.core] = products.diagonal()  # a row may have a word twice
        return mass, sums, products


def _core(problem: Problem) -> Ints:
    """The dense features, and then the commonest sparse ones."""
    (outputs, features), design = problem.shape, problem.design
    size = max(min(features, MOST_CORE, int((MOST_SCATTER / outputs) ** 0.5)), 1)
    counts = np.zeros(features, np.float32)
    counts[: design.dense_features] = np.inf
    for term, span in zip(design.sparse, design.spans(), strict=True):
        counts[span][: len(term.counts)] = term.counts
    least = np.partition(counts, -size)[-size]
    return np.sort(np.append(np.flatnonzero(counts > least), np.flatnonzero(counts == least))[:size])


def _head(block: Block, rows: int) -> Block:
    batches = -(-rows // block.batch_rows)
    first = {
        name: getattr(block, name)[: batches * block.batch_rows] for name in ("targets", "weights", "offsets", "dense")
    }
    return block._replace(**first, batch_starts=block.batch_starts[: batches + 1])


def _row_curvatures(problem: Problem, block: Block, weights: np.ndarray) -> Doubles2:
    """[output, row]: the loss's second derivative, by a secant that is wide enough to feel a kink near by."""
    loss, targets = problem.loss, block.targets
    scores = np.ascontiguousarray(scores_of(block, weights)[:, : len(targets)])
    if loss.number == SOFTMAX:  # the factor stands for the terms between classes, and is exact if all are alike
        shares = problem.link.probabilities(scores)
        curvatures = block.weights * shares * (1 - shares) * len(scores) / (len(scores) - 1)
    else:
        in_units = not (problem.target.classes or problem.settings.loss_info.logarithmic)
        width = max(float(np.median(np.abs(scores[0] - targets))), 1e-6) if in_units else SCORE_WIDTH
        above, below = (summed_loss(loss, scores + side, targets, block.weights)[1] for side in (width, -width))
        curvatures = (above - below) / (2 * width)
    return np.ascontiguousarray(np.maximum(curvatures, LEAST_CURVATURE * block.weights))
