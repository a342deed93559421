"""The Python API. It raises `SgdError`s and never prints."""

import os
from typing import Any

from sgdcli.fit.train import Continuation
from sgdcli.fit.train import train as train_with
from sgdcli.model.model import Inputs, Model
from sgdcli.progress import Progress
from sgdcli.settings.training import Settings


def train(inputs: Inputs, *, warm_start: Model | str | os.PathLike[str] | None = None, **flags: Any) -> Model:
    """Fits a model to a path, a list of paths, or a table (pyarrow, pandas, Polars, a dict of columns).

    `flags` are those of `sgd train`, with underscores: `loss="hinge"`, `l1_ratio=0.5`, `scale=False`.
    """
    start = warm_start if warm_start is None or isinstance(warm_start, Model) else load(warm_start)
    return train_with(
        inputs, Settings.of(flags), Continuation(start) if start else None, Progress(), lambda epoch: None
    )


def load(path: str | os.PathLike[str]) -> Model:
    """Opens a model file. No code in it is run."""
    return Model.load(path)
