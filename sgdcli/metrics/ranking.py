"""How well scores put the rows of one class above the others: AUC, average precision, thresholds and calibration."""

import math
from collections.abc import Callable, Mapping

import numpy as np

from sgdcli.kernels.arrays import Doubles
from sgdcli.metrics.sketch import Sketch, as_count, band_starts, run_starts

BANDS = 10  # of a calibration table


class Ranking:
    """The distinct scores from the top down, and the weight of the class's own rows and of the others at each."""

    def __init__(self, scores: Doubles, own: Doubles, others: Doubles) -> None:
        self.scores, self.own, self.others = scores, own, others
        self.hits, self.false_alarms = np.zeros((2, len(scores) + 1))  # [k]: the weights at the top k scores
        np.cumsum(own, out=self.hits[1:])
        np.cumsum(others, out=self.false_alarms[1:])

    @classmethod
    def of(cls, own: Sketch, others: Sketch) -> "Ranking":
        (first, first_weights), (second, second_weights) = own.sorted(), others.sorted()
        scores = np.concatenate([first, second])
        order = np.argsort(scores, kind="stable")[::-1]
        scores, weights = scores[order], np.concatenate([first_weights, second_weights])[order]
        is_own, starts = order < len(first), run_starts(scores)
        sides = weights * is_own, weights * ~is_own
        if len(starts) == len(scores):
            return cls(scores, *sides)
        return cls(scores[starts], *(np.add.reduceat(side, starts) for side in sides))

    def of_the_others(self) -> "Ranking":
        return Ranking(-self.scores[::-1], self.others[::-1], self.own[::-1])

    @property
    def has_both(self) -> bool:
        return bool(self.hits[-1] and self.false_alarms[-1])

    def precisions(self) -> Doubles:
        """Of choosing the rows at or above each score."""
        return self.hits[1:] / (self.hits[1:] + self.false_alarms[1:])

    def areas(self) -> tuple[float, float]:
        """AUC, and average precision."""
        if not self.has_both:
            return math.nan, math.nan
        auc = (self.others * (self.hits[1:] - self.own / 2)).sum() / self.hits[-1] / self.false_alarms[-1]
        return float(auc), float((self.own * self.precisions()).sum() / self.hits[-1])

    def best_cut(self) -> float:
        """The score above which F1 is highest. It lies halfway between two scores, if it can."""
        best = int((self.hits[1:] / (self.hits[1:] + self.false_alarms[1:] + self.hits[-1])).argmax())
        return float(self.scores[best : best + 2].mean()) if best + 1 < len(self.scores) else -math.inf

    def thresholds(self, cuts: Mapping[float, float]) -> list[dict[str, float]]:
        """What comes of choosing the rows above each threshold. `cuts` gives its score."""
        tops = len(self.scores) - np.searchsorted(self.scores[::-1], list(cuts.values()), "right")
        hits, own, total = self.hits[tops], self.hits[-1], self.hits[-1] + self.false_alarms[-1]
        chosen = hits + self.false_alarms[tops]
        columns = {
            "threshold": np.array(list(cuts)),
            "chosen": chosen / total,
            "precision": ratio(hits, chosen),
            "recall": ratio(hits, own),
            "f1": ratio(2 * hits, chosen + own),
            "lift": ratio(hits * total, chosen * own),
        }
        return [dict(zip(columns, row, strict=True)) for row in np.column_stack(list(columns.values())).tolist()]

    def calibration(self, probability: Callable[[Doubles], Doubles], is_rare: bool = False) -> list[dict[str, float]]:
        """For bands of equal weight, from the lowest up: the mean probability, beside the class's actual share.

        If the class `is_rare`, nearly all of those would lie at 0. Each band then expects equally many of its rows.
        """
        chances, own, weights = probability(self.scores[::-1]), self.own[::-1], (self.own + self.others)[::-1]
        starts = band_starts(chances, weights * (chances + 1e-9) if is_rare else weights, BANDS)
        sums = np.column_stack([np.add.reduceat(each, starts) for each in (weights, weights * chances, own)])
        ends = np.column_stack([chances[starts], chances[np.append(starts[1:], 0) - 1]])
        return [
            {"low": low, "high": high, "rows": as_count(rows), "predicted": expected / rows, "actual": actual / rows}
            for (low, high), (rows, expected, actual) in zip(ends.tolist(), sums.tolist(), strict=True)
        ]


def ratio(part: Doubles, whole: Doubles) -> Doubles:
    """0 where the whole is, as in scikit-learn."""
    return part / np.where(whole > 0, whole, 1)
