"""The values of one column, numbered in the order in which they first came."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sgdcli.features.arrow import Texts, places_of
from sgdcli.kernels.arrays import UNSEEN, Codes, Keys
from sgdcli.kernels.words import CODE, KEY, find_codes, hash_text

NO_PLACES = np.empty(0, np.int64)


def keys_of(texts: Texts) -> Keys:
    keys = np.empty(len(texts.starts), np.uint64)
    hash_text(texts.text, texts.text.ctypes.data, texts.starts, texts.ends, keys)
    return keys


@dataclass(frozen=True)
class Words:
    """Hashed text values. Hashing needs no state, so it runs on the reading threads."""

    keys: Keys
    texts: Texts
    places: NDArray[Any] | None = None  # of each key's text, if not its own place

    @classmethod
    def of(cls, array: pa.Array) -> "Words":
        if not pa.types.is_dictionary(array.type):
            texts = Texts.of(array)
            return cls(keys_of(texts), texts)
        text, starts, ends = Texts.of(array.dictionary)
        texts = Texts(text, np.append(starts, 0), np.append(ends, 0))  # a null points at the empty text
        places = places_of(array.indices, len(starts))
        return cls(keys_of(texts).take(places), texts, places)

    def spelling(self, rows: NDArray[Any]) -> Texts:
        return self.texts.copied(rows if self.places is None else self.places[rows])


class Vocabulary:
    def __init__(self, values: Texts | None = None) -> None:
        self.size = 0
        self._table = np.zeros((256, 2), np.uint64)
        self._spellings: list[Texts] = []
        if values is not None:
            self.learn(Words(keys_of(values), values), len(values.starts), spelled=False)
            self._spellings = [values]

    def find(self, keys: Keys) -> Codes:
        """Changes nothing, so threads may share it."""
        codes = np.empty(len(keys), np.uint32)
        find_codes(self._table, keys, codes, self.size, 0, NO_PLACES)
        return codes

    def learn(self, words: Words, limit: int, spelled: bool = True) -> Codes:
        """Like `find`, but new values join until there are `limit`."""
        codes, fresh = np.empty(len(words.keys), np.uint32), np.empty(len(words.keys), np.int64)
        done = 0
        while True:
            room = max(min(limit, len(self._table) // 2) - self.size, 0)
            joined = int(find_codes(self._table, words.keys[done:], codes[done:], self.size, room, fresh))
            self.size += joined
            if joined and spelled:
                self._spellings.append(words.spelling(fresh[:joined] + done))
            if joined < room or self.size >= limit:
                return codes
            done += int(fresh[joined - 1]) if joined else 0
            self._grow()

    def _grow(self) -> None:
        used = self._table[self._table[:, KEY] != 0]
        keys = np.empty(self.size, np.uint64)
        keys[used[:, CODE]] = used[:, KEY]
        self._table = np.zeros((4 * len(self._table), 2), np.uint64)
        find_codes(self._table, keys, np.empty(self.size, np.uint32), 0, self.size, np.empty(self.size, np.int64))

    def values(self) -> Texts:
        parts = self._spellings or [Texts.from_strings([])]
        lengths = np.concatenate([part.ends - part.starts for part in parts])
        return Texts.joined(np.concatenate([part.text for part in parts]), lengths)


def unseen(codes: Codes) -> NDArray[np.bool_]:
    return codes == UNSEEN
