"""Rows to scores, in float64 and straight from the columns; and scores to probabilities."""

from dataclasses import dataclass

import numpy as np

from sgdcli.errors import quoted
from sgdcli.features.arrow import Numbers
from sgdcli.features.encoder import Encoder, refuse_extremes
from sgdcli.features.named import Category, DatePart
from sgdcli.kernels import native
from sgdcli.kernels.arrays import Doubles2, Ints
from sgdcli.kernels.columns import TILE, score_numbers
from sgdcli.kernels.tails import score_entries
from sgdcli.read.batch import Batch


@dataclass
class Strangeness:
    """For each number, its rows and its gaps; for each group, its entries and those that were unseen."""

    rows: int
    totals: Ints
    counts: Ints

    def add(self, other: "Strangeness") -> None:
        self.rows += other.rows
        self.totals += other.totals
        self.counts += other.counts


class Scorer:
    def __init__(self, encoder: Encoder, weights: Doubles2) -> None:
        native.load()
        self.encoder = encoder
        self.coef = weights * encoder.factors()  # [lane, feature], in the columns' own units
        count = len(encoder.numbers)
        means, self.centres, _ = encoder.scaling()
        self.slopes = np.ascontiguousarray(self.coef[:, 1 : 1 + count].T)  # [number, lane]
        self.gap_scores = self.slopes * (means - self.centres)[:, None]
        self.gap_scores[encoder.gapped] += weights[:, 1 + count : encoder.dense_features].T
        self.group_coefs = [np.ascontiguousarray(self.coef[:, span]) for span in encoder.spans()]
        self.encode = encoder.encoding(False, encoder.groups)

    def no_rows(self) -> Strangeness:
        return Strangeness(0, *np.zeros((2, len(self.encoder.numbers) + len(self.encoder.groups)), np.int64))

    def scores(self, batch: Batch, first_column: int = 0) -> tuple[Doubles2, Strangeness]:
        """scores[lane, row]. The encoder's columns are the batch's, from `first_column` on."""
        encoded, strange = self.encode(batch.columns[first_column:]), self.no_rows()
        scores = np.repeat(self.coef[:, :1], batch.rows, axis=1)
        numbers = Numbers(encoded.numbers)
        score_numbers(numbers.table, self.centres, self.slopes, self.gap_scores, scores, strange.counts, np.empty(TILE))
        if not np.isfinite(scores).all():
            raise refuse_extremes([number.name for number in self.encoder.numbers], numbers.arrays, batch.locate)
        strange.totals[:] = batch.rows
        parts = zip(self.encoder.groups, encoded.groups, self.group_coefs, strict=True)
        for place, (group, own, coef) in enumerate(parts, start=len(encoded.numbers)):
            entries = group.entries(own, False)
            strange.totals[place], strange.counts[place] = len(entries.codes), score_entries(*entries, coef, scores)
        bad = batch.bad.true_count if batch.bad is not None else 0
        return scores, Strangeness(batch.rows - bad, *np.maximum([strange.totals - bad, strange.counts - bad], 0))

    def drift_warnings(self, strange: Strangeness) -> list[str]:
        """For the columns with far more gaps, or unseen values, than training would lead one to expect."""
        usual = [(number.name, "gaps", number.gap_share) for number in self.encoder.numbers]
        for group in self.encoder.groups:  # a later month is no surprise
            share = group.novelty if isinstance(group, Category) and not isinstance(group, DatePart) else 1.0
            usual.append((group.name, "unseen in training", share))
        warnings = []
        for (name, what, share), total, count in zip(
            usual, strange.totals.tolist(), strange.counts.tolist(), strict=True
        ):
            if count > max(total * min(share + 0.2, (1 + share) / 2), total * share + 3 * (total * share) ** 0.5):
                found = f"{count / total:.0%} of its values are {what}"
                warnings.append(f"column {quoted(name)} has drifted: {found}, where training suggests {share:.0%}")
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
