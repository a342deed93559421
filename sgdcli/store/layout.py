"""Where things lie in a stored record, which is a row of 32-bit slots.

    fold key | label | value | weight | a slot for each number | one for each sparse term | tail | float64 copies

The first four are the head; all but the fold key are optional. A label is a code, and a value a target's number.
A sparse term's slot holds its code, or its count of (code, value) pairs. The pairs themselves are kept apart, as the
row's tail, and three slots say where: a low and a high half of its start, and its length.
"""

import numpy as np

from sgdcli.kernels.arrays import Codes2, Doubles2, Floats2
from sgdcli.terms.base import Term
from sgdcli.terms.design import Design

TAIL_SLOTS = 3


class Layout:
    """A part that a record lacks has the slot 0."""

    def __init__(self, design: Design, *, label: bool, value: bool, weight: bool, precise: bool) -> None:
        """If `precise`, the head and the numbers are stored again with every digit."""
        self.label, self.value, self.weight = (np.cumsum([label, value, weight]) * [label, value, weight]).tolist()
        self.head = 1 + label + value + weight
        self.numeric = self.head + len(design.numbers)  # the slots before this one hold numbers
        stored = [*design.numbers, *design.stored_sparse]
        self._slots = {(term.kind, term.name): slot for slot, term in enumerate(stored, self.head)}
        end = self.head + len(stored)
        self.tail = end if any(term.stored_as == "pairs" for term in design.sparse) else 0
        self._copies = end + TAIL_SLOTS * bool(self.tail)
        self.precise, self.slots = precise, self._copies + 2 * self.numeric * precise

    def slot(self, term: Term) -> int:
        """A term that is not stored has the slot of the number that it is made from."""
        return self._slots.get((term.kind, term.name)) or self._slots["number", term.name]

    def hand_over(self, old: Term, new: Term) -> None:
        self._slots[new.kind, new.name] = self.slot(old)

    def tails(self, records: Floats2) -> Codes2:
        return records.view(np.uint32)[:, self.tail : self.tail + TAIL_SLOTS]

    def copies(self, records: Floats2) -> Doubles2:
        return records[:, self._copies :].view(np.float64)
