"""Times whole processes side by side, and scores what they trained."""

import statistics
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl
from tools import Command, Tool

WARM_BYTES = 4 << 30  # more than any tool uses
STOPWATCH = [sys.executable, "-I", "-S", Path(__file__).with_name("stopwatch.py")]


@dataclass
class Entry:
    """One row of a table: a tool's command, and what was measured."""

    tool: Tool
    command: Command
    runs: list[tuple[float, float]] = field(default_factory=list)
    loss: float | None = None
    failed: bool = False

    @property
    def seconds(self) -> float:
        return statistics.median(seconds for seconds, _ in self.runs)

    @property
    def peak_bytes(self) -> float:
        return statistics.median(peak for _, peak in self.runs)

    def fail(self, error: Exception) -> None:
        self.failed = True
        print(f"{self.tool.name} failed: {error}", file=sys.stderr)


def warm_memory() -> None:
    """A virtual machine may give idle memory back to its host, and the next tool would pay to fetch it again."""
    np.ones(WARM_BYTES // 8)


def execute(command: Command) -> tuple[float, float]:
    """Wall seconds and peak resident bytes."""
    warm_memory()
    done = subprocess.run([*STOPWATCH, *command], stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise ChildProcessError(f"exit {done.returncode} from {' '.join(map(str, command))}\n{done.stderr}")
    seconds, peak = map(float, done.stdout.split())
    return seconds, peak


def race(entries: list[Entry], repeats: int, output: Path | None = None) -> list[Entry]:
    """Runs the entries in turn, `repeats` times over. `output` is deleted before each run.

    sgd first runs once off the clock, which compiles its kernels and puts the input in the page cache for all.
    """
    for entry in [entry for entry in entries if entry.tool.role == "sgd"] + entries * repeats:
        if output:
            output.unlink(missing_ok=True)
        if not entry.failed:
            try:
                entry.runs.append(execute(entry.command))
            except ChildProcessError as error:
                entry.fail(error)
    for entry in entries:
        del entry.runs[:-repeats]
    return entries


def log_loss(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """`probabilities` is (rows, classes); `labels` holds each row's column."""
    if probabilities.shape != (len(labels), labels.max() + 1) or not np.allclose(probabilities.sum(1), 1, atol=1e-3):
        raise ValueError("the output is not one probability distribution per test row")
    return -np.log(probabilities[np.arange(len(labels)), labels].clip(1e-7), dtype=np.float64).mean()


def poisson_loss(means: np.ndarray, counts: np.ndarray) -> float:
    """Half the mean deviance."""
    return (means - counts + counts * np.log(np.maximum(counts, 1) / means)).mean()


def score(entry: Entry, predict: Command, output: Path, labels: np.ndarray, loss: Callable = log_loss) -> None:
    """Sets the entry's loss from the predictions that `predict` writes to `output`."""
    output.unlink(missing_ok=True)
    try:
        execute(predict)
        entry.loss = loss(entry.tool.predictions(output), labels)
    except (OSError, ValueError, pl.exceptions.PolarsError) as error:
        entry.fail(error)
