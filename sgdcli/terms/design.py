"""A model's list of terms, and where each one's weights lie."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa

from sgdcli.errors import DataError
from sgdcli.kernels.arrays import Doubles, Doubles2, Floats, Ints
from sgdcli.read.arrays import doubles_of
from sgdcli.read.batch import Batch, Request
from sgdcli.terms.base import SparseTerm, Term
from sgdcli.terms.number import Number
from sgdcli.terms.offset import Offset
from sgdcli.wording import quoted


@dataclass
class Design:
    """Features come in this order: the intercept, the numbers, their gap indicators, then each sparse term's.

    The first three are dense.
    """

    numbers: list[Number] = field(default_factory=list)
    sparse: list[SparseTerm] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)  # column -> why

    def __post_init__(self) -> None:
        by_name = {(term.kind, term.name): term for term in self.terms}
        for term in self.sparse:
            term.link(by_name)

    @classmethod
    def of(cls, terms: Iterable[Term], left_out: dict[str, str]) -> "Design":
        terms = list(terms)
        numbers = [term for term in terms if isinstance(term, Number)]
        return cls(numbers, [term for term in terms if isinstance(term, SparseTerm)], left_out)

    @property
    def terms(self) -> list[Term]:
        return [*self.numbers, *self.sparse]

    @property
    def stored_sparse(self) -> list[SparseTerm]:
        return [term for term in self.sparse if term.stored_as in ("code", "pairs")]

    def requests(self) -> list[Request]:
        return list(dict.fromkeys(request for term in self.terms for request in term.requests))

    @property
    def gapped(self) -> list[int]:
        """Which numbers have a gap indicator."""
        return [place for place, number in enumerate(self.numbers) if number.gap_share]

    @property
    def offsets(self) -> dict[int, Offset]:
        """By feature."""
        return {feature: term for feature, term in enumerate(self.numbers, 1) if isinstance(term, Offset)}

    @property
    def dense_features(self) -> int:
        return 1 + len(self.numbers) + len(self.gapped)

    @property
    def features(self) -> int:
        return self.dense_features + sum(term.size for term in self.sparse)

    def spans(self) -> list[slice]:
        """Each sparse term's features."""
        bounds = list(accumulate((term.size for term in self.sparse), initial=self.dense_features))
        return list(map(slice, bounds, bounds[1:]))

    def placed(self) -> Iterator[tuple[Term, slice]]:
        """Each term, with its features."""
        gaps = 1 + len(self.numbers)
        for place, number in enumerate(self.numbers, 1):
            yield number, slice(place, gaps + 1, gaps - place) if number.gap_share else slice(place, place + 1)
            gaps += number.size - 1
        yield from zip(self.sparse, self.spans(), strict=True)

    def gathered(self, of_term: Callable[[Term], Any], intercept: Any) -> np.ndarray:
        """A value for each feature, from each term's values for its own."""
        values = np.empty(self.features, object if isinstance(intercept, str) else float)
        values[0] = intercept
        for term, features in self.placed():
            values[features] = of_term(term)
        return values

    def factors(self) -> Doubles:
        """For each feature, what a weight is multiplied by to be in its column's own units."""
        return self.gathered(lambda term: term.factors(), 1.0)

    def scaling(self) -> Doubles2:
        """The numbers' means, centres and factors."""
        parts = ("mean", "centre", "factor")
        return np.array([[getattr(number, part) for number in self.numbers] for part in parts], float)

    def feature_names(self, features: Ints) -> list[str]:
        """Of these features alone, which is far quicker than naming a whole vocabulary."""
        dense = Design(self.numbers).gathered(lambda term: term.feature_names(np.arange(term.size)), "(intercept)")
        names = dense[features.clip(max=len(dense) - 1)]
        for term, span in zip(self.sparse, self.spans(), strict=True):
            if (own := (span.start <= features) & (features < span.stop)).any():
                names[own] = term.feature_names(features[own] - span.start)
        return names.tolist()

    def count(self, rarity: Floats, rows: int) -> None:
        """Tells the terms how common each feature is in training: rarity[feature] is rows / the rows that have it."""
        counts = np.divide(rows, rarity, out=np.zeros_like(rarity), where=rarity > 0)
        for term, span in zip(self.sparse, self.spans(), strict=True):
            term.count(counts[span], rows)

    def places_in(self, grown: "Design") -> Ints:
        """Where each of these features is, in a design that has since met new values and gaps."""
        numbers = 1 + len(self.numbers)
        parts = [np.arange(numbers), numbers + np.searchsorted(grown.gapped, self.gapped)]
        parts += [span.start + np.arange(term.size) for term, span in zip(self.sparse, grown.spans(), strict=False)]
        return np.concatenate(parts).astype(np.int64)


def encode(terms: Sequence[Term], requests: Sequence[Request], batch: Batch, first_column: int) -> list[Any]:
    """The requests are the batch's columns, from `first_column` on."""
    columns = dict(zip(requests, batch.columns[first_column:], strict=True))
    for term in terms:
        if isinstance(term, Offset):
            term.check(batch, columns[term.requests[0]])
    return [term.encode(columns) for term in terms]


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
