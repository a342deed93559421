"""Sparse features that are known by name: categories, parts of dates, pairs of categories, and words."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pyarrow as pa

from sgdcli.kernels.arrays import Codes, Doubles, Floats, Ints
from sgdcli.kernels.tails import add_squares
from sgdcli.kernels.tokens import split_words
from sgdcli.read import arrays
from sgdcli.read.arrays import doubles_of, nulls_of, values_of
from sgdcli.read.batch import Kind, Request
from sgdcli.terms.numbers import Arrays, less
from sgdcli.terms.sparse import Entries, Group
from sgdcli.terms.views import Texts
from sgdcli.terms.vocabulary import Hashed, Vocabulary, keys_of, unseen

BUCKETS = 1 << 18  # weights shared by the values past --max-categories
JOINT = "\x1f"  # between the two values of a pair


@dataclass
class Category(Group):
    """One feature for each value. A gap is a value too, the empty one."""

    stored_as = "code"
    limit: int
    hashed: bool = False  # more than `limit` values came
    novelty: float = 0.0  # the share of new entries that are expected to be unseen
    named_entries: int = field(default=0, metadata={"saved": False})  # that came before the vocabulary was full
    vocabulary: Vocabulary = field(default_factory=Vocabulary)

    @property
    def size(self) -> int:
        return self.vocabulary.size + BUCKETS * self.hashed

    @property
    def requests(self) -> list[Request]:
        return [(self.name, Kind.TEXT)]

    def encode(self, columns: Arrays) -> object:
        return Hashed.of(columns[self.name, Kind.TEXT])

    def entries(self, encoded: Hashed, learning: bool) -> Entries:
        return Entries(self._codes(encoded, learning))

    def _codes(self, words: Hashed, learning: bool) -> Codes:
        if learning and self.vocabulary.size < self.limit:
            codes = self.vocabulary.learn(words, self.limit)
            full = self.vocabulary.size == self.limit
            self.named_entries += int((codes == self.limit - 1).argmax()) + 1 if full else len(codes)
        else:
            codes = self.vocabulary.find(words)
        if self.vocabulary.size == self.limit and (learning or self.hashed) and (late := unseen(codes)).any():
            self.hashed = True
            codes[late] = self.limit + (words.row_keys()[late] >> np.uint64(32)) % BUCKETS
        return codes

    def feature_name(self, value: str) -> str:
        return f"{self.name}={value}"

    def feature_names(self) -> list[str]:
        return self.names_at(np.arange(self.size))

    def names_at(self, codes: Ints) -> list[str]:
        named = self.vocabulary.size
        text, starts, ends = self.vocabulary.values()
        known = codes[codes < named]
        values = iter(Texts(text, starts[known], ends[known]).strings())
        return [
            self.feature_name(next(values)) if code < named else f"{self.name}#{code - named}"
            for code in codes.tolist()
        ]

    def estimate_novelty(self, counts: Floats) -> None:
        """Good and Turing: new rows bring unseen values about as often as these had values that came only once."""
        self.novelty = float(np.count_nonzero((counts > 0) & (counts < 1.5)) / max(counts.sum(), 1))


CALENDAR = {
    "month": ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"],
    "weekday": ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"],
    "hour": [str(hour) for hour in range(24)],
}


@dataclass
class DatePart(Category):
    column: str = ""
    part: str = "month"

    @property
    def requests(self) -> list[Request]:
        return [(self.column, Kind.TIME)]

    def encode(self, columns: Arrays) -> Hashed:
        times = columns[self.column, Kind.TIME].view(pa.int64())
        unit, shift = {"month": ("M", 0), "weekday": ("D", 3), "hour": ("h", 0)}[self.part]  # 1970 began on a Thursday
        names = CALENDAR[self.part]
        places = (values_of(times).view("M8[us]").astype(f"M8[{unit}]").view(np.int64) + shift) % len(names)
        texts = Texts.from_strings([*names, ""])
        return Hashed(keys_of(texts), texts, np.where(nulls_of(times), len(names), places))


@dataclass
class Pair(Category):
    """One feature for each pair of two categories' values."""

    columns: list[str] = field(default_factory=list)

    @property
    def requests(self) -> list[Request]:
        return [(name, Kind.TEXT) for name in self.columns]

    def encode(self, columns: Arrays) -> Hashed:
        parts = [arrays.decoded(columns[request]) for request in self.requests]
        return Hashed.of(arrays.joined(parts, JOINT))

    def feature_name(self, value: str) -> str:
        return f"{self.name}={value.replace(JOINT, ':')}"


@dataclass
class Slopes(Category):
    """One feature for each value of a category: a number's distance from a typical value, or 0 for a gap."""

    stored_as = "pairs"
    category: str = ""
    number: str = ""
    origin: float = 0.0
    scale: float = 0.0  # the distances' root mean square
    moments: Doubles = field(default_factory=lambda: np.zeros(2), metadata={"saved": False})

    @property
    def requests(self) -> list[Request]:
        return [(self.category, Kind.TEXT), (self.number, Kind.NUMBER)]

    def encode(self, columns: Arrays) -> tuple[Hashed, Doubles]:
        words, numbers = (columns[request] for request in self.requests)
        distances = doubles_of(numbers) - self.origin
        return Hashed.of(words), np.where(np.isnan(distances), 0, distances)

    def entries(self, encoded: tuple[Hashed, Doubles], learning: bool) -> Entries:  # type: ignore[override]
        words, distances = encoded
        if learning:
            add_squares(np.zeros(len(distances), np.uint32), distances, self.moments[:1], self.moments[1:])
        return Entries(self._codes(words, learning), np.arange(len(distances) + 1), distances)

    def merge(self, other: Self) -> None:
        self.moments = self.moments + other.moments

    def settle(self, scaled: bool) -> None:
        self.scale = self.scale or (float(np.sqrt(self.moments[1] / max(self.moments[0], 1))) if scaled else 1.0)

    def factors(self) -> float:
        return 1 / self.scale if self.scale else 0.0

    def feature_name(self, value: str) -> str:
        return f"{self.category}={value}*{less(self.number, self.origin)}"


@dataclass
class FreeText(Category):
    """One feature for each word, and each run of up to `ngrams`. In a text of n, each counts 4 / sqrt(16 + n)."""

    stored_as = "pairs"
    ngrams: int = 1

    def encode(self, columns: Arrays) -> tuple[Hashed, Ints, Doubles]:
        array = arrays.decoded(columns[self.name, Kind.TEXT])
        if (arrays.text_bytes(array) < 0).any():  # the kernel lowers only ASCII
            array = arrays.call("utf8_lower", array)
        text, starts, ends = Texts.of(array)
        size = int((ends - starts).sum())
        spaced, row_starts = np.empty(2 * size + 8, np.uint8), np.empty(len(array) + 1, np.int64)
        spans = np.empty((2, size * self.ngrams), np.int64)  # only the part that is written takes memory
        count = int(split_words(text, starts, ends, self.ngrams, spaced, spans[0], spans[1], row_starts))
        grams, counts = Texts(spaced, spans[0, :count], spans[1, :count]), np.diff(row_starts)
        return Hashed(keys_of(grams), grams), row_starts, np.repeat(4 / np.sqrt(16 + counts), counts)

    def entries(self, encoded: tuple[Hashed, Ints, Doubles], learning: bool) -> Entries:  # type: ignore[override]
        return Entries(self._codes(encoded[0], learning), *encoded[1:])

    def feature_name(self, value: str) -> str:
        return f"{self.name}:{value}"
