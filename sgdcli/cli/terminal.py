"""Results to stdout; messages and the progress bar to stderr."""

import gc
import json
import logging
import os
import signal
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import click

from sgdcli.progress import Progress
from sgdcli.system.signals import Stopped
from sgdcli.wording import amount, printable, table, without_nan

COLOURS = {"error": "red", "warning": "yellow"}


def colour() -> bool | None:
    """For click, which then keeps colours only on a terminal."""
    return False if os.environ.get("NO_COLOR") else None


def say(message: str, kind: str | None = None) -> None:
    opening = click.style(f"{kind}: ", fg=COLOURS[kind], bold=True) if kind else ""
    text = "\n".join(printable(line) for line in message.split("\n"))
    with suppress(OSError):  # a closed stderr must not fail a run
        click.echo(opening + text, err=True, color=colour())


class Terminal(Progress, logging.Handler):
    def __init__(self, quiet: bool) -> None:
        super().__init__()
        self.quiet = quiet
        self._bar: Any = None

    def stage(self, name: str, total: int | None, unit: str) -> None:
        if self.quiet or not (sys.stderr and sys.stderr.isatty()):
            return
        if self._bar is None:
            from tqdm import tqdm

            columns = os.get_terminal_size(sys.stderr.fileno()).columns or 80  # some terminals report no size
            self._bar = tqdm(unit_scale=True, leave=False, ncols=columns - 1, nrows=24, delay=0.3, miniters=1)
        # No redraw here: epochs of a small file come faster than a terminal can show them.
        self._bar.set_description_str(name, refresh=False)
        self._bar.total, self._bar.unit = total, unit if unit == "B" else f" {unit}"
        self._bar.n = self._bar.last_print_n = 0

    def advance(self, amount: int) -> None:
        if self._bar is not None:
            self._bar.update(amount)

    def clear(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None

    def emit(self, record: logging.LogRecord) -> None:
        if not self.quiet:
            say(record.getMessage())

    def note(self, lines: Sequence[str]) -> None:
        self.clear()
        if lines and not self.quiet:
            say("\n".join(lines))

    def warn(self, warnings: Iterable[str]) -> None:
        self.clear()
        for warning in warnings:
            say(warning, "warning")

    def result(self, lines: Iterable[str]) -> None:
        self.clear()
        click.echo("\n".join(printable(line) for line in lines))

    def json(self, result: Any) -> None:
        self.clear()
        click.echo(json.dumps(without_nan(result)))


@contextmanager
def reporting(quiet: bool) -> Iterator[Terminal]:
    terminal = Terminal(quiet)
    logging.getLogger("sgdcli").addHandler(terminal)
    gc.set_threshold(100_000)  # loading the libraries makes many objects, and no garbage
    try:
        yield terminal
    except BrokenPipeError:  # click would make this exit code 1
        raise Stopped(signal.SIGPIPE) from None
    finally:
        terminal.clear()
        logging.getLogger("sgdcli").removeHandler(terminal)


def confusion_table(names: Sequence[str], counts: Sequence[Sequence[float]]) -> list[str]:
    rows = ([name, *map(amount, row)] for name, row in zip(names, counts, strict=True))
    return table([["actual \\ predicted", *names], *rows])
