"""A term's expression, spelled in SQL."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sgdcli.errors import UsageError
from sgdcli.export.dialects import Dialect, double
from sgdcli.read.batch import Kind
from sgdcli.terms.expression import Call, Cell, Expression, Lookup, Steps
from sgdcli.wording import quoted

FUNCTIONS = {
    "add": "({} + {})",
    "subtract": "({} - {})",
    "multiply": "({} * {})",
    "divide": "({} / {})",
    "exp": "exp({})",
    "fill": "coalesce({}, {})",
    "within": "CASE WHEN {0} BETWEEN {1} AND {2} THEN {0} END",
}


@dataclass(frozen=True)
class Name(Expression):
    """A column of an earlier step of the query."""

    sql: str


@dataclass(frozen=True)
class Table:
    """Weights to join to the rows, with columns k, w1, w2, ..., whose k is matched with `key`."""

    name: str
    key: str
    rows: list[str]


class Speller:
    """Collects the cells and the tables that the expressions need."""

    def __init__(self, dialect: Dialect, longest_case: int) -> None:
        self._dialect, self._longest_case = dialect, longest_case
        self.cells: dict[Cell, str] = {}
        self.tables: list[Table] = []

    def spell(self, node: Any) -> list[str]:
        """For each output, or once for all."""
        match node:
            case Name(sql):
                return [sql]
            case Cell():
                return [self.cells.setdefault(node, f"x{len(self.cells) + 1}")]
            case Call(function, arguments):
                spelled = np.broadcast_arrays(*(np.array(self.spell(each), object) for each in arguments))
                return [self._call(function, own) for own in zip(*spelled, strict=True)]
            case Steps(value, edges, weights):
                (number,) = self.spell(value)
                tests = [f"{number} < {double(edge)}" for edge in edges] + [f"{number} IS NOT NULL"]
                return [_case("CASE", tests, own) for own in weights.tolist()]
            case Lookup():
                return self._look_up(node)
            case str():
                return [self._dialect.text(node)]
        return list(map(double, np.atleast_1d(node)))

    def _call(self, function: str, arguments: Sequence[str]) -> str:
        if function == "join":
            return " || ".join(arguments)
        return (FUNCTIONS | self._dialect.functions)[function].format(*arguments)

    def _look_up(self, lookup: Lookup) -> list[str]:
        """A key that is not listed adds nothing, so those of weight 0 are left out."""
        (key,), used = self.spell(lookup.key), np.flatnonzero(lookup.weights.any(axis=0))
        literals, weights = [self._dialect.literal(lookup.keys[at]) for at in used.tolist()], lookup.weights[:, used]
        if len(literals) <= self._longest_case:
            return [_case(f"CASE {key}", literals, own) for own in weights.tolist()]
        name = f"sgd_weights_{len(self.tables) + 1}"
        rows = zip(literals, weights.T.tolist(), strict=True)
        self.tables.append(Table(name, key, [f"({literal}, {', '.join(map(double, own))})" for literal, own in rows]))
        return [f"coalesce({name}.w{output + 1}, 0)" for output in range(len(weights))]


def refuse_inexpressible(name: str, node: Any) -> None:
    match node:
        case Lookup(Call("words")):
            what, mend = "free text", "Train with --ignore or --categorical"
        case Lookup(Cell(kind=Kind.PAIRS)):
            what, mend = "LIBSVM features", "Use sgd predict"
        case Lookup(_, keys, weights) if weights.shape[1] > len(keys):
            what, mend = "hashed values", "Train with --ignore or more --max-categories"
        case _:
            for argument in node.arguments if isinstance(node, Call) else ():
                refuse_inexpressible(name, argument)
            return
    raise UsageError(f"SQL cannot express the {what} of {quoted(name)}. {mend}.")


def _case(opening: str, tests: Sequence[str], weights: Sequence[float]) -> str:
    whens = " ".join(f"WHEN {test} THEN {double(weight)}" for test, weight in zip(tests, weights, strict=True))
    return f"{opening} {whens} ELSE 0 END"
