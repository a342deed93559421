"""The command lines of sgd and its peers."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
import vowpal
from workloads import Workload

Command = list[str | Path]

EPOCHS, ALPHA, FOLDS = "5", "1e-4", "5"
GRID = "1e-7,1e-6,1e-5,1e-4,1e-3,1e-2,1e-1,1"


def proba_columns(path: Path) -> np.ndarray:
    return pl.read_csv(path, infer_schema=False).select(pl.col("^proba_.*$").cast(pl.Float64)).to_numpy()


@dataclass(frozen=True)
class Tool:
    key: str  # what --tools calls it
    name: str
    train: Callable[[Path, Path], Command]  # data, model
    predict: Callable[[Path, Path, Path], Command] | None = None  # data, model, output
    role: str = "peer"  # or "sgd" or "limit"
    files: Callable[[Workload], tuple[Path, Path]] = Workload.files
    predictions: Callable[[Path], np.ndarray] = proba_columns


def script(name: str, *arguments: str | Path) -> Command:
    return [sys.executable, Path(__file__).parent / "peers" / f"{name}.py", *arguments]


def sgd(program: Path, *flags: str, verb: str = "train") -> Tool:
    return Tool(
        "sgd",
        " ".join(["sgd", *flags]),
        lambda data, model: [program, verb, data, "-q", "-o", model, *flags],
        lambda data, model, output: [program, "predict", data, "-m", model, "--proba", "-o", output],
        role="sgd",
    )


def estimator(key: str, name: str, reader: str = "table") -> Tool:
    return Tool(
        key,
        name,
        lambda data, model: script(reader, "train", data, model, key, EPOCHS, ALPHA),
        lambda data, model, output: script(reader, "predict", data, model, output),
    )


def vowpal_wabbit(classes: int) -> Tool:
    vw = [sys.executable, "-m", "vowpalwabbit", "--quiet", "--loss_function", "logistic"]
    link = ["--link", "logistic"] if classes == 2 else ["--oaa", str(classes), "--probabilities"]
    # Under the default adaptive update, --l2 shrinks far more than alpha does and spoils the fit.
    update = ["--sgd", "--learning_rate", "0.1", "--l2", ALPHA, "--passes", EPOCHS]
    fit = [*vw, *link, *update, "-b", "20", "--holdout_off", "--kill_cache", "--predict_only_model"]
    return Tool(
        "vw",
        "Vowpal Wabbit",
        lambda data, model: [*fit, "-d", data, "-f", model, "--cache_file", model.with_suffix(".cache")],
        lambda data, model, output: [*vw, *link, "-t", "-d", data, "-i", model, "-p", output],
        files=vowpal.files,
        predictions=vowpal.probabilities,
    )


def for_tables(program: Path, classes: int) -> list[Tool]:
    return [
        sgd(program),
        sgd(program, "--epochs", EPOCHS, "--alpha", ALPHA),
        estimator("snapml", "Snap ML, dual"),
        estimator("snapml-primal", "Snap ML, primal"),
        estimator("sklearn", "SGDClassifier"),
        vowpal_wabbit(classes),
        Tool("limit", "limit: pyarrow decoding only", lambda data, _: script("decode", data), role="limit"),
    ]


def for_curves(program: Path) -> list[Tool]:
    return [
        sgd(program, "--curves", "--cross", "auto"),
        sgd(program),
        Tool(
            "lightgbm",
            "LightGBM",
            lambda data, model: script("trees", "train", data, model),
            lambda data, model, output: script("trees", "predict", data, model, output),
        ),
    ]


def for_counts(program: Path) -> list[Tool]:
    def means(path: Path) -> np.ndarray:
        return pl.read_csv(path)["prediction"].to_numpy()

    flags = ["--loss", "poisson", "--exposure", "years"]
    return [
        Tool(
            "sgd",
            " ".join(["sgd", *flags]),
            lambda data, model: [program, "train", data, *flags, "-q", "-o", model],
            lambda data, model, output: [program, "predict", data, "-m", model, "-o", output],
            role="sgd",
            predictions=means,
        ),
        Tool(
            "glum",
            "glum",
            lambda data, model: script("counts", "train", data, model),
            lambda data, model, output: script("counts", "predict", data, model, output),
            predictions=means,
        ),
    ]


def for_tuning(program: Path) -> list[Tool]:
    return [
        sgd(program, "--grid", f"alpha={GRID}", "--folds", FOLDS, "--epochs", EPOCHS, verb="tune"),
        Tool(
            "sklearn",
            "GridSearchCV over SGDClassifier",
            lambda data, model: script("table", "train", data, model, "sklearn", EPOCHS, GRID, FOLDS),
            lambda data, model, output: script("table", "predict", data, model, output),
        ),
    ]
