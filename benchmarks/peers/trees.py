"""LightGBM at its defaults, on a Parquet file.

trees.py train DATA MODEL
trees.py predict DATA MODEL OUTPUT
"""

import json
import sys
from pathlib import Path

import features
import lightgbm
import numpy as np
import polars as pl
from estimators import THREADS


def matrix(table: pl.DataFrame, categories: dict[str, list[str]]) -> np.ndarray:
    codes = (pl.col(name).cast(pl.Enum(values), strict=False).to_physical() for name, values in categories.items())
    return table.drop("label").with_columns(codes).cast(pl.Float32).to_numpy()


def train(data: str, model: str) -> None:
    table = pl.read_parquet(data)
    categories = {column.name: column.unique().sort().to_list() for column in table.select(pl.col(pl.String))}
    places = [table.drop("label").columns.index(name) for name in categories]
    rows = lightgbm.Dataset(matrix(table, categories), table["label"].to_numpy(), categorical_feature=places)
    del table
    booster = lightgbm.train({"objective": "binary", "num_threads": THREADS, "verbose": -1}, rows)
    Path(model).write_text(json.dumps([categories, booster.model_to_string()]))


def predict(data: str, model: str, output: str) -> None:
    categories, trees = json.loads(Path(model).read_text())
    shares = lightgbm.Booster(model_str=trees).predict(matrix(pl.read_parquet(data), categories), num_threads=THREADS)
    features.write_probabilities(np.c_[1 - shares, shares], output)


if __name__ == "__main__":
    {"train": train, "predict": predict}[sys.argv[1]](*sys.argv[2:])
