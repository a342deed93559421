"""Panels as a PNG or SVG file. This module needs the `plot` extra."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from sgdcli.plot.panels import Bars, Chart, Confusion, Panel
from sgdcli.system import atomic


def save(panels: Sequence[Panel], path: Path) -> None:
    style = matplotlib.rc_context(
        {
            "text.parse_math": False,  # a name may hold dollar signs
            "text.usetex": False,
            "svg.fonttype": "none",
            "axes.spines.top": False,
            "axes.spines.right": False,
            "axes.axisbelow": True,
            "grid.alpha": 0.3,
            "legend.fontsize": "small",
        }
    )
    with style, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        first = panels[0]
        size = (
            (8.0, min(1.3 + 0.25 * len(first.names), 200)) if isinstance(first, Bars) else (2.5 + 4 * len(panels), 4.4)
        )
        figure = Figure(size, dpi=110, layout="constrained")
        for axes, panel in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
            axes.set_title(panel.title)
            if isinstance(panel, Chart):
                _chart(axes, panel)
            elif isinstance(panel, Bars):
                _bars(axes, panel)
            else:
                _confusion(axes, panel)
        with atomic.replacing(path) as file:
            figure.savefig(file, format=path.suffix[1:].lower())


def _chart(axes: Axes, chart: Chart) -> None:
    lines = []
    for series in chart.series:
        if series.style == "guide":
            lines += axes.plot(series.x, series.y, "--", color="grey", linewidth=1)
        elif series.style == "points":
            many = len(series.x) > 100
            lines += axes.plot(series.x, series.y, "o", markersize=4 if many else 6, alpha=0.4 if many else 1, mew=0)
        else:
            lines += axes.plot(series.x, series.y, linewidth=2)
    # Set one by one: a legend would leave out a name that starts with an underscore.
    for text, series in zip(axes.legend(lines, ["-"] * len(lines)).get_texts(), chart.series, strict=True):
        text.set_text(series.name)
    axes.set(xlabel=chart.x_label, ylabel=chart.y_label)
    axes.grid()
    if chart.whole_x:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))


def _bars(axes: Axes, bars: Bars) -> None:
    places = range(len(bars.names))
    axes.barh(places, bars.lengths, color=["C0" if length > 0 else "C1" for length in bars.lengths])
    axes.set_yticks(places, bars.names)
    axes.set(xlabel=bars.measure, ylim=(len(places) - 0.4, -0.6))
    axes.axvline(0, color="black", linewidth=0.8)
    axes.grid(axis="x")


def _confusion(axes: Axes, confusion: Confusion) -> None:
    counts, places = np.array(confusion.counts), range(len(confusion.names))
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)  # so that a rare class shows too
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    size = min(12, 360 / len(places) / len(f"{counts.max():,}"))
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, f"{count:,}", ha="center", va="center", color=colour, size=size)
    axes.set_xticks(places, confusion.names)
    axes.set_yticks(places, confusion.names)
    if len(places) * max(map(len, confusion.names)) > 40:
        axes.set_xticks(places, confusion.names, rotation=35, ha="right")
    axes.set(xlabel="predicted", ylabel="actual")
