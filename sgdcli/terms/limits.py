"""What becomes of a number's far values, in every term that reads it."""

from collections.abc import Callable, Sequence

import numpy as np

from sgdcli.kernels.arrays import Doubles
from sgdcli.terms.expression import LARGEST, Expression

# Limits are four numbers. A value outside the first two is a gap, and one outside the last two is held at them.
NO_LIMITS = (-LARGEST, LARGEST, -LARGEST, LARGEST)


def limited(values: Doubles, limits: Sequence[float]) -> Doubles:
    if not limits:
        return values
    return np.where((values < limits[0]) | (values > limits[1]), np.nan, values.clip(limits[2], limits[3]))


def limited_expression(value: Expression, limits: Sequence[float]) -> Expression:
    return value.within(limits[0], limits[1]).clip(limits[2], limits[3]) if limits else value


def in_words(limits: Sequence[float], spell: Callable[[float], str]) -> list[str]:
    phrases = ("a gap below", "a gap above", "held at or above", "held at or below")
    return [f"{phrase} {spell(limit)}" for phrase, limit in zip(phrases, limits, strict=False) if abs(limit) < LARGEST]
