"""The textbook schedules against scikit-learn and, where it is no oracle, against a short NumPy SGD."""

import numpy as np
import pandas as pd
import pytest
from conftest import frame, numbers
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import SGDClassifier, SGDRegressor

import sgdcli

REGRESSION = ["squared_error", "huber", "epsilon_insensitive", "squared_epsilon_insensitive"]
CLASSIFICATION = ["log_loss", "hinge", "modified_huber", "squared_hinge", "perceptron", *REGRESSION]
PLAIN = {"scale": False, "shuffle": False, "epochs": 4}


def assert_as_sklearn(x, y, task, ours=None, sample_weight=None, **shared):
    theirs = {"learning_rate": shared["schedule"]} | {key: shared[key] for key in shared if key != "schedule"}
    theirs["penalty"] = None if shared.get("penalty") == "none" else shared.get("penalty", "l2")
    theirs["fit_intercept"] = theirs.pop("intercept", True)
    estimator = (SGDClassifier if task == "classify" else SGDRegressor)(max_iter=4, tol=None, shuffle=False, **theirs)
    estimator.fit(x, y, sample_weight=sample_weight)
    table = frame(x, y) if sample_weight is None else frame(x, y, w=sample_weight)
    model = sgdcli.train(
        table, task=task, weight=None if sample_weight is None else "w", **PLAIN, **shared | (ours or {})
    )
    np.testing.assert_allclose(model.coef, np.atleast_2d(estimator.coef_), rtol=1e-6, atol=1e-7)
    np.testing.assert_allclose(model.intercept, estimator.intercept_, rtol=1e-6, atol=1e-7)
    assert (model.coef == 0).tolist() == np.atleast_2d(estimator.coef_ == 0).tolist()
    assert model.updates == estimator.t_ - 1


def targets(signal, task, classes=2):
    if task == "regress":
        return signal.astype(np.float32).astype(float)
    return np.digitize(signal, np.quantile(signal, [0.3, 0.8][: classes - 1]))


@pytest.mark.parametrize("schedule", ["constant", "optimal", "invscaling", "adaptive"])
@pytest.mark.parametrize("penalty", ["l2", "l1", "elasticnet", "none"])
@pytest.mark.parametrize(
    ("task", "loss"), [("classify", loss) for loss in CLASSIFICATION] + [("regress", loss) for loss in REGRESSION]
)
def test_every_loss_penalty_and_schedule(task, loss, penalty, schedule):
    x, signal = numbers()
    flags = {"alpha": 0.5} if schedule == "optimal" else {"alpha": 0.02, "eta0": 0.02}
    flags |= {"epsilon": 0.1} if loss in REGRESSION[1:] else {}
    assert_as_sklearn(x / 2, targets(signal, task), task, loss=loss, penalty=penalty, schedule=schedule, **flags)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "more",
    [
        {},
        {"intercept": False},
        {"class_weight": "balanced"},
        {"class_weight": {0: 3.0, 1: 0.5}},
        {"average": True},
        {"average": 250, "ours": {"average": True, "average_from": 250}},
        {"sample_weight": np.random.default_rng(1).integers(0, 9, 300) / 4},
        {"sample_weight": np.random.default_rng(1).integers(1, 9, 300) * 1.0, "class_weight": {1: 2.0}},
    ],
    ids=lambda more: "+".join(more),
)
def test_weights_and_averaging(classes, more):
    x, signal = numbers()
    y = targets(signal, "classify", classes)
    assert_as_sklearn(x, y, "classify", loss="log_loss", schedule="invscaling", eta0=0.1, alpha=0.01, **more)


@pytest.mark.parametrize("schedule", ["pa1", "pa2"])
@pytest.mark.parametrize("penalty", ["none", "elasticnet"])
@pytest.mark.parametrize("more", [{}, {"sample_weight": np.random.default_rng(1).integers(1, 9, 300) / 4}])
@pytest.mark.parametrize("classes", [0, 2, 3])
def test_passive_aggressive_rates(schedule, penalty, more, classes):
    (x, signal), task = numbers(), "classify" if classes else "regress"
    flags = {"loss": "hinge"} if classes else {"loss": "epsilon_insensitive", "epsilon": 0.1}
    y = targets(signal, task, classes)
    assert_as_sklearn(x, y, task, schedule=schedule, eta0=0.2, alpha=0.01, penalty=penalty, **flags, **more)


def test_a_scale_that_underflows_is_folded_in():
    x, signal = numbers(rows=2000)
    assert_as_sklearn(x, targets(signal, "regress"), "regress", schedule="constant", eta0=0.05, alpha=4.0)


def iterates(x, y, eta, l1, l2, batch, epochs):
    """Squared error; column 0 of x is the intercept."""
    w, paid, owed, penalised = np.zeros(x.shape[1]), np.zeros(x.shape[1]), 0.0, np.arange(x.shape[1]) > 0
    for _ in range(epochs):
        for first in range(0, len(x), batch):
            rows, wanted = x[first : first + batch], y[first : first + batch]
            w = w * (1 - eta * l2 * penalised) - eta * (rows @ w - wanted) @ rows / len(rows)
            owed += eta * l1
            clipped = np.where(w > 0, np.maximum(0, w - owed - paid), np.minimum(0, w + owed - paid) * (w < 0))
            paid, w = paid + (clipped - w) * penalised, np.where(penalised, clipped, w)
            yield w


@pytest.mark.parametrize("batch", [1, 7, 64, "full"])
@pytest.mark.parametrize("average_from", [None, 1, 9])
def test_mini_batches_and_the_true_mean_with_l1(batch, average_from):
    x, signal = numbers()
    y, ratio = targets(signal, "regress"), 0.0 if batch == "full" else 0.5
    average_from = None if batch == "full" else average_from
    flags = {"penalty": "elasticnet", "l1_ratio": ratio, "alpha": 0.4, "learning_rate": 0.05, "batch_size": batch}
    model = sgdcli.train(frame(x, y), average_from=average_from, **flags, **PLAIN)
    size = len(x) if batch == "full" else batch
    steps = list(iterates(np.c_[np.ones(len(x)), x], y, 0.05, 0.4 * ratio, 0.4 * (1 - ratio), size, 4))
    expected = np.mean(steps[average_from - 1 :], axis=0) if average_from else steps[-1]
    np.testing.assert_allclose(np.r_[model.intercept, model.coef[0]], expected, atol=1e-6)


def test_categories_learn_as_their_one_hot_columns_do():
    x, signal = numbers()
    table = frame(x, targets(signal, "regress"), kind=np.random.default_rng(0).choice(list("abc"), len(x)))
    flags = {"learning_rate": 0.02, "alpha": 0.1, "average": True, **PLAIN}
    sparse, dense = sgdcli.train(table, **flags), sgdcli.train(pd.get_dummies(table, prefix_sep="="), **flags)
    by_name = dict(zip(dense.features, dense.coef[0], strict=True))
    assert dict(zip(sparse.features, sparse.coef[0], strict=True)) == pytest.approx(by_name, abs=1e-9)


def test_the_adaptive_schedule_divides_its_rate_by_five_until_it_is_tiny():
    x, signal = numbers()
    model = sgdcli.train(frame(x, signal), schedule="adaptive", eta0=0.01)
    rates = sorted({epoch.eta for epoch in model.history}, reverse=True)
    assert rates == pytest.approx([0.01 / 5**cuts for cuts in range(7)])
    assert model.outcome.stop_reason == "converged"


def test_a_perceptron_on_breast_cancer():
    table = load_breast_cancer(as_frame=True).frame
    held = np.random.default_rng(0).random(len(table)) < 0.25
    model = sgdcli.train(table[~held], loss="perceptron", learning_rate=0.01, epochs=100)
    assert (model.predict(table[held]) == table[held]["target"]).mean() > 0.92
