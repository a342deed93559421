"""A picture of each term: a number as a line, categories and words as bars, and a cross as a heat map."""

import itertools
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sgdcli.kernels.arrays import Doubles, Doubles2, Ints
from sgdcli.model.effects import Effect, is_whole_number, quantiles_of
from sgdcli.model.influence import score_meaning
from sgdcli.model.linear import LinearModel
from sgdcli.plot.panels import Bars, Chart, Heat, Panel, Series
from sgdcli.terms.base import Term
from sgdcli.terms.bins import Bins
from sgdcli.terms.category import Category
from sgdcli.terms.cross import JOINT, Pair, Product, Slopes
from sgdcli.terms.date import CALENDAR, DatePart, Trend
from sgdcli.terms.number import LEVELS, Number
from sgdcli.terms.shape import Curve, Shape
from sgdcli.wording import counted, shortened

MOST_BARS = 12
MOST_LINES = 4  # one for each class
MOST_CELLS = 24  # along a number's side of a heat map
POINTS = 120  # of a line, besides its knots
HISTOGRAM_BINS = 40
FEW_ROWS = 10  # a bar that rests on fewer says so, for it may be chance


class Scale(NamedTuple):
    """What an effect is shown in."""

    measure: str
    of: Callable[[Doubles2], Doubles2] = lambda added: added  # from what is added to the usual row's score


def score_scale(model: LinearModel) -> Scale:
    return Scale(f"change in {shortened(score_meaning(model), 30)}")


class EffectPanels:
    def __init__(self, model: LinearModel, scale: Scale) -> None:
        self._scale, self._numbers = scale, {number.name: number for number in model.design.numbers}
        self._influence = f"influence on {shortened(score_meaning(model), 30)}"
        self._classes = [shortened(name, 16) for name in model.target.names] if model.target.outputs > 1 else []

    def of(self, effect: Effect) -> Panel:
        term = effect.term
        if isinstance(term, Shape):
            return self._cross(effect, term.sources, lambda values: _where_trained(effect, term, values))
        if isinstance(term, Slopes) and term.number in self._numbers:
            sources: list[Term] = [self._numbers[term.number], term]
            return self._cross(effect, sources, lambda both: effect.coef[:, both[1]] * (both[0] - term.origin))
        if isinstance(term, Product) and len(term.origins) == 2 and set(term.origins) <= set(self._numbers):
            (first, second), sources = term.origins.values(), [self._numbers[name] for name in term.origins]
            return self._cross(effect, sources, lambda both: effect.at((both[0] - first) * (both[1] - second)))
        if isinstance(term, Pair):
            return self._pair(effect, term)
        if isinstance(term, Number) and set(term.quantiles) == {0, 1} and not term.gap_share:
            return self._bars(effect, ["0 (no)", "1 (yes)"], effect.at(np.array([0.0, 1.0])))
        if isinstance(term, Number):
            return self._line(effect, term)
        if isinstance(term, Category) and term.stored_as == "code":
            return self._categories(effect, term)
        return self._features(effect)

    def _line(self, effect: Effect, number: Number) -> Chart:
        low, high = quantiles_of(number, np.array([0.0, 1.0]))
        if low == high:  # nearly all rows have one value
            low, high = (number.quantiles[0], number.quantiles[-1]) if number.quantiles else (low - 1, high + 1)
        x = np.linspace(low, high, POINTS)
        for bend in (each.term for each in effect.bends):
            edges = np.array(bend.edges if isinstance(bend, Bins) else [])
            x = np.concatenate(
                [x, edges, np.nextafter(edges, -np.inf), bend.points(0) if isinstance(bend, Curve) else []]
            )
        x = np.sort(x[(low <= x) & (x <= high)])
        heights = self._scale.of(effect.at(np.append(x, np.nan)))
        outputs = np.sort(np.argsort(-effect.spreads)[:MOST_LINES])
        series = [Series(self._classes[each] if self._classes else "", x, heights[each, :-1]) for each in outputs]
        if number.gap_share and not self._classes:
            series.append(Series("when it is missing", x[[0, -1]], heights[0, [-1, -1]], "guide"))
        histogram = _histogram(number, low, high) if number.quantiles and low < high else None
        name, holds = shortened(number.name, 36), "days" if isinstance(number, Trend) else "amounts"
        return Chart(name, name, self._scale.measure, series, holds, histogram=histogram)  # type: ignore[arg-type]

    def _categories(self, effect: Effect, term: Category) -> Panel:
        added = effect.coef - effect.usual[:, None]
        if isinstance(term, DatePart):
            codes = _in_calendar_order(term, np.arange(term.size))
        else:
            codes = _largest(np.abs(added).max(axis=0) * term.spreads(), MOST_BARS)
            codes = codes[np.argsort(-added[effect.spreads.argmax(), codes], kind="stable")]
        names = _values(term, codes)
        for place, code in enumerate(codes):
            if code < len(term.counts) and 0 < (rows := round(float(term.counts[code]))) < FEW_ROWS:
                names[place] += f" ({counted(rows, 'row')})"
        return self._bars(effect, names, added[:, codes], term.size)

    def _bars(self, effect: Effect, names: list[str], added: Doubles2, among: int = 0) -> Panel:
        title, heights = _title(effect, len(names), among), self._scale.of(added)
        if not self._classes:
            return Bars(title, self._scale.measure, names, heights[0].tolist())
        outputs = np.sort(_largest(effect.spreads, MOST_BARS))
        classes = [self._classes[each] for each in outputs]
        return Heat(title, self._scale.measure, "class", "", classes, names, heights[outputs].T)

    def _features(self, effect: Effect) -> Bars:
        """Words and the like. A rare one's weight says little, so a bar is the weight times the spread."""
        influences = effect.coef * effect.term.spreads()
        outputs = (influences if self._classes else np.abs(influences)).argmax(axis=0)
        signed = influences[outputs, np.arange(len(outputs))]
        top = _largest(np.abs(signed), MOST_BARS + MOST_BARS // 2)
        top = top[np.argsort(-signed[top], kind="stable")]
        names = _values(effect.term, top)
        if effect.term.kind == "text":  # which knows a long number only by its length
            names = [re.sub(r"\b0{5,}\b", lambda zeros: f"({len(zeros[0])} digits)", name) for name in names]
        if self._classes:
            names = [f"{name} → {self._classes[output]}" for name, output in zip(names, outputs[top], strict=True)]
        return Bars(_title(effect, len(top), effect.term.size), self._influence, names, signed[top].tolist())

    def _cross(self, effect: Effect, sources: list[Any], at: Callable[[list[Any]], Doubles2]) -> Heat:
        """The first number lies across. Each row is a value of the other column, or a few values of the others."""
        across = next((axis for axis, source in enumerate(sources) if isinstance(source, Number)), 0)
        others = [axis for axis in range(len(sources)) if axis != across]
        most = MOST_CELLS if len(others) == 1 else int(MOST_BARS ** (1 / len(others)))
        sides = [_side(source, MOST_CELLS if axis == across else most) for axis, source in enumerate(sources)]
        order = [*others, across]
        cells = dict(zip(order, np.meshgrid(*(sides[axis][0] for axis in order), indexing="ij"), strict=True))
        added = at([cells[axis].ravel() for axis in range(len(sources))])
        down = [", ".join(names) for names in itertools.product(*(sides[axis][1] for axis in others))]
        names = [source.category if isinstance(source, Slopes) else source.name for source in sources]
        labels = names[across], ", ".join(names[axis] for axis in others)
        heat = self._heat(effect, labels, sides[across][1], down, added)
        return replace(heat, y_rises=isinstance(sources[others[0]], Number))

    def _pair(self, effect: Effect, term: Pair) -> Heat:
        pairs = [value.partition(JOINT)[::2] for value in term.vocabulary.values().strings()]
        totals: list[Counter[str]] = [Counter(), Counter()]
        for pair, rows in itertools.zip_longest(pairs, term.counts[: len(pairs)].tolist(), fillvalue=0):
            for total, value in zip(totals, pair, strict=True):  # type: ignore[arg-type]
                total[value] += rows
        across, down = (sorted(value for value, _ in total.most_common(MOST_BARS)) for total in totals)
        codes = {pair: code for code, pair in enumerate(pairs)}
        added = np.pad(effect.coef - effect.usual[:, None], [(0, 0), (0, 1)], constant_values=np.nan)
        added = added[:, [codes.get((x, y), -1) for y in down for x in across]]
        return self._heat(effect, (term.pair[0], term.pair[1]), [*map(_shown, across)], [*map(_shown, down)], added)

    def _heat(
        self, effect: Effect, labels: tuple[str, str], across: list[str], down: list[str], added: Doubles2
    ) -> Heat:
        output = int(effect.spreads.argmax())
        title = _title(effect) + (f" → {self._classes[output]}" if self._classes else "")
        values = self._scale.of(added)[output].reshape(len(down), len(across))
        return Heat(
            title, self._scale.measure, shortened(labels[0], 30), shortened(labels[1], 30), across, down, values
        )


def _histogram(number: Number, low: float, high: float) -> tuple[Doubles, Doubles]:
    """As much of the distribution as a model's few quantiles tell."""
    if high - low <= HISTOGRAM_BINS and is_whole_number(number):
        edges = np.arange(low - 0.5, high + 1)
    else:
        edges = np.linspace(low, high, HISTOGRAM_BINS + 1)
    below = np.interp(edges[1:-1], number.quantiles, LEVELS)
    return edges, np.diff(below, prepend=min(LEVELS[1], below[0]), append=max(LEVELS[-2], below[-1]))


def _where_trained(effect: Effect, shape: Shape, values: list[Any]) -> Doubles2:
    """NaN where no training row was near, as with a long house that is narrow."""
    added, rows = shape.at(effect.coef, values) - effect.usual[:, None], np.zeros((1, shape.size))
    finest = int(np.diff(shape.starts).argmax())
    nodes = slice(*shape.starts[finest : finest + 2])
    rows[0, nodes] = shape.counts[nodes]
    is_near = shape.at(rows, values) > 0.5
    return np.where(is_near, added, np.nan) if is_near.any() else added


def _side(source: Term, most: int) -> tuple[np.ndarray, list[str]]:
    """Some values of one axis of a cross, each of which stands for many training rows; and their names."""
    if isinstance(source, Number):
        values = quantiles_of(source, (np.arange(most) + 0.5) / most)
        if is_whole_number(source):
            values = values.round()
        values = np.array(sorted({*values.tolist(), *source.quantiles[:: len(LEVELS) - 1] * int(np.ptp(values) == 0)}))
        spell = source.spelled if isinstance(source, Trend) else lambda value: f"{float(f'{value:.4g}'):g}"
        return values, [spell(value) for value in values]
    assert isinstance(source, Category)
    if isinstance(source, DatePart):
        codes = _in_calendar_order(source, _largest(source.counts, most))
    else:
        codes = _largest(source.counts, min(most, MOST_BARS))
    return codes.astype(np.uint32), _values(source, codes)


def _in_calendar_order(term: DatePart, codes: Ints) -> Ints:
    names, order = term.vocabulary.values().strings(), [*CALENDAR[term.part], ""]
    return np.array(sorted(codes, key=lambda code: order.index(names[code])), np.int64)


def _largest(sizes: Doubles | np.ndarray, most: int) -> Ints:
    return np.argsort(-sizes, kind="stable")[:most]


def _values(term: Term, codes: Ints) -> list[str]:
    """The features' names, without the column's."""
    if isinstance(term, Category) and not term.hashed:
        return [_shown(value) for value in term.vocabulary.values().copied(codes).strings()]
    return [_shown(name) for name in term.feature_names(codes)]


def _shown(value: str) -> str:
    return shortened(value, 26) or "(missing)"


def _title(effect: Effect, shown: int = 0, among: int = 0) -> str:
    return shortened(effect.term.name, 36) + f" ({shown} of {among:,})" * (shown < among)
