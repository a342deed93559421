"""Measures `--cluster`, and prints the tables of docs/cluster.md. Run it on a quiet Linux machine with two cores.

    python benchmarks/cluster.py .bench/dense-8000000.parquet .bench/clicks-2000000.parquet

Each file needs its NAME-test twin beside it. The first is also the one that the long job trains on.
"""

import json
import math
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
import pyarrow.parquet as pq

from sgdcli.cluster.load import MOST_MIXED
from sgdcli.cluster.workers import SHARD_BYTES

SGD = [sys.executable, "-m", "sgdcli"]
LONG_JOB = 55  # seconds, on one worker
TERABYTE = 1e12
NETWORK = 1.25e8  # bytes a second that each worker is taken to receive: 1 Gbit/s


@dataclass
class Run:
    seconds: float
    first_round_ended: float
    epochs: int
    round_seconds: float
    round_bytes: float
    load_bytes: float

    @property
    def load_seconds(self) -> float:
        return self.first_round_ended - self.round_seconds


def sent() -> int:
    """Every byte between the processes of a local cluster crosses the loopback interface, Dask's own included."""
    return psutil.net_io_counters(pernic=True)["lo"].bytes_sent


def train(folder: Path, path: Path, workers: int, *flags: object) -> Run:
    """Watches the log, to see the time and the traffic at the end of each round."""
    command = [*SGD, "train", path, "-q", "--cluster", "local", "--threads", workers, *flags]
    started, before, log, ends = time.perf_counter(), sent(), folder / "model.log.csv.partial", []
    with subprocess.Popen(list(map(str, command)), cwd=folder) as process:
        while process.poll() is None:
            time.sleep(0.02)
            try:
                rounds = log.read_text().count("\n") - 1
            except FileNotFoundError:
                continue
            ends += [(time.perf_counter() - started, sent() - before)] * (rounds - len(ends))
    seconds = time.perf_counter() - started
    if process.returncode:
        sys.exit(f"sgd failed on {path}")
    (first, first_bytes), (last, last_bytes) = ends[0], ends[-1]
    round_seconds, round_bytes = (last - first) / (len(ends) - 1), (last_bytes - first_bytes) / (len(ends) - 1)
    return Run(seconds, first, len(ends), round_seconds, round_bytes, first_bytes - round_bytes)


def test_loss(folder: Path, path: Path) -> float:
    command = [*SGD, "evaluate", str(path.with_stem(path.stem + "-test")), "--json", "-q"]
    return json.loads(subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout)["loss"]


def tasks(shards: int, rounds: int) -> float:
    return shards * (min(shards, MOST_MIXED) + 6 + rounds * 8 / 7)


def fixed_costs(folder: Path, path: Path) -> tuple[float, float]:
    """The seconds to start, and those that a task costs: from an input so small that it is all overhead."""
    tiny = folder / "tiny.parquet"
    with pq.ParquetFile(path) as file, pq.ParquetWriter(tiny, file.schema_arrow) as writer:
        writer.write_batch(next(file.iter_batches(3200)), row_group_size=100)
    few, many = (train(folder, tiny, 1, "--shards", shards, "--epochs", 3, "--alpha", 1) for shards in (1, 32))
    return few.load_seconds, (many.seconds - few.seconds) / (tasks(32, 3) - tasks(1, 3))


def estimate(path: Path, one: Run, two: Run, workers: int, start: float, per_task: float) -> float:
    """Seconds for a terabyte. Between two workers, half of the rows and of the changes stay where they are."""
    scale = TERABYTE / path.stat().st_size
    work = one.load_seconds - start + one.epochs * one.round_seconds
    traffic = 2 * (two.load_bytes + two.epochs * two.round_bytes)
    scheduling = tasks(math.ceil(TERABYTE / SHARD_BYTES), one.epochs) * per_task
    return start + scale * (work + traffic / NETWORK) / workers + scheduling


def table(*rows: str) -> None:
    print(rows[0], "|" + "---|" * (rows[0].count("|") - 1), *rows[1:], "", sep="\n", flush=True)


def main(folder: Path, paths: list[Path]) -> None:
    quality, costs, estimates, runs = [], [], [], {}
    subprocess.run([*SGD, "train", str(paths[0]), "-q"], cwd=folder, check=True)  # compiles, and fills the file cache
    start, per_task = fixed_costs(folder, paths[0])
    for path in paths:
        started = time.perf_counter()
        subprocess.run([*SGD, "train", str(path), "-q"], cwd=folder, check=True)
        alone_seconds, alone_loss = time.perf_counter() - started, test_loss(folder, path)
        one, two = runs[path] = train(folder, path, 1), train(folder, path, 2)
        loss = test_loss(folder, path)
        quality.append(
            f"| {path.name} | {alone_loss:.5f} | {loss:.5f} | {loss / alone_loss - 1:+.2%}"
            f" | {alone_seconds:.1f} s | {one.seconds:.1f} s | {two.seconds:.1f} s |"
        )
        costs.append(
            f"| {path.name} | {one.load_seconds - start:.1f} s | {two.load_bytes / 1e6:,.0f} MB | {one.epochs}"
            f" | {one.round_seconds:.2f} s | {two.round_seconds:.2f} s | {two.round_bytes / 1e6:,.2f} MB |"
        )
        minutes = [estimate(path, one, two, workers, start, per_task) / 60 for workers in (10, 100)]
        estimates.append(f"| {path.name} | {minutes[0]:,.0f} min | {minutes[1]:,.0f} min |")
    table("| Input | Test loss, one machine | Cluster | Change | One machine | 1 worker | 2 workers |", *quality)
    table(
        "| Input | Load, 1 worker | Sent in the load | Rounds | Round, 1 worker | 2 workers | Sent in a round |", *costs
    )
    print(f"Starting takes {start:.1f} s, and a task costs {per_task * 1000:.1f} ms.\n")
    table("| 1 TB like (an estimate) | 10 workers | 100 workers |", *estimates)

    brief = runs[paths[0]][0]
    epochs = max(round((LONG_JOB - brief.load_seconds) / brief.round_seconds), 2)
    one, two = (train(folder, paths[0], workers, "--epochs", epochs).seconds for workers in (1, 2))
    table(
        "| Long job | 1 worker | 2 workers | Speed-up |",
        f"| {paths[0].name}, `--epochs {epochs}` | {one:.1f} s | {two:.1f} s | {one / two:.2f}x |",
    )


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), [Path(name).resolve() for name in sys.argv[1:]])
