"""What a column can become."""

from dataclasses import dataclass, field

import numpy as np

from sgdcli.features.vocabulary import Vocabulary, Words, unseen
from sgdcli.kernels.arrays import Codes

BUCKETS = 1 << 18  # weights shared by the values past --max-categories


@dataclass
class Number:
    """One feature, (value - centre) / scale. A gap gets the mean, and a feature of its own if training had any."""

    name: str
    mean: float = 0.0
    centre: float = 0.0
    scale: float = 0.0  # 0 while the column has been constant: its feature is then 0
    gap_share: float = 0.0
    present: bool = False  # it has had a value

    @property
    def factor(self) -> float:
        return 1 / self.scale if self.scale else 0.0


@dataclass
class Category:
    """One feature for each value. A gap is a value too, the empty one."""

    name: str
    limit: int
    hashed: bool = False  # more than `limit` values came
    rows_named: int = 0  # rows that came before the vocabulary was full
    novelty: float = 0.0  # the share of new rows that are expected to have an unseen value
    vocabulary: Vocabulary = field(default_factory=Vocabulary)

    @property
    def size(self) -> int:
        return self.vocabulary.size + BUCKETS * self.hashed

    def learn(self, words: Words) -> Codes:
        was_full = self.vocabulary.size == self.limit
        codes = self.vocabulary.learn(words, self.limit)
        if not was_full:
            self.rows_named += (
                len(codes) if self.vocabulary.size < self.limit else int((codes == self.limit - 1).argmax()) + 1
            )
        self.hashed |= self.vocabulary.size == self.limit and bool(unseen(codes).any())
        return self._with_buckets(codes, words)

    def find(self, words: Words) -> Codes:
        return self._with_buckets(self.vocabulary.find(words.keys), words)

    def _with_buckets(self, codes: Codes, words: Words) -> Codes:
        if self.hashed:
            late = unseen(codes)
            codes[late] = self.limit + (words.keys[late] >> np.uint64(32)) % BUCKETS
        return codes

    def feature_names(self) -> list[str]:
        named = [f"{self.name}={value}" for value in self.vocabulary.values().strings()]
        return named + [f"{self.name}#{bucket}" for bucket in range(BUCKETS * self.hashed)]
