"""Whole numbers that name things, such as postcodes."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sgdcli.kernels.arrays import Doubles, Doubles2
from sgdcli.read import arrays
from sgdcli.read.batch import Kind, Request
from sgdcli.terms.base import Arrays
from sgdcli.terms.category import Category
from sgdcli.terms.expression import LARGEST, Cell, Expression, Lookup
from sgdcli.terms.vocabulary import Hashed

EXACT_RANGE = 1 << 24  # of whole numbers that a stored float32 can tell apart


@dataclass
class Code(Category):
    """A category that is read as numbers, so that 1200, 1200.0 and 1,200 are one value."""

    kind = "code"
    heading = "codes"

    @property
    def requests(self) -> list[Request]:
        return [(self.name, Kind.NUMBER)]

    def encode(self, columns: Arrays) -> Hashed:
        return hashed_numbers(arrays.doubles_of(columns[self.name, Kind.NUMBER]))

    def expression(self, coef: Doubles2) -> Expression:
        keys = [float(value or LARGEST) for value in self.vocabulary.values().strings()]
        return Lookup(Cell(self.name, Kind.NUMBER).fill(LARGEST), keys, coef)


def hashed_numbers(values: Doubles) -> Hashed:
    encoded = arrays.call("dictionary_encode", arrays.from_numpy(values + 0.0, ~np.isnan(values)))
    distinct = arrays.values_of(encoded.dictionary)
    if are_whole(distinct) and np.abs(distinct).max(initial=0) < 2.0**63:
        spelled = arrays.cast(arrays.from_numpy(distinct.astype(np.int64)), pa.string())
    else:
        spelled = arrays.strings([f"{value:.0f}" if value.is_integer() else repr(value) for value in distinct.tolist()])
    return Hashed.of(pa.DictionaryArray.from_arrays(encoded.indices, spelled, safe=False))


def are_whole(values: Doubles) -> bool:
    """Gaps aside."""
    return not (np.abs(values - np.rint(values)) > 0).any()
