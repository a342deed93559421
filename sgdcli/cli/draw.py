"""Panels as text for a terminal. They can be read without their colours too."""

import itertools
import math

import click
import numpy as np
import plotext

from sgdcli.cli.terminal import confusion_table, figure, table, width_of
from sgdcli.kernels.arrays import Doubles
from sgdcli.plot.panels import Bars, Chart, Panel

COLOURS = ("blue", "red", "green", "magenta", "cyan", "orange")
MARKS = ("x", "o", "+", "*", "#")  # for the lines after the first


def drawn(panel: Panel, width: int, height: int) -> str:
    if isinstance(panel, Chart):
        lines = _chart(panel, width, height)
    elif isinstance(panel, Bars):
        lines = _bars(panel, width)
    else:
        lines = confusion_table(panel.names, panel.counts)
    return "\n".join([click.style(panel.title, bold=True), *lines])


def _chart(chart: Chart, width: int, height: int) -> list[str]:
    plotext.clear_figure()
    plotext.theme("clear")
    plotext.limit_size(False, False)
    plotext.plot_size(width, height)
    colours, marks, legend = itertools.cycle(COLOURS), itertools.cycle(["braille", *MARKS]), []
    for series in chart.series:
        colour = "gray" if series.style == "guide" else next(colours)
        mark = {"guide": "·", "points": "•"}.get(series.style) or next(marks)
        draw = plotext.scatter if series.style == "points" else plotext.plot
        draw(series.x.tolist(), series.y.tolist(), marker=mark, color=colour)
        legend.append(f"{plotext.colorize('⠒⠒' if mark == 'braille' else 2 * mark, colour)} {series.name}")
    plotext.xticks(*_ticks(np.concatenate([each.x for each in chart.series]), width // 10, chart.whole_x))
    plotext.yticks(*_ticks(np.concatenate([each.y for each in chart.series]), max(height // 3, 5)))
    # The legend and the names go outside: plotext would draw them over the data, or drop those that are long.
    body = plotext.build().splitlines()
    return [
        chart.y_label,
        *body,
        chart.x_label.center(width).rstrip(),
        *(legend if len(legend) > 3 else ["   ".join(legend)]),
    ]


def _ticks(values: Doubles, most: int, whole: bool = False) -> tuple[list[float], list[str]]:
    """Round numbers. plotext's own split the range evenly, so it would show an epoch 3.25."""
    low, high = float(values.min()), float(values.max())
    if high - low <= 1e-12 * abs(high):
        return [low], [figure(low)]
    least = max((high - low) / most, whole)
    step = next(step for each in (1, 2, 5, 10) if (step := each * 10.0 ** math.floor(math.log10(least))) >= least)
    ticks = [count * step for count in range(math.ceil(low / step), math.floor(high / step) + 1)]
    return ticks, [f"{tick:,.12g}" for tick in ticks]


def _bars(bars: Bars, width: int) -> list[str]:
    """plotext's own bars spill into each other's lines."""
    labels = table([(name, figure(length)) for name, length in zip(bars.names, bars.lengths, strict=True)])
    low, high = min(0, *bars.lengths), max(0, *bars.lengths)
    scale = max(width - width_of(labels[0]) - 3, 10) / (high - low)
    lines = [bars.measure, ""]
    for label, length in zip(labels, bars.lengths, strict=True):
        cells = round(abs(length) * scale)
        left, right = (0, cells) if length > 0 else (cells, 0)
        space = " " * (round(-low * scale) - left)
        lines.append(f"{label} {space}{click.style('▇' * left, 'red')}│{click.style('▇' * right, 'blue')}")
    return lines
