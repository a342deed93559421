"""To and from Vowpal Wabbit's text formats. None of this is timed."""

from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import polars.selectors as cs
from peers import features
from workloads import Workload, once


def files(workload: Workload) -> tuple[Path, Path]:
    """The workload's train and test files as Vowpal Wabbit text."""
    train, test = workload.files()
    return tuple(once(path.with_suffix(".vw"), partial(convert, path, train)) for path in (train, test))


def convert(source: Path, train: Path, destination: Path) -> None:
    """Numbers are standardised as in `train`, but mostly-zero columns are not centred, so their lines stay short.

    Every feature has a number or a bare category for a name, which is what Vowpal Wabbit parses fastest.
    """
    training = features.read(str(train))
    label = pl.col("label")
    cells = [2 * label - 1 if training["label"].max() == 1 else label + 1, pl.lit("|")]
    for i, (name, (mean, std)) in enumerate(features.fit_scaling(training).items()):
        centre = 0 if (training[name] == 0).mean() > 0.5 else mean
        value = ((pl.col(name).cast(pl.Float32) - centre) / std).round(4)
        cells.append(pl.when(value != 0).then(f"{i}:" + value.cast(pl.String)))
    cells += training.select(cs.string()).columns
    line = pl.concat_str(cells, separator=" ", ignore_nulls=True)
    table = training if source == train else features.read(str(source))
    table.lazy().select(line).sink_csv(destination, include_header=False, quote_style="never")


def probabilities(path: Path) -> np.ndarray:
    """Reads lines of `p` for two classes, or of `1:p 2:p ...` for more."""
    cells = pl.read_csv(path, has_header=False, separator=" ", infer_schema=False)
    p = cells.select(pl.all().str.replace(r"^\d+:", "").cast(pl.Float64)).to_numpy()
    return np.hstack([1 - p, p]) if p.shape[1] == 1 else p
