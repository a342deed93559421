"""scikit-learn's parameters, and the settings that they stand for."""

import functools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state

from sgdcli.errors import SgdError
from sgdcli.fit.loop.stopping import TOL
from sgdcli.settings.flag import names
from sgdcli.settings.keywords import with_keywords
from sgdcli.settings.training import Settings

RENAMED = {  # flags, by the names of their parameters
    "intercept": "fit_intercept",
    "schedule": "learning_rate",
    "epochs": "max_iter",
    "max_epochs": "max_iter",
    "patience": "n_iter_no_change",
    "seed": "random_state",
    "threads": "n_jobs",
    "average_from": "average",
    "weight": "sample_weight",
}
ALIKE = ("loss", "alpha", "l1_ratio", "epsilon", "eta0", "power_t", "batch_size", "quantile", "tweedie_power")
ESSENTIAL = ("task", "loss", "schedule", "alpha")  # to drop one that does not suit would be to fit another model


@dataclass(eq=False, repr=False, kw_only=True)
class Parameters(BaseEstimator):
    """Those that both estimators have."""

    loss: str
    penalty: str | None = "l2"
    alpha: float | str = 1e-4
    l1_ratio: float | None = 0.15
    fit_intercept: bool = True
    max_iter: int = 1000
    tol: float | None = 1e-3
    shuffle: bool = True
    verbose: int = 0
    epsilon: float | None = 0.1
    n_jobs: int | None = None
    random_state: int | np.random.RandomState | None = None
    learning_rate: str = "auto"
    eta0: float = 0.01
    power_t: float | None = None
    early_stopping: bool = False
    validation_fraction: float = 0.1
    n_iter_no_change: int = 5
    warm_start: bool = False
    average: bool | int = False
    scale: bool = True
    curves: bool = False
    cross: str | Sequence[str] | None = None
    batch_size: int | str | None = None

    @classmethod
    @functools.cache
    def _get_param_names(cls) -> list[str]:
        """A search asks several times for each fit, which together would take as long as the fit."""
        return super()._get_param_names()

    def _settings(self, task: str, one_pass: bool = False) -> Settings:
        flags = {name: getattr(self, name, None) for name in ALIKE}
        flags |= {name: _plain(getattr(self, name)) for name in ("shuffle", "scale", "curves")}
        flags |= {"task": task, "penalty": self.penalty or "none", "cross": names(self.cross or ())}
        flags |= {"intercept": _plain(self.fit_intercept), "schedule": self.learning_rate, "seed": self._seed()}
        flags["threads"] = self.n_jobs if self.n_jobs and self.n_jobs > 0 else None
        if self.average:
            flags["average_from"] = int(self.average)
        if one_pass or self.tol is None:
            flags["epochs"] = 1 if one_pass else self.max_iter
        else:
            flags |= {"max_epochs": self.max_iter, "tol": None if self.tol == TOL else self.tol}
            flags["patience"] = self.n_iter_no_change if self.early_stopping or self.learning_rate != "auto" else None
        if self.early_stopping and not one_pass:
            flags["validation_fraction"] = self.validation_fraction
        try:
            return _applicable(**flags)
        except TypeError:  # a value that cannot be hashed, and so is not valid: this names it
            return Settings.of(flags)

    def _seed(self) -> int:
        if self.random_state is None or isinstance(self.random_state, Integral):
            return int(self.random_state or 0)
        return int(check_random_state(self.random_state).randint(2**31))


def _plain(value: Any) -> Any:
    return bool(value) if isinstance(value, np.bool_) else value


@functools.lru_cache(256, typed=True)  # a search fits each choice once for each fold
def _applicable(**flags: Any) -> Settings:
    """A grid crosses every value with every other, so a parameter that does not apply is passed over."""
    if flags["schedule"] == "auto" and flags["penalty"] == "none":
        flags["alpha"] = None
    if flags["schedule"] in ("auto", "optimal"):  # it may be 0, as was scikit-learn's default
        flags["eta0"] = None
    everything = Settings.of(flags)
    kept = {name: value for name, value in flags.items() if name in ESSENTIAL or everything.applies(name)}
    settings = Settings.of(kept).for_task(flags["task"])
    return replace(settings, alpha=0.0) if settings.alpha == "auto" and flags["alpha"] is None else settings


@contextmanager
def as_value_errors() -> Iterator[None]:
    """Which is what scikit-learn's tools expect of an estimator."""
    try:
        yield
    except SgdError as error:
        raise ValueError(with_keywords(str(error), RENAMED)) from None
