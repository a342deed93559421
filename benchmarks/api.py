"""Times `model.predict` on a table in memory, beside a scikit-learn pipeline: python benchmarks/api.py"""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import SGDClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import sgdcli

ROWS, TRAINING_ROWS = 1_000_000, 20_000


def numbers(random: np.random.Generator) -> tuple[pd.DataFrame, Pipeline]:
    table = pd.DataFrame({f"x{j}": random.normal(size=ROWS) for j in range(20)})
    return table, make_pipeline(StandardScaler(), SGDClassifier("log_loss"))


def mixed(random: np.random.Generator) -> tuple[pd.DataFrame, Pipeline]:
    gapped = {f"x{j}": np.where(random.random(ROWS) < 0.05, np.nan, random.normal(size=ROWS)) for j in range(10)}
    categories = {f"c{size}": random.choice([f"v{k}" for k in range(size)], ROWS) for size in (5, 50, 1000)}
    columns = ColumnTransformer(
        [
            ("numbers", make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()), list(gapped)),
            ("categories", OneHotEncoder(handle_unknown="ignore"), list(categories)),
        ]
    )
    return pd.DataFrame(gapped | categories), make_pipeline(columns, SGDClassifier("log_loss"))


def timed(call: Callable[[], object], repeats: int) -> str:
    """The median wall time and CPU time."""
    call()
    times = []
    for _ in range(repeats):
        wall, cpu = time.perf_counter(), time.process_time()
        call()
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
    return "{:,.2f} ({:,.2f})".format(*1000 * np.median(times, axis=0))


def main() -> None:
    print("Milliseconds of wall time (and of CPU time).\n")
    print("| Columns | Rows | scikit-learn, pandas | sgd, pandas | sgd, Arrow |\n| --- | ---: | ---: | ---: | ---: |")
    for make in (numbers, mixed):
        random = np.random.default_rng(0)
        table, pipeline = make(random)
        first = table[:TRAINING_ROWS]
        labels = (first["x0"].fillna(0) + random.normal(size=TRAINING_ROWS) > 0).astype(int)
        pipeline.fit(first, labels)
        model = sgdcli.train(first.assign(label=labels))
        for rows, repeats in ((table[:1].copy(), 300), (table, 3)):
            calls = [(pipeline.predict, rows), (model.predict, rows), (model.predict, pa.table(rows))]
            cells = [timed(partial(*call), repeats) for call in calls]
            print(f"| {make.__name__} | {len(rows):,} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
