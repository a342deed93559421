"""Rows to scores, in float64 and straight from the columns; and scores to probabilities."""

from dataclasses import dataclass

import numpy as np

from sgdcli.errors import quoted
from sgdcli.features.arrow import Numbers
from sgdcli.features.encoder import Encoder, refuse_extremes
from sgdcli.features.vocabulary import unseen
from sgdcli.kernels.arrays import Doubles2, Ints
from sgdcli.kernels.columns import TILE, score_codes, score_numbers
from sgdcli.read.batch import Batch


@dataclass
class Strangeness:
    """How many rows had a gap in each number, and an unseen value in each category."""

    rows: int
    counts: Ints

    def add(self, other: "Strangeness") -> None:
        self.rows += other.rows
        self.counts += other.counts


class Scorer:
    def __init__(self, encoder: Encoder, weights: Doubles2) -> None:
        self.encoder, self.weights = encoder, weights
        count = len(encoder.numbers)
        means, self.centres, factors = encoder.scaling()
        self.slopes = np.ascontiguousarray((weights[:, 1 : 1 + count] * factors).T)  # [number, lane]
        self.gap_scores = self.slopes * (means - self.centres)[:, None]
        self.gap_scores[encoder.gapped] += weights[:, 1 + count : encoder.dense_features].T
        self._first_features = encoder.first_features

    def no_rows(self) -> Strangeness:
        return Strangeness(0, np.zeros(len(self.encoder.numbers) + len(self.encoder.categories), np.int64))

    def scores(self, batch: Batch, first_column: int = 0) -> tuple[Doubles2, Strangeness]:
        """scores[lane, row]. The encoder's columns are the batch's, from `first_column` on."""
        encoded, strange = self.encoder.encode(batch.columns[first_column:]), self.no_rows()
        scores = np.repeat(self.weights[:, :1], batch.rows, axis=1)
        numbers = Numbers(encoded.numbers)
        score_numbers(numbers.table, self.centres, self.slopes, self.gap_scores, scores, strange.counts, np.empty(TILE))
        if not np.isfinite(scores).all():
            raise refuse_extremes([column.name for column in self.encoder.numbers], numbers.arrays, batch.locate)
        for place, (column, words) in enumerate(zip(self.encoder.categories, encoded.words, strict=True)):
            codes = column.find(words)
            score_codes(codes, self.weights, self._first_features[place], scores)
            strange.counts[len(encoded.numbers) + place] = np.count_nonzero(unseen(codes))
        bad = batch.bad.true_count if batch.bad is not None else 0
        strange.rows, strange.counts = batch.rows - bad, np.maximum(strange.counts - bad, 0)
        return scores, strange

    def drift_warnings(self, strange: Strangeness) -> list[str]:
        """For the columns with far more gaps, or unseen values, than training would lead one to expect."""
        usual = [(column.name, "gaps", column.gap_share) for column in self.encoder.numbers]
        usual += [(column.name, "values unseen in training", column.novelty) for column in self.encoder.categories]
        warnings, rows = [], strange.rows
        for (name, what, share), count in zip(usual, strange.counts.tolist(), strict=True):
            if count > max(rows * min(share + 0.2, (1 + share) / 2), rows * share + 3 * (rows * share) ** 0.5):
                found = f"{what} in {count / rows:.0%} of the rows"
                warnings.append(f"column {quoted(name)} has {found}, where training suggests {share:.0%}")
        return warnings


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
