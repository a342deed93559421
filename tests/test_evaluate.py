import numpy as np
import pytest
from conftest import mixed
from sklearn import metrics

from sgdcli.metrics.classification import ClassificationMetrics
from sgdcli.metrics.sketch import Sketch


@pytest.mark.parametrize("classes", [2, 4])
def test_classification_metrics_are_scikit_learns(cli, classes):
    cli("train", cli.save("train.csv", mixed(classes=classes)))
    test = mixed(seed=1, classes=classes)
    report, model = cli.json("evaluate", cli.save("test.csv", test)), cli.model()
    actual, predicted, proba = test["label"], model.predict(test), model.predict_proba(test)
    how = {"pos_label": "b"} if classes == 2 else {"average": "macro"}
    is_class = actual.to_numpy()[:, None] == np.array(model.classes)
    ranked = (is_class[:, 1], proba[:, 1]) if classes == 2 else (is_class, proba)
    expected = {
        "rows": len(test),
        "accuracy": metrics.accuracy_score(actual, predicted),
        "precision": metrics.precision_score(actual, predicted, zero_division=0, **how),
        "recall": metrics.recall_score(actual, predicted, **how),
        "f1": metrics.f1_score(actual, predicted, **how),
        "auc": metrics.roc_auc_score(*ranked),
        "average_precision": metrics.average_precision_score(*ranked),
        "log_loss": metrics.log_loss(actual, proba),
    }
    assert {name: report[name] for name in expected} == pytest.approx(expected, rel=1e-9)
    assert report["confusion"] == metrics.confusion_matrix(actual, predicted).tolist()
    for name, each in [
        ("f1", metrics.f1_score(actual, predicted, average=None)),
        ("average_precision", metrics.average_precision_score(is_class, proba, average=None)),
    ]:
        assert [row[name] for row in report["per_class"].values()] == pytest.approx(each)
    shares = np.tile(is_class.mean(axis=0), (len(test), 1))
    assert report["baseline"]["accuracy"] == pytest.approx(shares.max())
    assert report["baseline"]["log_loss"] == pytest.approx(metrics.log_loss(actual, shares))


@pytest.mark.parametrize(
    ("flags", "loss"),
    [
        ([], lambda y, p: metrics.mean_squared_error(y, p) / 2),
        (["--loss", "quantile", "--quantile", 0.9], lambda y, p: metrics.mean_pinball_loss(y, p, alpha=0.9)),
        (["--loss", "poisson"], lambda y, p: metrics.mean_poisson_deviance(y, p) / 2),
    ],
)
def test_regression_metrics_are_scikit_learns(cli, flags, loss):
    table = mixed(classes=0).assign(label=lambda t: 1e6 + 1e5 * t["label"])
    cli("train", cli.save("data.parquet", table), *flags)
    report, y, predicted = cli.json("evaluate", "data.parquet"), table["label"], cli.model().predict(table)
    expected = [metrics.root_mean_squared_error, metrics.mean_absolute_error, metrics.r2_score, loss]
    assert [report[name] for name in ("rmse", "mae", "r2", "loss")] == pytest.approx(
        [f(y, predicted) for f in expected]
    )
    constant = y.quantile(0.9) if "quantile" in flags else y.mean()
    assert report["baseline"]["loss"] == pytest.approx(loss(y, np.full(len(y), constant)), rel=1e-4)
    assert report["baseline"]["mae"] == pytest.approx((y - y.median()).abs().mean())


@pytest.mark.parametrize(
    "shape", [np.sort, np.round, lambda scores: 1e-9 * scores - 5], ids=["sorted", "tied", "narrow"]
)
def test_ranking_metrics_hold_past_the_rows_that_are_kept(shape):
    random = np.random.default_rng(0)
    scores = shape(random.normal(size=2_000_000))
    actual = (random.random(len(scores)) < np.exp(1.5 * (scores - scores.mean()) / scores.std() - 6)).astype(int)
    found = ClassificationMetrics(["no", "yes"])
    for part in np.array_split(np.arange(len(scores)), 40):
        found.add(actual[part], None, actual[part], scores[None, part], None)
    report = found.report()[0]
    assert report["auc"] == pytest.approx(metrics.roc_auc_score(actual, scores), abs=1e-5)
    assert report["average_precision"] == pytest.approx(metrics.average_precision_score(actual, scores), abs=1e-4)


def test_an_unknown_label_is_an_error_that_shows_both_sets(cli):
    cli("train", cli.save("train.csv", mixed(100)))
    message = cli("evaluate", cli.save("test.csv", mixed(100).replace({"label": {"b": "b."}})), code=1).stderr
    assert "has 'b.'" in message and "classes are 'a', 'b'" in message


def test_rows_without_a_target_are_skipped_and_counted(cli):
    cli.save("data.csv", mixed(100).assign(label=lambda t: t["label"].where(t.index >= 7)))
    trained, report = cli.json("train", "data.csv"), cli.json("evaluate", "data.csv")
    assert (trained["rows"], trained["rows_without_target"], report["rows"], report["rows_skipped"]) == (93, 7, 93, 7)


def test_a_sketch_does_not_depend_on_the_batches():
    rng = np.random.default_rng(0)
    values, results = rng.standard_normal(50_000), []
    for batches in (1, 7, 900):
        sketch = Sketch(512, 2000)
        for part in np.split(values, np.sort(rng.integers(len(values), size=batches - 1))):
            sketch.add(part)
        results.append([each.tolist() for each in sketch.sorted()])
    assert results[0] == results[1] == results[2]
    assert sum(results[0][1]) == len(values)
