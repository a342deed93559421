"""The Python API. It raises `SgdError`s and never prints."""

import os
from typing import Any

from sgdcli.errors import UsageError
from sgdcli.export.formats import exported
from sgdcli.fit.train import Trainer
from sgdcli.fit.update.start import Start
from sgdcli.model.model import Model
from sgdcli.read.inputs import PathsOrTable
from sgdcli.settings.exporting import Exporting
from sgdcli.settings.training import Settings


def train(inputs: PathsOrTable, *, warm_start: Model | str | os.PathLike[str] | None = None, **flags: Any) -> Model:
    """Fits a model to a path, a list of paths, or a table (pyarrow, pandas, Polars, a dict of columns).

    `flags` are those of `sgd train`, with underscores: `loss="hinge"`, `l1_ratio=0.5`, `scale=False`.
    `warm_start` is a model, or its path, to go on from; it is not changed. Warnings are in `model.outcome.warnings`.

    Raises UsageError for flags or inputs of the wrong kind, DataError for rows that cannot be read, and DivergedError.
    """
    if not isinstance(flags.get("validation"), str | os.PathLike | None):
        raise UsageError("validation takes a path. To hold out rows of a table, use validation_fraction.")
    start = warm_start if warm_start is None or isinstance(warm_start, Model) else load(warm_start)
    return Trainer(Start(start)).train(inputs, Settings.of(flags))


def load(path: str | os.PathLike[str]) -> Model:
    """Opens a model file. No code in it is run. Raises DataError if it is missing or damaged."""
    return Model.load(path)


def to_sql(model: Model, **flags: Any) -> str:
    """A SELECT that gives the model's predictions. `flags` are those of `sgd export`, such as `dialect="duckdb"`."""
    return exported(model, Exporting.of(flags | {"to": "sql"})).decode()


def to_onnx(model: Model, **flags: Any) -> bytes:
    """The content of an ONNX file, which `onnxruntime.InferenceSession` also takes as it is."""
    return exported(model, Exporting.of(flags | {"to": "onnx"}))


def to_json(model: Model, **flags: Any) -> str:
    """A description that is enough to score rows in any language."""
    return exported(model, Exporting.of(flags | {"to": "json"})).decode()
