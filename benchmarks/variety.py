"""Times each feature of sgd beside scikit-learn doing the same job, on a small and a large input."""

import argparse
import json
import shlex
import shutil
import statistics
import sys
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

import synthetic
from measure import execute
from tools import Command, script
from workloads import FOLDER, Workload

SMALL_ROWS = 2000
READINGS = Workload(synthetic.readings, 1_000_000, "parquet")
AMOUNTS = replace(READINGS, draw=synthetic.amounts)
VISITS = replace(READINGS, draw=synthetic.visits)
HUNDRED = Workload(synthetic.hundred, 100_000, "parquet")
BROAD = Workload(synthetic.broad, 40_000, "parquet")
API = (
    "import sys, polars, sgdcli; sgdcli.train(polars.read_parquet(sys.argv[1]), epochs=5, alpha=1e-4).save(sys.argv[2])"
)


@dataclass(frozen=True)
class Case:
    name: str
    flags: str = ""
    options: dict = field(default_factory=dict)  # of scikit-learn's estimator
    workload: Workload = READINGS
    job: str = "train"  # in `peers/variety.py`
    fixed: bool = True  # both make 5 epochs at alpha 1e-4; else each has its own defaults
    piped: bool = False
    small_rows: int = SMALL_ROWS


def textbook(name: str, flags: str = "", workload: Workload = READINGS, **options: object) -> Case:
    rate = {} if name == "optimal" else {"eta0": 0.01}
    title = " ".join(filter(None, [name, flags, "" if workload is READINGS else f"on {workload.draw.__name__}"]))
    return Case(title, f"--schedule {name} {flags}", {"learning_rate": name, **rate, **options}, workload)


CASES = [
    Case("default flags", fixed=False),
    Case("default flags, regression", workload=AMOUNTS, fixed=False),
    Case("default flags, categories", workload=VISITS, fixed=False),
    Case("default flags, l1", "--penalty l1", {"penalty": "l1"}, fixed=False),
    Case("default flags, hinge", "--loss hinge", {"loss": "hinge"}, fixed=False),
    *(
        Case(loss, f"--loss {loss}", {"loss": loss})
        for loss in ("log_loss", "hinge", "modified_huber", "squared_hinge", "perceptron")
    ),
    *(
        Case(loss, f"--loss {loss}", {"loss": loss}, AMOUNTS)
        for loss in ("squared_error", "huber", "epsilon_insensitive", "squared_epsilon_insensitive")
    ),
    # scikit-learn has no SGD for these two, so it gets its nearest loss.
    Case("quantile", "--loss quantile", {"loss": "epsilon_insensitive"}, AMOUNTS),
    Case("poisson", "--loss poisson", {}, AMOUNTS),
    *(Case(penalty, f"--penalty {penalty}", {"penalty": penalty}) for penalty in ("l1", "elasticnet")),
    Case("no penalty", "--penalty none --epochs 5", {"penalty": None, "max_iter": 5, "tol": None}, fixed=False),
    *map(textbook, ("constant", "optimal", "invscaling", "adaptive")),
    textbook("optimal", "--loss hinge", loss="hinge"),
    textbook("optimal", "--penalty l1", penalty="l1"),
    textbook("optimal", "--penalty elasticnet", penalty="elasticnet"),
    textbook("optimal", "--average", average=True),
    textbook("invscaling", workload=AMOUNTS),
    textbook("optimal", workload=VISITS),
    textbook("optimal", "--task classify", HUNDRED),
    textbook("optimal", workload=BROAD),
    Case("averaging", "--average", {"average": True}),
    Case("row weights", "--weight weight", workload=replace(READINGS, draw=synthetic.weighted)),
    Case("class weights", "--class-weight balanced", {"class_weight": "balanced"}),
    Case("validation", "--early-stopping", {"early_stopping": True}),
    Case("100 classes", "--task classify", workload=HUNDRED),
    Case("100 classes, softmax", "--loss softmax", workload=HUNDRED),
    Case("100 classes, default flags", "--task classify", workload=replace(HUNDRED, rows=20_000), fixed=False),
    Case("2,000 columns", workload=BROAD),
    Case("2,000 columns, default flags", workload=BROAD, fixed=False),
    Case("2,000 columns, CSV", workload=replace(BROAD, format="csv")),
    Case("crosses", "--cross c0:c1", {"cross": ["c0", "c1"]}, VISITS),
    Case("1,000 Parquet files", workload=replace(READINGS, format="parquet-parts"), small_rows=50_000),
    Case("1,000 CSV files", workload=replace(READINGS, format="csv-parts"), small_rows=50_000),
    Case("one row group", workload=replace(READINGS, rows=3_000_000, one_row_group=True)),
    Case("gzip", workload=replace(READINGS, format="csv.gz")),
    Case("JSON Lines", workload=replace(READINGS, format="jsonl")),
    Case("Arrow IPC", workload=replace(READINGS, format="arrow")),
    Case("stdin", workload=replace(READINGS, format="csv"), piped=True),
    Case("spilling", "--memory 64MB"),
    Case("update", job="update"),
    Case("online", "--online", job="online", fixed=False),
    Case("evaluate", job="evaluate"),
    Case("evaluate, 100 classes", "--task classify", workload=HUNDRED, job="evaluate"),
    Case("predict, 100 classes", "--task classify", workload=HUNDRED, job="predict"),
    Case("predict, 2,000 columns", workload=BROAD, job="predict"),
    Case("explain", job="explain"),
    Case("Python API"),
]


def commands(case: Case, data: Path, sgd: Path, scratch: Path) -> list[Command]:
    """sgd's and scikit-learn's. A job that needs a model gets one first, off the clock."""
    model, flags, options = scratch / "model.sgd", case.flags.split(), case.options
    if case.fixed:
        flags, options = [*flags, "--epochs", "5", "--alpha", "1e-4"], {"max_iter": 5, "tol": None} | options

    def train(rows: str | Path) -> Command:
        return [sgd, "train", rows, "-q", "-o", model, *flags]

    def peer(job: str, rows: str | Path) -> Command:
        return script("variety", job, rows, scratch / "model.pickle", json.dumps(options))

    if case.piped:
        return [
            ["sh", "-c", f'cat "$0" | {shlex.join(map(str, each))}', data] for each in (train("-"), peer("train", "-"))
        ]
    if case.name == "Python API":
        return [[sgd.with_name("python"), "-c", API, data, model], peer("train", data)]
    if case.job in ("train", "online"):
        return [train(data), peer(case.job, data)]
    earlier = case.workload.test_file()
    execute(train(earlier))
    execute(peer("train", earlier))
    ours = {
        "update": ["train", data, "--update", "-o", model],
        "evaluate": ["evaluate", data, "-m", model],
        "predict": ["predict", data, "-m", model, "--proba", "-o", scratch / "out.csv"],
        "explain": ["predict", data, "-m", model, "--explain", "3", "-o", scratch / "out.csv"],
    }
    return [[sgd, *ours[case.job], "-q"], peer(case.job, data)]


def cells(case: Case, sgd: Path, repeats: int) -> list[str]:
    data, runs = case.workload.train_file(), []
    for file in sorted(data.iterdir()) if data.is_dir() else [data]:  # into the page cache
        with file.open("rb") as content, Path("/dev/null").open("wb") as nowhere:
            shutil.copyfileobj(content, nowhere)
    for _ in range(repeats):
        with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
            runs.append([execute(command)[0] for command in commands(case, data, sgd, Path(scratch))])
    ours, theirs = map(statistics.median, zip(*runs, strict=True))
    return [f"{ours:.2f} s", f"{theirs:.2f} s", f"{theirs / ours:.1f}x"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="run only the cases whose name holds one of these")
    parser.add_argument("--sgd", type=Path, default=Path(sys.executable).with_name("sgd"))
    parser.add_argument("--repeats", type=int, default=1)
    args = parser.parse_args()
    FOLDER.mkdir(exist_ok=True)
    cells(Case("to compile", workload=replace(READINGS, rows=SMALL_ROWS)), args.sgd, 1)
    print("| Case | Small: sgd | scikit-learn | Speed-up | Large: sgd | scikit-learn | Speed-up |")
    print("|---|" + "---:|" * 6)
    for case in CASES:
        if not args.words or any(word in case.name for word in args.words):
            small = replace(case, workload=replace(case.workload, rows=case.small_rows))
            row = [case.name, *cells(small, args.sgd, args.repeats), *cells(case, args.sgd, args.repeats)]
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
