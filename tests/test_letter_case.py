"""A category in other letter case or width is the known value, and labels that may be slips get a warning."""

import numpy as np
import pandas as pd
import pytest

import sgdcli
from sgdcli.terms.target import Target

CITIES = ["Oslo", "Zürich", "Οδος", "Diyarbakır", "new york 2", "us", "US"]  # noqa: RUF001
WIDE = {point: point + 0xFEE0 for point in range(33, 127)} | {32: 0x3000}


def cities(names, rows=700):
    place = np.arange(rows) % len(names)
    return pd.DataFrame({"city": np.array(names)[place], "label": 10.5 * place + np.sin(np.arange(rows))})


@pytest.fixture(scope="module")
def model():
    return sgdcli.train(cities(CITIES), alpha=1e-4)


@pytest.mark.parametrize("stored", [str, "category"])
@pytest.mark.parametrize("respell", [str.upper, str.lower, str.swapcase, lambda name: name.translate(WIDE)])
def test_another_spelling_is_the_known_value(model, tmp_path, respell, stored):
    model.save(tmp_path / "model.sgd")
    others = pd.DataFrame({"city": list(map(respell, CITIES[:5]))}, dtype=stored)
    assert (sgdcli.load(tmp_path / "model.sgd").predict(others) == model.predict({"city": CITIES[:5]})).all()


def test_spellings_that_training_had_stay_apart_and_a_third_is_unseen(model):
    lower, upper, third, unseen = model.predict({"city": ["us", "US", "Us", "Atlantis"]})
    assert upper - lower == pytest.approx(10.5, abs=0.5)
    assert third == unseen == model.intercept[0]


def test_capitals_are_found_among_values_that_have_none():
    model = sgdcli.train(cities(["ab", "cd"]), alpha=1e-4)
    assert (model.predict({"city": ["AB", "cd", "EF"]}) == model.predict({"city": ["ab", "cd", "ef"]})).all()


def test_a_warm_start_learns_other_spellings_as_the_known_values(model):
    same, other = (
        sgdcli.train(cities([*names, "Lyon", "LYON"]), warm_start=model, epochs=2)
        for names in (CITIES[:5], map(str.upper, CITIES[:5]))
    )
    assert other.features == [*model.features, "city=Lyon", "city=LYON"]
    assert (other.weights == same.weights).all()


def test_validation_rows_in_capitals_have_the_same_loss(tmp_path):
    losses = []
    for names in (CITIES[:5], [name.upper() for name in CITIES[:5]]):
        cities(names).to_csv(tmp_path / "held.csv", index=False)
        model = sgdcli.train(cities(CITIES[:5]), alpha=1e-4, epochs=2, validation=str(tmp_path / "held.csv"))
        losses.append(model.history[-1].val_loss)
    assert losses[0] == losses[1] < 50


@pytest.mark.parametrize(
    ("classes", "says"),
    [
        (["No", "Yes", "yes"], "only in letter case or width: 'Yes'"),
        (["EU", "NA"], "the class 'NA'. If that means no label, add it to --na"),
        (["no", "null", "yes"], "the class 'null'"),
    ],
)
def test_doubtful_classes_get_a_warning(classes, says):
    (warning,) = Target("label", False, classes).warnings()
    assert says in warning


@pytest.mark.parametrize("classes", [["Mild", "None"], ["+", "-"], ["Na", "K"]])
def test_ordinary_classes_get_none(classes):
    assert not Target("label", False, classes).warnings()
