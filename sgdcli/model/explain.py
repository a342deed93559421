"""Each row's score, split by the columns that it came from."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from sgdcli.features.arrow import doubles_of
from sgdcli.features.numbers import Number
from sgdcli.features.sparse import Entries, Group
from sgdcli.features.vocabulary import unseen
from sgdcli.kernels.arrays import Doubles, Doubles2, Ints, Ints2
from sgdcli.model.scoring import Scorer
from sgdcli.read import arrays


class Explainer:
    """A number contributes by its distance from its mean. A column's bins, gap and date parts count with it."""

    def __init__(self, scorer: Scorer, most: int) -> None:
        self._scorer, encoder = scorer, scorer.encoder
        parts: list[Number | Group] = [*encoder.numbers, *encoder.groups]
        sources: dict[str, int] = {}  # a cross is a source of its own
        self._sources = [sources.setdefault(":".join(dict(part.requests)), len(sources)) for part in parts]
        self._labels, self._most = arrays.strings(list(sources)), min(most, len(sources))
        self._means = encoder.scaling()[0]
        self._gap_scores = scorer.gap_scores - scorer.slopes * (self._means - scorer.centres)[:, None]
        ranks = range(1, self._most + 1)
        self.names = [*(f"{word}_{rank}" for rank in ranks for word in ("reason", "contribution")), "remainder"]

    def no_rows(self) -> list[pa.Array]:
        return self._ranked(np.empty((len(self._labels), 0)), np.empty(0))

    def columns(self, inputs: Sequence[pa.Array], scores: Doubles2) -> list[pa.Array]:
        """From the encoder's columns and scores[lane, row]. Of many classes, the predicted one is explained."""
        scorer, encoded = self._scorer, self._scorer.encode(inputs)
        lanes = scores.argmax(axis=0) if len(scores) > 1 else np.zeros(1, np.int64)
        contributions = np.zeros((len(self._labels), scores.shape[1]))
        for place, array in enumerate(encoded.numbers):
            values = doubles_of(array)
            values -= self._means[place]
            values *= scorer.slopes[place][lanes]
            np.copyto(values, self._gap_scores[place][lanes], where=np.isnan(values))
            contributions[self._sources[place]] += values
        sources, lanes = self._sources[len(encoded.numbers) :], np.broadcast_to(lanes, scores.shape[1])
        parts = zip(scorer.encoder.groups, encoded.groups, scorer.group_coefs, sources, strict=True)
        for group, own, coef, source in parts:
            if group.size:
                contributions[source] += _summed(group.entries(own, False), coef, lanes)
        return self._ranked(contributions, scores.max(axis=0))

    def _ranked(self, contributions: Doubles2, scores: Doubles) -> list[pa.Array]:
        places = _largest(contributions, self._most)
        shown = np.take_along_axis(contributions, places, axis=0)
        columns = []
        for sources, amounts in zip(places.astype(np.int32), shown, strict=True):
            reasons = pa.DictionaryArray.from_arrays(arrays.from_numpy(sources), self._labels, safe=False)
            columns += [reasons, arrays.from_numpy(amounts)]
        return [*columns, arrays.from_numpy(scores - shown.sum(axis=0))]


def _summed(entries: Entries, coef: Doubles2, lanes: Ints) -> Doubles:
    """What each row's entries add to the score of its own lane."""
    codes, starts, values = entries
    known = ~unseen(codes)
    if not len(starts):
        return coef[lanes, codes * known] * known
    rows = np.repeat(np.arange(len(lanes)), np.diff(starts))
    return np.bincount(rows, coef[lanes[rows], codes * known] * known * values, len(lanes)).astype(float)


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
