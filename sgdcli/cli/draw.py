"""Panels as text for a terminal. They can be read without their colours too."""

import itertools
import math

import click
import numpy as np
import plotext

from sgdcli.cli.terminal import confusion_table
from sgdcli.kernels.arrays import Doubles
from sgdcli.plot.panels import Bars, Chart, Heat, Panel, Series
from sgdcli.wording import figure, table, width_of

COLOURS = ("blue", "red", "green", "magenta", "cyan", "orange")
MARKS = ("x", "o", "+", "*", "#")  # for the lines after the first
RISING = " ▁▂▃▄▅▆▇█"
STRENGTHS = ("---", "--", "-", "·", "+", "++", "+++")


def drawn(panel: Panel, width: int, height: int) -> str:
    if isinstance(panel, Chart):
        lines = _chart(panel, width, height)
    elif isinstance(panel, Bars):
        lines = _bars(panel, width)
    elif isinstance(panel, Heat):
        lines = _heat(panel, width)
    else:
        lines = confusion_table(panel.names, panel.counts)
    return "\n".join([click.style(panel.title, bold=True), *lines])


def _chart(chart: Chart, width: int, height: int) -> list[str]:
    plotext.clear_figure()
    plotext.theme("clear")
    plotext.limit_size(False, False)
    plotext.plot_size(width, height)
    colours, marks, legend = itertools.cycle(COLOURS), itertools.cycle(["braille", *MARKS]), []
    every = [*chart.series, *(Series(each.name, each.x, each.y, "guide") for each in chart.band or ())]
    for place, series in enumerate(every):
        colour = "gray" if series.style == "guide" else next(colours)
        mark = {"guide": "·", "points": "•"}.get(series.style) or next(marks)
        mark = mark if place < len(chart.series) else "-"
        draw = plotext.scatter if series.style == "points" else plotext.plot
        draw(series.x.tolist(), series.y.tolist(), marker=mark, color=colour)
        entry = f"{plotext.colorize('⠒⠒' if mark == 'braille' else 2 * mark, colour)} {series.name}"
        legend += [entry] * bool(series.name and entry not in legend)
    x, y = np.concatenate([each.x for each in every]), np.concatenate([each.y for each in every])
    plotext.xticks(*_ticks(x, width // (16 if chart.x_holds == "days" else 10), chart.x_holds))
    plotext.yticks(*_ticks(y, max(height // 3, 5), chart.y_holds))
    # The legend and the names go outside: plotext would draw them over the data, or drop those that are long.
    body = plotext.build().splitlines()
    if chart.histogram:
        left = click.unstyle(body[0]).find("┌") + 1
        body.append("rows".ljust(left)[:left] + _density(*chart.histogram, np.linspace(x.min(), x.max(), width - left)))
    return [
        chart.y_label,
        *body,
        chart.x_label.center(width).rstrip(),
        *(legend if len(legend) > 3 or not legend else ["   ".join(legend)]),
    ]


def _density(edges: Doubles, shares: Doubles, cuts: Doubles) -> str:
    """One character for the rows between each pair of cuts."""
    own = np.diff(np.interp(cuts, edges, np.append(0, np.cumsum(shares))))
    return "".join(RISING[math.ceil(min(8 * each / (own.max() or 1), 8))] for each in own)


def _ticks(values: Doubles, most: int, holds: str) -> tuple[list[float], list[str]]:
    """Round numbers. plotext's own split the range evenly, so it would show an epoch 3.25."""
    low, high = float(values.min()), float(values.max())
    if high - low <= 1e-12 * abs(high):
        return [low], [figure(low)]
    least = max((high - low) / most, holds in ("counts", "days"))
    step = next(step for each in (1, 2, 5, 10) if (step := each * 10.0 ** math.floor(math.log10(least))) >= least)
    ticks = [count * step for count in range(math.ceil(low / step), math.floor(high / step) + 1)]
    if holds == "days":
        return ticks, [str(np.datetime64(round(tick), "D")) for tick in ticks]
    commas = "," * (max(-low, high) >= 10_000)  # so a year has none
    return ticks, [f"{100 * tick:.10g}%" if holds == "shares" else f"{tick:{commas}.12g}" for tick in ticks]


def _bars(bars: Bars, width: int) -> list[str]:
    """plotext's own bars spill into each other's lines."""
    labels = table([(name, figure(length)) for name, length in zip(bars.names, bars.lengths, strict=True)])
    low, high = min(0, *bars.lengths), max(0, *bars.lengths)
    scale = max(width - width_of(labels[0]) - 3, 10) / (high - low or 1)
    lines = [bars.measure, ""]
    for label, length in zip(labels, bars.lengths, strict=True):
        cells = round(abs(length) * scale)
        left, right = (0, cells) if length > 0 else (cells, 0)
        space = " " * (round(-low * scale) - left)
        lines.append(f"{label} {space}{click.style('▇' * left, 'red')}│{click.style('▇' * right, 'blue')}")
    return lines


def _heat(heat: Heat, width: int) -> list[str]:
    """As many of its columns as fit, with signs for colours."""
    limit, left = float(np.nanmax(np.abs(heat.values))), max(map(width_of, heat.y_names))
    room = max((width - left) // (max(3, *map(width_of, heat.x_names)) + 2), 2)
    step = math.ceil(len(heat.x_names) / room)
    rows = [
        [name, *("" if np.isnan(each) else STRENGTHS[3 + round(3 * each / (limit or 1))] for each in values[::step])]
        for name, values in zip(heat.y_names, heat.values, strict=True)
    ]
    key = f"{heat.y_label} down, {heat.x_label} across. {heat.measure}: +++ is {figure(limit)}"
    return [key, "", *table([["", *heat.x_names[::step]], *rows])]
