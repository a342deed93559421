"""Weights, calibration, thresholds, groups, intervals and drift, against scikit-learn where it has them."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from conftest import frame, log_loss_of, mixed
from sklearn import metrics
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression

import sgdcli


def logistic(rows, seed, shift=0.0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 5))
    return frame(x, (x @ [1.0, -0.8, 0.5, 0.3, 0.0] + shift + random.logistic(size=rows) > 0).astype(int))


def two_class_metrics(y, chances, threshold=0.5, weights=None):
    chosen, options = chances > threshold, {"sample_weight": weights}
    of_answers = {"accuracy": metrics.accuracy_score, "precision": metrics.precision_score}
    of_answers |= {"recall": metrics.recall_score, "f1": metrics.f1_score}
    of_chances = {"auc": metrics.roc_auc_score, "average_precision": metrics.average_precision_score}
    of_chances |= {"loss": metrics.log_loss, "brier": metrics.brier_score_loss}
    return {
        **{name: metric(y, chosen, **options) for name, metric in of_answers.items()},
        **{name: metric(y, chances, **options) for name, metric in of_chances.items()},
        "mean_prediction": np.average(chances, weights=weights),
        "mean_target": np.average(y, weights=weights),
    }


def assert_has(report, expected):
    assert {name: report[name] for name in expected} == pytest.approx(expected)


@pytest.fixture(scope="module")
def weighted():
    table = logistic(2000, 0, -1).assign(n=np.random.default_rng(1).integers(4, size=2000))
    return sgdcli.train(table, weight="n"), table


@pytest.mark.parametrize("flag", [None, "other", "none"])
def test_rows_count_by_the_models_weight_column_or_by_another(weighted, flag):
    model, table = weighted
    table = table.assign(other=np.random.default_rng(2).random(len(table)))
    weights = None if flag == "none" else table[flag or "n"]
    report, chances = model.evaluate(table, weight=flag), model.predict_proba(table)[:, 1]
    assert_has(report, two_class_metrics(table["label"], chances, weights=weights))
    expected = metrics.confusion_matrix(table["label"], chances > 0.5, sample_weight=weights)
    np.testing.assert_allclose(report["confusion"], expected)
    assert len(report["thresholds"]) >= 9
    for row in report["thresholds"]:
        chosen = chances > row["threshold"]
        found = metrics.precision_recall_fscore_support(table["label"], chosen, sample_weight=weights, zero_division=0)
        precision, recall, f1 = (each[1] for each in found[:3])
        assert_has(row, {"precision": precision, "recall": recall, "f1": f1, "lift": precision / report["mean_target"]})


def test_rows_without_the_weight_column_count_once_and_bad_weights_are_errors(weighted):
    model, table = weighted
    assert model.evaluate(table.drop(columns="n")) == model.evaluate(table, weight="none")
    with pytest.raises(sgdcli.DataError, match="0 or more, not -1"):
        model.evaluate(table.assign(n=-1))
    with pytest.raises(sgdcli.SgdError, match="no row has"):
        model.evaluate(table.assign(n=0))
    with pytest.raises(sgdcli.SgdError, match="absent"):
        model.evaluate(table, weight="absent")


def test_the_calibration_table_is_scikit_learns(weighted):
    model, table = weighted
    bands = pd.DataFrame(model.evaluate(table, weight="none")["calibration"])
    actual, predicted = calibration_curve(
        table["label"], model.predict_proba(table)[:, 1], n_bins=10, strategy="quantile"
    )
    np.testing.assert_allclose(bands[["actual", "predicted"]].T, [actual, predicted])


def test_weighted_regression_metrics_and_a_quantiles_coverage():
    table = mixed(classes=0).assign(n=np.random.default_rng(1).random(2000))
    model = sgdcli.train(table, weight="n", loss="quantile", quantile=0.8)
    y, predicted, options = table["label"], model.predict(table), {"sample_weight": table["n"]}
    expected = {
        "loss": metrics.mean_pinball_loss(y, predicted, alpha=0.8, **options),
        "rmse": metrics.root_mean_squared_error(y, predicted, **options),
        "mae": metrics.mean_absolute_error(y, predicted, **options),
        "r2": metrics.r2_score(y, predicted, **options),
        "coverage": np.average(y <= predicted, weights=table["n"]),
        "mean_prediction": np.average(predicted, weights=table["n"]),
    }
    assert_has(model.evaluate(table), expected)


def test_each_metric_that_suits_the_loss_is_shown_once(cli):
    cli("train", cli.save("a.csv", mixed(300, classes=0)), "--loss", "quantile")
    shown = cli("evaluate", "a.csv").stdout
    assert "r2" not in shown and "at or below their prediction" in shown and "The constant is" in shown
    cli("train", cli.save("b.csv", mixed(300)))
    assert cli("evaluate", "b.csv").stdout.count("log_loss") == 1


def test_each_group_has_the_metrics_of_its_own_rows(weighted):
    model, table = weighted
    table = table.assign(shop=np.resize(["10", "9", None, "9"], len(table)))
    groups = model.evaluate(table, by="shop")["groups"]
    assert [group["value"] for group in groups] == ["9", "10", None]
    for group in groups:
        own = table[(table["shop"].fillna("") == (group["value"] or "")) & (table["n"] > 0)]
        assert group["rows"] == len(own)
        assert_has(group, two_class_metrics(own["label"], model.predict_proba(own)[:, 1], weights=own["n"]))


@pytest.mark.parametrize(
    ("step", "flag", "period"), [("30min", None, "D"), ("2h", None, "W"), ("12h", None, "M"), ("2h", "day", "D")]
)
def test_dates_are_grouped_by_day_week_or_month(weighted, step, flag, period):
    model, table = weighted
    table = table.assign(at=pd.date_range("1969-12-10", periods=len(table), freq=step))
    groups = model.evaluate(table, by="at", period=flag, weight="none")["groups"]
    expected = table.groupby(table["at"].dt.to_period(period))["label"].agg(["size", "mean"])
    assert [pd.Timestamp(group["value"]) for group in groups] == list(expected.index.start_time)
    np.testing.assert_allclose([(group["rows"], group["mean_target"]) for group in groups], expected)


def test_too_many_groups_are_refused(weighted):
    with pytest.raises(sgdcli.DataError, match="more than 10,000 groups"):
        weighted[0].evaluate(logistic(11_000, 0), by="x4")


@pytest.mark.parametrize("flags", [{}, {"alpha": 1e-4}, {"loss": "hinge"}, {"loss": "hinge", "epochs": 3}])
def test_the_f1_threshold_is_nearly_the_best_on_new_rows_and_leaves_the_weights_alone(flags):
    table, new = logistic(10_000, 0, -1.5), logistic(20_000, 1, -1.5)
    model = sgdcli.train(table, threshold="f1", **flags)
    precision, recall, _ = metrics.precision_recall_curve(new["label"], model.scores(new)[:, 0])
    best = (2 * precision * recall / (precision + recall + 1e-12)).max()
    assert metrics.f1_score(new["label"], model.predict(new)) > best - 0.01
    np.testing.assert_array_equal(model.predict(new), model.predict_proba(new)[:, 1] > model.threshold)
    np.testing.assert_array_equal(model.weights, sgdcli.train(table, **flags).weights)


def test_a_saved_threshold_is_used_until_a_flag_overrides_it(cli):
    table = logistic(500, 0)
    summary = cli("train", cli.save("a.csv", table), "--threshold", 0.2, "--class-weight", "1=3").stderr
    assert "above 0.2" in summary and "moved by --class-weight" in summary
    chances = cli.model().predict_proba(table)[:, 1]
    for flags, threshold in (([], 0.2), (["--threshold", 0.7], 0.7)):
        assert cli("predict", "a.csv", *flags).stdout.split()[1:] == [str(int(each)) for each in chances > threshold]
        assert_has(cli.json("evaluate", "a.csv", *flags), two_class_metrics(table["label"], chances, threshold))
    cli("train", cli.save("b.csv", logistic(500, 1)), "--update")
    assert cli.model().threshold == 0.2


@pytest.mark.parametrize("classes", [0, 3])
def test_a_threshold_needs_two_classes(classes):
    with pytest.raises(sgdcli.UsageError, match="threshold needs"):
        sgdcli.train(mixed(100, classes=classes), threshold=0.3)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge", "perceptron"])
def test_a_margin_loss_has_probabilities_within_a_hundredth_of_log_losss(loss):
    table, new = logistic(20_000, 0), logistic(20_000, 1)
    assert log_loss_of(sgdcli.train(table, loss=loss), new) < 1.01 * log_loss_of(sgdcli.train(table), new)


def test_a_margin_losss_stated_threshold_is_where_its_answer_changes():
    table = logistic(3000, 0, -1)
    model = sgdcli.train(table, loss="hinge", class_weight="balanced")
    report, chances = model.evaluate(table), model.predict_proba(table)[:, 1]
    np.testing.assert_array_equal(model.predict(table), chances > report["threshold"])
    assert chances.mean() == pytest.approx(table["label"].mean(), abs=0.01)


def with_noise(kind, rows, seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 3))
    signal = x @ [0.7, 0.3, -0.2]
    targets = {
        "even": signal + random.standard_t(3, rows),
        "growing": (5 + signal) * (1 + 0.2 * random.normal(size=rows)),
        "counts": random.poisson(np.exp(2 + signal)),
    }
    return frame(x, targets[kind])


@pytest.mark.parametrize("kind", ["even", "growing", "counts"])
def test_intervals_cover_new_rows_whether_predictions_are_low_or_high(kind):
    model = sgdcli.train(with_noise(kind, 10_000, 0), loss="poisson" if kind == "counts" else "squared_error")
    new = with_noise(kind, 40_000, 1)
    for share in (0.5, 0.9):
        lower, upper = model.predict_interval(new, share).T
        covered = (lower <= new["label"]) & (new["label"] <= upper)
        assert covered.mean() == pytest.approx(share, abs=0.02)
        np.testing.assert_allclose(
            covered.groupby(pd.qcut(model.predict(new), 3, labels=False)).mean(), share, atol=0.04
        )
    assert kind != "counts" or lower.min() >= 0


def test_the_command_writes_the_intervals(cli):
    cli("train", cli.save("a.csv", mixed(300, classes=0)))
    out = pd.read_csv(io.StringIO(cli("predict", "a.csv", "--interval", 0.9).stdout))
    assert list(out) == ["prediction", "lower", "upper"]
    np.testing.assert_allclose(out[["lower", "upper"]], cli.model().predict_interval(cli.folder / "a.csv"))


def coverage(model, new, share=0.9):
    lower, upper = model.predict_interval(new, share).T
    return ((lower <= new["label"]) & (new["label"] <= upper)).mean()


def with_ids(table, ids, seed):
    """Enough of them can be learned by heart."""
    return table.assign(id=[f"u{each}" for each in np.random.default_rng(seed).integers(ids, size=len(table))])


FIXED = [{"alpha": 1e-4}, {"epochs": 5}, {"schedule": "invscaling", "eta0": 0.03}]


@pytest.mark.parametrize("flags", [*FIXED, {"solver": "exact", "alpha": 1e-4}], ids=str)
@pytest.mark.parametrize("columns", [3, 100])
def test_intervals_cover_new_rows_whatever_the_flags(flags, columns):
    def table(rows, seed):
        x = np.random.default_rng(seed).normal(size=(rows, columns + 1))
        return frame(x[:, 1:], x[:, :3].sum(axis=1))

    flags = flags | {"eta0": 0.003} if "eta0" in flags else flags
    assert coverage(sgdcli.train(table(1000, 0), **flags), table(5000, 1)) == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize("flags", FIXED, ids=str)
@pytest.mark.parametrize(
    ("rows", "ids"), [(4000, 5), (4000, 1000), pytest.param(150_000, 30_000, marks=pytest.mark.slow)]
)
def test_hinge_has_nearly_the_best_probabilities_of_its_scores_whatever_the_flags(flags, rows, ids):
    table, new = with_ids(logistic(rows, 0), ids, 0), with_ids(logistic(20_000, 1), ids, 1)
    model = sgdcli.train(table, loss="hinge", categorical="id", **flags)
    scores = model.scores(new)
    best = metrics.log_loss(new["label"], LogisticRegression().fit(scores, new["label"]).predict_proba(scores))
    assert log_loss_of(model, new) < 1.01 * best
    assert model.outcome.held_out is None or rows > 100_000


def test_a_new_class_in_an_update_gets_a_probability():
    table = mixed(3000, classes=3)
    model = sgdcli.train(table[table["label"] != table["label"].max()], loss="hinge")
    chances = sgdcli.update(model, table, new_classes=True).predict_proba(table)
    np.testing.assert_allclose(
        chances.mean(axis=0), table["label"].value_counts(normalize=True).sort_index(), atol=0.03
    )


def test_a_fit_with_almost_no_error_is_not_judged_by_the_searchs_rough_fits():
    def table(rows, seed):
        random = np.random.default_rng(seed)
        x = random.normal(size=(rows, 6)) + 5 * random.normal(size=(rows, 1))
        return frame(x, x @ [3, -2, 1, 0.5, 0, 1] + 0.05 * random.normal(size=rows))

    model, new = sgdcli.train(table(400, 0)), table(5000, 1)
    assert coverage(model, new) == pytest.approx(0.9, abs=0.04)
    assert model.outcome.held_out.loss == pytest.approx(model.evaluate(new)["loss"], rel=0.2)


def test_words_are_reasons_of_their_own():
    notes = np.resize(["a fine day out", "a truly awful day", "awful awful food", "a day"], 400)
    table = pd.DataFrame({"note": notes, "label": np.resize([1, 0, 0, 1], 400)})
    model = sgdcli.train(table, text=["note"])
    out = model.predict_table(table[:4], explain=2, scores=True).to_pandas()
    assert out["reason_1"][2] == "note:awful"
    weight = model.coef[0, model.features.index("note:awful")]
    assert out["contribution_1"][2] == pytest.approx(2 * weight * 4 / np.sqrt(16 + 3))
    np.testing.assert_allclose(out.filter(regex="contribution|remainder").sum(axis=1), out["score"])


def test_every_column_is_kept_and_json_keeps_numbers_but_not_codes(sgd):
    sgd("train", sgd.save("a.csv", "x,label\n1,1.5\n2,2.5\n3,3.7\n"))
    rows = "zip,x,card,n\n01234,1.50,12345678901234567890,7\n99999,,12345678901234567891,8\n"
    assert [
        line.rpartition(",")[0] for line in sgd("predict", "--keep", "*", input=rows).stdout.split()
    ] == rows.split()
    lines = sgd("predict", "--keep", "*", "--output-format", "jsonl", input=rows).stdout.splitlines()
    first, second = map(json.loads, lines)
    assert [first[name] for name in ("zip", "x", "card", "n")] == ["01234", 1.5, "12345678901234567890", 7]
    assert second["x"] is None


def shop(rows, seed, first_day="2020-01-01"):
    random = np.random.default_rng(seed)
    price, heat = random.lognormal(3, 1, rows), random.normal(15, 8, rows)
    days = pd.date_range(first_day, periods=rows, freq="h")
    return pd.DataFrame(
        {"price": price, "heat": heat, "at": days, "label": price / 50 + heat + random.normal(size=rows)}
    )


@pytest.mark.parametrize(
    ("column", "change"),
    [
        ("price", lambda x: x * 100),
        ("price", lambda x: x / 1000),
        ("heat", lambda x: x * 1.8 + 32),
        ("heat", lambda x: x + 273),
    ],
)
def test_a_change_of_unit_is_warned_of(column, change):
    model, new = sgdcli.train(shop(3000, 0)), shop(200, 1, "2023-01-01")
    (warning,) = model.evaluate(new.assign(**{column: change(new[column])}))["warnings"]
    assert f"'{column}' has drifted" in warning


def test_ordinary_rows_and_later_dates_are_not_drift():
    model = sgdcli.train(shop(3000, 0))
    for seed, rows in enumerate([1, 3, 10, 12, 30, 100, 5000] * 3, 1):
        assert model.evaluate(shop(rows, seed, "2023-01-01"))["warnings"] == []


def test_a_curve_does_not_hide_a_change_of_unit():
    table = shop(3000, 0).assign(label=lambda rows: rows["label"] + (rows["heat"] - 15) ** 2 / 8)
    model = sgdcli.train(table, curves=True)
    assert {"name": "heat", "kind": "curve"}.items() <= model.terms[0].items()
    assert model.evaluate(table)["warnings"] == []
    assert "'heat' has drifted" in model.evaluate(table.assign(heat=table["heat"] + 273))["warnings"][0]


def test_rows_of_one_class_get_no_table_of_thresholds_and_no_negative_zero(cli):
    table = logistic(300, 0)
    cli("train", cli.save("a.csv", table))
    shown = cli("evaluate", cli.save("b.csv", table[table["label"] == 0])).stdout
    assert "lift" not in shown and "-0" not in shown


def test_a_calibrated_models_summary_says_where_its_answer_changes(cli):
    table = logistic(2000, 0, -1.5)
    summary = cli(
        "train", cli.save("a.csv", table), "--loss", "hinge", "--class-weight", "balanced", "--epochs", 5
    ).stderr
    cut = cli.json("evaluate", "a.csv")["threshold"]
    assert cut < 0.4 and f"1 is predicted above {cut:.3g}" in summary
    out = pd.read_csv(io.StringIO(cli("predict", "a.csv", "--proba", "--threshold", 0.5).stdout))
    np.testing.assert_array_equal(out["prediction"], out["proba_1"] > out["proba_0"])
