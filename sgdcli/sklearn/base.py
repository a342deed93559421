"""What the classifier and the regressor share: a fit, and the scores of rows."""

import warnings
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.validation import _check_sample_weight

from sgdcli.fit.matrix.rows import MatrixRows, NotFiniteError, is_wide
from sgdcli.fit.matrix.train import MatrixFit, can_fit
from sgdcli.fit.train import Trainer
from sgdcli.fit.update.start import AFRESH, Start
from sgdcli.kernels.arrays import Doubles, Doubles2
from sgdcli.model.model import Model
from sgdcli.settings.keywords import warn
from sgdcli.settings.training import Settings
from sgdcli.sklearn.features import Features, is_number
from sgdcli.sklearn.parameters import RENAMED, Parameters, as_value_errors
from sgdcli.terms.target import Target

SLIGHT = 1e-9  # the weight of a row that only makes its class known


class Estimator(Parameters):
    """Its model knows each class by its number. A subclass says what the targets are."""

    _model: Model
    _mixed: bool  # its columns were not all numbers
    coef_: np.ndarray
    intercept_: Doubles

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def _targets(self, y: Any, again: bool, classes: Any) -> tuple[Doubles, int]:
        """Values, or class numbers; and how many classes there are."""
        raise NotImplementedError

    def _class_weights(self, targets: Doubles, weights: Doubles | None) -> Doubles:
        return np.ones(0)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """X is an array, a sparse matrix, or a data frame, which may hold categories, dates, text and gaps."""
        return self._fit(X, y, sample_weight, again=self.warm_start and self.__sklearn_is_fitted__())

    def _fit(self, x: Any, y: Any, weights: Any, again: bool, one_pass: bool = False, classes: Any = None) -> Self:
        if not again and self.__sklearn_is_fitted__():
            del self._model  # lest a fit that fails leave it with other columns or classes
        with as_value_errors():
            features = Features.of(self, x, reset=not again)
            if y is None:
                raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
            targets, count = self._targets(y, again, classes)
            if len(targets) != len(features):
                check_consistent_length(features, targets)
            if weights is not None:
                weights = _check_sample_weight(weights, targets, dtype=np.float64, ensure_non_negative=True)
            settings = self._settings("classify" if count else "regress", one_pass)
            target = Target(_unused("y", features.names), True, list(range(count)))
            start = Start(self._model, 0.0 if one_pass else None) if again else AFRESH
            rows = features, targets, weights, self._class_weights(targets, weights), target, settings
            model = None if again or (one_pass and features.is_vast) else _from_matrix(*rows)
            self._keep(model or _from_table(*rows, start), features)
        return self

    def _keep(self, model: Model, features: Features) -> None:
        self._model, self._mixed = model, features.mixed is not None
        self.n_iter_, self.t_ = model.outcome.epochs, float(model.updates + 1)
        coef, self.intercept_ = model.coef, model.intercept
        if not self._mixed and is_wide(features.matrix):
            coef = np.zeros((len(coef), features.matrix.shape[1]))
            coef[:, model.design.sparse[0].indexes()] = model.coef  # type: ignore[attr-defined]
        elif not (self._mixed or _is_curved(model)):
            coef = coef[:, : features.matrix.shape[1]]  # any others are for gaps
        self.coef_ = coef.copy() if model.classes else coef[0].copy()
        if model.outcome.stop_reason == "max_epochs":
            message = f"stopped at max_iter={self.max_iter} while the loss was still falling"
            warnings.warn(message, ConvergenceWarning, stacklevel=4)
        warn((message for message in model.outcome.warnings if "--max-epochs" not in message), RENAMED)

    def _fitted(self) -> Model:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call 'fit' first.")
        return self._model

    def _scores(self, x: Any) -> Doubles2:
        """[output, row]"""
        model = self._fitted()
        with as_value_errors():
            features = Features.of(self, x, reset=False)
            if features.mixed is None and not (_is_curved(model) or self._mixed):
                coef = np.atleast_2d(self.coef_)
                with np.errstate(all="ignore"):
                    scores = np.asarray(features.matrix @ coef.T).T + self.intercept_[:, None]
                if np.isfinite(scores).all():
                    return scores
            return model.scores(features.table()).T


def _is_curved(model: Model) -> bool:
    return bool(model.settings.searches or model.settings.cross)


def _from_matrix(
    features: Features, targets: Doubles, weights: Doubles | None, by_class: Doubles, target: Target, settings: Settings
) -> Model | None:
    """The quick way, if these are plain numbers and nothing has to be chosen."""
    if features.mixed is None and can_fit(settings):
        with suppress(NotFiniteError):
            rows = MatrixRows.of(features.matrix, weights, features.names, settings)
            return MatrixFit(rows, targets, weights, by_class, target, settings).model()
    return None


def _from_table(
    features: Features,
    targets: Doubles,
    weights: Doubles | None,
    by_class: Doubles,
    target: Target,
    settings: Settings,
    start: Start,
) -> Model:
    """As the command would. Numbers stay numbers, so that `coef_` has a weight for each."""
    table, weight = features.table(), _unused("sample_weight", features.names)
    numeric = [field.name for field in table.schema if is_number(field.type)]
    counted = np.ones(len(targets)) if weights is None else weights
    if target.classes and not start.model and len(absent := np.setdiff1d(target.classes, targets[counted > 0])):
        table = pa.concat_tables([table, *[table[:1]] * len(absent)])
        targets, weights = np.append(targets, absent), np.append(counted, [SLIGHT * counted.mean()] * len(absent))
    table = table.append_column(target.name, pa.array(targets.astype(int) if target.classes else targets))
    if weights is not None:
        table = table.append_column(weight, pa.array(weights))
    class_weight = dict(enumerate(by_class.tolist())) if (by_class != 1).any() else None
    own: dict[str, Any] = {"weight": None if weights is None else weight, "class_weight": class_weight}
    if not start.model:
        return Trainer(appraising=False).train(
            table, replace(settings, **own, target=target.name, numeric=tuple(numeric))
        )
    # These may change between calls, as in scikit-learn. The others are the model's.
    own |= {"alpha": settings.alpha} if settings.alpha != "auto" else {}
    model = replace(start.model, settings=replace(start.model.settings, **own, target=target.name))
    typed = settings.typed - {"epsilon", "power_t"}
    return Trainer(replace(start, model=model), appraising=False).train(table, replace(settings, typed=typed))


def _unused(name: str, names: list[str]) -> str:
    return _unused(name + "_", names) if name in names else name
