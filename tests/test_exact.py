import numpy as np
import pandas as pd
import pytest
from conftest import frame, mixed, numbers
from sklearn.linear_model import Ridge

import sgdcli


@pytest.mark.parametrize(("flags", "error"), [({"solver": "exact"}, 1e-12), ({"batch_size": "full"}, 1e-5)])
def test_three_points(flags, error):
    model = sgdcli.train({"x": [0, 1, 2], "y": [1, 2, 2]}, task="regress", penalty="none", **flags)
    assert (model.coef[0, 0], model.intercept[0]) == pytest.approx((1 / 2, 7 / 6), abs=error)


@pytest.mark.parametrize("intercept", [True, False])
def test_badly_scaled_and_nearly_collinear_columns(intercept):
    x, y = numbers(50_000, 6)
    x[:, 1] = x[:, 0] + 1e-7 * x[:, 1]
    units = np.array([1, 1, 1e9, 1e-9, 1, 1])
    model = sgdcli.train(frame(x * units, y), solver="exact", penalty="none", intercept=intercept)
    expected = np.linalg.lstsq(np.c_[x, np.full(len(x), intercept)], y)[0]
    np.testing.assert_allclose(np.r_[model.coef[0] * units, model.intercept], expected, rtol=1e-6, atol=1e-12)


def test_collinear_and_constant_columns_share_their_weight():
    x, y = numbers()
    wide = np.c_[x, x[:, 0], x[:, 1] + x[:, 2], np.full(len(x), 7.0)]
    model = sgdcli.train(frame(wide, y), solver="exact", penalty="none")
    design = np.c_[x, np.ones(len(x))]
    np.testing.assert_allclose(model.predict(frame(wide, y)), design @ np.linalg.lstsq(design, y)[0], atol=1e-10)
    assert model.coef[0, 0] == pytest.approx(model.coef[0, 5])


@pytest.mark.parametrize("scale", [True, False])
def test_ridge_with_gaps_categories_and_weights(scale):
    table = mixed(classes=0).assign(w=np.random.default_rng(0).random(2000))
    x = table[["size", "age", "flag"]].astype(float)
    scaled = ((x - x.mean()) / (x.std(ddof=0) if scale else 1)).fillna(0)
    design = np.c_[scaled, x["age"].isna(), pd.get_dummies(table["city"])]
    ridge = Ridge(alpha=0.05 * len(table), solver="svd").fit(design, table["label"], sample_weight=table["w"])
    model = sgdcli.train(table, solver="exact", alpha=0.05, weight="w", scale=scale)
    np.testing.assert_allclose(model.predict(table), ridge.predict(design), atol=1e-5)


def test_auto_alpha_beats_least_squares_on_few_rows():
    x, y = numbers(2060, 50)
    table = frame(x, y + 6 * np.random.default_rng(1).normal(size=len(y)))
    ridge, plain = (sgdcli.train(table[:60], solver="exact", penalty=penalty) for penalty in ("l2", "none"))
    assert np.var(ridge.predict(table[60:]) - y[60:]) < np.var(plain.predict(table[60:]) - y[60:]) / 2


def test_too_many_features_are_refused():
    table = {"code": [f"c{number % 6000}" for number in range(12_000)], "y": np.arange(12_000.0)}
    with pytest.raises(sgdcli.DataError, match="up to 5,000 features"):
        sgdcli.train(table, solver="exact")


@pytest.mark.parametrize("flags", [{}, {"penalty": "none"}, {"scale": False}, {"intercept": False}])
@pytest.mark.parametrize("empty", [np.nan, None])
def test_an_empty_column_changes_nothing(flags, empty):
    table = mixed(classes=0)
    plain, model = (sgdcli.train(rows, solver="exact", **flags) for rows in (table, table.assign(empty=empty)))
    assert model.coef[0, model.features.index("empty")] == 0
    np.testing.assert_allclose(model.predict(table.assign(empty=3.0)), plain.predict(table), atol=1e-6)


@pytest.mark.parametrize("unit", [1e-9, 1e-40, 1e-170])
@pytest.mark.parametrize("solver", ["exact", "sgd"])
def test_a_column_in_tiny_units_without_scaling(unit, solver):
    table = mixed(classes=0)
    tiny = table.assign(size=table["size"] * unit / 1e4)
    model = sgdcli.train(tiny, solver=solver, scale=False)
    np.testing.assert_allclose(model.predict(tiny), sgdcli.train(table, solver="exact").predict(table), atol=0.1)
    assert np.abs(model.coef[0, -12:]).max() < 2  # the cities share nothing with the intercept
