"""Free text, as a bag of words."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from sgdcli.kernels.arrays import Doubles, Ints
from sgdcli.kernels.tokens import split_words
from sgdcli.read import arrays
from sgdcli.read.batch import Kind, Survey
from sgdcli.settings.training import Settings
from sgdcli.terms.base import Arrays, Entries, Term
from sgdcli.terms.category import Category
from sgdcli.terms.expression import Call, Expression
from sgdcli.terms.task import distinct
from sgdcli.terms.views import Texts
from sgdcli.terms.vocabulary import Hashed


@dataclass
class FreeText(Category):
    """One feature for each word, and each run of up to `ngrams`.

    In a text of n, each counts 4 / sqrt(16 + n): about 1 in a short text, and less as it grows.
    """

    kind = "text"
    heading = "free text"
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
        return Hashed.of_texts(grams), row_starts, np.repeat(4 / np.sqrt(16 + counts), counts)

    def key(self) -> Expression:
        return Call("words", (self.cell(self.name), self.ngrams))

    def transform(self, encoded: tuple[Hashed, Ints, Doubles], learning: bool) -> Entries:
        return Entries(self.codes(encoded[0], learning), *encoded[1:])

    def settle(self, scaled: bool) -> None:
        """Words are in lower case already."""

    def feature_name(self, value: str) -> str:
        return f"{self.name}:{value}"


def text_terms(name: str, survey: Survey, settings: Settings) -> list[Term]:
    return [FreeText(name, settings.max_categories, ngrams=settings.ngrams)]


def is_free_text(survey: Survey) -> bool:
    """Sentences that are not a short list of fixed answers; or phrases, such as names, that seldom come twice."""
    if survey.kind is not Kind.TEXT:
        return False
    text = arrays.text_bytes(survey.values.dictionary if pa.types.is_dictionary(survey.values.type) else survey.values)
    if text.min(initial=127) > ord(" "):  # no space, and all ASCII
        return False
    values = [str(value) for value in distinct(survey)]
    # Scripts that do without spaces have about one word for every two characters.
    words = sum(
        1 + value.count(" ") + (0 if value.isascii() else sum("\u3040" <= each <= "\u9fff" for each in value) / 2)
        for value in values
    )
    length, variety = words / max(len(values), 1), len(values) / max(len(survey.values) - survey.values.null_count, 1)
    return (length >= 4 and (variety > 0.2 or len(values) > 500)) or (
        length >= 1.5 and variety > 0.5 and len(values) >= 100
    )
