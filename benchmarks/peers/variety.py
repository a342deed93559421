"""scikit-learn's side of each case in `variety.py`: variety.py JOB DATA MODEL OPTIONS, with the options as JSON."""

import json
import pickle
import sys
from pathlib import Path

import features
import numpy as np
import polars as pl
from sklearn import linear_model


def estimator(table: pl.DataFrame, options: dict):
    if table["label"].dtype.is_float():
        return linear_model.SGDRegressor(**options)
    return linear_model.SGDClassifier(**{"loss": "log_loss", "n_jobs": 2} | options)


def train(data: str, model: Path, options: dict) -> None:
    table, weights = features.read(data), None
    if "weight" in table.columns:
        weights = table.drop_in_place("weight").to_numpy()
    if pair := options.pop("cross", None):
        table = table.with_columns(pair=pl.concat_str(pair, separator=":"))
    scaling = features.fit_scaling(table)
    fitted = estimator(table, options).fit(features.encode(table, scaling), table["label"], sample_weight=weights)
    model.write_bytes(pickle.dumps((scaling, fitted)))


def encoded(data: str, model: Path):
    scaling, fitted = pickle.loads(model.read_bytes())
    table = features.read(data)
    return scaling, fitted, features.encode(table, scaling), table["label"].to_numpy()


def update(data: str, model: Path, options: dict) -> None:
    scaling, fitted, x, y = encoded(data, model)
    model.with_suffix(".new").write_bytes(pickle.dumps((scaling, fitted.partial_fit(x, y))))


def online(data: str, model: Path, options: dict) -> None:
    """Scores each 100,000 rows before it learns them, and saves."""
    scaling = fitted = None
    for table in features.read(data).iter_slices(100_000):
        scaling = scaling or features.fit_scaling(table)
        x, y = features.encode(table, scaling), table["label"].to_numpy()
        if fitted:
            fitted.score(x, y)
        fitted = (fitted or estimator(table, options)).partial_fit(x, y, classes=[0, 1])
        model.write_bytes(pickle.dumps((scaling, fitted)))


def evaluate(data: str, model: Path, options: dict) -> None:
    from sklearn import metrics

    _, fitted, x, y = encoded(data, model)
    shares = fitted.predict_proba(x)
    print(metrics.confusion_matrix(y, shares.argmax(axis=1)), metrics.log_loss(y, shares))
    for number in range(shares.shape[1]) if shares.shape[1] > 2 else [1]:
        own, ranks = y == number, shares[:, number]
        print(metrics.roc_auc_score(own, ranks), metrics.average_precision_score(own, ranks))


def predict(data: str, model: Path, options: dict) -> None:
    _, fitted, x, _ = encoded(data, model)
    features.write_probabilities(fitted.predict_proba(x), str(model.with_suffix(".csv")))


def explain(data: str, model: Path, options: dict) -> None:
    """The three largest contributions to each row's score."""
    scaling, fitted, x, _ = encoded(data, model)
    amounts = x * fitted.coef_
    largest = np.argsort(-np.abs(amounts), axis=1)[:, :3]
    columns, names = {"prediction": fitted.predict(x)}, pl.Series(list(scaling))
    for rank, (places, own) in enumerate(zip(largest.T, np.take_along_axis(amounts, largest, 1).T, strict=True)):
        columns |= {f"reason_{rank}": names.gather(places), f"contribution_{rank}": own}
    pl.DataFrame(columns).write_csv(model.with_suffix(".csv"))


if __name__ == "__main__":
    job, data, model, options = sys.argv[1:]
    jobs = {each.__name__: each for each in (train, update, online, evaluate, predict, explain)}
    jobs[job](data, Path(model), json.loads(options))
