"""The Polars script that feeds Snap ML and scikit-learn: read, standardise in float32, hash the categories."""

import sys

import numpy as np
import polars as pl
import polars.selectors as cs

BUCKETS = 2**20
NUMBERS = cs.numeric() - cs.by_name("label")

Scaling = dict[str, tuple[float, float]]


def read(path: str) -> pl.DataFrame:
    if path.endswith((".parquet", ".parquet-parts")):
        return pl.read_parquet(path)
    if path.endswith((".jsonl", ".arrow")):
        return pl.read_ndjson(path) if path.endswith(".jsonl") else pl.read_ipc(path)
    if path == "-" or path.endswith(".gz"):
        return pl.read_csv(sys.stdin.buffer.read() if path == "-" else path)
    path += "/*.csv" if path.endswith("-parts") else ""
    guessed = pl.scan_csv(path).collect_schema()
    floats = dict.fromkeys(cs.expand_selector(guessed, NUMBERS), pl.Float32)
    return pl.read_csv(path, schema_overrides=floats)


def fit_scaling(table: pl.DataFrame) -> Scaling:
    """Each numeric column's mean and standard deviation."""
    numbers = table.select(NUMBERS)
    moments = zip(numbers.columns, numbers.mean().row(0), numbers.std().row(0), strict=True)
    return {name: (mean, deviation or 1.0) for name, mean, deviation in moments}


def encode(table: pl.DataFrame, scaling: Scaling, order: str = "c"):
    """A dense matrix in the given order, or CSR if there are categories. A gap gets the mean."""
    numbers = [((pl.col(name).cast(pl.Float32) - mean) / std).fill_null(0) for name, (mean, std) in scaling.items()]
    categories = table.select(cs.string()).columns
    if not categories:
        return table.select(numbers).to_numpy(order=order, writable=True)

    from scipy.sparse import csr_matrix

    ones = [pl.lit(1, pl.Float32).alias(name) for name in categories]
    places = [pl.lit(i, pl.Int32).alias(name) for i, name in enumerate(scaling)]
    hashes = [(pl.col(name).hash(i) % BUCKETS + len(numbers)).cast(pl.Int32) for i, name in enumerate(categories)]
    values = table.select(numbers + ones).to_numpy(order="c")
    columns = table.select(places + hashes).to_numpy(order="c")
    starts = np.arange(0, values.size + 1, values.shape[1], dtype=np.int32)
    return csr_matrix((values.ravel(), columns.ravel(), starts), shape=(len(table), len(numbers) + BUCKETS))


def write_probabilities(probabilities: np.ndarray, path: str) -> None:
    """Writes float32, whose digits are fewer and so quicker to write."""
    names = [f"proba_{label}" for label in range(probabilities.shape[1])]
    pl.DataFrame(probabilities.astype(np.float32, copy=False), schema=names, orient="row").write_csv(path)
