"""How each numeric slot of a record is stored, and its sums over the rows."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from sgdcli.kernels.arrays import Doubles, Doubles2, Floats, Floats2, Ints, Ints2
from sgdcli.kernels.columns import ABREAST, COUNT, SQUARES, SUM, TILE, WEIGHT, add_band, pack_numbers
from sgdcli.system.threads import parts, shared_out
from sgdcli.terms.views import Numbers

# A spread this small, as a share of the mean, is the rounding of float64 or of its 15 digits as text; or of float32.
DOUBLE_ROUNDING, SINGLE_ROUNDING = 2e-14, 1.2e-7
LARGE_OFFSET = 1 << 16  # beyond it, as in a count of seconds since 1970, such digits are meant
DECIMALS = 10.0 ** np.arange(9)[:, None]
LARGEST_RESIDUE = 1e-9  # what rounding leaves of a difference that should be 0, between amounts of up to millions


@dataclass(frozen=True)
class Moments:
    count: float  # of values that are not gaps
    mean: float
    spread: float  # the standard deviation
    gap_share: float = 0.0


def only_rounding(spread: Any, mean: Any) -> Any:
    """Of floats, or of arrays."""
    size = abs(mean)
    return (spread <= size * DOUBLE_ROUNDING) | ((spread <= size * SINGLE_ROUNDING) & (size < LARGE_OFFSET))


def _have_few_digits(sizes: Doubles) -> bool:
    """In binary. A residue has few, where a tiny measurement has them all. The sizes ascend."""
    steps = np.ldexp(sizes, 22 - math.frexp(sizes[-1])[1])
    return bool(np.abs(steps - np.rint(steps)).max() < 1e-4 and steps[0] > 0.5)


class Sums:
    """A slot holds (value - offset) / unit, so that float32 keeps the digits that vary, in any units.

    An offset that is NaN becomes the slot's first value. The sums are weighted by the slot `weight_at`, unless it is 0.
    """

    def __init__(self, slots: int, weight_at: int) -> None:
        self.offsets, self.units, self._weight_at = np.zeros(slots), np.ones(slots), weight_at
        self._sums, self._residues = np.zeros((4, slots)), np.zeros(slots, bool)

    def suit(self, slot: int, first_values: Doubles, centred: bool) -> None:
        """The offset is the middle one of the distinct values, which no wild cell or placeholder can be."""
        values = np.sort(first_values[np.isfinite(first_values)])
        values = values[np.diff(values, prepend=np.inf) != 0]
        if centred:
            self.offsets[slot] = values[len(values) // 2] if len(values) > 2 else min(values, key=abs, default=np.nan)
        if len(sizes := np.sort(np.abs(values[values != 0]))):
            size = math.sqrt(sizes[len(sizes) // 2]) * math.sqrt(sizes[-1])
            self.units[slot] = 2.0 ** math.frexp(size)[1] if 1e-300 < size < 1e300 else 1.0
            self._residues[slot] = sizes[-1] < LARGEST_RESIDUE and _have_few_digits(sizes)

    def pack(self, numbers: Numbers, records: Floats2, threads: int) -> None:
        """Writes the first slots of the records, and adds them up.

        Threads share out the writing by rows, but the adding by slots: each sum is then made in one order.
        """
        if threads == 1 or np.isnan(self.offsets).any():
            self._write(numbers.table, records, self._sums[COUNT], self._sums)
            return

        def write(rows: slice) -> Doubles:
            counts = np.zeros(len(self.offsets))
            self._write(numbers.table_from(rows.start), records[rows], counts, np.empty((4, 0)))
            return counts

        def add(slots: slice) -> Doubles2:
            add_band(records, self._weight_at, slots.start, sums := self._sums[:, slots].copy())
            return sums

        self._sums[COUNT] += sum(shared_out(write, parts(len(records), threads), threads))
        self._sums[:] = np.hstack(list(shared_out(add, parts(len(self.offsets), threads), threads)))

    def _write(self, columns: Ints2, records: Floats2, counts: Doubles, sums: Doubles2) -> None:
        scratch = np.empty(TILE), np.empty((ABREAST, TILE), np.float32)
        pack_numbers(columns, self.offsets, 1 / self.units, records, counts, self._weight_at, sums, *scratch)

    def overflowed(self) -> list[int]:
        return np.flatnonzero(~np.isfinite(self._sums[SQUARES]) | np.isinf(self.offsets)).tolist()

    def moments(self, slot: int) -> Moments:
        sums, offset, unit = self._sums[:, slot].tolist(), float(self.offsets[slot]), float(self.units[slot])
        if not sums[COUNT]:
            return Moments(0, 0.0, 0.0, 1.0)
        part = WEIGHT if self._weight_at else COUNT
        mean, mean_square = sums[SUM] / sums[part], sums[SQUARES] / sums[part]
        mean, spread = offset + mean * unit, math.sqrt(max(mean_square - mean * mean, 0)) * unit
        gap_share = 1 - sums[part] / float(self._sums[part, 1])  # the slot after the fold key has no gaps
        constant = only_rounding(spread, mean) or (self._residues[slot] and spread < LARGEST_RESIDUE)
        return Moments(sums[COUNT], mean, 0.0 if constant else spread, gap_share)

    def of_slots(self, slots: Ints, records: Floats2) -> Doubles2:
        """The sums of these records alone."""
        values = records[:, slots].T.astype(float)
        present, values = ~np.isnan(values), np.nan_to_num(values)
        weights = records[:, self._weight_at].astype(float) if self._weight_at else 1.0
        return np.array(
            [part.sum(axis=1) for part in (present, weights * present, weights * values, weights * values**2)]
        )

    def replace(self, slots: Ints, sums: Doubles2) -> None:
        self._sums[:, slots] = sums

    def stored(self, values: Any, slots: Any) -> Any:
        return (values - self.offsets[slots]) / self.units[slots]

    def values(self, stored: Floats, slot: int) -> Doubles:
        return stored.astype(float) * self.units[slot] + self.offsets[slot]

    def as_written(self, values: Any, slot: int) -> list[float]:
        """With the fewest decimals that are stored alike: 0.1, where float32 gave back 0.099999994."""
        values = np.asarray(values, float)
        rounded = np.vstack([np.rint(values * DECIMALS) / DECIMALS + 0.0, values])
        stored = self.stored(rounded, slot).astype(np.float32)
        return rounded[(stored == stored[-1]).argmax(axis=0), np.arange(len(values))].tolist()

    @property
    def fingerprint(self) -> float:
        """Other rows would give another number."""
        return float(self._sums[:, 1:].sum())

    def shifts_to(self, offsets: Doubles) -> Doubles:
        """What to add to each stored slot, for it to count from these offsets instead."""
        return np.nan_to_num((self.offsets - offsets) / self.units)

    def merge(self, later: "Sums") -> None:
        """They must have the same units."""
        self.offsets = np.where(np.isnan(self.offsets), later.offsets, self.offsets)
        (count, weight, total, squares), shift = later._sums, later.shifts_to(self.offsets)
        size = weight if self._weight_at else count
        self._sums += count, weight, total + size * shift, squares + shift * (2 * total + size * shift)
