"""Measures `--cluster`, and prints the tables of docs/cluster.md. Run it on a quiet Linux machine with two cores.

python benchmarks/cluster.py [--scale 0.05]
"""

import argparse
import json
import math
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil
import pyarrow.parquet as pq
import synthetic
from measure import warm_memory
from workloads import FOLDER, Workload

from sgdcli.cluster.workers import piles_for

SGD = [sys.executable, "-m", "sgdcli"]
INPUTS = {"dense": synthetic.dense, "clicks": synthetic.clicks}
ROWS = 8_000_000
TERABYTE = 10**12
NETWORK = 1.25e8  # bytes a second that each machine is taken to receive: 1 Gbit/s
FULLER = 2  # how many more features a shard of a terabyte is taken to have than a measured one


class Run(NamedTuple):
    seconds: float
    command_cpu: float  # seconds, with the scheduler's
    workers_cpu: float
    sent: int
    loss: float


def counters() -> tuple[float, float, int]:
    """The time, our children's processor time, and the bytes that have crossed the loopback interface."""
    usage, sent = resource.getrusage(resource.RUSAGE_CHILDREN), psutil.net_io_counters(pernic=True)["lo"].bytes_sent
    return time.perf_counter(), usage.ru_utime + usage.ru_stime, sent


def train(folder: Path, path: Path, test: Path, workers: int = 0) -> Run:
    """With no workers, on one machine."""
    flags = ["--cluster", "local", "--threads", str(workers)] if workers else []
    warm_memory()
    before = counters()
    with psutil.Popen([*SGD, "train", str(path), "-q", *flags], cwd=folder) as process:
        while process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.02)
        own = sum(process.cpu_times()[:2])
        if process.wait():
            sys.exit(f"sgd failed on {path}")
    seconds, cpu, sent = (after - first for after, first in zip(counters(), before, strict=True))
    report = subprocess.run([*SGD, "evaluate", str(test), "--json", "-q"], cwd=folder, check=True, capture_output=True)
    return Run(seconds, own, cpu - own, int(sent), json.loads(report.stdout)["loss"])


def estimate(size: int, run: Run, fair: Run, workers: int) -> float:
    """Seconds for a terabyte, from runs with two workers on `size` bytes.

    The workers' time grows with the bytes, and is shared out in whole shards. The command's time and traffic grow with
    the shards, and are not shared. Rows that are mixed cross the network; between two workers, only half of them did.
    """
    scale, shards = TERABYTE / size, piles_for(TERABYTE)
    work = scale * (run.workers_cpu + 2 * max(run.sent - fair.sent, 0) / NETWORK)
    each_shard = FULLER * (fair.command_cpu + fair.sent / NETWORK) / piles_for(size)
    return work * math.ceil(shards / workers) / shards + each_shard * shards


def table(*rows: str) -> None:
    print(rows[0], "|" + "---|" * (rows[0].count("|") - 1), *rows[1:], "", sep="\n", flush=True)


def main(folder: Path, scale: float) -> None:
    FOLDER.mkdir(exist_ok=True)
    times, costs, estimates = [], [], []
    for name, draw in INPUTS.items():
        path, test = Workload(draw, ROWS, "parquet").scaled(scale).files()
        pq.write_table(pq.read_table(path).sort_by("label"), by_class := folder / "sorted.parquet")
        train(folder, test, test)  # compiles
        runs: list[Run] = []
        for label, file in [(name, path), (f"{name}, sorted by class", by_class)]:
            alone, one, two = (train(folder, file, test, workers) for workers in (0, 1, 2))
            runs.append(two)
            size = path.stat().st_size
            times.append(
                f"| {label} | {alone.loss:.5f} | {two.loss / alone.loss - 1:+.2%} | {alone.seconds:.1f} s"
                f" | {one.seconds:.1f} s | {two.seconds:.1f} s | {two.seconds / alone.seconds:.2f}x |"
            )
            costs.append(
                f"| {label} | {size / 1e6:,.0f} MB | {piles_for(size)} | {two.sent / 1e6:,.0f} MB"
                f" | {two.workers_cpu:.1f} s | {two.command_cpu:.1f} s |"
            )
            seconds = [TERABYTE / size * alone.seconds, *(estimate(size, two, runs[0], each) for each in (10, 100))]
            estimates.append(f"| {label} | " + " | ".join(f"{each / 60:,.0f} min" for each in seconds) + " |")
    table(
        "| Input | Test loss, one machine | Cluster | One machine | 1 worker | 2 workers | Over one machine |", *times
    )
    table("| Input | Size | Shards | Sent | Workers' CPU | Command's CPU |", *costs)
    table("| 1 TB like (an estimate) | One 2-core machine | 10 workers | 100 workers |", *estimates)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="a share of the rows")
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), parser.parse_args().scale)
