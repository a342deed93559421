"""The Python API. It never prints: it raises `SgdError`s, and `SgdWarning`s through `warnings`."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from sgdcli.errors import UsageError
from sgdcli.export.formats import exported
from sgdcli.fit.select import tune as tuning
from sgdcli.fit.select.tune import Tuned
from sgdcli.fit.train import Trainer
from sgdcli.fit.update.start import Start
from sgdcli.model.model import Model
from sgdcli.plot import need_plot_extra
from sgdcli.progress import Progress
from sgdcli.read.inputs import PathsOrTable
from sgdcli.settings.exporting import Exporting
from sgdcli.settings.grid import candidates
from sgdcli.settings.job import Job
from sgdcli.settings.keywords import keyword_errors, warn
from sgdcli.settings.output import Deciding
from sgdcli.settings.training import Settings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ModelOrPath = Model | str | os.PathLike[str]


@keyword_errors
def train(inputs: PathsOrTable, *, warm_start: ModelOrPath | None = None, **flags: Any) -> Model:
    """Fits a model to a path, a list of paths, a table (pyarrow, pandas, Polars, a dict of columns) or records.

    `flags` are those of `sgd train`, with underscores: `loss="hinge"`, `l1_ratio=0.5`, `scale=False`.
    `warm_start` is a model, or its path, to go on from; it is not changed.

    Raises UsageError for flags or inputs of the wrong kind, DataError for rows that cannot be read, and DivergedError.
    """
    start = Start(None if warm_start is None else _loaded(warm_start))
    return _finished(Trainer(start).train(inputs, _settings(flags)))


@keyword_errors
def update(model: ModelOrPath, inputs: PathsOrTable, *, forget: float = 0.0, **flags: Any) -> Model:
    """A new model that has also learned these rows, as by `sgd train --update`. Every row given counts as new.

    `forget` is the share of the past to give up first.
    """
    job, settings, old = Job(update=True, forget=forget), _settings(flags), _loaded(model)
    job.check(settings.continuing(old.settings))
    return _finished(Trainer(Start(old, job.forget or 0.0)).train(inputs, settings))


@keyword_errors
def tune(inputs: PathsOrTable, grid: Mapping[str, Sequence[Any]], *, folds: int = 5, **flags: Any) -> Tuned:
    """Cross-validates each combination in a `grid` such as `{"alpha": [1e-4, 1e-2]}`, and fits the best to all rows.

    The result has that `model`, the `metric`, and the `results`, the best first.
    """
    if not isinstance(grid, Mapping) or not grid or not all(map(_is_list, grid.values())):
        raise UsageError("grid takes a list of values for each keyword, such as {'alpha': [1e-4, 1e-2]}")
    flags, table = _without_table({name: _meant(name, value) for name, value in flags.items()} | {"folds": folds})
    grid = {name: [_meant(name, value) for value in values] for name, values in grid.items()}
    everyone = [
        replace(each, settings=replace(each.settings, validation_table=table)) for each in candidates(flags, grid)
    ]
    tuned = tuning.tune(inputs, everyone, int(everyone[0].settings.folds or 5), Progress(), lambda epoch: None)
    return replace(tuned, model=_finished(tuned.model))


def load(path: str | os.PathLike[str]) -> Model:
    """Opens a model file. No code in it is run. Raises DataError if it is missing or damaged."""
    return Model.load(path)


@keyword_errors
def figure(
    model: Model, kind: str = "effects", inputs: PathsOrTable | None = None, *, top: int | None = None, **flags: Any
) -> "Figure":
    """What `sgd plot` draws, as a Matplotlib figure. The kinds fit, pr and calibration need labelled `inputs`."""
    need_plot_extra("a figure", "matplotlib")
    from sgdcli.plot.image import figure_of
    from sgdcli.plot.pictures import picture

    drawn = picture(model, kind, inputs, Deciding.of(flags), Progress(), top)
    warn(drawn.warnings)
    return figure_of(drawn.panels)


@keyword_errors
def to_html(model: Model, inputs: PathsOrTable | None = None, **flags: Any) -> str:
    """The page of `sgd report`."""
    from sgdcli.report.page import page

    written = page(model, inputs, Deciding.of(flags), Progress())
    warn(written.warnings)
    return written.html


@keyword_errors
def to_sql(model: Model, **flags: Any) -> str:
    """A SELECT that gives the model's predictions. `flags` are those of `sgd export`, such as `dialect="duckdb"`."""
    return exported(model, Exporting.of(flags | {"to": "sql"})).decode()


@keyword_errors
def to_onnx(model: Model, **flags: Any) -> bytes:
    """The content of an ONNX file, which `onnxruntime.InferenceSession` also takes as it is."""
    return exported(model, Exporting.of(flags | {"to": "onnx"}))


@keyword_errors
def to_json(model: Model, **flags: Any) -> str:
    """A description that is enough to score rows in any language."""
    return exported(model, Exporting.of(flags | {"to": "json"})).decode()


def _loaded(model: ModelOrPath) -> Model:
    return model if isinstance(model, Model) else load(model)


def _is_list(values: Any) -> bool:
    return not isinstance(values, str) and hasattr(values, "__len__") and len(values) > 0


def _without_table(flags: dict[str, Any]) -> tuple[dict[str, Any], PathsOrTable | None]:
    """A flag holds only text, so rows to validate on go beside it."""
    if isinstance(rows := flags.get("validation"), str | os.PathLike | None):
        return flags, None
    return flags | {"validation": "the validation table"}, rows


def _settings(flags: dict[str, Any]) -> Settings:
    flags, table = _without_table(flags)
    return replace(Settings.of({name: _meant(name, value) for name, value in flags.items()}), validation_table=table)


def _meant(name: str, value: Any) -> Any:
    """None leaves a flag unset. But to one who knows scikit-learn, `penalty=None` means that there is none."""
    return "none" if name == "penalty" and value is None else value


def _finished(model: Model) -> Model:
    warn(model.outcome.warnings)
    model.settings = replace(model.settings, validation_table=None)  # a pickled model must not carry those rows
    return model
