"""What every export needs of a model: its terms and its link as expressions, and what its cells take for gaps."""

import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from sgdcli.errors import UsageError
from sgdcli.kernels.arrays import Doubles2
from sgdcli.model.linear import LinearModel
from sgdcli.read.batch import Kind
from sgdcli.read.cells.spelling import NULLS
from sgdcli.terms.base import Term
from sgdcli.terms.expression import Call, Cell, Expression, Lookup, Table
from sgdcli.terms.number import Number
from sgdcli.wording import quoted


@dataclass(frozen=True)
class Name(Expression):
    """A value that an export has computed already, under its own name for it."""

    name: Any


@dataclass(frozen=True)
class Element(Expression):
    """weights[output, index]"""

    index: Expression
    weights: Doubles2


Once = Callable[[Expression], Name]  # computes a value that will be used several times
Formulas = list[tuple[Term, Expression]]


def formulas(model: LinearModel, export: str, known: Collection[object], open_ended: bool = False) -> Formulas:
    """What each term adds to the scores, which start at `model.scorer.coef[:, 0]`.

    A term that the export cannot express is refused. `known` holds its names of functions, and its other classes of
    node. Only an `open_ended` export takes words, sparse features and hashed values.
    """
    # A column that was empty until an update found text in it keeps a number that adds nothing, and must not be read.
    taken = {name for term in model.design.sparse for name in term.columns}
    terms = [
        (term, term.expression(model.scorer.coef[:, features]))
        for term, features in model.design.placed()
        if not (isinstance(term, Number) and term.dormant and term.name in taken)
    ]
    for term, formula in terms:
        if not open_ended:
            _refuse_open_ended(term, formula, export)
        _refuse_unknown(term, formula, export, known)
    return terms


def shares(model: LinearModel, scores: Expression, best: Expression) -> list[Expression]:
    """End to end, one for each class. Divided by their sum, they are the probabilities."""
    own = scores - best if model.link.relative else scores
    if model.link.calibration:
        slopes, shifts = np.transpose(model.link.calibration)
        own = own * slopes + shifts
    return [model.link.inverse(each) for each in ([own] if model.target.outputs > 1 else [-own, own])]


def parts(node: Any) -> Iterator[Expression]:
    """The node, and all that lie under it."""
    if isinstance(node, Expression):
        yield node
        for value in vars(node).values():
            for each in value if isinstance(value, tuple) else [value]:
                yield from parts(each)


def _refuse_unknown(term: Term, formula: Expression, export: str, known: Collection[object]) -> None:
    for node in parts(formula):
        what = node.function if isinstance(node, Call) else type(node)
        if what not in known:
            name = what if isinstance(what, str) else what.__name__
            raise UsageError(f"{export} cannot express the function {quoted(name)} of {quoted(term.name)}")


def _refuse_open_ended(term: Term, formula: Expression, export: str) -> None:
    """For exports that look up one listed key at a time."""
    for node in parts(formula):
        match node:
            case Lookup(Call("words")):
                what, mend = "free text", ", or train with --ignore or --categorical"
            case Lookup(Cell(kind=Kind.PAIRS)):
                what, mend = "sparse (LIBSVM) features", ""
            case Lookup(_, keys, weights) if weights.shape[-1] > len(keys):
                what, mend = "hashed values", ", or train with --ignore or more --max-categories"
            case _:
                continue
        raise UsageError(f"{export} cannot express the {what} of {quoted(term.name)}. Use --to json{mend}.")


def column_kinds(terms: Formulas) -> dict[str, Kind]:
    return {node.column: node.kind for _, formula in terms for node in parts(formula) if isinstance(node, Cell)}


def known_values(terms: Formulas) -> dict[str, list[str]]:
    """Of each column of categories."""
    known: dict[str, list[Any]] = {}
    for node in (part for _, formula in terms for part in parts(formula)):
        if isinstance(node, Lookup) and isinstance(node.key, Cell) and node.key.kind is Kind.TEXT:
            known[node.key.column] = max(known.get(node.key.column, []), node.keys, key=len)
    return known


def gap_texts(model: LinearModel) -> list[str]:
    """What means a gap in a column of text."""
    return [*model.settings.na, *(() if model.settings.format_1 else NULLS)]


def gap_numbers(model: LinearModel) -> list[float]:
    return list(filter(math.isfinite, model.settings.na_numbers))


def interpolated(table: Table, once: Once) -> Expression:
    """The table, as arithmetic on its elements."""
    outputs, *lengths = table.weights.shape
    first: Any = 0.0  # the index of the lowest corner
    steps: list[tuple[int, Expression]] = []  # for each smooth axis: how far the next corner is, and its share
    for axis, (position, smooth) in enumerate(zip(table.positions, table.smooth, strict=True)):
        low, stride = once(position), math.prod(lengths[axis + 1 :])
        if smooth and lengths[axis] > 1:
            exact, low = low, once(low.clip(0, lengths[axis] - 2).floor())
            steps.append((stride, once(exact - low)))
        first = low * stride + first
    first, flat = once(first), table.weights.reshape(outputs, -1)

    def blend(axis: int, offset: int) -> Expression:
        if axis == len(steps):
            return Element(first + offset, flat)
        stride, share = steps[axis]
        return blend(axis + 1, offset) * (-share + 1) + blend(axis + 1, offset + stride) * share

    return blend(0, 0)
