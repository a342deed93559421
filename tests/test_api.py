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
        ([{"size": 1}], sgdcli.UsageError, "a dict of columns"),
        (pd.Series([1.0]), sgdcli.UsageError, "not this Series"),
        (pl.LazyFrame({"size": [1]}), sgdcli.UsageError, "not this LazyFrame"),
        ({"city": "Oslo"}, sgdcli.UsageError, "'city' must be a list"),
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
