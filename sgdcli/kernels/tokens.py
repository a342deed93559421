"""Free text to words. Models depend on these rules: they cannot change.

A word is a run of letters and digits, in lower case. An ideograph, an emoji, a currency sign, "!" and "?"
each stand alone. A number of five digits or more is seldom seen twice, so its digits become zeros.
"""

from sgdcli.kernels.arrays import Bytes, Ints
from sgdcli.kernels.compiler.native import helper, kernel

BETWEEN, WITHIN, ALONE = range(3)
SPACE, ZERO, NINE, LOWER_A, LOWER_Z, EXCLAMATION, QUESTION, DOLLAR = b" 09az!?$"


@helper
def role_of(first: int, second: int) -> int:
    """Of the character whose UTF-8 starts with these bytes."""
    if first < 0x80:
        if LOWER_A <= first | 32 <= LOWER_Z or ZERO <= first <= NINE:
            return WITHIN
        return ALONE if first == EXCLAMATION or first == QUESTION or first == DOLLAR else BETWEEN  # noqa: SIM109
    if first == 0xC2:  # Latin-1 signs, of which A2 to A5 are currencies
        return ALONE if 0xA2 <= second <= 0xA5 else BETWEEN
    if (first == 0xE2 and second <= 0x81) or (first == 0xE3 and second == 0x80) or (first == 0xEF and second >= 0xB8):
        return BETWEEN  # general and East Asian punctuation
    return ALONE if 0xE2 <= first <= 0xE9 or first >= 0xF0 else WITHIN


@kernel
def split_words(
    text: Bytes, starts: Ints, ends: Ints, ngrams: int, spaced: Bytes, opens: Ints, closes: Ints, row_starts: Ints
) -> float:
    """Copies the words to `spaced`, each followed by a space. Word, or run of words, i is spaced[opens[i]:closes[i]].

    Row r has those from row_starts[r] to row_starts[r + 1]. Returns how many there are.
    """
    count = out = row_starts[0] = 0
    for row in range(len(starts)):
        at, end, opened, digits = starts[row], ends[row], out, True
        while at <= end:
            first = int(text[at]) if at < end else SPACE
            width = min(1 + (first >= 0xC0) + (first >= 0xE0) + (first >= 0xF0), max(end - at, 1))
            role = role_of(first, int(text[at + 1]) if width > 1 else 0)
            if role == WITHIN or (role == ALONE and out == opened):
                for byte in range(width):
                    spaced[out + byte] = text[at + byte] | (32 if role == WITHIN and width == 1 else 0)
                digits &= ZERO <= first <= NINE
                out, at = out + width, at + width
            elif role == BETWEEN:
                at += width
            if role != WITHIN and out > opened:
                if digits and out - opened >= 5:
                    for place in range(opened, out):
                        spaced[place] = ZERO
                opens[count], closes[count], spaced[out] = opened, out, SPACE
                count, out, opened, digits = count + 1, out + 1, out + 1, True
        last_word = count
        for extra in range(1, ngrams):
            for word in range(row_starts[row], last_word - extra):
                opens[count], closes[count] = opens[word], closes[word + extra]
                count += 1
        row_starts[row + 1] = count
    return count
