"""How each numeric slot of a record is stored, and its sums over the rows."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from sgdcli.kernels.arrays import Doubles, Floats, Floats2
from sgdcli.kernels.columns import ABREAST, COUNT, SQUARES, SUM, TILE, pack_numbers
from sgdcli.terms.views import Numbers


@dataclass(frozen=True)
class Moments:
    count: float  # of values that are not gaps
    mean: float
    spread: float  # the standard deviation


class Sums:
    """A slot holds (value - offset) / unit. An offset that is NaN becomes the slot's first value."""

    def __init__(self, offsets: Doubles) -> None:
        self.offsets, self.units = offsets, np.ones(len(offsets))
        self._sums = np.zeros((3, len(offsets)))

    def set_unit(self, slot: int, typical_size: float) -> None:
        """A power of two near that size, so that float32 holds a column of any units."""
        self.units[slot] = 2.0 ** math.frexp(typical_size)[1] if 1e-300 < typical_size < 1e300 else 1.0

    def pack(self, numbers: Numbers, records: Floats2) -> None:
        """Writes the first slots of the records, and adds them up."""
        scratch = np.empty(TILE), np.empty((ABREAST, TILE), np.float32)
        pack_numbers(numbers.table, self.offsets, 1 / self.units, records, self._sums, *scratch)

    def overflowed(self) -> list[int]:
        return np.flatnonzero(~np.isfinite(self._sums[SQUARES]) | np.isinf(self.offsets)).tolist()

    def moments(self, slot: int) -> Moments:
        sums, offset, unit = self._sums[:, slot].tolist(), float(self.offsets[slot]), float(self.units[slot])
        count, mean, mean_square = sums[COUNT], sums[SUM] / (sums[COUNT] or 1), sums[SQUARES] / (sums[COUNT] or 1)
        spread = math.sqrt(max(mean_square - mean * mean, 0))
        return Moments(count, offset + mean * unit if count else 0.0, spread * unit)

    def stored(self, values: Any, slots: Any) -> Any:
        return (values - self.offsets[slots]) / self.units[slots]

    def values(self, stored: Floats, slot: int) -> Doubles:
        return stored.astype(float) * self.units[slot] + self.offsets[slot]

    @property
    def fingerprint(self) -> float:
        """Other rows would give another number."""
        return float(self._sums.sum())

    def shifts_to(self, offsets: Doubles) -> Doubles:
        """What to add to each stored slot, for it to count from these offsets instead."""
        return np.nan_to_num((self.offsets - offsets) / self.units)

    def merge(self, later: "Sums") -> None:
        """They must have the same units."""
        self.offsets = np.where(np.isnan(self.offsets), later.offsets, self.offsets)
        (count, total, squares), shift = later._sums, later.shifts_to(self.offsets)
        self._sums += count, total + count * shift, squares + shift * (2 * total + count * shift)

    def clear(self) -> None:
        self._sums[:] = 0
