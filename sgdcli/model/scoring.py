"""Rows to scores, in float64 and straight from the columns."""

from typing import Any, NamedTuple

import numpy as np

from sgdcli.kernels.arrays import Doubles2
from sgdcli.kernels.columns import ABREAST, TILE, score_numbers
from sgdcli.kernels.compiler import native
from sgdcli.kernels.tails import score_entries
from sgdcli.model.tally import Tally
from sgdcli.read.batch import Batch
from sgdcli.terms.design import Design, encode, refuse_extremes
from sgdcli.terms.views import Numbers


class Scored(NamedTuple):
    scores: Doubles2  # [output, row]
    tally: Tally
    values: list[Any]  # what each term made of its columns


class Scorer:
    def __init__(self, design: Design, weights: Doubles2) -> None:
        native.load()
        self.design = design
        self.coef = weights * design.factors()  # [output, feature], in the columns' own units
        count = len(design.numbers)
        means, self.centres, _ = design.scaling()
        self.slopes = np.ascontiguousarray(self.coef[:, 1 : 1 + count].T)  # [number, output]
        self._padded_slopes = np.pad(self.slopes, [(0, -count % ABREAST), (0, 0)])
        self.gap_scores = self.slopes * (means - self.centres)[:, None]
        self.gap_scores[design.gapped] += weights[:, 1 + count : design.dense_features].T
        self.sparse_coefs = [np.ascontiguousarray(self.coef[:, span]) for span in design.spans()]
        self._held = {at for at, number in enumerate(design.numbers) if number.reach and number.kind == "number"}
        self.terms, self.requests = design.terms, design.requests()

    def score(self, batch: Batch, first_column: int = 0) -> Scored:
        """The design's columns are the batch's, from `first_column` on."""
        encoded = encode(self.terms, self.requests, batch, first_column)
        values, dense = (
            [term.transform(own, False) for term, own in zip(self.terms, encoded, strict=True)],
            len(self.slopes),
        )
        scores = np.repeat(self.coef[:, :1], batch.rows, axis=1)
        numbers = Numbers(values[:dense])
        watched = numbers  # for drift, which a curve would hide by holding its number within the range of training
        if self._held:
            watched = Numbers([encoded[at] if at in self._held else values[at] for at in range(dense)])
        tally = Tally(self.design, batch.rows - batch.bad_rows, batch.bad_rows, watched)
        scratch = np.zeros((ABREAST, TILE)), np.zeros((len(scores), TILE))
        score_numbers(
            numbers.table, self.centres, self._padded_slopes, self.gap_scores, scores, tally.unknown, *scratch
        )
        if not np.isfinite(scores).all():
            raise refuse_extremes([number.name for number in self.design.numbers], numbers.arrays, batch.locate)
        tally.values[:] = batch.rows
        for place, (own, coef) in enumerate(zip(values[dense:], self.sparse_coefs, strict=True), start=dense):
            tally.values[place] = len(own.codes)
            tally.unknown[place] = score_entries(own.codes, own.starts, own.values, coef, scores)
        tally.values, tally.unknown = np.maximum([tally.values - tally.skipped, tally.unknown - tally.skipped], 0)
        return Scored(scores, tally, values)
