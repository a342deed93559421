"""Estimators that take the place of scikit-learn's: `from sgdcli.sklearn import SGDClassifier`."""

from importlib.util import find_spec

if not find_spec("sklearn"):
    raise ModuleNotFoundError("sgdcli.sklearn needs scikit-learn: pip install 'sgdcli[sklearn]'", name="sklearn")

from sgdcli.sklearn.estimators import SGDClassifier, SGDRegressor

__all__ = ["SGDClassifier", "SGDRegressor"]
