"""Rows to scores, in float64 and straight from the columns; and scores to probabilities."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sgdcli.kernels.arrays import Doubles2
from sgdcli.kernels.columns import ABREAST, TILE, score_numbers
from sgdcli.kernels.compiler import native
from sgdcli.kernels.tails import score_entries
from sgdcli.model.seen import Seen
from sgdcli.read.batch import Batch
from sgdcli.terms.design import Design, refuse_extremes
from sgdcli.terms.sparse import Entries
from sgdcli.terms.views import Numbers


class Scored(NamedTuple):
    scores: Doubles2  # [output, row]
    seen: Seen
    numbers: list[pa.Array]  # the features that the scores came from
    entries: list[Entries]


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
        self.group_coefs = [np.ascontiguousarray(self.coef[:, span]) for span in design.spans()]
        self._encode = design.encoding(False, design.groups)

    def score(self, batch: Batch, first_column: int = 0) -> Scored:
        """The design's columns are the batch's, from `first_column` on."""
        encoded, seen = self._encode(batch.columns[first_column:]), Seen.nothing(self.design)
        scores = np.repeat(self.coef[:, :1], batch.rows, axis=1)
        numbers = Numbers(encoded.numbers)
        scratch = np.zeros((ABREAST, TILE)), np.zeros((len(scores), TILE))
        score_numbers(numbers.table, self.centres, self._padded_slopes, self.gap_scores, scores, seen.strange, *scratch)
        if not np.isfinite(scores).all():
            raise refuse_extremes([number.name for number in self.design.numbers], numbers.arrays, batch.locate)
        seen.values[:] = batch.rows
        entries = [group.entries(own, False) for group, own in zip(self.design.groups, encoded.groups, strict=True)]
        for place, (own, coef) in enumerate(zip(entries, self.group_coefs, strict=True), start=len(encoded.numbers)):
            seen.values[place], seen.strange[place] = len(own.codes), score_entries(*own, coef, scores)
        seen.rows, seen.skipped = batch.rows - batch.bad_rows, batch.bad_rows
        seen.values, seen.strange = np.maximum([seen.values - seen.skipped, seen.strange - seen.skipped], 0)
        return Scored(scores, seen, encoded.numbers, entries)


def probabilities(link: str | None, scores: Doubles2) -> Doubles2:
    """[class, row]. With one score for each class, they are made to add up to 1."""
    if len(scores) == 1:
        scores = np.concatenate([-scores, scores])
    elif link == "softmax":
        shares = np.exp(scores - scores.max(axis=0))
        return shares / shares.sum(axis=0)
    if link == "clipped":
        shares = (np.clip(scores, -1, 1) + 1) / 2
        shares[:, ~shares.any(axis=0)] = 1
    else:
        shares = 1 / (1 + np.exp(-np.maximum(scores, -700)))
    return shares / shares.sum(axis=0)
