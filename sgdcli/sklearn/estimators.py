"""The two estimators."""

from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_array, column_or_1d, compute_class_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets

from sgdcli.kernels.arrays import Doubles, Doubles2
from sgdcli.metrics.losses import predicted_classes
from sgdcli.model.link import LINKS
from sgdcli.model.model import Model
from sgdcli.settings.losses import LOSSES
from sgdcli.sklearn.base import Estimator
from sgdcli.terms.target import MOST_CLASSES, Target


def _gives_probabilities(classifier: "SGDClassifier") -> bool:
    if classifier.loss not in LOSSES or not LINKS[LOSSES[classifier.loss].link].gives_probabilities:
        raise AttributeError(f"probability estimates are not available for loss={classifier.loss!r}")
    return True


def _is_vector(y: Any, kinds: str) -> bool:
    """Then it needs none of scikit-learn's checks, which take as long as a small fit."""
    return type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in kinds


@dataclass(eq=False, repr=False)
class SGDClassifier(ClassifierMixin, Estimator):
    """A linear classifier, with the parameters of `sklearn.linear_model.SGDClassifier`.

    These defaults differ: `loss="log_loss"`, and `learning_rate="auto"`, which needs no tuning.
    `scale` standardises the columns; `coef_` is in their own units all the same. `curves` lets each number bend,
    `cross` is "auto" or pairs such as ["a:b"], and `alpha="auto"` is chosen on held-out rows.
    A parameter that does not apply is ignored.
    """

    loss: str = field(default="log_loss", kw_only=False)
    _: KW_ONLY
    class_weight: str | dict[Any, float] | None = None

    def _targets(self, y: Any, again: bool, classes: Any) -> tuple[Doubles, int]:
        if not _is_vector(y, "biu"):
            y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
            check_classification_targets(y)
        known = self.classes_ if again else _distinct(y if classes is None else np.asarray(classes))
        if again and classes is not None and not np.array_equal(known, np.unique(classes)):
            raise ValueError(f"classes={classes!r} is not the same as on the last call to partial_fit: {known!r}")
        if not 2 <= len(known) <= MOST_CLASSES:
            found = "1 class" if len(known) == 1 else f"{len(known):,} classes"
            raise ValueError(f"y must have from 2 to {MOST_CLASSES:,} classes; got {found}")
        numbers = (y == known[1]).view(np.int8) if len(known) == 2 else np.searchsorted(known[:-1], y)
        if (again or classes is not None) and (strangers := known[numbers] != y).any():
            raise ValueError(f"y has the label {y[strangers].tolist()[0]!r}, which is not among {known.tolist()}")
        self.classes_: np.ndarray = known
        return numbers.astype(float), len(known)

    def _class_weights(self, targets: Doubles, weights: Doubles | None) -> Doubles:
        if self.class_weight is None:
            return np.ones(len(self.classes_))
        labels, counts = self.classes_[targets.astype(int)], weights if self.learning_rate == "auto" else None
        return compute_class_weight(self.class_weight, classes=self.classes_, y=labels, sample_weight=counts)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learns from more rows, in one pass. The first call lists all the `classes`."""
        if not (again := self.__sklearn_is_fitted__()) and classes is None:
            raise ValueError("classes must be passed on the first call to partial_fit")
        if self.class_weight == "balanced":
            raise ValueError("class_weight='balanced' needs all the rows at once. Give partial_fit a dict of weights.")
        return self._fit(X, y, sample_weight, again, one_pass=True, classes=classes)

    def decision_function(self, X: Any) -> np.ndarray:
        """[row, class] scores; or for two classes, a score for each row, which is above 0 for the second."""
        scores = self._scores(X)
        return scores[0] if len(scores) == 1 else scores.T

    def predict(self, X: Any) -> np.ndarray:
        numbers = predicted_classes(self._scores(X))
        return self.classes_[numbers]

    @available_if(_gives_probabilities)
    def predict_proba(self, X: Any) -> Doubles2:
        return self._fitted().link.probabilities(self._scores(X)).T

    @available_if(_gives_probabilities)
    def predict_log_proba(self, X: Any) -> Doubles2:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    @property
    def model_(self) -> Model:
        """The fitted `sgdcli.Model`, to save, explain or export. A matrix's columns are named x0, x1 and so on."""
        model, labels = self._fitted(), self.classes_.tolist()
        return replace(model, target=Target(model.target.name, not isinstance(labels[0], str), labels))


@dataclass(eq=False, repr=False)
class SGDRegressor(RegressorMixin, Estimator):
    """A linear regressor, with the parameters of `sklearn.linear_model.SGDRegressor`, and those of `SGDClassifier`.

    It also has the losses "quantile", "poisson", "gamma" and "tweedie".
    """

    loss: str = field(default="squared_error", kw_only=False)
    _: KW_ONLY
    quantile: float = 0.5
    tweedie_power: float = 1.5

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.loss in LOSSES and LOSSES[self.loss].logarithmic
        return tags

    def _targets(self, y: Any, again: bool, classes: Any) -> tuple[Doubles, int]:
        if not (_is_vector(y, "biuf") and np.isfinite(y).all()):
            y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=float, input_name="y")
        return np.ascontiguousarray(y, float), 0

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learns from more rows, in one pass."""
        return self._fit(X, y, sample_weight, self.__sklearn_is_fitted__(), one_pass=True)

    def predict(self, X: Any) -> Doubles:
        return self._fitted().link.inverse(self._scores(X)[0])

    @property
    def model_(self) -> Model:
        """The fitted `sgdcli.Model`, to save, explain or export. A matrix's columns are named x0, x1 and so on."""
        return self._fitted()


def _distinct(labels: np.ndarray) -> np.ndarray:
    """Sorted. Small whole numbers are counted, which is quicker."""
    if labels.dtype.kind in "bi" and len(labels) and labels.min() >= 0 and labels.max() < MOST_CLASSES:
        return np.flatnonzero(np.bincount(labels)).astype(labels.dtype)
    return np.unique(labels)
