"""glum's Poisson regression on a Parquet file, with its categories as categories and a slight ridge.

counts.py train DATA MODEL
counts.py predict DATA MODEL OUTPUT
"""

import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from glum import GeneralizedLinearRegressor


def read(data: str) -> tuple[pd.DataFrame, pd.Series, pd.Series]:
    """The features, the counts and the offsets."""
    categories = [field.name for field in pq.read_schema(data) if field.type == pa.string()]
    table = pq.read_table(data, read_dictionary=categories).to_pandas()
    counts, offsets = table.pop("label"), np.log(table.pop("years"))
    return table, counts, offsets


def train(data: str, model: str) -> None:
    features, counts, offsets = read(data)
    fitted = GeneralizedLinearRegressor(family="poisson", alpha=1e-6, l1_ratio=0).fit(features, counts, offset=offsets)
    Path(model).write_bytes(pickle.dumps(fitted))


def predict(data: str, model: str, output: str) -> None:
    features, _, offsets = read(data)
    means = pickle.loads(Path(model).read_bytes()).predict(features, offset=offsets)
    pd.DataFrame({"prediction": means}).to_csv(output, index=False)


if __name__ == "__main__":
    {"train": train, "predict": predict}[sys.argv[1]](*sys.argv[2:])
