"""Early stopping, and `tune`."""

import numpy as np
import pandas as pd
import pytest
from conftest import frame, mixed, numbers

import sgdcli


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("schedule", ["auto", 0.1])
def test_the_best_epoch_is_kept_and_its_logged_loss_is_what_evaluate_gives(sgd, classes, schedule):
    sgd.save("train.csv", mixed(120, classes=classes))
    sgd.save("held.csv", mixed(500, seed=1, classes=classes).replace({"city": {"city 3": "new"}}))
    sgd("train", "train.csv", "--validation", "held.csv", "--learning-rate", schedule, "--alpha", 1e-6)
    log, report = pd.read_csv(sgd.folder / "model.log.csv"), sgd.json("evaluate", "held.csv")
    best = log.loc[log["val_loss"].idxmin()]
    assert best["epoch"] < len(log)
    assert best["val_loss"] == pytest.approx(report["loss"], rel=1e-5)
    assert best["val_score"] == pytest.approx(report["accuracy" if classes else "r2"], rel=1e-5)


def test_held_out_rows_are_not_learned_from_and_are_stratified():
    labels = np.arange(2000) % 10 == 0  # a period of ten
    model = sgdcli.train({"x": np.zeros(2000), "label": labels}, early_stopping=True, epochs=2)
    assert model.history[0].rows == pytest.approx(1800, abs=3)
    assert model.history[-1].val_score == pytest.approx(0.9, abs=0.011)


def test_early_stopping_stops_overfitting():
    x, signal = numbers(400, 150)
    table = frame(x, signal + 10 * np.random.default_rng(1).normal(size=400) > 0)
    model = sgdcli.train(table, validation_fraction=0.3, penalty="none", learning_rate=0.01, patience=3)
    assert model.outcome.stop_reason == "early_stopping"
    assert model.outcome.kept_epoch <= model.outcome.epochs - 3


def test_a_validation_label_that_training_lacks_is_an_error(sgd):
    with pytest.raises(sgdcli.DataError, match=r"'c'.*classes are 'a', 'b'"):
        sgdcli.train(mixed(), validation=str(sgd.save("held.csv", mixed(classes=3))))


def test_tune_ranks_the_grid_from_a_pipe_and_saves_the_best_refitted(sgd):
    x, signal = numbers(300, 80)
    text = frame(x, signal + 6 * np.random.default_rng(1).normal(size=300) > 0).to_csv(index=False)
    tuned = sgd.json("tune", "--grid", "alpha=1e-6,0.03,100", "--grid", "epochs=20,40", input=text)
    means = [result["mean"] for result in tuned["results"]]
    assert len(means) == 6 and means == sorted(means)
    assert tuned["best"] == tuned["results"][0]["settings"] and tuned["best"]["alpha"] == 0.03
    assert (sgd.model().coef == sgdcli.train(sgd.save("data.csv", text), **tuned["best"]).coef).all()


def test_tunes_figure_is_the_loss_on_new_rows(sgd):
    table = mixed(20_000, classes=0)
    tuned = sgd.json("tune", sgd.save("data.parquet", table), "--grid", "solver=sgd,exact", "--folds", 4)
    fresh = sgd.json("evaluate", sgd.save("fresh.parquet", mixed(20_000, classes=0, seed=1)))["loss"]
    for result in tuned["results"]:
        assert result["mean"] == pytest.approx(fresh, rel=0.04)
        assert 0 < result["std"] < 0.1 * fresh


def test_tune_gives_the_same_table_however_many_models_fit_in_memory(sgd):
    words = ["tune", sgd.save("data.parquet", mixed(classes=3)), "--grid", "alpha=1e-4,1e-2,1", "scale=true,false"]
    assert sgd.json(*words, "--memory", "8KB", "--threads", 1)["results"] == sgd.json(*words)["results"]


def test_tune_compares_different_losses_by_error_and_ranks_divergence_last(sgd):
    data = sgd.save("data.csv", mixed(classes=0))
    grid = ["--grid", "loss=huber,squared_error", "--grid", "schedule=auto,constant", "--grid", "eta0=0.01,30"]
    tuned = sgd.json("tune", data, *grid)
    assert tuned["metric"] == "rmse" and len(tuned["results"]) == 6
    assert tuned["results"][-1] == {
        "settings": {"loss": "squared_error", "schedule": "constant", "eta0": 30},
        "mean": None,
        "std": None,
    }


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ("alpha", "--grid takes NAME="),
        ("nonsense=1", "a flag of train, not 'nonsense=1'"),
        ("alpha=big", "--alpha takes"),
        ("target=a,b", "cannot vary --target"),
        ("l1-ratio=0.1,0.2", "needs --penalty elasticnet"),
    ],
)
def test_a_grid_that_makes_no_sense_is_a_usage_error(sgd, grid, message):
    sgd("tune", sgd.save("data.csv", mixed(50)), "--grid", grid, code=2, says=message)


def test_a_column_that_is_empty_in_training_may_hold_anything_in_validation(sgd):
    sgd.save("a.csv", mixed(500).assign(remark=None))
    sgd.save("v.csv", mixed(200, seed=1).assign(remark="late"))
    sgd("train", "a.csv", "--validation", "v.csv")
    kept = sgd.model().history[sgd.model().outcome.kept_epoch - 1]
    assert kept.val_loss == pytest.approx(sgd.json("evaluate", "v.csv")["loss"], rel=1e-5)


@pytest.mark.parametrize("schedule", ["auto", "constant"])
def test_a_warm_start_goes_on_from_the_epoch_that_was_kept(tmp_path, schedule):
    x, y = numbers(120, 40)
    rows, path = frame(x[:60], y[:60] > 0), tmp_path / "v.parquet"
    frame(x[60:], (y[60:] > 0) ^ (np.arange(60) % 3 == 0)).to_parquet(path)
    flags = {"schedule": schedule, "alpha": 1e-6}
    stopped = sgdcli.train(rows, validation=path, epochs=30, **flags)
    assert stopped.outcome.kept_epoch < 30
    plain = sgdcli.train(rows, epochs=stopped.outcome.kept_epoch, **flags)
    later = [sgdcli.train(rows, warm_start=model, epochs=1, shuffle=False) for model in (stopped, plain)]
    np.testing.assert_array_equal(later[0].coef, later[1].coef)
