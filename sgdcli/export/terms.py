"""The terms that add up to each score: one for each number, and one for each group of features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from sgdcli.errors import UsageError
from sgdcli.export.dialects import Dialect, double
from sgdcli.kernels.arrays import Doubles2
from sgdcli.model.model import Model
from sgdcli.read.batch import Request
from sgdcli.terms.named import CALENDAR, JOINT, Category, DatePart, FreeText, Pair, Slopes
from sgdcli.terms.numbers import Number, Product, Trend
from sgdcli.terms.sparse import Bins, Group
from sgdcli.wording import listing

LONGEST_CASE = 32  # values; a CASE tries them in turn, so more are looked up by a join
MOST_JOINS = 60  # SQLite takes 64 tables


@dataclass(frozen=True)
class Lookup:
    """A table of weights, with columns k, w1, w2, ..., whose k is matched with `key`."""

    name: str
    key: str
    rows: list[str]


class Terms:
    """`cells` names each column that the design asks for."""

    def __init__(self, model: Model, dialect: Dialect, cells: Mapping[Request, str]) -> None:
        self._dialect, self._cells = dialect, cells
        scorer, design = model.scorer, model.design
        self.lookups: list[Lookup] = []
        self.outputs = [[f"CAST({double(intercept)} AS DOUBLE PRECISION)"] for intercept in scorer.coef[:, 0]]
        for number, slopes, gap_scores in zip(design.numbers, scorer.slopes, scorer.gap_scores, strict=True):
            distance = _less(self._value(number), number.centre)
            for output, slope, gap_score in zip(self.outputs, slopes, gap_scores, strict=True):
                if slope or gap_score:
                    output.append(f"coalesce({double(slope)} * {distance}, {double(gap_score)})")
        sizes = sorted((group.size for group in design.groups), reverse=True)
        self._longest_case = max([LONGEST_CASE, *sizes[MOST_JOINS:]])
        for group, coef in zip(design.groups, scorer.group_coefs, strict=True):
            if coef.any():
                for output, term in zip(self.outputs, self._group(group, coef), strict=True):
                    output.append(term)

    def _value(self, number: Number) -> str:
        columns = [self._cells[request] for request in number.requests]
        if isinstance(number, Product):
            distances = list(map(_less, columns, number.origins.values()))
            return f"{distances[0]} * {distances[-1]}"
        if not isinstance(number, Trend):
            return columns[0]
        days = self._dialect.days.format(columns[0])
        held = self._dialect.clipped(days, number.earliest or 0, number.latest or 0)
        return f"CASE WHEN {columns[0]} IS NOT NULL THEN {held} END"  # greatest() would pass over a NULL

    def _group(self, group: Group, coef: Doubles2) -> list[str]:
        columns = [self._cells[request] for request in group.requests]
        if isinstance(group, Bins):
            tests = [f"{columns[0]} < {double(edge)}" for edge in group.edges] + [f"{columns[0]} IS NOT NULL"]
            return [_case("CASE", tests, weights) for weights in coef.tolist()]
        assert isinstance(group, Category)
        values = group.vocabulary.values().strings()
        if isinstance(group, DatePart):
            names = CALENDAR[group.part]
            numbers = {"month": range(1, 13), "weekday": [*range(1, 7), 0], "hour": range(24)}[group.part]
            key = f"coalesce({self._dialect.date_parts[group.part].format(columns[0])}, -1)"
            return self._looked_up(key, [str(numbers[names.index(each)] if each else -1) for each in values], coef)
        key = f" || {self._dialect.text(JOINT)} || ".join(columns) if isinstance(group, Pair) else columns[0]
        terms = self._looked_up(key, list(map(self._dialect.text, values)), coef)
        if isinstance(group, Slopes):
            return [f"{term} * coalesce({_less(columns[1], group.origin)}, 0)" for term in terms]
        return terms

    def _looked_up(self, key: str, literals: Sequence[str], coef: Doubles2) -> list[str]:
        """A value that is not listed adds nothing, so those of weight 0 are left out."""
        used = np.flatnonzero(coef.any(axis=0))
        literals, coef = [literals[place] for place in used.tolist()], coef[:, used]
        if len(literals) <= self._longest_case:
            return [_case(f"CASE {key}", literals, weights) for weights in coef.tolist()]
        name = f"sgd_weights_{len(self.lookups) + 1}"
        rows = [
            f"({literal}, {', '.join(map(double, weights))})"
            for literal, weights in zip(literals, coef.T.tolist(), strict=True)
        ]
        self.lookups.append(Lookup(name, key, rows))
        return [f"coalesce({name}.w{output + 1}, 0)" for output in range(len(coef))]


def refuse_inexpressible(model: Model) -> None:
    groups = model.design.groups
    if texts := [group.name for group in groups if isinstance(group, FreeText)]:
        raise UsageError(f"SQL cannot express the free text of {listing(texts)}. Train with --ignore or --categorical.")
    if hashed := [group.name for group in groups if isinstance(group, Category) and group.hashed]:
        raise UsageError(
            f"SQL cannot express the hashed values of {listing(hashed)}. Train with --ignore or more --max-categories."
        )
    if others := [group.name for group in groups if not isinstance(group, Category | Bins)]:
        raise UsageError(f"SQL cannot express the LIBSVM features of {listing(others)}. Use sgd predict.")


def _less(value: str, origin: float) -> str:
    return f"({value} {'-' if origin > 0 else '+'} {double(abs(origin))})" if origin else value


def _case(opening: str, tests: Sequence[str], weights: Sequence[float]) -> str:
    whens = " ".join(f"WHEN {test} THEN {double(weight)}" for test, weight in zip(tests, weights, strict=True))
    return f"{opening} {whens} ELSE 0 END"
