"""Snap ML or scikit-learn on a CSV or Parquet file.

table.py train DATA MODEL PEER EPOCHS ALPHA[,ALPHA...] [FOLDS]
table.py predict DATA MODEL OUTPUT
"""

import pickle
import sys
from pathlib import Path

import estimators
import features


def train(data: str, model: str, peer: str, epochs: str, grid: str, folds: str = "") -> None:
    table = features.read(data)
    scaling = features.fit_scaling(table)
    x = features.encode(table, scaling, order="fortran" if peer == "snapml-primal" else "c")
    y = table["label"].to_numpy()
    del table
    alphas = [float(alpha) for alpha in grid.split(",")]
    estimator = estimators.make(peer, x, int(epochs), alphas[0])
    if folds:
        estimator = estimators.search(estimator, alphas, int(folds))
    Path(model).write_bytes(pickle.dumps((scaling, estimator.fit(x, y))))


def predict(data: str, model: str, output: str) -> None:
    scaling, estimator = pickle.loads(Path(model).read_bytes())
    features.write_probabilities(estimator.predict_proba(features.encode(features.read(data), scaling)), output)


if __name__ == "__main__":
    {"train": train, "predict": predict}[sys.argv[1]](*sys.argv[2:])
