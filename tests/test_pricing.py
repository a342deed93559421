"""Counts and amounts: log links, offsets and exposures."""

import duckdb
import numpy as np
import pandas as pd
import pytest
from conftest import frame, numbers
from glum import GeneralizedLinearRegressor, TweedieDistribution
from sklearn.metrics import mean_tweedie_deviance

import sgdcli

POWERS = {"poisson": 1, "tweedie": 1.5, "gamma": 2}


def policies(loss, rows=6000, seed=0):
    random = np.random.default_rng(seed)
    age, power = random.normal(size=(2, rows))
    power, region, years = power + 0.8 * age, random.integers(6, size=rows), random.uniform(0.05, 3, rows)
    mean = years * np.exp(-1 - 0.3 * age + 0.4 * power + 0.15 * region)
    counts = random.poisson(mean)
    label = {"poisson": counts, "tweedie": random.gamma(counts * 2.0, 400), "gamma": random.gamma(2, 300 * mean)}[loss]
    return pd.DataFrame(
        {"age": age, "power": power, "region": [f"r{each}" for each in region], "years": years, "label": label}
    )


@pytest.mark.parametrize("loss", POWERS)
def test_the_loss_is_half_the_deviance_in_training_and_in_evaluation(loss):
    table = policies(loss)
    model = sgdcli.train(table, loss=loss, exposure="years")
    deviance = mean_tweedie_deviance(table["label"], model.predict(table), power=POWERS[loss])
    assert (model.outcome.loss, model.evaluate(table)["loss"]) == pytest.approx((deviance / 2,) * 2, rel=1e-4)


@pytest.mark.parametrize(
    "flags", [{}, {"curves": True}, {"batch_size": "full"}, {"learning_rate": 1e-3, "average": True}], ids=str
)
def test_an_exposure_is_the_offset_of_its_logarithm_and_predictions_are_in_proportion(flags):
    table = policies("poisson").assign(years=lambda rows: rows["years"] * 1e7)
    logged = table.assign(years=np.log(table["years"]))
    model = sgdcli.train(table, loss="poisson", exposure="years", **flags)
    predicted = model.predict(table)
    np.testing.assert_allclose(
        sgdcli.train(logged, loss="poisson", offset="years", **flags).predict(logged), predicted, 1e-2
    )
    np.testing.assert_allclose(model.predict(table.assign(years=table["years"] * 50)), predicted * 50)
    truth = (
        table["years"]
        / 1e7
        * np.exp(-1 - 0.3 * table["age"] + 0.4 * table["power"] + 0.15 * table["region"].str[1].astype(int))
    )
    assert np.abs(np.log(predicted / truth)).mean() < 0.07


@pytest.mark.parametrize(
    "flags",
    [
        {"solver": "exact"},
        {},
        {"loss": "huber"},
        {"learning_rate": 0.01, "scale": False, "intercept": False, "epochs": 3},
    ],
    ids=str,
)
def test_in_a_regression_an_offset_is_taken_from_the_target(flags):
    x, y = numbers(2000)
    base = 1000 + 50 * np.random.default_rng(5).normal(size=len(y))
    model = sgdcli.train(table := frame(x, y + base, base=base), offset="base", alpha=1e-3, **flags)
    plain = sgdcli.train(frame(x, y), alpha=1e-3, **flags)
    np.testing.assert_allclose(model.predict(table) - base, plain.predict(frame(x, y)), atol=0.05)


@pytest.mark.parametrize("loss", POWERS)
@pytest.mark.parametrize("collinear", [False, True])
def test_the_weights_are_glums(loss, collinear):
    table = policies(loss).assign(w=np.random.default_rng(1).integers(1, 5, 6000))
    if collinear:  # enough for the numbers to be rotated
        table["power"] = table["age"] + table["power"] / 50
    x = pd.get_dummies(table[["age", "power", "region"]], drop_first=True).astype(float)
    theirs = GeneralizedLinearRegressor(
        family=TweedieDistribution(POWERS[loss]), link="log", alpha=0, gradient_tol=1e-8
    )
    theirs.fit(x, table["label"], sample_weight=table["w"], offset=np.log(table["years"]))
    model = sgdcli.train(table, loss=loss, exposure="years", weight="w", penalty="none")
    ours = dict(zip(model.features, model.coef[0], strict=True))
    regions = [ours[f"region=r{number}"] - ours["region=r0"] for number in range(1, 6)]
    np.testing.assert_allclose([ours["age"], ours["power"], *regions], theirs.coef_, atol=2e-3)


@pytest.mark.parametrize("flags", [{}, {"epochs": 1}, {"penalty": "l1", "alpha": 0.02}, {"curves": True}], ids=str)
def test_a_poisson_models_total_is_the_targets(flags):
    table = policies("poisson")
    model = sgdcli.train(table, loss="poisson", exposure="years", **flags)
    assert model.predict(table).sum() == pytest.approx(table["label"].sum(), rel=1e-5)


def test_an_update_keeps_the_exposure():
    old, new = policies("poisson"), policies("poisson", seed=1)
    updated = sgdcli.update(sgdcli.train(old, loss="poisson", exposure="years"), new)
    whole = sgdcli.train(pd.concat([old, new], ignore_index=True), loss="poisson", exposure="years")
    np.testing.assert_allclose(updated.predict(new), whole.predict(new), rtol=0.02)


def test_an_offset_of_log_odds():
    x, _ = numbers(20_000, 2)
    odds = x[:, 0] + 2 * x[:, 1] - 1
    table = frame(x[:, :1], np.random.default_rng(3).logistic(size=len(x)) < odds, prior=2 * x[:, 1])
    model = sgdcli.train(table, offset="prior")
    assert [*model.coef[0], *model.intercept] == pytest.approx([1, 1, -1], abs=0.05)
    with pytest.raises(sgdcli.UsageError, match="two classes"):
        sgdcli.train(table.assign(label=np.arange(len(x)) % 3), offset="prior")


def test_a_saved_model_an_explanation_and_sql_all_have_the_exposure(tmp_path):
    rows = policies("tweedie")
    sgdcli.train(rows, loss="tweedie", tweedie_power=1.3, exposure="years").save(tmp_path / "m.sgd")
    model = sgdcli.load(tmp_path / "m.sgd")
    query = sgdcli.to_sql(model, dialect="duckdb", table="rows")
    np.testing.assert_allclose(duckdb.sql(query).df()["prediction"], model.predict(rows))
    assert model.predict_table(rows[:1].assign(years=1e6), explain=1).to_pylist()[0]["reason_1"].startswith("years")


@pytest.mark.parametrize(("years", "found"), [(0.0, "0"), (-1.0, "-1"), (np.nan, "a gap"), (np.inf, "inf")])
def test_an_exposure_that_has_no_logarithm_is_refused_by_its_row(years, found):
    table = policies("poisson", 200)
    model = sgdcli.train(table, loss="poisson", exposure="years")
    table.loc[6, "years"] = years
    for call in (model.predict, lambda rows: sgdcli.train(rows, loss="poisson", exposure="years")):
        with pytest.raises(sgdcli.DataError, match=f"row 7, column 'years': .* above 0, not {found}"):
            call(table)


def test_gamma_refuses_a_zero_and_names_tweedie():
    with pytest.raises(sgdcli.DataError, match=r"above 0 \(.*tweedie.*\), not 0"):
        sgdcli.train(policies("tweedie", 200), loss="gamma")


def test_counts_that_are_taken_for_classes_get_a_hint(sgd):
    sgd.save("counts.csv", policies("poisson", 1000))
    assert "--loss poisson" in sgd("train", "counts.csv").stderr
    assert "--loss poisson" not in sgd("train", "counts.csv", "--task", "classify").stderr


def test_likely_targets_come_first():
    table = policies("gamma", 100).rename(columns={"power": "SalePrice", "label": "depth"}).assign(id=range(100))
    with pytest.raises(sgdcli.UsageError, match=r"Likely ones: 'SalePrice', .*'id'\.$"):
        sgdcli.train(table)


@pytest.mark.parametrize("loss", POWERS)
def test_the_constant_is_the_best_rate(loss):
    table, power = policies(loss), POWERS[loss]

    def best(rows):
        rate = (rows["label"] * rows["years"] ** (1 - power)).sum() / (rows["years"] ** (2 - power)).sum()
        return rate, mean_tweedie_deviance(rows["label"], rate * rows["years"], power=power) / 2

    model = sgdcli.train(table, loss=loss, exposure="years")
    report = model.evaluate(table, by="region")
    for own, rows in ((report, table), (report["groups"][0], table[table["region"] == "r0"])):
        assert (own["constant"], own["baseline"]["loss"]) == pytest.approx(best(rows))
    trained = model.appraisal.metrics["constant"], model.outcome.held_out.constant_loss, model.outcome.constant_loss
    assert trained == pytest.approx((*best(table), best(table)[1]), rel=1e-3)


@pytest.mark.parametrize("classify", [False, True])
def test_a_model_that_adds_nothing_to_its_offset_is_no_better_than_the_constant(classify):
    random = np.random.default_rng(0)
    noise, known = random.normal(size=(2, 5000))
    label = 3 * known + 1 + random.logistic(size=5000)
    table = pd.DataFrame({"noise": noise, "known": 3 * known, "label": (label > 0) * 1 if classify else label})
    with pytest.warns(UserWarning, match="no better than a constant"):
        model = sgdcli.train(table, offset="known")
    report = model.evaluate(table)
    assert (report["baseline"]["loss"], model.outcome.constant_loss) == pytest.approx((report["loss"],) * 2, rel=2e-3)
