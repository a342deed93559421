"""scikit-learn on a CSV file of documents or on a LIBSVM file.

sparse.py train DATA MODEL PEER EPOCHS ALPHA
sparse.py predict DATA MODEL OUTPUT
"""

import pickle
import sys
from pathlib import Path

import estimators
import numpy as np


def read(path: str):
    """A float32 CSR matrix and its labels."""
    if path.endswith(".libsvm"):
        from sklearn.datasets import load_svmlight_file

        x, y = load_svmlight_file(path, dtype=np.float32, zero_based=False)
        x.indices, x.indptr = x.indices.astype(np.int32), x.indptr.astype(np.int32)  # SGDClassifier needs 32 bits
        return x, y

    import polars as pl
    from sklearn.feature_extraction.text import HashingVectorizer

    table = pl.read_csv(path)
    return HashingVectorizer(dtype=np.float32).transform(table["text"]), table["label"].to_numpy()


def train(data: str, model: str, peer: str, epochs: str, alpha: str) -> None:
    x, y = read(data)
    Path(model).write_bytes(pickle.dumps(estimators.make(peer, x, int(epochs), float(alpha)).fit(x, y)))


def predict(data: str, model: str, output: str) -> None:
    from features import write_probabilities

    estimator = pickle.loads(Path(model).read_bytes())
    x, _ = read(data)
    x.resize(x.shape[0], estimator.n_features_in_)
    write_probabilities(estimator.predict_proba(x), output)


if __name__ == "__main__":
    {"train": train, "predict": predict}[sys.argv[1]](*sys.argv[2:])
