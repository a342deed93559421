"""Dense features: a number, a date's trend, or the product of two numbers."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pyarrow as pa

from sgdcli.read import arrays
from sgdcli.read.arrays import doubles_of
from sgdcli.read.batch import Kind, Request

Arrays = Mapping[Request, pa.Array]
DAY = 86_400e6  # microseconds


def less(name: str, origin: float) -> str:
    """A name for a column's distance from an origin."""
    return f"({name}{-origin:+.15g})" if origin else name


@dataclass
class Number:
    """One feature, (value - centre) / scale. A gap gets the mean, and a feature of its own if training had any."""

    name: str
    mean: float = 0.0
    centre: float = 0.0
    scale: float = 0.0  # 0 while the column has been constant: its feature is then 0
    gap_share: float = 0.0
    present: bool = False  # it has had a value
    dormant: bool = False  # it had none in training, so it might hold anything, and is not looked at

    @property
    def factor(self) -> float:
        return 1 / self.scale if self.scale else 0.0

    @property
    def requests(self) -> list[Request]:
        return [(self.name, Kind.RAW if self.dormant else Kind.NUMBER)]

    def values(self, columns: Arrays, learning: bool) -> pa.Array:
        values = columns[self.requests[0]]
        return arrays.from_numpy(np.zeros(len(values), np.uint8)) if self.dormant else values

    def learn(self, values: pa.Array) -> None:
        """Takes note of training values."""

    def merge(self, other: Self) -> None:
        """Adds what a copy has learned from other rows."""


@dataclass
class Trend(Number):
    """Days since 1970. A new row's date is held within the range of training, so that a trend cannot run away."""

    earliest: float | None = None
    latest: float | None = None

    @property
    def requests(self) -> list[Request]:
        return [(self.name, Kind.TIME)]

    def values(self, columns: Arrays, learning: bool) -> pa.Array:
        days = doubles_of(columns[self.name, Kind.TIME].view(pa.int64())) / DAY
        return arrays.from_numpy(days if learning or self.earliest is None else days.clip(self.earliest, self.latest))

    def learn(self, values: pa.Array) -> None:
        days = np.append(doubles_of(values), np.array([self.earliest, self.latest], float))
        if not math.isnan(earliest := float(np.fmin.reduce(days))):
            self.earliest, self.latest = earliest, float(np.fmax.reduce(days))

    def merge(self, other: Self) -> None:
        self.learn(arrays.from_numpy(np.array([other.earliest, other.latest], float)))


@dataclass
class Product(Number):
    """Of two columns' distances from typical values. That keeps it apart from the columns themselves."""

    origins: dict[str, float] = field(default_factory=dict)  # by column; one column is squared

    @property
    def requests(self) -> list[Request]:
        return [(name, Kind.NUMBER) for name in self.origins]

    def values(self, columns: Arrays, learning: bool) -> pa.Array:
        distances = [doubles_of(columns[name, Kind.NUMBER]) - origin for name, origin in self.origins.items()]
        with np.errstate(all="ignore"):  # an infinity is reported later
            return arrays.from_numpy(distances[0] * distances[-1])
