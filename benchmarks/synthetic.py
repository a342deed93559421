"""Made-up tables with a `label` column.

Each function draws what there is to learn from `truth` and the rows from `rng`. A train and a test table
share the seed of the first and differ in the second.
"""

import numpy as np
import polars as pl
from numpy.random import Generator


def noisy_labels(rng: Generator, logits: np.ndarray) -> pl.Series:
    """1 with probability sigmoid(logit), else 0."""
    return pl.Series("label", logits > rng.logistic(size=len(logits))).cast(pl.Int32)


def zipf(rng: Generator, values: int, size: int) -> np.ndarray:
    """Ranks below `values`, with probability close to proportional to 1 / (rank + 1)."""
    return ((values + 1) ** rng.random(size)).astype(np.int64) - 1


def dense(truth: Generator, rng: Generator, rows: int) -> pl.DataFrame:
    """28 float32 columns of mixed scales and offsets. The last 10 are correlated with the first 10."""
    x = rng.standard_normal((28, rows), dtype=np.float32)
    x[18:] = 0.8 * x[:10] + 0.6 * x[18:]
    labels = noisy_labels(rng, truth.normal(0, 0.3, 28).astype(np.float32) @ x - 0.2)
    x += truth.normal(0, 3, (28, 1))
    x *= 10 ** truth.uniform(-2, 3, (28, 1))
    return pl.DataFrame({f"x{i}": column for i, column in enumerate(x)}).with_columns(labels)


def clicks(truth: Generator, rng: Generator, rows: int) -> pl.DataFrame:
    """13 heavy-tailed counts with gaps, and 26 hex-string categories of 3 to a million values."""
    columns, logits = {}, np.full(rows, -1.2)
    for i in range(13):
        size = rng.standard_normal(rows)
        counts = np.exp(truth.uniform(0.5, 4) + truth.uniform(0.7, 1.5) * size).astype(np.int64)
        gaps = np.flatnonzero(rng.random(rows) < truth.uniform(0, 0.4))
        columns[f"n{i}"] = pl.Series(counts).scatter(gaps, None)
        logits += truth.normal(0, 0.2) * size
    for i, values in enumerate(np.geomspace(3, 1_000_000, 26).round().astype(int)):
        names = pl.Series(np.frombuffer(truth.bytes(4 * values).hex().encode(), "S8")).cast(pl.String)
        ranks = zipf(rng, values, rows)
        columns[f"c{i}"] = names.gather(ranks)
        logits += truth.normal(0, 0.25, values)[ranks]
    return pl.DataFrame(columns).with_columns(noisy_labels(rng, logits))


def wide(truth: Generator, rng: Generator, rows: int) -> pl.DataFrame:
    """28 x 28 byte images, mostly zeros: blurred spots, whose strengths overlap between 10 classes."""
    pixels = np.indices((28, 28)).reshape(2, 784, 1)
    spots = np.exp(-((pixels - truth.uniform(4, 23, (2, 1, 80))) ** 2).sum(axis=0) / 8)
    labels = rng.integers(10, size=rows, dtype=np.int32)
    strengths = truth.normal(0, 0.35, (80, 10))[:, labels] + rng.standard_normal((80, rows))
    ink = spots.astype(np.float32) @ strengths.astype(np.float32)
    ink += 0.15 * rng.standard_normal(ink.shape, dtype=np.float32)
    images = (150 * (ink - 0.5)).clip(0, 255).astype(np.uint8)
    return pl.DataFrame({f"p{i}": column for i, column in enumerate(images)} | {"label": labels})
