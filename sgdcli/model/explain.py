"""Each row's score, split by the columns that it came from."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from sgdcli.kernels.arrays import UNSEEN, Doubles, Doubles2, Ints, Ints2
from sgdcli.model.scoring import Scored, Scorer
from sgdcli.read import arrays

Ranks = Iterator[tuple[pa.Array, Doubles]]  # each row's reason and contribution, from the largest down


class Explainer:
    """A number contributes by its distance from its mean. A column's bins, gap and date parts count with it."""

    def __init__(self, scorer: Scorer, most: int) -> None:
        self._scorer, design = scorer, scorer.design
        self._coefs = [scorer.coef[:, features] for _, features in design.placed()]
        sources: dict[str, int] = {}  # a cross is a source of its own
        self._sources = [sources.setdefault(":".join(term.columns), len(sources)) for term in design.terms]
        self._indexed = [term.kind for term in design.terms] == ["indexed"]  # LIBSVM, where each index is a column
        self._labels = arrays.strings(list(sources))
        self._most = max(min(most, design.features - 1 if self._indexed else len(sources)), 1)
        ranks = range(1, self._most + 1)
        self.names = [*(f"{prefix}_{rank}" for rank in ranks for prefix in ("reason", "contribution")), "remainder"]

    def no_rows(self) -> list[pa.Array]:
        return [arrays.strings([]), arrays.from_numpy(np.empty(0))] * self._most + [arrays.from_numpy(np.empty(0))]

    def columns(self, scored: Scored) -> list[pa.Array]:
        """Of many classes, the predicted one is explained."""
        scores = scored.scores
        outputs = scores.argmax(axis=0) if len(scores) > 1 else np.zeros(1, np.int64)
        ranking = self._by_index if self._indexed else self._by_column
        columns, remainder = [], scores.max(axis=0)
        for reasons, amounts in ranking(scored, outputs, scores.shape[1]):
            columns += [reasons, arrays.from_numpy(amounts)]
            remainder -= amounts
        return [*columns, arrays.from_numpy(remainder)]

    def _by_column(self, scored: Scored, outputs: Ints, rows: int) -> Ranks:
        contributions = np.zeros((len(self._labels), rows))
        for term, values, coef, source in zip(
            self._scorer.terms, scored.values, self._coefs, self._sources, strict=True
        ):
            contributions[source] += term.contribution(values, coef, outputs)
        for places in _largest(contributions, self._most):
            reasons = pa.DictionaryArray.from_arrays(
                arrays.from_numpy(places.astype(np.int32)), self._labels, safe=False
            )
            yield reasons, contributions[places, np.arange(rows)]

    def _by_index(self, scored: Scored, outputs: Ints, rows: int) -> Ranks:
        """A row that runs out of known features gets empty reasons."""
        (entries,) = scored.values
        owners, amounts = entries.rows(), entries.amounts(self._coefs[0], outputs)
        order = np.append(np.lexsort((-np.abs(amounts), owners)), -1)
        codes, amounts = np.append(entries.codes, np.uint32(UNSEEN)), np.append(amounts, 0)
        for rank in range(self._most):
            places = entries.starts[:-1] + rank
            chosen = order[np.where(places < entries.starts[1:], places, -1)]
            yield arrays.cast(arrays.from_numpy(codes[chosen], codes[chosen] != UNSEEN), pa.string()), amounts[chosen]


def _largest(contributions: Doubles2, count: int) -> Ints2:
    """places[rank, row], by size. Of equals, the first wins.

    Each size carries its place in its last few bits. A plain `max` then finds both, far sooner than `argmax` would.
    """
    sources, rows = contributions.shape
    mask = (1 << sources.bit_length()) - 1
    keys = np.abs(contributions).view(np.int64)  # positive floats sort as their bits do
    keys |= mask
    keys -= np.arange(sources)[:, None]
    places = np.empty((count, rows), np.int64)
    for winners in places:
        winners[:] = mask - (keys.max(axis=0) & mask)
        keys[winners, np.arange(rows)] = -1
    return places
