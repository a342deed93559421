import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from conftest import mixed, numbers
from scipy import sparse
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures
from sklearn.utils.estimator_checks import parametrize_with_checks

import sgdcli
from sgdcli.sklearn import SGDClassifier, SGDRegressor

TEXTBOOK = {"learning_rate": "invscaling", "eta0": 0.05, "alpha": 0.01, "shuffle": False, "max_iter": 3, "tol": None}
# A row of weight 2 is one step, and two copies of it are two. scikit-learn's own SGD fails these too.
STOCHASTIC = {f"check_sample_weight_equivalence_on_{kind}_data": "steps differ" for kind in ("dense", "sparse")}


@pytest.mark.filterwarnings("ignore")
@parametrize_with_checks([SGDClassifier(), SGDRegressor()], expected_failed_checks=lambda _: STOCHASTIC)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def wide(rows=400):
    x = sparse.random(rows, 600, density=0.05, format="csr", random_state=0, dtype=np.float32).astype(float)
    return x, x @ np.random.default_rng(0).normal(size=600)


def labels(signal, classes=3):
    return np.array(["n10", "n9", "b"])[np.digitize(signal, np.quantile(signal, [0.3, 0.7][: classes - 1]))]


def assert_same_weights(ours, theirs, atol=1e-6):
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=atol, strict=True)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, atol=atol)


@pytest.mark.parametrize(
    "form", [np.array, np.asfortranarray, np.float32, sparse.csc_matrix, pd.DataFrame, pl.DataFrame]
)
@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize(
    "more", [{}, {"penalty": "elasticnet", "class_weight": {"n9": 2.5}}, {"average": 100}], ids=str
)
def test_a_textbook_schedule_gives_scikit_learns_weights(form, classes, more):
    (x, signal), weights = numbers(), np.random.default_rng(0).integers(4, size=300) / 2
    y, name = (labels(signal, classes), "SGDClassifier") if classes else (signal, "SGDRegressor")
    shared = TEXTBOOK | ({"loss": "log_loss"} | more if classes else {})
    ours = getattr(sgdcli.sklearn, name)(scale=False, **shared).fit(form(x), y, sample_weight=weights)
    theirs = getattr(linear_model, name)(**shared).fit(x, y, sample_weight=weights)
    assert_same_weights(ours, theirs)
    assert (ours.n_iter_, ours.t_) == (theirs.n_iter_, theirs.t_)
    for method in ("decision_function", "predict_proba") if classes else ("predict",):
        np.testing.assert_allclose(getattr(ours, method)(form(x)), getattr(theirs, method)(x), atol=1e-5)


@pytest.mark.parametrize("rows", [numbers, wide])
def test_partial_fit_goes_on_as_scikit_learns_does(rows):
    x, signal = rows()
    y, dense = labels(signal), sparse.csr_matrix(x).toarray()
    ours, theirs = SGDClassifier(scale=False, **TEXTBOOK), linear_model.SGDClassifier("log_loss", **TEXTBOOK)
    for part in (slice(0, 1), slice(1, 150), slice(150, None)):
        weights = np.full(len(y[part]), 0.5) if part.start == 1 else None
        ours.partial_fit(x[part], y[part], classes=np.unique(y), sample_weight=weights)
        theirs.partial_fit(dense[part], y[part], classes=np.unique(y), sample_weight=weights)
    assert_same_weights(ours, theirs)


@pytest.mark.parametrize("first", [1, 500])
def test_partial_fit_by_default_is_nearly_one_fit(first):
    table = mixed(3000, classes=3)
    for x in (table.drop(columns="label"), table[["size", "flag"]].to_numpy(float)):
        y, ours = table["label"], SGDClassifier()
        for part in (slice(0, first), slice(first, 1500), slice(1500, None)):
            ours.partial_fit(x[part], y[part], classes=["a", "b", "c"])
        assert ours.score(x, y) > SGDClassifier().fit(x, y).score(x, y) - 0.02


@pytest.mark.parametrize("rows", [numbers, wide])
@pytest.mark.parametrize("intercept", [True, False])
def test_the_default_rate_reaches_the_optimum_that_the_command_does(rows, intercept):
    x, y = rows()
    x = x if sparse.issparse(x) else x * [1, 1e3, 1e-3, 1, 1] + [0, 0, 0, 1, 2]
    quick = SGDRegressor(alpha=0.1, fit_intercept=intercept, max_iter=300, tol=None).fit(x, y)
    table = sgdcli.sklearn.features.Features.of(SGDRegressor(), x, reset=True).table().append_column("y", [y])
    model = sgdcli.train(table, alpha=0.1, intercept=intercept, epochs=300)
    np.testing.assert_allclose(quick.predict(x), model.predict(table), atol=0.03 * y.std())


def test_hashed_columns_in_parts_of_which_the_first_is_empty():
    x, signal = wide()
    y = signal > np.median(signal)
    spread = sparse.csr_matrix((x.data, x.indices * 1000, x.indptr), (len(y), 1 << 20))
    ours, theirs = SGDClassifier(scale=False, **TEXTBOOK), linear_model.SGDClassifier("log_loss", **TEXTBOOK)
    for estimator, rows in ((ours, spread), (theirs, x.toarray())):
        empty = sparse.csr_matrix((len(y), rows.shape[1]))
        estimator.partial_fit(empty if estimator is ours else empty.toarray(), y, classes=[False, True])
        estimator.partial_fit(rows, y)
    np.testing.assert_allclose(ours.coef_[:, :600_000:1000], theirs.coef_, atol=1e-6)
    np.testing.assert_allclose(ours.decision_function(spread), theirs.decision_function(x), atol=1e-5)


def test_threads_do_not_change_the_weights():
    x, y = numbers(60_000, 30)
    one, two = (SGDClassifier(n_jobs=jobs, max_iter=2, tol=None).fit(x, labels(y)) for jobs in (1, 2))
    assert_same_weights(one, two, atol=0)


@pytest.mark.parametrize("form", [pd.DataFrame, pl.from_pandas])
def test_a_frame_with_categories_and_gaps_and_its_model(form, tmp_path):
    table = mixed().set_axis(np.arange(2000)[::-1] * 3)
    x, y = form(table.drop(columns="label")), table["label"]
    fitted = pickle.loads(pickle.dumps(SGDClassifier().fit(x, y)))
    assert fitted.score(x, y) > 0.87
    assert fitted.feature_names_in_.tolist() == ["size", "age", "flag", "city"]
    fitted.model_.save(tmp_path / "m.sgd")
    assert sgdcli.load(tmp_path / "m.sgd").predict(table).tolist() == fitted.predict(x).tolist()


def test_the_model_of_a_matrix_can_be_saved_and_a_gap_gets_the_mean(tmp_path):
    x, y = numbers()
    fitted = SGDRegressor().fit(x, y)
    fitted.model_.save(tmp_path / "m.sgd")
    columns = {f"x{j}": x[:, j] for j in range(5)}
    np.testing.assert_allclose(sgdcli.load(tmp_path / "m.sgd").predict(columns), fitted.predict(x))
    np.testing.assert_allclose(fitted.predict(np.full((1, 5), np.nan)), fitted.predict([x.mean(axis=0)]))
    with pytest.raises(ValueError, match="inf"):
        fitted.fit(np.where(x > 2, np.inf, x), y)


def test_curves_and_crosses():
    x, _ = numbers(3000, 3)
    y = np.abs(x[:, 0]) + x[:, 1] * x[:, 2]
    assert SGDRegressor(curves=True, cross="auto", alpha="auto").fit(x[:2000], y[:2000]).score(x[2000:], y[2000:]) > 0.9
    assert SGDRegressor(curves=True, cross=["x1:x2"]).fit(x[:2000], y[:2000]).score(x[2000:], y[2000:]) > 0.9


def test_a_grid_may_hold_parameters_that_do_not_apply():
    x, y = numbers(200)
    grid = {
        "penalty": [None, "l1", "elasticnet"],
        "learning_rate": ["auto", "optimal", "constant"],
        "loss": ["hinge", "log_loss"],
        "early_stopping": [False, True],
    }
    pipeline = make_pipeline(PolynomialFeatures(1), SGDClassifier(l1_ratio=0.5, power_t=0.3, epsilon=2, max_iter=200))
    grid = {f"sgdclassifier__{name}": values for name, values in grid.items()}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(x, y > 0)
    assert search.cv_results_["mean_test_score"].min() > 0.8


def test_errors_and_warnings_name_parameters():
    x, y = numbers()
    with pytest.raises(ValueError, match=r"^n_iter_no_change takes a whole number"):
        SGDRegressor(learning_rate="constant", n_iter_no_change=0).fit(x, y)
    with pytest.raises(ValueError, match="a lower eta0, or leaving out scale=False, or learning_rate='auto'"):
        SGDRegressor(learning_rate="constant", scale=False).fit(x * 1000, y)
    with pytest.warns(ConvergenceWarning, match="max_iter=1 "):
        SGDRegressor(max_iter=1).fit(x, y)
    assert not hasattr(SGDClassifier("hinge"), "predict_proba")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", [2, 4, 8])
def test_a_few_rows_converge_without_a_warning(rows):
    x, y = np.arange(2.0 * rows).reshape(rows, 2), np.arange(rows) >= rows / 2
    assert SGDClassifier().fit(x, y).score(x, y) == 1


def test_gaps_leave_one_weight_for_each_column_so_that_features_can_be_selected():
    x = np.random.default_rng(0).normal(size=(300, 4))
    y = 3 * x[:, 1]
    x[::9, 2] = np.nan
    assert SelectFromModel(SGDRegressor()).fit(x, y).transform(x).tolist() == x[:, [1]].tolist()


def test_a_column_name_may_have_spaces_around_it():
    x = pd.DataFrame({" age": np.arange(60.0) % 7, "town ": list("abc") * 20})
    y = 2 * x[" age"]
    assert SGDRegressor().fit(x, y).predict(x) == pytest.approx(y.to_numpy(), abs=0.1)
