"""Panels as a figure, a PNG or SVG file, or a part of a web page. This module needs the `plot` extra."""

import io
import math
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import FuncFormatter, MaxNLocator, StrMethodFormatter

from sgdcli.plot.panels import Bars, Chart, Confusion, Heat, Panel
from sgdcli.system import atomic
from sgdcli.wording import amount

UP, DOWN, NEITHER = "#2166ac", "#d6604d", "#8c96a3"
STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a name may hold dollar signs
    "text.usetex": False,
    "svg.fonttype": "none",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.prop_cycle": cycler(color=[UP, DOWN, "#1b9e77", "#7b4fa3", "#e6ab02", "#66513a"]),
    "axes.formatter.useoffset": False,
    "grid.alpha": 0.3,
    "legend.fontsize": "small",
}
MOST_ABREAST = 3
MOST_NAMED = 12  # rows or columns of a heat map


@contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        warnings.filterwarnings("ignore", "constrained_layout not applied")
        yield


def figure_of(panels: Sequence[Panel], size: tuple[float, float] | None = None, titled: bool = True) -> Figure:
    """`size` is in inches."""
    abreast = 2 if len(panels) == 4 else min(len(panels), MOST_ABREAST)
    rows = math.ceil(len(panels) / abreast)
    if len(panels) == 1 and isinstance(panels[0], Bars):
        size = size or (8.0, min(1.3 + 0.25 * len(panels[0].names), 200))
    with _styled():
        figure = Figure(size or (2.5 + 4 * abreast, 1 + 3.4 * rows), dpi=110, layout="constrained")
        for place, panel in enumerate(panels, 1):
            axes = figure.add_subplot(rows, abreast, place)
            axes.set_title(panel.title if titled else "")
            match panel:
                case Chart():
                    _chart(axes, panel)
                case Bars():
                    _bars(axes, panel)
                case Heat():
                    _heat(axes, panel)
                case Confusion():
                    _confusion(axes, panel)
    return figure


def save(panels: Sequence[Panel], path: Path) -> None:
    with _styled(), atomic.replacing(path) as file:
        figure_of(panels).savefig(file, format=path.suffix[1:].lower())


def svg(panel: Panel, width: float) -> str:
    """An element with no title, narrow enough for a phone. Matplotlib escapes its text."""
    height = 0.75 + 0.24 * len(panel.names) if isinstance(panel, Bars) else 0.72 * width
    out, no_metadata = io.StringIO(), dict.fromkeys(("Creator", "Date", "Format", "Type"))
    with _styled(), matplotlib.rc_context({"svg.hashsalt": panel.title, "font.size": 9.5}):
        figure_of([panel], (width, height), titled=False).savefig(out, format="svg", metadata=no_metadata)
    head, body = out.getvalue().partition("<svg")[2].split(">", 1)
    return "<svg" + re.sub(r' xmlns\S*="\S*"', "", head) + ' role="img">' + body


def _chart(axes: Axes, chart: Chart) -> None:
    drawn: list[tuple[Any, str]] = []
    for series in chart.series:
        many = len(series.x) > 100
        styles: dict[str, dict[str, Any]] = {
            "guide": {"linestyle": "--", "color": "grey", "linewidth": 1},
            "points": {"linestyle": "", "marker": "o", "ms": 4 if many else 7, "alpha": 0.4 if many else 1, "mew": 0},
            "marked": {"marker": "o", "ms": 5, "linewidth": 1.5},
            "line": {"linewidth": 2},
        }
        drawn.append((axes.plot(series.x, series.y, **styles[series.style])[0], series.name))
    if chart.band:
        low, high = chart.band
        drawn.append((axes.fill_between(low.x, low.y, high.y, color=UP, alpha=0.15, linewidth=0), low.name))
    if chart.histogram:  # along the bottom quarter, on a scale of its own
        edges, shares = chart.histogram
        heights = shares / shares.max() / 4
        axes.stairs(heights, edges, fill=True, color=NEITHER, alpha=0.3, transform=axes.get_xaxis_transform())
    if drawn := [each for each in drawn if each[1]]:
        # Named one by one: a legend would leave out a name that starts with an underscore.
        legend = axes.legend([artist for artist, _ in drawn], ["-"] * len(drawn))
        for text, (_, name) in zip(legend.get_texts(), drawn, strict=True):
            text.set_text(name)
    axes.set(xlabel=chart.x_label, ylabel=chart.y_label)
    axes.grid()
    for axis, holds in ((axes.xaxis, chart.x_holds), (axes.yaxis, chart.y_holds)):
        _mark(axis, holds)


def _mark(axis: Any, holds: str) -> None:
    if holds == "days":
        axis.set_major_locator(locator := AutoDateLocator(minticks=3, maxticks=6))
        axis.set_major_formatter(ConciseDateFormatter(locator))
        return
    largest = np.abs(axis.get_view_interval()).max()
    bins = 4 if largest >= 1e5 and axis.axis_name == "x" else 6
    axis.set_major_locator(MaxNLocator(bins, steps=[1, 2, 5, 10], integer=holds == "counts", min_n_ticks=1))
    if holds == "shares":
        axis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:.6g}%"))
    elif 1e4 <= largest < 1e10:  # so that a year has no comma
        axis.set_major_formatter(StrMethodFormatter("{x:,.12g}"))


def _bars(axes: Axes, bars: Bars) -> None:
    places = range(len(bars.names))
    colours = [NEITHER if at in bars.unsigned else UP if bars.lengths[at] > 0 else DOWN for at in places]
    axes.barh(places, bars.lengths, color=colours, height=0.7)
    axes.set_yticks(places, bars.names)
    axes.set(ylim=(len(places) - 0.4, -0.6))
    axes.set_xlabel(bars.measure, loc="right" if max(map(len, bars.names)) > 14 else "center")
    axes.axvline(0, color="black", linewidth=0.8)
    axes.grid(axis="x")
    _mark(axes.xaxis, "amounts")


def _heat(axes: Axes, heat: Heat) -> None:
    limit = np.nanmax(np.abs(heat.values)) or 1.0
    colours = matplotlib.colormaps["RdBu"].with_extremes(bad="#e4e4e4")
    edges = (np.arange(count + 1) - 0.5 for count in heat.values.shape[::-1])
    cells = axes.pcolormesh(*edges, heat.values, cmap=colours, vmin=-limit, vmax=limit, edgecolor="face", lw=0.3)
    bar = axes.figure.colorbar(cells, label=heat.measure)
    bar.solids.set_rasterized(False)  # type: ignore[union-attr]
    bar.ax.set_ylim(min(np.nanmin(heat.values), -limit / 10), max(np.nanmax(heat.values), limit / 10))
    for axis, names in ((axes.xaxis, heat.x_names), (axes.yaxis, heat.y_names)):
        step = 1 if len(names) <= MOST_NAMED else math.ceil(1.5 * len(names) / MOST_NAMED)
        axis.set_ticks(range(0, len(names), step), names[::step])
    _slant(axes)
    axes.yaxis.set_inverted(not heat.y_rises)
    axes.set(xlabel=heat.x_label, ylabel=heat.y_label)


def _confusion(axes: Axes, confusion: Confusion) -> None:
    counts, places = np.array(confusion.counts), range(len(confusion.names))
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)  # so that a rare class shows too
    axes.pcolormesh(*[np.arange(len(places) + 1) - 0.5] * 2, shares, cmap="Blues", vmin=0, vmax=1)
    axes.invert_yaxis()
    points = 68 * min(axes.figure.bbox.width / axes.figure.dpi, 5)  # of type that would fill the width
    size = min(12, points / len(places) / max(len(amount(count)) for count in counts.flat))
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, amount(count), ha="center", va="center", color=colour, size=size)
    axes.set_xticks(places, confusion.names)
    axes.set_yticks(places, confusion.names)
    _slant(axes)
    axes.set(xlabel="predicted", ylabel="actual")


def _slant(axes: Axes) -> None:
    """The names below it, if they would run into each other."""
    labels = axes.get_xticklabels()
    if len(labels) * max(len(label.get_text()) for label in labels) > 30:
        for label in labels:
            label.set(rotation=40, ha="right", rotation_mode="anchor")
