"""Loops over sparse entries, of which a row may have any number."""

from sgdcli.kernels.arrays import UNSEEN, Codes, Doubles, Doubles2, Floats, Ints
from sgdcli.kernels.compiler.native import kernel


@kernel
def add_squares(codes: Codes, values: Doubles, counts: Doubles, squares: Doubles) -> float:
    """For each code, counts the values that are not 0, and adds up their squares."""
    for entry in range(len(codes)):
        counts[codes[entry]] += values[entry] != 0
        squares[codes[entry]] += values[entry] * values[entry]
    return 0.0


@kernel
def pack_pairs(codes: Codes, starts: Ints, values: Doubles, places: Ints, tail: Floats, tail_codes: Codes) -> float:
    """Writes each row's codes and values in turn, from places[row] on, and moves that place past them."""
    for row in range(len(places)):
        at = places[row]
        for entry in range(starts[row], starts[row + 1]):
            tail_codes[at], tail[at + 1] = codes[entry], values[entry]
            at += 2
        places[row] = at
    return 0.0


@kernel
def score_entries(codes: Codes, starts: Ints, values: Doubles, weights: Doubles2, scores: Doubles2) -> float:
    """scores[output, row] += the row's values times weights[output, code]. Returns how many codes were UNSEEN.

    With no `starts`, each row has one entry, of value 1.
    """
    unseen = 0
    for entry in range(len(codes)):
        unseen += codes[entry] == UNSEEN
    for output in range(len(scores)):
        own, out = weights[output], scores[output]
        if not len(starts):
            for row in range(len(codes)):
                out[row] += own[codes[row]] if codes[row] != UNSEEN else 0.0
            continue
        for row in range(len(out)):
            for entry in range(starts[row], starts[row + 1]):
                out[row] += values[entry] * own[codes[entry]] if codes[entry] != UNSEEN else 0.0
    return unseen
