"""The one way from a batch of columns to features, for training and for prediction."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa

from sgdcli.errors import DataError
from sgdcli.kernels.arrays import Doubles, Doubles2, Floats, Ints
from sgdcli.read.arrays import doubles_of, without_point_zero
from sgdcli.read.batch import Kind, Request
from sgdcli.terms.named import Category
from sgdcli.terms.numbers import Number
from sgdcli.terms.sparse import Group
from sgdcli.wording import quoted


@dataclass(frozen=True)
class Encoded:
    numbers: list[pa.Array]  # one for each Number
    groups: list[Any]  # what each Group made of its columns


@dataclass
class Design:
    """Features come in this order: the intercept, the numbers, their gap indicators, then each group's.

    The first three are dense; the rest are sparse.
    """

    numbers: list[Number] = field(default_factory=list)
    groups: list[Group] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)  # column -> why
    numbered: list[str] = field(default_factory=list)  # categories that hold numbers, where 7.0 is 7
    counts: list[Floats] = field(default_factory=list)  # for each group, how many training rows had each feature
    counted_rows: int = 0

    def requests(self) -> list[Request]:
        parts: list[Number | Group] = [*self.numbers, *self.groups]
        return list(dict.fromkeys(request for part in parts for request in part.requests))

    def encoding(self, learning: bool, groups: Sequence[Group]) -> Callable[[Sequence[pa.Array]], Encoded]:
        """A function of the arrays that `requests` asks for. It changes nothing, so it runs on the reading threads."""
        requests = self.requests()

        def encode(arrays: Sequence[pa.Array]) -> Encoded:
            columns = dict(zip(requests, arrays, strict=True))
            columns |= {(name, Kind.TEXT): without_point_zero(columns[name, Kind.TEXT]) for name in self.numbered}
            numbers = [number.values(columns, learning) for number in self.numbers]
            return Encoded(numbers, [group.encode(columns) for group in groups])

        return encode

    @property
    def gapped(self) -> list[int]:
        """Which numbers have a gap indicator."""
        return [place for place, number in enumerate(self.numbers) if number.gap_share]

    @property
    def dense_features(self) -> int:
        return 1 + len(self.numbers) + len(self.gapped)

    def spans(self) -> list[slice]:
        """Each group's features."""
        bounds = list(accumulate((group.size for group in self.groups), initial=self.dense_features))
        return list(map(slice, bounds, bounds[1:]))

    @property
    def features(self) -> int:
        return self.dense_features + sum(group.size for group in self.groups)

    def scaling(self) -> Doubles2:
        """The numbers' means, centres and factors."""
        parts = ("mean", "centre", "factor")
        return np.array([[getattr(number, part) for number in self.numbers] for part in parts], float)

    def factors(self) -> Doubles:
        """For each feature, what a weight is multiplied by to be in its column's own units."""
        factors = np.ones(self.features)
        factors[1 : 1 + len(self.numbers)] = self.scaling()[2]
        for group, span in zip(self.groups, self.spans(), strict=True):
            factors[span] = group.factors()
        return factors

    def feature_names(self) -> list[str]:
        """Of every feature but the intercept."""
        names = [number.name for number in self.numbers]
        names += [f"{self.numbers[place].name} is missing" for place in self.gapped]
        return names + [name for group in self.groups for name in group.feature_names()]

    def names_at(self, features: Ints) -> list[str]:
        """Of these features alone, which is far quicker than naming a whole vocabulary."""
        dense = ["(intercept)", *Design(self.numbers).feature_names()]
        names = np.empty(len(features), object)
        own = features < len(dense)
        names[own] = np.array(dense, object)[features[own]]
        for group, span in zip(self.groups, self.spans(), strict=True):
            own = (span.start <= features) & (features < span.stop)
            codes = features[own] - span.start
            if isinstance(group, Category):
                names[own] = group.names_at(codes)
            elif len(codes):
                names[own] = np.array(group.feature_names(), object)[codes]
        return names.tolist()

    def note_rarity(self, rarity: Floats, rows: int) -> None:
        """Takes note of how common each feature is in training: rarity[feature] is rows / the rows that have it."""
        counts = np.divide(rows, rarity, out=np.zeros_like(rarity), where=rarity > 0)
        earlier, self.counts = self.counts, [counts[span] for span in self.spans()]
        for group, own in zip(self.groups, self.counts, strict=True):
            if isinstance(group, Category):
                group.estimate_novelty(own)
        for own, before in zip(self.counts, earlier, strict=False):  # a warm start adds to what its model had seen
            own[: len(before)] += before
        self.counted_rows += rows

    def spreads(self) -> Doubles:
        """About how far each scaled feature is from its mean on a typical row: its standard deviation."""
        spreads = np.zeros(self.features)
        gaps = np.array([number.gap_share for number in self.numbers])
        spreads[1 : self.dense_features] = np.sqrt(np.append(1 - gaps, (gaps * (1 - gaps))[self.gapped]))
        for place, (group, span) in enumerate(zip(self.groups, self.spans(), strict=True)):
            shares = np.full(group.size, 1 / max(group.size, 1))  # for a feature that was never counted
            if self.counts:
                shares[: len(self.counts[place])] = np.minimum(self.counts[place] / max(self.counted_rows, 1), 1)
            # Pairs have values of about 1 in size; the other features are 0 or 1.
            spreads[span] = np.sqrt(shares if group.stored_as == "pairs" else shares * (1 - shares))
        return spreads

    def places_in(self, grown: "Design") -> Ints:
        """Where each of these features is, in a design that has since met new values and gaps."""
        numbers = 1 + len(self.numbers)
        parts = [np.arange(numbers), numbers + np.searchsorted(grown.gapped, self.gapped)]
        parts += [span.start + np.arange(group.size) for group, span in zip(self.groups, grown.spans(), strict=False)]
        return np.concatenate(parts).astype(np.int64)


def refuse_extremes(names: Sequence[str], arrays: Sequence[pa.Array], locate: Callable[[int], str]) -> DataError:
    """The error for the cell that made a sum infinite."""
    sizes = [np.nan_to_num(np.abs(doubles_of(array)), posinf=np.inf) for array in arrays]
    column = next(
        (place for place, size in enumerate(sizes) if np.isinf(size).any()),
        max(range(len(sizes)), key=lambda place: sizes[place].max()),
    )
    row = int(sizes[column].argmax())
    value = doubles_of(arrays[column])[row]
    return DataError(
        f"{locate(row)}, column {quoted(names[column])}: {value} is too large to compute with."
        f" Use --na={value} to take it as a gap."
    )
