"""What a term adds to a score, as a small tree. Every export is built from these.

A constant is a float, or an array with one value for each output. Arithmetic on a gap gives a gap.
"""

import math
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from sgdcli.kernels.arrays import Doubles2
from sgdcli.read.batch import Kind

LARGEST = sys.float_info.max  # stands for infinity, which neither SQL nor JSON can spell


class Expression:
    """It has NumPy's operators, `clip` and `exp`, so that a formula can be written once for both."""

    def __add__(self, other: Any) -> "Call":
        return Call("add", (self, other))

    def __sub__(self, other: Any) -> "Call":
        return Call("subtract", (self, other))

    def __mul__(self, other: Any) -> "Call":
        return Call("multiply", (self, other))

    def __neg__(self) -> "Call":
        return self * -1.0

    def __rtruediv__(self, other: Any) -> "Call":
        return Call("divide", (other, self))

    def __truediv__(self, other: Any) -> "Call":
        return Call("divide", (self, other))

    def floor(self) -> "Call":
        return Call("floor", (self,))

    def clip(self, low: float, high: float) -> "Call":
        return Call("clip", (self, low, high))

    def exp(self) -> "Call":
        return Call("exp", (self,))

    def log(self) -> "Call":
        return Call("log", (self,))

    def fill(self, for_gap: Any) -> "Call":
        return Call("fill", (self, for_gap))

    def within(self, low: float, high: float) -> "Expression":
        """The value, or a gap if it is below `low` or above `high`. Either may be infinite."""
        if low == -math.inf and high == math.inf:
            return self
        return Call("within", (self, max(low, -LARGEST), min(high, LARGEST)))


@dataclass(frozen=True)
class Cell(Expression):
    """A column's value, as the reader gives it."""

    column: str
    kind: Kind
    numbered: bool = False  # text that holds a number, so that 7.0 is 7


@dataclass(frozen=True)
class Call(Expression):
    """One of the methods above, or:

    days(time)           since 1970
    month(time)          from January's 0; also weekday, from Monday's 0, and hour. A gap gives -1
    join(text, text...)  end to end; a plain string stands for itself
    words(text, ngrams)  its words and runs of words, each with its share
    """

    function: str
    arguments: tuple[Any, ...]


@dataclass(frozen=True)
class Lookup(Expression):
    """weights[output, i] where the key is keys[i], and else 0. Of words or LIBSVM pairs, the weighted sum of those.

    If there are more weights than keys, the others are shared by hash among the keys that are not listed.
    With `any_case`, a key that is not listed stands for the listed one that is the same when folded, if just one is.
    """

    key: Expression
    keys: list[str] | list[int] | list[float]
    weights: Doubles2
    any_case: bool = False


@dataclass(frozen=True)
class Steps(Expression):
    """weights[output, i] where i edges are at or below the value. A gap gives 0."""

    value: Expression
    edges: list[float]
    weights: Doubles2


@dataclass(frozen=True)
class Line(Expression):
    """Straight from one knot to the next, where it is weights[output, knot], and level beyond them.

    The knots rise. A gap gives a gap.
    """

    value: Expression
    knots: list[float]
    weights: Doubles2


@dataclass(frozen=True)
class Table(Expression):
    """weights[output, i, j, ...] at these positions, which count from 0 and are never gaps.

    A smooth position may lie between two whole numbers, and the table is then read by linear interpolation.
    """

    positions: tuple[Expression, ...]
    smooth: tuple[bool, ...]
    weights: np.ndarray
