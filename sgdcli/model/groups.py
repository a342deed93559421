"""A scorecard for each value of a column, or for each day, week or month of a date."""

from typing import Any

import numpy as np
import pyarrow as pa

from sgdcli.errors import DataError, UsageError
from sgdcli.kernels.arrays import Doubles2
from sgdcli.metrics.losses import NO_OFFSETS
from sgdcli.metrics.sketch import run_starts
from sgdcli.model.labelled import Labelled
from sgdcli.model.scorecard import Scorecard
from sgdcli.read import arrays
from sgdcli.read.batch import Kind, Request
from sgdcli.settings.output import Grouping
from sgdcli.terms.target import label_value
from sgdcli.terms.vocabulary import Hashed, Vocabulary
from sgdcli.wording import quoted

MOST_GROUPS = 10_000
MOST_CELLS = 1 << 24  # of all the groups' confusion matrices
MOST_WAITING = 1 << 20  # numbers. Rows wait, so that each group gets many at once
MOST_SKETCHED = 1 << 21  # values in all the groups' sketches
MOST_PERIODS = 62  # so two months of rows are shown by day, and a year of them by week


class Groups:
    """A group's name is its value or, for dates, its first day. That of the gaps is empty."""

    def __init__(self, blank: Scorecard, grouping: Grouping, kind: Kind | None) -> None:
        self.column, self.period = str(grouping.by), grouping.period
        self._blank, self._kind = blank, kind
        if self.period and kind is not Kind.TIME:
            raise UsageError(f"--period needs a column of dates, and {quoted(self.column)} is not one")
        self._cards: dict[str, Scorecard] = {}
        self._names = Vocabulary()
        self._waiting: list[Doubles2] = []  # each is [code, target, weight, any offset, scores...][row]
        self._most = min(MOST_GROUPS, MOST_CELLS // max(len(blank.classes), 1) ** 2)

    @property
    def request(self) -> Request:
        return self.column, Kind.TIME if self._kind is Kind.TIME else Kind.TEXT

    def names_of(self, column: pa.Array) -> Hashed:
        """Changes nothing, so it runs on the reading threads."""
        if self._kind is not Kind.TIME:
            return Hashed.of(arrays.without_point_zero(column) if self._kind is Kind.NUMBER else column)
        days = arrays.values_of(column.view(pa.int64())).view("M8[us]").astype("M8[D]")
        days = _first_days(days, self.period).view(np.int64)
        encoded = arrays.call("dictionary_encode", arrays.from_numpy(days, ~arrays.nulls_of(column)))
        spelled = arrays.strings(arrays.values_of(encoded.dictionary).view("M8[D]").astype(str).tolist())
        return Hashed.of(pa.DictionaryArray.from_arrays(encoded.indices, spelled, safe=False))

    def add(self, names: Hashed, rows: Labelled) -> None:
        codes = self._names.learn(names, self._most + 1)
        self._check(self._names.size)
        weights = np.ones(len(codes)) if rows.weights is None else rows.weights
        self._waiting.append(
            np.vstack([codes, rows.targets, weights, *[rows.offsets] * self._blank.has_offsets, rows.scores])
        )
        if sum(each.size for each in self._waiting) > MOST_WAITING:  # cut by count, so the batches make no difference
            table, step = np.hstack(self._waiting), MOST_WAITING // len(self._waiting[0])
            whole = table.shape[1] // step * step
            for first in range(0, whole, step):
                self._hand_out(table[:, first : first + step])
            self._waiting = [table[:, whole:].copy()]

    def _check(self, groups: int) -> None:
        if groups > self._most:
            mend = " Try --period month." if self._kind is Kind.TIME else ""
            raise DataError(f"--by: column {quoted(self.column)} makes more than {self._most:,} groups.{mend}")

    def _hand_out(self, table: Doubles2) -> None:
        table, names = table.take(table[0].astype(np.uint16).argsort(kind="stable"), 1), self._names.values().strings()
        starts = run_starts(table[0])
        for first, end in zip(starts, [*starts[1:], None], strict=False):
            own, card = table[:, first:end].copy(), self._card(self._cards, names[int(table[0, first])])
            card.add(
                card.marks(own[3 + card.has_offsets :], own[1], own[2], own[3] if card.has_offsets else NO_OFFSETS)
            )
        self._shrink()

    def _card(self, cards: dict[str, Scorecard], name: str) -> Scorecard:
        if name not in cards:
            cards[name] = self._blank.like()
        return cards[name]

    def _shrink(self) -> None:
        sketches = [sketch for card in self._cards.values() for sketch in card.sketches]
        for sketch in sketches:
            sketch.shrink(max(MOST_SKETCHED // len(sketches), 32))

    def cards(self) -> dict[str, Scorecard]:
        if self._waiting:
            self._hand_out(np.hstack(self._waiting))
            self._waiting = []
        return self._cards

    def merge(self, other: "Groups") -> None:
        for name, card in other.cards().items():
            self._card(self._cards, name).merge(card)
        self._check(len(self._cards))
        self._shrink()

    def report(self) -> dict[str, Any]:
        """In order of value, with the gaps last."""
        cards, period = self.cards(), self.period
        if self._kind is Kind.TIME and not period:
            days = np.array(list(cards), "M8[D]")  # the empty name is NaT
            period, cards = _period_for(days[~np.isnat(days)]), {}
            for day, card in zip(_first_days(days, period).astype(str), self._cards.values(), strict=True):
                self._card(cards, day.replace("NaT", "")).merge(card)
        by_value = not any(np.isnan(label_value(name)) for name in cards if name)
        order = sorted(cards, key=lambda name: (not name, label_value(name) if by_value and name else 0, name))
        groups = [
            {"value": (name[:-3] if period == "month" else name) or None, **cards[name].report(tables=False)}
            for name in order
        ]
        return {"by": self.column, "period": period, "groups": groups}


def _first_days(days: np.ndarray, period: str | None) -> np.ndarray:
    if period == "week":
        return days - (days.view(np.int64) + 3) % 7  # back to Monday; 1970 began on a Thursday
    return days.astype("M8[M]").astype("M8[D]") if period == "month" else days


def _period_for(days: np.ndarray) -> str:
    span = int(np.ptp(days.view(np.int64))) if len(days) else 0
    return "day" if span < MOST_PERIODS else "week" if span < 7 * MOST_PERIODS else "month"
