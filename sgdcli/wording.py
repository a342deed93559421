"""Users' text and counts, as messages show them."""

import math
import unicodedata
from collections.abc import Sequence
from typing import Any


def quoted(value: object, limit: int = 60) -> str:
    """A user's text, safe to show on a terminal: quoted, escaped and cut short."""
    text = str(value)
    return repr(text if len(text) <= limit else text[:limit] + "...")


def listing(values: list[str] | tuple[str, ...], limit: int = 8) -> str:
    shown = ", ".join(quoted(value) for value in values[:limit])
    return shown if len(values) <= limit else f"{shown} and {len(values) - limit:,} more"


def printable(text: str) -> str:
    """Control characters are spelled out, so that a terminal does not obey them."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def amount(count: float) -> str:
    """A count of rows, which weights can make fractional."""
    return f"{count:,.0f}" if count >= 100 or count % 1 == 0 else f"{count:.3g}"


def shortened(name: str, width: int = 48) -> str:
    """A name that is fit to show. It loses its middle, for a category's value is at its end."""
    name = printable(name)
    return name if len(name) <= width else f"{name[: width // 2 - 1]}…{name[-(width // 2) :]}"


def figure(value: float | None) -> str:
    if value is None or math.isnan(value):
        return "-"
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"


def without_nan(value: Any) -> Any:
    """For JSON, which has none."""
    if isinstance(value, dict):
        return {key: without_nan(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [without_nan(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def width_of(text: str) -> int:
    """On a terminal, where Chinese takes two places and a combining accent none."""
    return sum(1 + (unicodedata.east_asian_width(each) in "WF") - bool(unicodedata.combining(each)) for each in text)


def table(rows: Sequence[Sequence[object]], left: int = 1) -> list[str]:
    """Aligned lines: the first `left` columns to the left, the others to the right."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(width_of, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join(
            (cell.ljust if place < left else cell.rjust)(width + len(cell) - width_of(cell))
            for place, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in cells
    ]
