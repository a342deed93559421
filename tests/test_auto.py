"""The default learner against exact solvers, and against the faults that SGD is known for."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import frame, log_loss_of, mixed, numbers
from sklearn import linear_model
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

import sgdcli
from sgdcli.settings.losses import LOSSES, losses_where

ROWS, ALPHA = 3000, 0.01
C = 1 / (ALPHA * ROWS)


def standardised(x):
    return (x - x.mean(axis=0)) / x.std(axis=0)


def problem(kind):
    x, signal = numbers(ROWS)
    y = {
        "two": signal > 0.3,
        "three": np.digitize(signal, [-0.5, 1]),
        "value": 40 * signal + 100,
        "count": np.random.default_rng(0).poisson(np.exp(1 + 0.4 * signal)) * 1.0,
    }[kind]
    return x, y


EXACT = [
    ("two", {}, linear_model.LogisticRegression(C=C, tol=1e-9)),
    ("two", {"intercept": False}, linear_model.LogisticRegression(C=C, tol=1e-9, fit_intercept=False)),
    ("two", {"class_weight": "balanced"}, linear_model.LogisticRegression(C=C, tol=1e-9, class_weight="balanced")),
    ("two", {"loss": "hinge"}, SVC(kernel="linear", C=C)),
    ("three", {"loss": "log_loss"}, OneVsRestClassifier(linear_model.LogisticRegression(C=C, tol=1e-9))),
    ("three", {}, linear_model.LogisticRegression(C=C, tol=1e-9)),
    ("value", {}, linear_model.Ridge(alpha=ALPHA * ROWS)),
    ("value", {"penalty": "l1", "alpha": 5}, linear_model.Lasso(alpha=5, tol=1e-9)),
    ("value", {"penalty": "elasticnet", "alpha": 1}, linear_model.ElasticNet(alpha=1, l1_ratio=0.15, tol=1e-9)),
    (
        "value",
        {"loss": "quantile", "quantile": 0.8, "penalty": "l1"},
        linear_model.QuantileRegressor(quantile=0.8, alpha=ALPHA),
    ),
    ("count", {"loss": "poisson"}, linear_model.PoissonRegressor(alpha=ALPHA, tol=1e-9)),
]


@pytest.mark.parametrize("batch_size", [None, "full"])
@pytest.mark.parametrize(("kind", "flags", "solver"), EXACT, ids=[f"{kind}{flags}" for kind, flags, _ in EXACT])
def test_it_finds_the_optimum_of_scikit_learns_objective(kind, flags, solver, batch_size):
    x, y = problem(kind)
    spread = x.std(axis=0) * [1, 1e3, 1e-3, 1, 50]
    z = standardised(x)
    model = sgdcli.train(frame(z * spread, y), batch_size=batch_size, **{"alpha": ALPHA} | flags)
    solver.fit(z, y)
    expected = np.vstack([each.coef_ for each in getattr(solver, "estimators_", [solver])])
    smooth = flags.get("loss") not in ("hinge", "quantile")
    tolerance = 1e-3 if batch_size and smooth else 0.03 if smooth else 0.05
    assert np.abs(model.coef * spread - expected).max() < tolerance * np.abs(expected).max()
    assert flags.get("intercept", True) or not model.intercept.any()


def test_no_scale_penalises_the_raw_weights_and_still_converges():
    x, y = problem("value")
    x = x * [1, 1e4, 0.05, 1, 30] + 500
    model = sgdcli.train(frame(x, y), scale=False, alpha=0.01)
    np.testing.assert_allclose(
        model.coef[0] * x.std(axis=0), linear_model.Ridge(0.01 * ROWS).fit(x, y).coef_ * x.std(axis=0), atol=0.7
    )


@pytest.mark.parametrize(
    "flags", [{"penalty": "l1", "alpha": 0.03}, {"penalty": "elasticnet", "alpha": 0.2}, {"penalty": "l1"}]
)
@pytest.mark.parametrize("classify", [True, False])
def test_l1_gives_exact_zeros_to_noise_and_keeps_the_signal(flags, classify):
    x, _ = numbers(4000, 30)
    signal = x[:, :3] @ [2, -1.5, 1] + np.random.default_rng(5).normal(size=len(x))
    kinds = np.random.default_rng(6).integers(20, size=len(x)).astype(str)
    model = sgdcli.train(frame(x, signal > 0 if classify else signal, kind=np.char.add("k", kinds)), **flags)
    assert model.coef[0, :3].all()
    assert (model.coef[0, 3:] == 0).mean() > (0.9 if "alpha" in flags else 0.5)


@pytest.mark.parametrize("loss", losses_where(task="regress"))
def test_regression_does_not_depend_on_units(loss):
    table = mixed(classes=0)
    table["label"] = np.exp(table["label"] / 4) if loss in ("poisson", "gamma", "tweedie") else table["label"]
    found = {}
    for unit in (1, 250_000, 1e-4, 1e-60):
        scaled = table.assign(label=table["label"] * unit, size=table["size"] / unit)
        model = sgdcli.train(scaled, loss=loss)
        found[unit] = model.predict(scaled) / unit
        assert 2 <= model.outcome.epochs < 200
    assert 1 - np.var(found[1] - table["label"]) / np.var(table["label"]) > 0.8
    for predicted in found.values():
        np.testing.assert_allclose(predicted, found[1], atol=0.05 * table["label"].std())


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("loss", [name for name, info in LOSSES.items() if info.can_classify])
def test_every_loss_classifies_well_by_default(loss, classes):
    train, test = mixed(classes=classes), mixed(classes=classes, seed=1)
    best = (sgdcli.train(train, loss="softmax").predict(test) == test["label"]).mean()
    assert best > 0.75
    assert (sgdcli.train(train, loss=loss, task="classify").predict(test) == test["label"]).mean() > best - 0.04


def test_a_large_offset_keeps_its_digits():
    x, signal = numbers()
    shifted = frame(x + 1.7e12, signal)
    np.testing.assert_allclose(sgdcli.train(shifted).coef, sgdcli.train(frame(x, signal)).coef, atol=0.01)


def test_robust_losses_resist_outliers():
    x, signal = numbers(2000)
    spoiled = np.where(np.arange(len(x)) % 50 == 0, 1e7, signal)
    for loss in ("huber", "epsilon_insensitive", "quantile"):
        assert np.std(sgdcli.train(frame(x, spoiled), loss=loss).predict(frame(x, spoiled)) - signal) < 0.55


def test_a_line_without_noise_is_found():
    model = sgdcli.train({"x": np.arange(50.0), "y": 2 * np.arange(50.0) + 1})
    assert (model.coef[0, 0], model.intercept[0]) == pytest.approx((2, 1), abs=0.01)


def test_auto_alpha_is_close_to_the_best_when_weights_outnumber_rows():
    x, signal = numbers(4300, 200)
    table = frame(x, signal + 8 * np.random.default_rng(3).normal(size=len(x)) > 0)
    train, test = table[:300], table[300:]
    by_alpha = [log_loss_of(sgdcli.train(train, alpha=alpha), test) for alpha in (1e-3, 1e-2, 0.03, 0.1, 0.3, 1)]
    assert by_alpha[0] > 1.2 * min(by_alpha)
    assert log_loss_of(sgdcli.train(train), test) < 1.02 * min(by_alpha)


@pytest.mark.parametrize("flags", [{}, {"loss": "squared_hinge"}, {"loss": "hinge"}])
def test_one_row_of_weight_a_million_does_not_throw_the_model(flags):
    table = mixed().assign(w=1.0)
    table.loc[7, "w"] = 1e6
    model, test = sgdcli.train(table, weight="w", **flags), mixed(seed=1)
    assert model.predict(table[7:8])[0] == table["label"][7]
    assert (model.predict(test) == test["label"]).mean() > 0.8


def test_a_weight_counts_as_so_many_copies_in_any_unit():
    table = mixed(classes=0).assign(w=lambda t: np.where(t["label"] > 0, 4, 1))
    copies = sgdcli.train(table.loc[table.index.repeat(table["w"])], ignore="w", penalty="none").predict(table)
    for unit in (1, 1e-9):
        weighted = sgdcli.train(table.assign(w=table["w"] * unit), weight="w")
        np.testing.assert_allclose(weighted.predict(table), copies, atol=0.1)


def test_one_pass_over_a_small_file_leaves_probabilities_moderate():
    assert log_loss_of(sgdcli.train(mixed(150), epochs=1), mixed(seed=1)) < 0.55


def test_a_class_that_first_comes_in_the_last_rows_is_learned():
    late = mixed(10, seed=2).assign(size=5e5, age=0.0, city="far", label="late")
    model = sgdcli.train(pd.concat([mixed(30_000), late]))
    assert model.classes == ["a", "b", "late"]
    assert set(model.predict(late)) == {"late"}


@pytest.mark.parametrize("init", ["normal", "uniform"])
def test_random_first_weights_follow_the_seed_and_the_scale(init):
    table = frame(*numbers(50, 400))
    flags = {"init": init, "init_scale": 0.1, "learning_rate": 1e-12, "epochs": 1, "scale": False, "alpha": 0}
    first, again, other = (sgdcli.train(table, seed=seed, **flags).coef for seed in (0, 0, 1))
    assert first.std() == pytest.approx(0.1 if init == "normal" else 0.1 / 3**0.5, rel=0.1)
    assert (first == again).all() and not np.allclose(first, other)


def test_rows_of_weight_zero_have_no_effect():
    table = mixed(classes=0).assign(w=1.0)
    junk = table[:2].assign(size=1e15, label=-1e15, w=0.0)
    model = sgdcli.train(pd.concat([junk, table]), weight="w", penalty="none")
    np.testing.assert_allclose(model.coef, sgdcli.train(table, weight="w", penalty="none").coef, rtol=1e-4)


def test_nearly_collinear_columns_converge_as_an_exact_solver_does():
    random = np.random.default_rng(0)
    parts = random.normal(size=(1000, 12))
    x = parts * np.geomspace(1, 1e-3, 12) @ np.linalg.qr(random.normal(size=(12, 12))).Q
    table = frame(x, parts.sum(axis=1) + 0.1 * random.normal(size=1000))
    model = sgdcli.train(table[:500])
    assert np.std(model.predict(table[500:]) - table["label"][500:]) < 0.105
    assert model.outcome.epochs < 100


def test_classes_that_can_be_told_apart_end_with_no_warning():
    y = np.arange(400) % 2
    model = sgdcli.train({"x": y + 0.1 * np.sin(np.arange(400)), "y": y})
    assert (model.outcome.score, model.outcome.warnings) == (1, [])


def test_a_hinge_on_a_small_file_stops_by_itself_and_without_a_warning():
    outcome = sgdcli.train(Path(__file__).parents[1] / "sample_data/cancer_train.csv", loss="hinge").outcome
    assert (outcome.stop_reason, outcome.warnings) == ("converged", [])
