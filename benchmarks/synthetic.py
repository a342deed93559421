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


def policies(truth: Generator, rng: Generator, rows: int) -> pl.DataFrame:
    """Counts of claims, mostly 0, over some `years`: 8 correlated numbers, and 8 categories of 3 to 200 values."""
    x = rng.standard_normal((8, rows))
    x[4:] = 0.6 * x[:4] + 0.8 * x[4:]
    years, scores = rng.uniform(0.05, 1, rows), truth.normal(0, 0.15, 8) @ x - 2.2
    columns = {f"x{i}": column * 10 ** truth.uniform(0, 2) for i, column in enumerate(x)}
    for i, values in enumerate(np.geomspace(3, 200, 8).round().astype(int)):
        ranks = zipf(rng, values, rows)
        columns[f"c{i}"] = pl.Series([f"v{rank}" for rank in range(values)]).gather(ranks)
        scores += truth.normal(0, 0.2, values)[ranks]
    return pl.DataFrame(columns | {"years": years, "label": rng.poisson(years * np.exp(scores))})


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


def bags(truth: Generator, rng: Generator, rows: int, values: int, length: int) -> pl.DataFrame:
    """A list of Zipf-like `ids` per row, `length` long on average, and a label that depends on them."""
    lengths = rng.integers(length // 2, length * 3 // 2 + 1, rows)
    owners = np.repeat(np.arange(rows), lengths)
    ids = truth.permutation(values)[zipf(rng, values, len(owners))]
    logits = np.bincount(owners, truth.normal(0, 0.3, values)[ids])
    lists = pl.DataFrame({"row": owners, "ids": ids}).group_by("row", maintain_order=True).agg("ids")
    return lists.select("ids", noisy_labels(rng, logits - np.median(logits)))


def text(truth: Generator, rng: Generator, rows: int) -> pl.DataFrame:
    """Documents of about 40 words, from a vocabulary of 100,000."""
    letters = truth.integers(ord("a"), ord("z") + 1, (100_000, 9), dtype=np.uint8)
    words = pl.Series([word[: truth.integers(3, 10)].tobytes().decode() for word in letters])
    spelled = pl.col("ids").list.eval(pl.element().replace_strict(pl.int_range(len(words), eager=True), words))
    return bags(truth, rng, rows, len(words), 40).select(spelled.list.join(" ").alias("text"), "label")


def sparse(truth: Generator, rng: Generator, rows: int) -> pl.DataFrame:
    """About 50 non-zeros a row among a million features, as LIBSVM's `index:value` pairs."""
    table = bags(truth, rng, rows, 1_000_000, 54).with_row_index()
    cells = table.with_columns(pl.col("ids").list.unique().list.sort()).explode("ids")
    values = pl.Series(rng.uniform(0.1, 0.2, len(cells)).round(4))
    cells = cells.with_columns(pairs=pl.format("{}:{}", pl.col("ids") + 1, values))
    return cells.group_by("index", maintain_order=True).agg(pl.first("label"), pl.col("pairs").str.join(" "))[:, 1:]


def measurements(rng: Generator, rows: int, columns: int) -> tuple[np.ndarray, pl.DataFrame]:
    """Standard normal values, [column, row], and the same as a table of float64 in mixed units."""
    x = rng.standard_normal((columns, rows))
    return x, pl.DataFrame({f"x{i}": ((column + i % 7) * 10.0 ** (i % 5 - 2)).round(4) for i, column in enumerate(x)})


def readings(truth: Generator, rng: Generator, rows: int, columns: int = 45) -> pl.DataFrame:
    x, table = measurements(rng, rows, columns)
    return table.with_columns(noisy_labels(rng, truth.normal(0, 2 / columns**0.5, columns) @ x - 1))


def broad(truth: Generator, rng: Generator, rows: int) -> pl.DataFrame:
    return readings(truth, rng, rows, 2000)


def weighted(truth: Generator, rng: Generator, rows: int) -> pl.DataFrame:
    return readings(truth, rng, rows).with_columns(weight=rng.exponential(size=rows))


def amounts(truth: Generator, rng: Generator, rows: int) -> pl.DataFrame:
    """The label is a count."""
    x, table = measurements(rng, rows, 45)
    return table.with_columns(label=rng.poisson(np.exp(3 + truth.normal(0, 0.05, 45) @ x)).astype(float))


def hundred(truth: Generator, rng: Generator, rows: int) -> pl.DataFrame:
    """Of classes."""
    x, table = measurements(rng, rows, 60)
    return table.with_columns(label=(truth.normal(0, 0.4, (100, 60)) @ x + rng.gumbel(size=(100, rows))).argmax(axis=0))


def visits(truth: Generator, rng: Generator, rows: int) -> pl.DataFrame:
    """8 numbers and 5 categories. The first two categories matter together."""
    x, table = measurements(rng, rows, 8)
    codes = [zipf(rng, values, rows) for values in (40, 300, 5, 2000, 50_000)]
    logits = truth.normal(0, 0.3, 8) @ x + truth.normal(0, 1, (40, 300))[codes[0], codes[1]]
    logits += truth.normal(0, 0.5, 50_000)[codes[4]]
    names = {f"c{i}": "v" + pl.Series(each).cast(pl.String) for i, each in enumerate(codes)}
    return table.with_columns(noisy_labels(rng, logits), **names)


def bends(truth: Generator, rng: Generator, rows: int) -> pl.DataFrame:
    """16 numbers and 4 categories. The truth has 6 curves, 3 steps, 4 straight lines and 5 pairs."""
    x = rng.standard_normal((16, rows), dtype=np.float32)
    sizes = (5, 12, 50, 1000)
    codes = [zipf(rng, values, rows) for values in sizes]
    logits = sum(truth.normal(0, 0.3, values)[own] for values, own in zip(sizes, codes, strict=True))
    logits += sum(0.5 * np.sin(truth.uniform(1, 3) * column + truth.uniform(0, 6)) for column in x[:6])
    logits += sum(0.7 * ((column > truth.normal(0, 0.7)) - 0.5) for column in x[6:9])
    logits += truth.normal(0, 0.3, 4) @ x[9:13]
    logits += 0.4 * x[0] * x[9] + 0.6 * np.tanh(2 * x[1]) * np.cos(x[6]) + 0.8 * (x[2] > 0.5) * (x[10] < 0)
    logits += truth.normal(0, 0.4, 12)[codes[1]] * x[3] + truth.normal(0, 0.4, (5, 50))[codes[0], codes[2]]
    numbers = {f"x{i}": np.exp(column) if i % 3 == 0 else column for i, column in enumerate(x)}  # some are skewed
    names = {f"c{i}": "v" + pl.Series(each).cast(pl.String) for i, each in enumerate(codes)}
    return pl.DataFrame(numbers | names).with_columns(noisy_labels(rng, logits))
