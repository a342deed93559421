"""Some stored rows, as the plain columns that the search takes."""

import numpy as np

from sgdcli.fit.load.rows import Rows
from sgdcli.fit.objective.problem import Problem
from sgdcli.fit.select.shapes.backfit import Sample
from sgdcli.fit.select.shapes.balance import in_usual_proportions, labels_of
from sgdcli.fit.select.shapes.columns import Categories, Column, Numbers
from sgdcli.kernels.arrays import Bytes, Doubles, Floats2, Ints
from sgdcli.kernels.order import FOLD_KEY
from sgdcli.store.sampler import EVERY_ROW, Subset, permutation
from sgdcli.terms.base import Term
from sgdcli.terms.number import Number

FOLDS = 5
# Neighbours that stay in one fold: enough for the visits of a patient. Alpha's far longer runs would hold out whole
# regions of a sorted file, of which a fine grid can know nothing. That cost up to 15% of the loss on real tables.
RUN = 16


def plain_terms(problem: Problem) -> list[Term]:
    """Those that a grid can be made of."""
    return [term for term in problem.design.terms if term.kind in ("number", "trend", "category", "code", "date_part")]


def keeps_its_loss(problem: Problem) -> bool:
    """Whether the search minimises the problem's own loss, rather than one that stands in for it."""
    loss = problem.settings.loss
    return not problem.target.classes or loss == "softmax" or (loss, problem.target.outputs) == ("log_loss", 1)


def _folds(keys: np.ndarray, by_key: bool) -> Bytes:
    """Rows that share a fold key stay together. Unless the user named a split, the folds take runs of rows in turn."""
    distinct, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    if by_key:
        return (groups * FOLDS // len(distinct)).astype(np.uint8)
    runs = np.unique(firsts // min(RUN, len(keys) // (4 * FOLDS) + 1), return_inverse=True)[1]
    return (runs % FOLDS).astype(np.uint8)[groups]


def _without_copies(records: Floats2, order: Ints) -> tuple[Ints, float]:
    """A copy is no new evidence. Also returns how often a typical row comes, for its weight to make up for."""
    whole = np.ascontiguousarray(records[order]).view(f"V{4 * records.shape[1]}").ravel()
    _, firsts, counts = np.unique(whole, return_index=True, return_counts=True)
    return order[np.sort(firsts)], float(np.exp(np.log(counts).mean())) if len(counts) else 1.0


def _inflation(problem: Problem) -> float:
    """How many times louder the class weights make the noise of a slope, at the same total weight."""
    labels = problem.data.rows.labels
    counts, weights = labels.counts[: len(labels)], problem.class_weights[problem.target.class_numbers(labels.names())]
    return float((counts @ weights**2) * counts.sum() / (counts @ weights) ** 2)


class Drawn:
    """The rows of a sample that are in a subset and have some weight, in random order."""

    def __init__(self, problem: Problem, rows: Rows, subset: Subset = EVERY_ROW, shares: Doubles | None = None) -> None:
        """`shares` are those of a balanced sample, which then takes the place of class weights."""
        records = np.concatenate(list(rows.store.chunks()))
        keys = records[:, FOLD_KEY]
        order = permutation(len(records), problem.settings.seed)
        order = order[(((subset.low <= keys) & (keys < subset.high)) == subset.inside)[order]]
        factor = 1.0 if shares is None else _inflation(problem)
        if rows.has_copies:
            order, copies = _without_copies(records[:, : rows.layout.tail or None], order)
            factor *= copies
        self.sampler = problem.sampler_of(problem.data.rows, weighted=shares is None)
        decoder = self.sampler.decoder
        targets, weights = decoder.targets(records, order)
        self.order, self.targets, self.weights = order[weights > 0], targets[weights > 0], factor * weights[weights > 0]
        self.usual = np.arange(len(self.order))  # the rows that resemble a plain sample
        if shares is not None and len(self.order):
            self.usual = in_usual_proportions(shares[labels_of(rows, records)[self.order]])
        starts = self.order * records.shape[1]
        self._offsets = decoder.offsets(records.ravel(), starts) if decoder.offset else np.zeros(len(starts))
        self._rows, self._records = rows, records
        self._folds = _folds(keys if rows.keyed else np.arange(len(keys)), bool(rows.split))[self.order]

    def columns(self, terms: list[Term], rows: int | None = None) -> tuple[list[Term], Sample]:
        """Of the first rows. The terms that are constant there are left out."""
        varying = [(term, column) for term in terms if (column := self._column(term, rows)).levels]
        by_row = self.targets[:rows], self.weights[:rows], self._folds[:rows], self._offsets[:rows]
        sample = Sample([column for _, column in varying], *by_row)
        return [term for term, _ in varying], sample

    def _column(self, term: Term, rows: int | None) -> Column:
        slot = self._rows.layout.slot(term)
        stored = self._records[self.order[:rows], slot]
        if isinstance(term, Number):
            return Numbers(self._rows.sums.values(stored, slot), is_time=term.kind == "trend")
        return Categories(stored.view(np.uint32))
