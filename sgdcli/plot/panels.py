"""The kinds of panel that a picture is made of. They hold data, and text that is fit to show."""

from dataclasses import dataclass
from typing import Literal

from sgdcli.kernels.arrays import Doubles


@dataclass(frozen=True)
class Series:
    name: str
    x: Doubles
    y: Doubles
    style: Literal["line", "points", "guide"] = "line"


@dataclass(frozen=True)
class Chart:
    title: str
    x_label: str
    y_label: str
    series: list[Series]
    whole_x: bool = False  # x counts something


@dataclass(frozen=True)
class Bars:
    title: str
    measure: str
    names: list[str]
    lengths: list[float]


@dataclass(frozen=True)
class Confusion:
    title: str
    names: list[str]
    counts: list[list[int]]  # [actual][predicted]


Panel = Chart | Bars | Confusion
