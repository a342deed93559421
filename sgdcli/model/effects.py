"""A model as a few readable parts, ranked by how far each moves the scores of typical rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sgdcli.kernels.arrays import Doubles, Doubles2
from sgdcli.model.linear import LinearModel
from sgdcli.read import arrays
from sgdcli.terms.base import SparseTerm, Term
from sgdcli.terms.bins import Bins
from sgdcli.terms.code import are_whole
from sgdcli.terms.number import LEVELS, Number
from sgdcli.terms.offset import Offset
from sgdcli.terms.shape import Curve, Shape

STAND_INS = 400  # values that stand for a number's training rows


@dataclass
class Effect:
    """One term. A number's bins and curve count with it, for only their sum means anything."""

    term: Term
    span: slice
    coef: Doubles2  # [output, feature]
    bends: list["Effect"]

    @property
    def kind(self) -> str:
        return self.bends[-1].term.kind if self.bends else self.term.kind

    @property
    def is_indivisible(self) -> bool:
        """Whether its features say nothing one by one."""
        return bool(self.bends) or isinstance(self.term, Shape)

    def at(self, values: Doubles) -> Doubles2:
        """[output, value]: what a number adds to the scores, beside what it adds to the usual row's. NaN is a gap."""
        return self._added(values) - self.usual[:, None]

    def _added(self, values: Doubles) -> Doubles2:
        column, outputs = {self.term.requests[0]: arrays.from_numpy(values)}, np.arange(len(self.coef))[:, None]
        # A number's limits apply, but not the rest of a subclass's transform: a trend's takes no Arrow array.
        held = Number.transform(self.term, arrays.from_numpy(values), False)  # type: ignore[arg-type]
        added = np.array([self.term.contribution(held, self.coef, output) for output in outputs])
        for bend in self.bends:
            entries = (
                bend.term.entries([arrays.doubles_of(held)])
                if isinstance(bend.term, Curve)
                else bend.term.encode(column)
            )
            added += [bend.term.contribution(entries, bend.coef, output) for output in outputs]
        return added

    @cached_property
    def usual(self) -> Doubles:
        """For each output, about the mean of what it adds over the training rows."""
        return sum((bend.usual for bend in self.bends), self.term.usual_contribution(self.coef))

    @cached_property
    def spreads(self) -> Doubles:
        """For each output, the standard deviation of what it adds over the training rows."""
        term, coef = self.term, self.coef
        if isinstance(term, Shape):
            nodes, shares = term.training_rows()
            return _deviations(term.at(coef, nodes), shares)
        if self.bends and isinstance(term, Number):
            values, shares = _training_rows(term, self.bends[-1].term)
            if (found := _deviations(self._added(values), shares)).any():
                return found
        if isinstance(term, SparseTerm) and term.stored_as != "pairs" and term.counted_rows:
            return _deviations(coef[:, : len(term.counts)], term.counts / term.counted_rows)
        return np.sqrt(coef**2 @ term.spreads() ** 2)  # as if its features came independently

    @property
    def importance(self) -> float:
        """Of many classes, for the score that it moves most."""
        return float(self.spreads.max())

    def described(self) -> dict[str, Any]:
        return {"name": self.term.name, "kind": self.kind, "columns": self.term.columns, "importance": self.importance}


def effects_of(model: LinearModel) -> list[Effect]:
    """The most important first. An offset is given, not learned, and is left out."""
    effects: list[Effect] = []
    numbers: dict[str, Effect] = {}
    for term, span in model.design.placed():
        if isinstance(term, Offset):
            continue
        effect = Effect(term, span, model.scorer.coef[:, span], [])
        if isinstance(term, Number):
            numbers[term.name] = effect
        is_bend = isinstance(term, Bins | Curve) and term.name in numbers
        (numbers[term.name].bends if is_bend else effects).append(effect)
    return sorted(effects, key=lambda effect: -effect.importance)


def usual_scores(model: LinearModel) -> Doubles:
    """Those of a row that is as usual in every column."""
    coef = model.scorer.coef
    at_means = coef[:, 0] + [number.mean - number.centre for number in model.design.numbers] @ model.scorer.slopes
    return sum((term.usual_contribution(coef[:, span]) for term, span in model.design.placed()), at_means)


def quantiles_of(number: Number, levels: Doubles) -> Doubles:
    """Its quantiles in training. Levels are held within 1% to 99%, for one wild value may be all that lies beyond."""
    if not number.quantiles:  # a model of format 1 knows only the mean and the spread
        return number.mean + number.scale * 12**0.5 * (levels - 0.5)
    return np.interp(levels.clip(LEVELS[1], LEVELS[-2]), LEVELS, number.quantiles)


def _training_rows(number: Number, bend: Term) -> tuple[Doubles, Doubles]:
    """Values that stand for the training rows, with their shares. A fine curve's knots say more than quantiles."""
    values = quantiles_of(number, (np.arange(STAND_INS) + 0.5) / STAND_INS)
    is_mostly_one_value = values[STAND_INS // 10] == values[-STAND_INS // 10]
    if isinstance(bend, Curve) and (len(bend.points(0)) > 2 * len(LEVELS) or is_mostly_one_value):
        (knots,), shares = bend.training_rows()
        return knots.astype(float), shares
    shares = np.append(np.full(STAND_INS, (1 - number.gap_share) / STAND_INS), number.gap_share)
    return np.append(values.round() if is_whole_number(number) else values, np.nan), shares


def is_whole_number(number: Number) -> bool:
    return bool(number.quantiles) and are_whole(np.array(number.quantiles))


def _deviations(added: Doubles2, shares: Doubles) -> Doubles:
    """Rows that the shares leave over have nothing added."""
    means = added @ shares
    return np.sqrt((added - means[:, None]) ** 2 @ shares + means**2 * max(1 - shares.sum(), 0))
