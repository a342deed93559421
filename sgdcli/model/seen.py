"""What a model has met in the rows that it scored, and whether that is what its training would suggest."""

from dataclasses import dataclass, field

import numpy as np

from sgdcli.kernels.arrays import Ints
from sgdcli.read.batch import doubts
from sgdcli.terms.design import Design
from sgdcli.terms.number import Number
from sgdcli.wording import quoted


@dataclass
class Seen:
    values: Ints  # of each number, then of each group
    strange: Ints  # how many of those were gaps, or unseen in training
    rows: int = 0
    skipped: int = 0
    notes: list[str] = field(default_factory=list)  # the reader's

    @classmethod
    def nothing(cls, design: Design) -> "Seen":
        values, strange = np.zeros((2, len(design.numbers) + len(design.sparse)), np.int64)
        return cls(values, strange)

    def merge(self, other: "Seen") -> None:
        self.values = self.values + other.values
        self.strange = self.strange + other.strange
        self.rows += other.rows
        self.skipped += other.skipped
        self.notes = list(dict.fromkeys([*self.notes, *other.notes]))

    def warnings(self, design: Design) -> list[str]:
        """The reader's doubts, and the columns that have drifted."""
        warnings = doubts(self.notes)
        for term, total, count in zip(design.terms, self.values.tolist(), self.strange.tolist(), strict=True):
            share, what = term.unknown_share, "gaps" if isinstance(term, Number) else "unseen in training"
            if count > max(total * min(share + 0.2, (1 + share) / 2), total * share + 3 * (total * share) ** 0.5):
                found = f"{count / total:.0%} of its values are {what}"
                warnings.append(f"column {quoted(term.name)} has drifted: {found}, where training suggests {share:.0%}")
        return warnings
