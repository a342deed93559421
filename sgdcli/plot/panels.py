"""The kinds of panel that a picture is made of. They hold data, and text that is fit to show."""

from dataclasses import dataclass, field
from typing import Literal

from sgdcli.kernels.arrays import Doubles, Doubles2


@dataclass(frozen=True)
class Series:
    name: str
    x: Doubles
    y: Doubles
    style: Literal["line", "points", "guide", "marked"] = "line"  # marked is a line through a few points


@dataclass(frozen=True)
class Chart:
    title: str
    x_label: str
    y_label: str
    series: list[Series]
    x_holds: Literal["amounts", "counts", "days", "shares"] = "amounts"  # days are since 1970
    y_holds: Literal["amounts", "shares"] = "amounts"
    histogram: tuple[Doubles, Doubles] | None = None  # of x in the training rows: the bins' edges, and their shares
    band: tuple[Series, Series] | None = None  # an area's lower and upper edges


@dataclass(frozen=True)
class Bars:
    title: str
    measure: str
    names: list[str]
    lengths: list[float]
    unsigned: frozenset[int] = frozenset()  # the bars that have a size but no direction


@dataclass(frozen=True)
class Heat:
    title: str
    measure: str
    x_label: str
    y_label: str
    x_names: list[str]
    y_names: list[str]
    values: Doubles2  # [y, x]; NaN where training had no rows
    y_rises: bool = False  # its rows are values of a number, which is drawn from the bottom up


@dataclass(frozen=True)
class Confusion:
    title: str
    names: list[str]
    counts: list[list[float]]  # [actual][predicted]


Panel = Chart | Bars | Heat | Confusion


@dataclass(frozen=True)
class Picture:
    panels: list[Panel]
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
