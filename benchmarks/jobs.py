"""What each benchmark compares. A job yields its tables as (title, entries)."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import synthetic
import tools
from measure import Entry, log_loss, poisson_loss, race, score
from tools import Tool
from workloads import TABLES, Workload

Tables = Iterator[tuple[str, list[Entry]]]


@dataclass(frozen=True)
class Bench:
    sgd: Path
    keys: list[str]
    repeats: int
    scale: float
    scratch: Path

    def model(self, tool: Tool) -> Path:
        return self.scratch / f"{''.join(filter(str.isalnum, tool.name))}.model"

    def train(self, workload: Workload, rivals: list[Tool], loss: Callable = log_loss) -> list[Entry]:
        """Times training, then scores each model on the test file."""
        chosen = [tool for tool in rivals if tool.key in self.keys]
        entries = [Entry(tool, tool.train(tool.files(workload)[0], self.model(tool))) for tool in chosen]
        labels, output = workload.test_labels(), self.scratch / "test.csv"
        for entry in race(entries, self.repeats):
            tool = entry.tool
            if tool.predict and not entry.failed:
                score(entry, tool.predict(tool.files(workload)[1], self.model(tool), output), output, labels, loss)
        return entries

    def predict(self, workload: Workload, trained: list[Entry]) -> list[Entry]:
        """Times probabilities for the whole training file, with the first model of each tool."""
        entries, output = {}, self.scratch / "all.csv"
        for entry in trained:
            tool = entry.tool
            if tool.predict:
                command = tool.predict(tool.files(workload)[0], self.model(tool), output)
                entries.setdefault(tool.key, Entry(tool, command, failed=entry.failed))
        return race(list(entries.values()), self.repeats, output)


def train_and_predict(workload: Workload, bench: Bench) -> Tables:
    workload = workload.scaled(bench.scale)
    trained = bench.train(workload, tools.for_tables(bench.sgd, classes=workload.test_labels().max() + 1))
    yield f"train, {workload.rows:,} rows", trained
    yield f"predict, {workload.rows:,} rows", bench.predict(workload, trained)


def curves(bench: Bench) -> Tables:
    workload = Workload(synthetic.bends, 4_000_000, "parquet").scaled(bench.scale)
    trained = bench.train(workload, tools.for_curves(bench.sgd))
    yield f"train, {workload.rows:,} rows", trained
    yield f"predict, {workload.rows:,} rows", bench.predict(workload, trained)


def counts(bench: Bench) -> Tables:
    workload = Workload(synthetic.policies, 5_000_000, "parquet").scaled(bench.scale)
    yield f"train, {workload.rows:,} rows", bench.train(workload, tools.for_counts(bench.sgd), poisson_loss)


def memory(bench: Bench) -> Tables:
    if "sgd" not in bench.keys:
        return
    tool, entries = tools.sgd(bench.sgd, "--memory", "64MB"), []
    for one_row_group, layout in (False, "default row groups"), (True, "one row group"):
        for rows in 800_000, 8_000_000:
            workload = Workload(synthetic.dense, rows, "parquet", one_row_group).scaled(bench.scale)
            named = replace(tool, name=f"sgd, {workload.rows:,} rows, {layout}")
            entries.append(Entry(named, tool.train(workload.train_file(), bench.model(tool))))
    yield "train with --memory 64MB", race(entries, bench.repeats)


def tune(bench: Bench) -> Tables:
    workload = Workload(synthetic.dense, 1_000_000, "parquet").scaled(bench.scale)
    yield f"{workload.rows:,} rows", bench.train(workload, tools.for_tuning(bench.sgd))


def sparse(workload: Workload, reader: str, bench: Bench) -> Tables:
    workload = workload.scaled(bench.scale)
    rivals = [tools.sgd(bench.sgd), tools.estimator("sklearn", f"{reader} + SGDClassifier", "sparse")]
    yield f"train, {workload.rows:,} rows", bench.train(workload, rivals)


JOBS = {name: partial(train_and_predict, workload) for name, workload in TABLES.items()} | {
    "curves": curves,
    "counts": counts,
    "memory": memory,
    "tune": tune,
    "text": partial(sparse, Workload(synthetic.text, 500_000, "csv"), "HashingVectorizer"),
    "libsvm": partial(sparse, Workload(synthetic.sparse, 500_000, "libsvm"), "load_svmlight_file"),
}
