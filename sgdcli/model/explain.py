"""Each row's score, split by the columns and the words that it came from."""

import numpy as np
import pyarrow as pa

from sgdcli.kernels.arrays import Doubles2, Ints, Ints2
from sgdcli.kernels.picking import pick_largest
from sgdcli.model.scoring import Scored, Scorer
from sgdcli.read import arrays
from sgdcli.terms.base import Term
from sgdcli.write import inert

BAGS = ("text", "indexed")  # the kinds of term of which a row has many features. Each is a reason of its own


class Explainer:
    """A column contributes by how far it moves the score from that of the usual training row.

    Its bins, curve, gap and date parts count with it. A cross is a reason of its own.
    """

    def __init__(self, scorer: Scorer, most: int, for_spreadsheet: bool = False) -> None:
        self._design, self._spell = scorer.design, inert if for_spreadsheet else str
        self._terms = [(term, span, scorer.coef[:, span]) for term, span in self._design.placed()]
        whole = [(term, coef) for term, _, coef in self._terms if term.kind not in BAGS]
        self._sources = {name: place for place, name in enumerate(dict.fromkeys(_source(term) for term, _ in whole))}
        self._labels = [self._spell(name) for name in self._sources]
        self._usual = np.zeros((len(self._sources), len(scorer.coef)))  # [source, output]
        for term, coef in whole:
            self._usual[self._sources[_source(term)]] += term.usual_contribution(coef)
        self._bags = [term.size for term in self._design.sparse if term.kind in BAGS]
        self._most = max(min(most, len(self._sources) + sum(self._bags)), 1)
        ranks = range(1, self._most + 1)
        self.names = [*(f"{prefix}_{rank}" for rank in ranks for prefix in ("reason", "contribution")), "remainder"]

    def no_rows(self) -> list[pa.Array]:
        return [arrays.strings([]), arrays.from_numpy(np.empty(0))] * self._most + [arrays.from_numpy(np.empty(0))]

    def columns(self, scored: Scored) -> list[pa.Array]:
        """Of many classes, the predicted one is explained. A row that runs out of known words gets empty reasons."""
        scores, sources = scored.scores, len(self._sources)
        rows = np.arange(scores.shape[1])
        amounts, features = self._candidates(scored, scores.argmax(axis=0) if len(scores) > 1 else np.zeros(1, int))
        places = _largest(amounts, self._most)
        chosen, labels, named = amounts[places, rows], self._labels, None
        if self._bags:
            is_word = places >= sources
            named = ~is_word | (chosen != 0)
            used, which = np.unique(features[(places - sources).clip(0), rows][is_word], return_inverse=True)
            places[is_word] = sources + which
            labels = [*labels, *map(self._spell, self._design.feature_names(used))]
        dictionary, columns = arrays.strings(labels), []
        for rank, own in enumerate(chosen):
            indices = arrays.from_numpy(places[rank].astype(np.int32), None if named is None else named[rank])
            columns += [pa.DictionaryArray.from_arrays(indices, dictionary, safe=False), arrays.from_numpy(own)]
        return [*columns, arrays.from_numpy(scores.max(axis=0) - chosen.sum(axis=0))]

    def _candidates(self, scored: Scored, outputs: Ints) -> tuple[Doubles2, Ints2]:
        """amounts[candidate, row] of each source, and then of each bag's largest features; and which those are."""
        rows, at = scored.scores.shape[1], len(self._sources)
        amounts = np.zeros((at + self._most * len(self._bags), rows))
        amounts[:at] = -self._usual[:, outputs]
        features = [np.empty((0, rows), np.int64)]
        for (term, span, coef), values in zip(self._terms, scored.values, strict=True):
            if term.kind not in BAGS:
                amounts[self._sources[_source(term)]] += term.contribution(values, coef, outputs)
                continue
            top, own = np.zeros((self._most, rows), np.uint32), np.asarray(values.amounts(coef, outputs), float)
            pick_largest(values.codes, values.starts, own, np.zeros(term.size), top, amounts[at : at + self._most])
            features.append(span.start + top.astype(np.int64))
            at += self._most
        return amounts, np.vstack(features)


def _source(term: Term) -> str:
    return term.name if term.kind == "cross" else ":".join(term.columns)


def _largest(amounts: Doubles2, count: int) -> Ints2:
    """places[rank, row], by size. Of equals, the first wins.

    Each size carries its place in its last few bits. A plain `max` then finds both, far sooner than `argmax` would.
    """
    candidates, rows = amounts.shape
    mask = (1 << candidates.bit_length()) - 1
    keys = np.abs(amounts).view(np.int64)  # positive floats sort as their bits do
    keys |= mask
    keys -= np.arange(candidates)[:, None]
    places = np.empty((count, rows), np.int64)
    for winners in places:
        winners[:] = mask - (keys.max(axis=0) & mask)
        keys[winners, np.arange(rows)] = -1
    return places
