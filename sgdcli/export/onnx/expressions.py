"""An expression as operators. A value is [output, row], or [row] if it is the same for all outputs."""

import math
from typing import Any

import numpy as np

from sgdcli.export.formulas import Element, Name, interpolated
from sgdcli.export.onnx.cells import Cells
from sgdcli.export.onnx.graph import Graph
from sgdcli.export.onnx.text import joined
from sgdcli.export.spellings import folds
from sgdcli.terms.expression import Call, Cell, Expression, Line, Lookup, Steps, Table

OPERATORS = {"add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div"}
OPERATORS |= {"exp": "Exp", "floor": "Floor", "log": "Log"}
DAY, HOUR = 86_400.0, 3600.0  # seconds


def _modulo(value: Expression, divisor: float) -> Expression:
    return value - (value / divisor).floor() * divisor


def _month(seconds: Expression) -> Expression:
    """Years are counted from 1 March 0000, so that a leap day ends one. The calendar repeats after 146,097 days."""
    day = _modulo((seconds / DAY).floor() + 719_468, 146_097)
    year = ((day - (day / 1460).floor() + (day / 36_524).floor() - (day / 146_096).floor()) / 365).floor()
    day_of_year = day - (year * 365 + (year / 4).floor() - (year / 100).floor())
    return _modulo(((day_of_year * 5 + 2) / 153).floor() + 2, 12)  # five months have 153 days


TIMES = {
    "days": lambda seconds: seconds / DAY,
    "month": lambda seconds: _month(seconds).fill(-1),
    "weekday": lambda seconds: _modulo((seconds / DAY).floor() + 3, 7).fill(-1),  # 1970 began on a Thursday
    "hour": lambda seconds: _modulo((seconds / HOUR).floor(), 24).fill(-1),
}
KNOWN = (*OPERATORS, *TIMES, "join", "fill", "clip", "within", Cell, Lookup, Steps, Line, Table)


class Builder:
    def __init__(self, graph: Graph, cells: Cells) -> None:
        self._graph, self._cells = graph, cells

    def build(self, node: Any) -> str:
        graph = self._graph
        match node:
            case Name(name):
                return name
            case Cell():
                return self._cells.read(node)
            case Call(function, (time,)) if function in TIMES:
                return self.build(TIMES[function](self.once(time)))
            case Call(function, arguments):
                return self._call(function, *map(self.build, arguments))
            case Steps(value, edges, weights):
                number = self.build(value)
                found = graph.take(weights, graph.count_below(edges, number))
                return graph.apply("Where", graph.apply("IsNaN", number), graph.constant(0), found)
            case Line():
                return self._line(node)
            case Lookup():
                return self._look_up(node)
            case Table():
                return self.build(interpolated(node, self.once))
            case Element(index, weights):
                return graph.take(weights, graph.index(self.build(index)))
            case str():
                return graph.text(node)
        return graph.constant(np.reshape(node, (-1, 1) if np.size(node) > 1 else ()))

    def once(self, node: Expression) -> Name:
        return Name(self.build(node))

    def _call(self, function: str, value: str, *others: str) -> str:
        apply = self._graph.apply
        if function == "join":
            return joined(self._graph, value, *others)
        if function in OPERATORS:
            return apply(OPERATORS[function], value, *others)
        if function == "fill":
            return apply("Where", apply("IsNaN", value), others[0], value)
        low, high = others  # not by Clip, which need not keep a NaN
        below, above = apply("Less", value, low), apply("Less", high, value)
        if function == "within":
            low = high = self._graph.constant(math.nan)
        return apply("Where", below, low, apply("Where", above, high, value))

    def _line(self, line: Line) -> str:
        """There is a piece before each knot and one after the last. Each has a start, a height there and a slope."""
        graph, knots, heights = self._graph, np.array([line.knots], float), np.asarray(line.weights, float)
        number = self.once(line.value)
        piece = graph.count_below(line.knots, number.name)
        slopes = np.pad(np.diff(heights) / np.diff(knots), [(0, 0), (1, 1)])
        start, height = (Name(graph.take(np.hstack([each[:, :1], each]), piece)) for each in (knots, heights))
        return self.build((number - start) * Name(graph.take(slopes, piece)) + height)

    def _look_up(self, lookup: Lookup) -> str:
        graph, key, unseen = self._graph, self.build(lookup.key), len(lookup.keys)
        keys: list[Any] = lookup.keys
        place = graph.apply("Add", graph.zeros_like(key), graph.integers(unseen))
        if lookup.any_case:
            spellings, shared = folds(keys)
            alone = {spelling: at for at, spelling in enumerate(spellings) if spelling not in shared}
            place = graph.find(self._folded(lookup.key), alone, place)
        place = graph.find(key, {each: at for at, each in enumerate(keys)}, place)
        return graph.take(np.pad(lookup.weights, [(0, 0), (0, 1)]), place)

    def _folded(self, key: Any) -> str:
        if isinstance(key, Call):
            return self._call(key.function, *map(self._folded, key.arguments))
        return self._cells.read(key, folded=True) if isinstance(key, Cell) else self.build(key)
