"""A date: its trend, and its places in the calendar."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from sgdcli.kernels.arrays import Doubles, Doubles2
from sgdcli.read import arrays
from sgdcli.read.arrays import doubles_of, nulls_of, values_of
from sgdcli.read.batch import Kind, Request, Survey
from sgdcli.settings.training import Settings
from sgdcli.terms.base import Arrays, Term
from sgdcli.terms.category import Category
from sgdcli.terms.expression import Call, Cell, Expression, Lookup
from sgdcli.terms.limits import limited
from sgdcli.terms.number import Number
from sgdcli.terms.views import Texts
from sgdcli.terms.vocabulary import Hashed

DAY = 86_400e6  # microseconds
CALENDAR = {
    "month": ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"],
    "weekday": ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"],
    "hour": [str(hour) for hour in range(24)],
}


def days_of(times: pa.Array) -> Doubles:
    return doubles_of(times.view(pa.int64())) / DAY


@dataclass
class Trend(Number):
    """Days since 1970. If it is `held`, a new row's date counts only within the range of training."""

    kind = "trend"
    heading = "dates"
    earliest: float | None = None
    latest: float | None = None
    held: bool = True

    @property
    def requests(self) -> list[Request]:
        return [(self.name, Kind.TIME)]

    def encode(self, columns: Arrays) -> Doubles:
        return days_of(columns[self.name, Kind.TIME])

    def transform(self, encoded: Doubles, learning: bool) -> pa.Array:
        days = limited(encoded, self.limits)
        if learning:
            self._widen(days)
        elif self.held and self.earliest is not None:
            days = days.clip(self.earliest, self.latest)
        return arrays.from_numpy(days)

    def value(self) -> Expression:
        return Call("days", (Cell(self.name, Kind.TIME),))

    def limited_value(self) -> Expression:
        days = super().limited_value()
        return days.clip(self.earliest or 0, self.latest or 0) if self.held else days

    def spelled(self, value: float) -> str:
        return str(np.datetime64(round(value), "D"))

    def summary(self) -> list[tuple[str, str]]:
        trend = f"held after {self.spelled(math.floor(self.latest or 0))}" if self.held else "goes on"
        return [*super().summary(), *[("trend", f"{self.name} {trend}")] * bool(self.scale)]

    def merge(self, later: Self) -> None:
        self._widen(np.array([later.earliest, later.latest], float))

    def _widen(self, days: Doubles) -> None:
        days = np.append(days, np.array([self.earliest, self.latest], float))
        if not math.isnan(earliest := float(np.fmin.reduce(days))):
            self.earliest, self.latest = earliest, float(np.fmax.reduce(days))


@dataclass
class DatePart(Category):
    kind = "date_part"
    column: str = ""
    part: str = "month"

    @property
    def requests(self) -> list[Request]:
        return [(self.column, Kind.TIME)]

    def encode(self, columns: Arrays) -> Hashed:
        times = columns[self.column, Kind.TIME].view(pa.int64())
        unit, shift = {"month": ("M", 0), "weekday": ("D", 3), "hour": ("h", 0)}[self.part]  # 1970 began on a Thursday
        names = CALENDAR[self.part]
        places = (values_of(times).view("M8[us]").astype(f"M8[{unit}]").view(np.int64) + shift) % len(names)
        return Hashed.of_texts(Texts.from_strings([*names, ""]), np.where(nulls_of(times), len(names), places))

    def expression(self, coef: Doubles2) -> Expression:
        keys = [CALENDAR[self.part].index(name) if name else -1 for name in self.vocabulary.values().strings()]
        return Lookup(Call(self.part, (Cell(self.column, Kind.TIME),)), keys, coef)

    @property
    def unknown_share(self) -> float:
        return 1.0  # a later month is no surprise

    def summary(self) -> list[tuple[str, str]]:
        return []


def date_terms(name: str, survey: Survey, settings: Settings) -> list[Term]:
    has_hours = np.nansum(days_of(survey.values) % 1) > 0
    parts = [part for part in CALENDAR if (part != "hour" or has_hours) and f"{name}.{part}" not in settings.ignore]
    return [
        Trend(name, held=settings.trend != "extend"),
        *(DatePart(f"{name}.{part}", 64, column=name, part=part) for part in parts),
    ]
