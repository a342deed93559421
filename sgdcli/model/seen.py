"""What a model has met in the rows that it scored, and whether that is what its training would suggest."""

from dataclasses import dataclass, field

import numpy as np

from sgdcli.kernels.arrays import Ints
from sgdcli.read.batch import doubts
from sgdcli.terms.design import Design
from sgdcli.terms.named import Category, DatePart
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
        values, strange = np.zeros((2, len(design.numbers) + len(design.groups)), np.int64)
        return cls(values, strange)

    def merge(self, other: "Seen") -> None:
        self.values = self.values + other.values
        self.strange = self.strange + other.strange
        self.rows += other.rows
        self.skipped += other.skipped
        self.notes = list(dict.fromkeys([*self.notes, *other.notes]))

    def warnings(self, design: Design) -> list[str]:
        """The reader's doubts, and the columns that have drifted."""
        usual = [(number.name, "gaps", number.gap_share) for number in design.numbers]
        for group in design.groups:  # a later month is no surprise
            share = group.novelty if isinstance(group, Category) and not isinstance(group, DatePart) else 1.0
            usual.append((group.name, "unseen in training", share))
        warnings = doubts(self.notes)
        for (name, what, share), total, count in zip(usual, self.values.tolist(), self.strange.tolist(), strict=True):
            if count > max(total * min(share + 0.2, (1 + share) / 2), total * share + 3 * (total * share) ** 0.5):
                found = f"{count / total:.0%} of its values are {what}"
                warnings.append(f"column {quoted(name)} has drifted: {found}, where training suggests {share:.0%}")
        return warnings
