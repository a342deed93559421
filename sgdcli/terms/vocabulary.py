"""The values of one column, numbered in the order in which they first came."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sgdcli.kernels.arrays import UNSEEN, Bytes, Codes, Keys, Keys2
from sgdcli.kernels.compiler.native import address_of
from sgdcli.kernels.hashing import find_codes, hash_text
from sgdcli.read.arrays import places_of
from sgdcli.terms.folding import folded, may_change
from sgdcli.terms.views import Texts

NO_PLACES = np.empty(0, np.int64)


def keys_of(texts: Texts) -> Keys:
    keys = np.empty(len(texts.starts), np.uint64)
    hash_text(texts.text, address_of(texts.text), texts.starts, texts.ends, keys)
    return keys


@dataclass(frozen=True)
class Hashed:
    """Hashed text values. Hashing needs no state, so it runs on the reading threads."""

    keys: Keys  # one for each of the texts
    texts: Texts
    places: NDArray[Any] | None = None  # which text each row has, unless every row has its own

    @classmethod
    def of_texts(cls, texts: Texts, places: NDArray[Any] | None = None) -> "Hashed":
        return cls(keys_of(texts), texts, places)

    @classmethod
    def of(cls, array: pa.Array) -> "Hashed":
        if not pa.types.is_dictionary(array.type):
            return cls.of_texts(Texts.of(array))
        text, starts, ends = Texts.of(array.dictionary)
        texts = Texts(text, np.append(starts, 0), np.append(ends, 0))  # a null points at the empty text
        return cls.of_texts(texts, places_of(array.indices, len(starts)))

    def row_keys(self) -> Keys:
        return self.keys if self.places is None else self.keys.take(self.places)

    def at(self, rows: NDArray[Any]) -> "Hashed":
        if self.places is not None:
            return Hashed(self.keys, self.texts, self.places[rows])
        return Hashed(self.keys[rows], Texts(self.texts.text, self.texts.starts[rows], self.texts.ends[rows]))

    def spelling(self, rows: NDArray[Any]) -> Texts:
        return self.texts.copied(rows if self.places is None else self.places[rows])


class Folds(NamedTuple):
    """The first `size` values of a vocabulary, by their folded spelling."""

    size: int
    spellings: "Vocabulary | None"  # None if folding changes no value
    codes: Codes  # of each spelling's value, or UNSEEN if several values share it


class Vocabulary:
    def __init__(self, values: Texts | None = None) -> None:
        self._spellings = [values or Texts.from_strings([])]
        self.size = len(self._spellings[0].starts)
        self._table: Keys2 | None = None
        self._folds: Folds | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """The hash table is several times the size of the values, so it does not travel."""
        text, starts, ends = self.values()
        return _vocabulary_of, (text, (ends - starts).astype(np.uint32))

    def table(self) -> Keys2:
        if self._table is None:
            self._table = self._new_table(2 << max(self.size, 128).bit_length())
        return self._table

    def find(self, hashed: Hashed, any_case: int = 0) -> Codes:
        """The first `any_case` values are found in other letter case too. Threads may share this."""
        codes = np.empty(len(hashed.keys), np.uint32)
        find_codes(self.table(), hashed.keys, codes, self.size, 0, NO_PLACES)
        if any_case and codes.max(initial=0) == UNSEEN:
            self._find_folded(hashed.texts, codes, any_case)
        return codes if hashed.places is None else codes.take(hashed.places)

    def _find_folded(self, texts: Texts, codes: Codes, size: int) -> None:
        folds = self._folds
        if not folds or folds.size != size:
            folds = self._folds = self._new_folds(size)
        if not (folds.spellings or may_change(texts.text)):  # as with ids, of which most may be unseen
            return
        unseen = np.flatnonzero(codes == UNSEEN)
        found = (folds.spellings or self).find(_folded(texts.copied(unseen)))
        known = found < len(folds.codes)
        codes[unseen[known]] = folds.codes[found[known]]

    def _new_folds(self, size: int) -> Folds:
        values, codes = self.values().copied(np.arange(size)), np.arange(size, dtype=np.uint32)
        if not may_change(values.text):
            return Folds(size, None, codes)
        spellings = Vocabulary()
        groups = spellings.learn(_folded(values), UNSEEN)
        of_group = np.empty(spellings.size, np.uint32)
        of_group[groups] = np.where(np.bincount(groups)[groups] == 1, codes, np.uint32(UNSEEN))
        return Folds(size, spellings, of_group)

    def learn(self, hashed: Hashed, limit: int) -> Codes:
        """Like `find`, but new values join until there are `limit`."""
        if hashed.places is not None and UNSEEN not in (codes := self.find(hashed)):
            return codes
        keys, done = hashed.row_keys(), 0
        codes, fresh = np.empty(len(keys), np.uint32), np.empty(len(keys), np.int64)
        while True:
            room = max(min(limit, len(self.table()) // 2) - self.size, 0)
            joined = int(find_codes(self.table(), keys[done:], codes[done:], self.size, room, fresh))
            self.size += joined
            if joined:
                self._spellings.append(hashed.spelling(fresh[:joined] + done))
            if joined < room or self.size >= limit:
                return codes
            done += int(fresh[joined - 1]) if joined else 0
            self._table = self._new_table(4 * len(self.table()))

    def _new_table(self, length: int) -> Keys2:
        table, size = np.zeros((length, 2), np.uint64), self.size
        find_codes(table, self.hashed().keys, np.empty(size, np.uint32), 0, size, np.empty(size, np.int64))
        return table

    def values(self) -> Texts:
        lengths = np.concatenate([part.ends - part.starts for part in self._spellings])
        return Texts.joined(np.concatenate([part.text for part in self._spellings]), lengths)

    def hashed(self) -> Hashed:
        return Hashed.of_texts(self.values())


def _vocabulary_of(text: Bytes, lengths: NDArray[Any]) -> Vocabulary:
    return Vocabulary(Texts.joined(text, lengths))


def _folded(joined: Texts) -> Hashed:
    """Of values that lie end to end."""
    offsets = pa.py_buffer(np.append(0, joined.ends).astype(np.int32))
    return Hashed.of(folded(pa.StringArray.from_buffers(len(joined.ends), offsets, pa.py_buffer(joined.text))))
