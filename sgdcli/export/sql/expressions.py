"""An expression, spelled in SQL."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sgdcli.export.formulas import Element, Name, interpolated
from sgdcli.export.spellings import changes_into, folds
from sgdcli.export.sql.cells import Cells
from sgdcli.export.sql.chain import MOST_JOINS, Chain
from sgdcli.export.sql.dialects import Dialect, case, double
from sgdcli.kernels.arrays import Doubles2
from sgdcli.terms.expression import Call, Cell, Expression, Line, Lookup, Steps, Table

LONGEST_CASE = 32  # keys; a CASE tries them in turn, so more are looked up by a join
DEEPEST = 12  # calls within calls, before one gets a name. SQLite's parser gives up at about 30.
FUNCTIONS = {
    "add": "({} + {})",
    "subtract": "({} - {})",
    "multiply": "({} * {})",
    "divide": "({} / {})",
    "exp": "exp({})",
    "log": "ln({})",
    "fill": "coalesce({}, {})",
    "days": "({} / 86400e6)",
    "within": "CASE WHEN {0} BETWEEN {1} AND {2} THEN {0} END",
    "clip": "CASE WHEN {0} < {1} THEN {1} WHEN {0} > {2} THEN {2} ELSE {0} END",
}
DATE_PARTS = {"month": "{} - 1", "weekday": "({} + 6) % 7", "hour": "{}"}  # from what databases call them
REPEATING = ("within", "clip", "floor")  # these use their first argument several times
KNOWN = (*FUNCTIONS, *DATE_PARTS, "floor", "join", Cell, Lookup, Steps, Line, Table)


class Speller:
    def __init__(self, dialect: Dialect, chain: Chain, cells: Cells) -> None:
        self._dialect, self._chain, self._cells = dialect, chain, cells
        self._arrays: dict[bytes, str] = {}
        self._lists: dict[tuple[str, ...], list[str]] = {}

    def spell(self, node: Any, depth: int = 0) -> list[str]:
        """For each output, or once for all."""
        match node:
            case Name(names):
                return names
            case Cell():
                return [self._cells.read(node)]
            case Call() if depth > DEEPEST:
                return self.once(node).name
            case Call(function, (first, *others)):
                arguments = [self.once(first) if function in REPEATING else first, *others]
                spelled = np.broadcast_arrays(*(np.array(self.spell(each, depth + 1), object) for each in arguments))
                return [self._call(function, own) for own in zip(*spelled, strict=True)]
            case Steps(value, edges, weights):
                (number,) = self.once(value).name
                tests = [f"{number} < {double(edge)}" for edge in edges] + [f"{number} IS NOT NULL"]
                return [case(*zip(tests, map(double, own), strict=True), otherwise="0") for own in weights.tolist()]
            case Line(value, knots, weights):
                (number,) = self.once(value).name
                return [_line(number, knots, own) for own in np.asarray(weights, float).tolist()]
            case Lookup():
                return self._look_up(node)
            case Table():
                return self.spell(interpolated(node, self.once), depth)
            case Element(index, weights):
                (place,) = self.spell(index)
                return [self._dialect.call("element", array, place) for array in self._constants(weights)]
            case str():
                return [self._dialect.text(node)]
        return list(map(double, np.atleast_1d(node)))

    def once(self, node: Expression) -> Name:
        return Name(list(map(self._chain.named, self.spell(node))))

    def _call(self, function: str, arguments: Sequence[str]) -> str:
        if function == "join":
            return f"({' || '.join(arguments)})"
        if function in DATE_PARTS:
            part = self._dialect.call(function, self._chain.named(self._dialect.call("seconds", *arguments)))
            return f"coalesce({DATE_PARTS[function].format(part)}, -1)"
        if function in FUNCTIONS:
            return FUNCTIONS[function].format(*arguments)
        return self._dialect.call(function, *arguments)

    def _look_up(self, lookup: Lookup) -> list[str]:
        """A key that is not listed adds nothing, so those of weight 0 are left out."""
        (key,), used = self.spell(lookup.key), np.flatnonzero(lookup.weights.any(axis=0))
        key, keys = self._in_any_case(key, lookup.keys) if lookup.any_case else (key, lookup.keys)
        literals = [self._dialect.literal(keys[at]) for at in used.tolist()]
        weights = [list(map(double, own)) for own in lookup.weights[:, used].tolist()]
        if len(literals) <= LONGEST_CASE:
            key = self._chain.named(key)
            return [case(*zip(literals, own, strict=True), of=key, otherwise=double(0)) for own in weights]
        if (same := (key, *literals, *(weight for own in weights for weight in own))) not in self._lists:
            found = [
                f"coalesce({each}, 0)" for each in self._chain.joined(key, [*zip(literals, *weights, strict=True)])
            ]
            self._lists[same] = list(map(self._chain.named, found)) if self._chain.lists > MOST_JOINS else found
        return self._lists[same]

    def _in_any_case(self, key: str, keys: list[Any]) -> tuple[str, list[str]]:
        """Both sides are folded, but for the keys that would then be alike."""
        dialect, (spellings, shared) = self._dialect, folds(keys)
        key = folded = self._chain.named(key)
        if changes := changes_into(spellings):
            folded = dialect.call(
                "translate", key, *(dialect.text("".join(each)) for each in (changes, changes.values()))
            )
        folded = self._chain.named(dialect.call("lower", folded))
        keys = [own if spelling in shared else spelling for own, spelling in zip(keys, spellings, strict=True)]
        return case((dialect.is_in(folded, sorted(shared)), key), otherwise=folded), keys

    def _constants(self, weights: Doubles2) -> list[str]:
        for own in weights:
            if own.tobytes() not in self._arrays:
                numbers = ",".join(f"{weight!r:24}" for weight in own.tolist())
                self._arrays[own.tobytes()] = self._chain.constant(self._dialect.call("array", numbers))
        return [self._arrays[own.tobytes()] for own in weights]


def _line(number: str, knots: list[float], heights: list[float]) -> str:
    branches = [(f"{number} <= {double(knots[0])}", double(heights[0]))]
    for left, right, low, high in zip(knots, knots[1:], heights, heights[1:], strict=False):
        if left < right:
            rise = f"({number} - {double(left)}) * {double((high - low) / (right - left))}"
            branches.append((f"{number} < {double(right)}", f"{double(low)} + {rise}"))
    return case(*branches, (f"{number} IS NOT NULL", double(heights[-1])))
