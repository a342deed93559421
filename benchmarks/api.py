"""Times the Python API on rows in memory, beside scikit-learn."""

import argparse
import time
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse
from sklearn import datasets, linear_model
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import SGDClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import sgdcli
import sgdcli.sklearn

ROWS, TRAINING_ROWS = 1_000_000, 20_000
LIBRARIES = linear_model, sgdcli.sklearn


def numbers(random: np.random.Generator, rows: int) -> tuple[pd.DataFrame, Pipeline]:
    table = pd.DataFrame({f"x{j}": random.normal(size=rows) for j in range(20)})
    return table, make_pipeline(StandardScaler(), SGDClassifier("log_loss"))


def mixed(random: np.random.Generator, rows: int) -> tuple[pd.DataFrame, Pipeline]:
    gapped = {f"x{j}": np.where(random.random(rows) < 0.05, np.nan, random.normal(size=rows)) for j in range(10)}
    categories = {f"c{size}": random.choice([f"v{k}" for k in range(size)], rows) for size in (5, 50, 1000)}
    columns = ColumnTransformer(
        [
            ("numbers", make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()), list(gapped)),
            ("categories", OneHotEncoder(handle_unknown="ignore"), list(categories)),
        ]
    )
    return pd.DataFrame(gapped | categories), make_pipeline(columns, SGDClassifier("log_loss"))


def timed(calls: list[Callable[[], object]], repeats: int) -> np.ndarray:
    """[call, wall and CPU]: median milliseconds. The calls take turns, after one run each off the clock."""
    times = np.zeros((1 + repeats, len(calls), 2))
    for turn in times:
        for own, call in zip(turn, calls, strict=True):
            wall, cpu = time.perf_counter(), time.process_time()
            call()
            own[:] = time.perf_counter() - wall, time.process_time() - cpu
    return 1000 * np.median(times[1:], axis=0)


def heading(*names: str) -> None:
    print(f"\n| {' | '.join(names)} |\n| --- |{' ---: |' * (len(names) - 1)}")


def line(names: list[str], times: np.ndarray, *more: str) -> None:
    print(f"| {' | '.join([*names, *(f'{wall:,.1f} ({cpu:,.1f})' for wall, cpu in times), *more])} |", flush=True)


def predict(most_rows: int) -> None:
    heading("Columns", "Rows", "scikit-learn, pandas", "sgd, pandas", "sgd, Arrow")
    for make in (numbers, mixed):
        random = np.random.default_rng(0)
        table, pipeline = make(random, most_rows)
        first = table[:TRAINING_ROWS]
        labels = (first["x0"].fillna(0) + random.normal(size=len(first)) > 0).astype(int)
        pipeline.fit(first, labels)
        model = sgdcli.train(first.assign(label=labels))
        for rows, repeats in ((table[:1].copy(), 300), (table, 3)):
            calls = [
                partial(pipeline.predict, rows),
                *(partial(model.predict, each) for each in (rows, pa.table(rows))),
            ]
            line([make.__name__, f"{len(rows):,}"], timed(calls, repeats))


def fit(rows: int) -> None:
    """Five epochs of logistic regression. Each library has its default rate."""
    heading("Matrix", "scikit-learn", "sgd", "Speed-up", "Training log loss")
    random = np.random.default_rng(0)
    matrices = {
        "50 columns, dense": lambda: random.normal(size=(rows, 50)),
        "50 columns, a fifth filled": lambda: sparse.random(rows, 50, 0.2, "csr", rng=random),
        "50 entries in 100,000 columns": lambda: sparse.random(rows, 100_000, 50 / 100_000, "csr", rng=random),
    }
    for name, make in matrices.items():
        x = make()
        y = x @ random.normal(0, 0.5, x.shape[1]) > random.logistic(size=rows)
        estimators = [library.SGDClassifier("log_loss", max_iter=5, tol=None) for library in LIBRARIES]
        times = timed([partial(estimator.fit, x, y) for estimator in estimators], 3)
        losses = ", ".join(f"{log_loss(y, estimator.predict_proba(x)):.4f}" for estimator in estimators)
        line([name], times, f"{times[0, 0] / times[1, 0]:.1f}x", losses)


def search(_: int) -> None:
    """Four alphas over five folds, on standardised columns. Each library stops by its own rule."""
    heading("Data", "scikit-learn", "sgd", "Speed-up", "Best score")
    for name in ("iris", "wine", "breast_cancer", "digits", "diabetes"):
        x, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        x, grid = StandardScaler().fit_transform(x), {"alpha": [1e-5, 1e-4, 1e-3, 1e-2]}
        kind, loss = ("SGDRegressor", "squared_error") if name == "diabetes" else ("SGDClassifier", "log_loss")
        searches = [GridSearchCV(getattr(library, kind)(loss, random_state=0), grid) for library in LIBRARIES]
        times = timed([partial(each.fit, x, y) for each in searches], 5)
        scores = ", ".join(f"{each.best_score_:.3f}" for each in searches)
        line([f"{name}, {len(x):,} x {x.shape[1]}"], times, f"{times[0, 0] / times[1, 0]:.1f}x", scores)


def main() -> None:
    parts = {part.__name__: part for part in (predict, fit, search)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, help="default: all")
    parser.add_argument("--rows", type=int, default=ROWS, help=f"default: {ROWS:,}")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    print("Milliseconds of wall time (and of CPU time).")
    for name in [args.only] if args.only else parts:
        parts[name](args.rows)


if __name__ == "__main__":
    main()
