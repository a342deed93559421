"""What a model has met in the rows that it scored, and whether that is what its training would suggest."""

import numpy as np

from sgdcli.model.drift import NumberSample, shifts
from sgdcli.read.batch import doubts
from sgdcli.terms.design import Design
from sgdcli.terms.number import Number
from sgdcli.terms.views import Numbers
from sgdcli.wording import counted, quoted


class Tally:
    """Of one batch, which lends it its `numbers`; or of a whole input, to which the batches are added in order."""

    def __init__(self, design: Design, rows: int = 0, skipped: int = 0, numbers: Numbers | None = None) -> None:
        self.rows, self.skipped = rows, skipped
        # For each term, its count of values, and how many of those were gaps or were unseen in training:
        self.values, self.unknown = np.zeros((2, len(design.numbers) + len(design.sparse)), np.int64)
        self.notes: list[str] = []  # the reader's
        self._numbers, self._sample = numbers, NumberSample(len(design.numbers))

    def add(self, other: "Tally") -> None:
        self.rows += other.rows
        self.skipped += other.skipped
        self.values += other.values
        self.unknown += other.unknown
        self.notes = list(dict.fromkeys([*self.notes, *other.notes]))
        if other._numbers:
            self._sample.add(other._numbers)
        else:
            self._sample.merge(other._sample)

    def warnings(self, design: Design) -> list[str]:
        """The reader's doubts, and the columns that have drifted."""
        drifted = shifts(design.numbers, self._sample.values)
        for term, total, count in zip(design.terms, self.values.tolist(), self.unknown.tolist(), strict=True):
            share, what = term.unknown_share, "gaps" if isinstance(term, Number) else "unseen in training"
            by_chance = total * share + 3 * (total * share) ** 0.5 + bool(share)  # any one row may have a gap
            if count > max(total * min(share + 0.2, (1 + share) / 2), by_chance):
                found = f"{count / total:.0%} of its values are {what}, where training suggests {share:.0%}"
                drifted.setdefault(term.name, found)
        return doubts(self.notes) + [f"column {quoted(name)} has drifted: {how}" for name, how in drifted.items()]

    def prediction_warnings(self, design: Design) -> list[str]:
        skipped = [f"{counted(self.skipped, 'bad row')} got an empty prediction"] if self.skipped else []
        return self.warnings(design) + skipped
