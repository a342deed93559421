import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from conftest import frame, mixed, numbers

import sgdcli
from sgdcli.settings.keywords import with_keywords

TABLES = {
    "pandas": lambda table: table,
    "nullable": lambda table: table.convert_dtypes(),
    "objects": lambda table: table.astype(object),
    "categorical": lambda table: table.astype({"city": "category"}),
    "arrow-backed": lambda table: table.convert_dtypes(dtype_backend="pyarrow"),
    "polars": pl.from_pandas,
    "pyarrow": pa.table,
    "batch": pa.RecordBatch.from_pandas,
    "lists": lambda table: table.to_dict("list"),
    "records": lambda table: table.to_dict("records") or table,
    "arrays": lambda table: {name: cells.to_numpy() for name, cells in table.items()},
}


@pytest.fixture(scope="module")
def model():
    return sgdcli.train(mixed(300), alpha=1e-3)


@pytest.mark.parametrize("kind", TABLES)
def test_every_kind_of_table_gives_what_a_file_gives_and_nothing_is_printed(sgd, capfd, kind):
    table = mixed(300)
    table.loc[::9, "city"] = None
    path = sgd.save("data.parquet", table)
    model, expected = sgdcli.train(TABLES[kind](table), alpha=1e-3), sgdcli.train(path, alpha=1e-3)
    np.testing.assert_array_equal(model.coef, expected.coef)
    for rows in (slice(None), slice(9, 10), slice(None, None, -2), slice(0)):
        np.testing.assert_array_equal(model.scores(TABLES[kind](table[rows])), expected.scores(path)[rows])
    assert capfd.readouterr() == ("", "")


def test_columns_are_found_by_name_and_others_are_not_looked_at(model):
    table = mixed(20)
    expected = model.predict_proba(table)
    odd = table.iloc[:, ::-1].assign(junk=[1, "a", {}, 2.5] * 5)
    for rows in (odd, table.set_index("city"), table.rename(columns=str.upper)):
        np.testing.assert_array_equal(model.predict_proba(rows), expected)
    floats = frame(*numbers(20))
    model = sgdcli.train(floats, alpha=1e-3)
    np.testing.assert_allclose(
        model.predict(floats.iloc[:, ::-1]), floats[model.features] @ model.coef[0] + model.intercept
    )


def test_evaluate_is_the_commands_and_a_model_describes_itself(sgd, model):
    model.save(sgd.folder / "model.sgd")
    table = mixed(seed=1)
    assert model.evaluate(table, threshold=0.7) == sgd.json(
        "evaluate", sgd.save("a.parquet", table), "--threshold", 0.7
    )
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).scores(table), model.scores(table))
    assert repr(model) == "<sgdcli.Model: classify 'label' ('a', 'b') with log_loss, 16 features from 4 columns>"


@pytest.mark.parametrize(
    ("rows", "error", "message"),
    [
        (np.zeros((3, 4)), sgdcli.UsageError, "not this ndarray"),
        (None, sgdcli.UsageError, "not this NoneType"),
        ([], sgdcli.UsageError, "a dict of columns"),
        ([{"size": 1}, 2], sgdcli.UsageError, "a list of records"),
        (pd.Series([1.0]), sgdcli.UsageError, "not this Series"),
        (pl.LazyFrame({"size": [1]}), sgdcli.UsageError, "not this LazyFrame"),
        ({"size": [1], "city": "Oslo"}, sgdcli.UsageError, "'city' must be a list"),
        ({"size": [1], "age": [1, 2]}, sgdcli.DataError, "'size' and 'age' differ in length"),
        (mixed(4).assign(city=["a", 1, None, "b"]), sgdcli.DataError, "'city' mixes values of types int, str"),
        (mixed(4).rename(columns={"age": "size"}), sgdcli.DataError, "more than one column named 'size'"),
        ("absent.csv", sgdcli.DataError, "absent.csv"),
    ],
)
def test_wrong_inputs_get_clear_exceptions(model, rows, error, message):
    for call in (sgdcli.train, model.predict):
        with pytest.raises(error, match=message):
            call(rows)


def test_a_record_is_a_row_and_a_key_that_some_records_lack_is_a_gap(model):
    table = mixed(40).drop(columns="label")
    expected = model.scores(table)
    for record in (table.to_dict("records")[3], table.iloc[3]):
        np.testing.assert_array_equal(model.scores(record), expected[3:4])
    ragged = [row.dropna().to_dict() for _, row in table.iterrows()]
    np.testing.assert_array_equal(model.scores(ragged), expected)


def test_a_table_validates_as_a_file_does_and_is_not_kept(sgd):
    table, held = mixed(500), mixed(20_000, seed=1)
    model, expected = (sgdcli.train(table, validation=rows) for rows in (held, sgd.save("held.parquet", held)))
    assert [epoch.val_loss for epoch in model.history] == [epoch.val_loss for epoch in expected.history]
    assert len(pickle.dumps(model)) < len(pickle.dumps(expected)) + 1000


def test_tune_and_update_are_the_commands(sgd):
    old, new = mixed(500), mixed(500, seed=1)
    tuned = sgdcli.tune(old, {"alpha": np.array([1e-3, 1.0]), "scale": [True]}, folds=3)
    said = sgd.json(
        "tune", sgd.save("old.parquet", old), "--grid", "alpha=1e-3,1", "--grid", "scale=true", "--folds", 3
    )
    assert [vars(result) for result in tuned.results] == said["results"]
    before = tuned.model.coef.copy()
    sgd("train", sgd.save("new.parquet", new), "--update", "--forget", 0.3)
    np.testing.assert_allclose(sgdcli.update(tuned.model, new, forget=0.3).coef, sgd.model().coef)
    np.testing.assert_array_equal(tuned.model.coef, before)


@pytest.mark.slow
def test_figures_a_page_and_a_notebooks_summary():
    table = mixed(300).rename(columns={"size": "<b>size"})
    model = sgdcli.train(table)
    assert len(sgdcli.figure(model, "weights", top=3).axes[0].patches) == 3
    assert len(sgdcli.figure(model, "fit", table).axes) >= 2
    for page in (model._repr_html_(), sgdcli.to_html(model)):
        assert "&lt;b&gt;size" in page and "<b>size" not in page
    assert f"AUC {model.outcome.held_out.auc:.3f}" in model.summary()


def test_warnings_are_raised_at_the_callers_line(model):
    drifted = mixed(300).assign(city="elsewhere")
    calls = dict.fromkeys((model.predict, model.predict_table, model.evaluate), "'city' has drifted")
    for call, message in (calls | {lambda rows: sgdcli.train(rows, max_epochs=1): "at max_epochs=1 while"}).items():
        with pytest.warns(sgdcli.SgdWarning, match=message) as caught:
            call(drifted)
        assert {each.filename for each in caught} == {__file__}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"l1_ratio": 0.5}, "l1_ratio needs penalty='elasticnet'"),
        ({"l1ratio": 0.5}, "there is no keyword l1ratio"),
        ({"target": "--loss hinge"}, "target: there is no column '--loss hinge'."),
        ({"tol": 0.1, "epochs": 3}, "tol needs a run that stops by itself: leave out epochs"),
    ],
)
def test_errors_spell_keywords(flags, message):
    with pytest.raises(sgdcli.UsageError) as caught:
        sgdcli.train(mixed(50), **flags)
    assert str(caught.value).startswith(message)


@pytest.mark.parametrize(
    ("flags", "keywords"),
    [
        ("the model's --ignore keeps it, as --no-scale doesn't", "the model's ignore keeps it, as scale=False doesn't"),
        ("Add --folds 5. Or --on-bad-rows skip.", "Add folds=5. Or on_bad_rows='skip'."),
        ("Use --na=1e+300 to take it", "Use na='1e+300' to take it"),
        ("a/--b.csv: --alpha needs --cross auto", "a/--b.csv: alpha needs cross='auto'"),
    ],
)
def test_the_spelling_of_keywords(flags, keywords):
    assert with_keywords(flags) == keywords


def test_a_forked_child_can_train_after_its_parent():
    script = """
import multiprocessing, numpy as np, sgdcli
values = np.random.default_rng(0).random(400_000, np.float32)
table = {f"x{j}": values for j in range(40)} | {"label": values > 0.5}
train = lambda: sgdcli.train(table, epochs=1, alpha=1e-4)
train()
child = multiprocessing.get_context("fork").Process(target=train, daemon=True)
child.start()
child.join(60)
assert child.exitcode == 0
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)


@pytest.mark.filterwarnings("error")
def test_one_record_with_a_gap_that_training_had_is_no_drift():
    x = np.random.default_rng(0).normal(size=200)
    model = sgdcli.train({"x": np.where(np.arange(200) % 25, x, np.nan), "y": x})
    assert model.predict({"x": None}) == pytest.approx([0], abs=0.7)


def test_a_penalty_of_none_is_no_penalty():
    table = {"x": np.arange(20.0), "y": np.sqrt(np.arange(20))}
    assert sgdcli.train(table, penalty=None).settings.penalty == "none"
    tried = sgdcli.tune(table, {"penalty": [None, "l2"]}).results
    assert {result.settings["penalty"] for result in tried} == {"none", "l2"}


def test_an_empty_file_is_named_once(tmp_path):
    (tmp_path / "empty.csv").touch()
    with pytest.raises(sgdcli.DataError, match=r"empty\.csv is empty$"):
        sgdcli.train(tmp_path / "empty.csv")
