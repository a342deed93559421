"""The one way from a batch of columns to features, for training and for prediction."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

import numpy as np
import pyarrow as pa

from sgdcli.errors import DataError, quoted
from sgdcli.features.arrow import doubles_of
from sgdcli.features.columns import Category, Number
from sgdcli.features.vocabulary import Words
from sgdcli.kernels.arrays import Doubles2, Ints
from sgdcli.read.batch import Kind, Request


@dataclass(frozen=True)
class Encoded:
    numbers: list[pa.Array]  # one for each Number
    words: list[Words]  # one for each Category


@dataclass
class Encoder:
    """Features come in this order: the intercept, the numbers, their gap indicators, then each category's values.

    The first three are dense; the rest are sparse.
    """

    numbers: list[Number] = field(default_factory=list)
    categories: list[Category] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)  # column -> why

    def requests(self) -> list[Request]:
        numbers = [(column.name, Kind.NUMBER) for column in self.numbers]
        return numbers + [(column.name, Kind.TEXT) for column in self.categories]

    def encode(self, arrays: Sequence[pa.Array]) -> Encoded:
        """Takes the arrays that `requests` asked for. Changes nothing, so it runs on the reading threads."""
        split = len(self.numbers)
        return Encoded(list(arrays[:split]), [Words.of(array) for array in arrays[split:]])

    @property
    def gapped(self) -> list[int]:
        """Which numbers have a gap indicator."""
        return [place for place, column in enumerate(self.numbers) if column.gap_share]

    @property
    def dense_features(self) -> int:
        return 1 + len(self.numbers) + len(self.gapped)

    @property
    def first_features(self) -> list[int]:
        """Where each category's features start, and then the count of all features."""
        return list(accumulate((column.size for column in self.categories), initial=self.dense_features))

    @property
    def features(self) -> int:
        return self.first_features[-1]

    def scaling(self) -> Doubles2:
        """The numbers' means, centres and factors."""
        return np.array(
            [[getattr(each, part) for each in self.numbers] for part in ("mean", "centre", "factor")], float
        )

    def feature_names(self) -> list[str]:
        """Of every feature but the intercept."""
        names = [column.name for column in self.numbers]
        names += [f"{self.numbers[place].name} is missing" for place in self.gapped]
        return names + [name for column in self.categories for name in column.feature_names()]

    def places_in(self, grown: "Encoder") -> Ints:
        """Where each of these features is, in an encoder that has since met new values and gaps."""
        numbers = 1 + len(self.numbers)
        parts = [np.arange(numbers), numbers + np.searchsorted(grown.gapped, self.gapped)]
        for column, first in zip(self.categories, grown.first_features, strict=False):
            parts.append(first + np.arange(column.size))
        return np.concatenate(parts).astype(np.int64)


def refuse_extremes(names: Sequence[str], arrays: Sequence[pa.Array], locate: Callable[[int], str]) -> DataError:
    """The error for the cell that made a sum infinite."""
    sizes = [np.nan_to_num(np.abs(doubles_of(array)), posinf=np.inf) for array in arrays]
    column = max(range(len(sizes)), key=lambda place: sizes[place].max())
    row = int(sizes[column].argmax())
    value = doubles_of(arrays[column])[row]
    return DataError(
        f"{locate(row)}, column {quoted(names[column])}: {value} is too large to compute with."
        f" Use --na={value} to take it as a gap."
    )
