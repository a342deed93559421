import numpy as np
import pandas as pd
import pytest
from conftest import log_loss_of, mixed

import sgdcli


@pytest.mark.parametrize("classes", [0, 3])
@pytest.mark.parametrize(
    "flags",
    [
        {},
        {"penalty": "elasticnet", "seed": 3},
        {"schedule": "invscaling", "penalty": "l1", "average": True},
        {"schedule": "constant", "batch_size": 16, "scale": True},
        {"batch_size": "full"},
    ],
)
def test_two_epochs_then_three_give_the_weights_of_five(tmp_path, classes, flags):
    table = mixed(classes=classes)
    sgdcli.train(table, epochs=2, alpha=0.01, **flags).save(tmp_path / "two.sgd")
    resumed = sgdcli.train(table, epochs=3, warm_start=tmp_path / "two.sgd")
    whole = sgdcli.train(table, epochs=5, alpha=0.01, **flags)
    assert (resumed.coef == whole.coef).all() and (resumed.intercept == whole.intercept).all()
    assert (resumed.updates, resumed.history[-1].epoch) == (whole.updates, 5)


def test_a_conflicting_flag_is_an_error_and_an_agreeing_one_is_not(sgd):
    sgd("train", sgd.save("data.csv", mixed()), "--loss", "hinge")
    assert (
        "--loss log_loss conflicts"
        in sgd("train", "data.csv", "--warm-start", "model.sgd", "--loss", "log_loss", code=2).stderr
    )
    assert sgd.json("train", "data.csv", "--warm-start", "model.sgd", "--loss", "hinge", "--epochs", 2)["epochs"] == 2


@pytest.mark.parametrize("flags", [{}, {"schedule": "constant", "eta0": 0.005}])
def test_new_categories_first_gaps_and_a_column_that_was_constant_join(flags):
    whole, test = mixed(12_000), mixed(5000, seed=1)
    first = whole[:4000].dropna().query("city < 'city 5'").assign(flag=False)
    start = sgdcli.train(first, **flags)
    before = start.coef.copy()
    model = sgdcli.train(whole[4000:], warm_start=start)
    assert set(model.features) - set(start.features) == {"age is missing", *(f"city=city {n}" for n in range(5, 10))}
    assert log_loss_of(model, test) < 1.02 * log_loss_of(sgdcli.train(whole, **flags), test)
    assert (start.coef == before).all()


@pytest.mark.parametrize("flags", [{}, {"loss": "softmax"}, {"schedule": "constant"}])
def test_new_classes_need_their_flag(flags):
    table = mixed(6000, classes=3)
    start = sgdcli.train(table[table["label"] != "b"], **flags)
    with pytest.raises(sgdcli.DataError, match=r"'b'.*new_classes"):
        sgdcli.train(table, warm_start=start)
    model = sgdcli.train(table, warm_start=start, new_classes=True)
    assert model.classes == ["a", "b", "c"]
    assert log_loss_of(model, table) < 1.03 * log_loss_of(sgdcli.train(table, **flags), table)


def test_growing_to_three_classes_keeps_what_two_had_learned():
    table = mixed()
    start = sgdcli.train(table, learning_rate=1e-3, epochs=10)
    model = sgdcli.train(table[:1].assign(label="ab"), warm_start=start, new_classes=True, epochs=1)
    np.testing.assert_allclose(model.scores(table)[:, [0, 2]], start.scores(table) * [-1, 1], atol=0.02)


def test_a_day_with_one_class_is_fine():
    table = mixed()
    model = sgdcli.train(pd.DataFrame(table[table["label"] == "a"]), warm_start=sgdcli.train(table), epochs=1)
    assert model.classes == ["a", "b"]
