"""Exported queries run in real databases, and must give what `predict` gives."""

import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from conftest import frame, mixed, numbers

import sgdcli

HOSTILE = ["o'brien", 'a "b"', "x -- y", "$1 :name ?", "=1+1", "\x1b[2Jred", "back\\slash", "a;\nb", "été", "%"]


def in_sqlite(sql, table, name="data"):
    with closing(sqlite3.connect(":memory:")) as database:
        table.to_sql(name, database, index=False)
        return pd.read_sql(sql, database)


def in_duckdb(sql, table, name="data"):
    with duckdb.connect() as database:
        columns = {key: pa.array(cells, from_pandas=cells.dtype != float) for key, cells in table.items()}  # NaN stays
        database.register(name, pa.table(columns))
        return database.sql(sql).df()


ENGINES = {"sqlite": in_sqlite, "duckdb": in_duckdb}


def check(model, table):
    for dialect, run in ENGINES.items():
        out = run(sgdcli.to_sql(model, dialect=dialect, scores=True, proba=model.link.gives_probabilities), table)
        np.testing.assert_allclose(out.filter(regex="^score"), model.scores(table), rtol=1e-9, atol=1e-8)
        expected = model.predict(table).tolist()
        assert out["prediction"].tolist() == (
            expected if model.classes else pytest.approx(expected, abs=1e-8, rel=1e-8)
        )
        if model.link.gives_probabilities:
            np.testing.assert_allclose(out.filter(regex="^proba_"), model.predict_proba(table), atol=1e-8)


def untidy(table):
    table = table.copy()
    table.loc[::7, "size"] = np.nan  # which had no gap in training
    table.loc[1::7, "city"] = None
    table.loc[2::7, "city"] = "Atlantis"
    table.loc[3::7, "city"] = " city\N{NO-BREAK SPACE}3\t"
    table.loc[4, "size"] = 1e12
    return table


@pytest.mark.parametrize(
    ("classes", "loss"),
    [
        (0, "huber"),
        (2, "log_loss"),
        (2, "softmax"),
        (2, "hinge"),
        (4, "log_loss"),
        (4, "softmax"),
        (3, "modified_huber"),
    ],
)
def test_gaps_unseen_values_bins_and_crosses(classes, loss):
    table = mixed(600, classes=classes).assign(kind=np.resize(["u", "v", None], 600))
    crosses = ["size:age", "age:age", "city:age", "city:kind"]
    model = sgdcli.train(table, loss=loss, bins=4, cross=crosses, alpha=1e-3, epochs=3)
    check(model, untidy(table[:200]))


@pytest.mark.parametrize("labels", [[False, True], [-1, 5], [0.5, 1.0], HOSTILE[:2]])
def test_labels_keep_their_type(labels):
    table = mixed(200).assign(label=lambda t: np.array(labels)[(t["label"] == "b").astype(int)])
    check(sgdcli.train(table, alpha=1e-3), table)


def test_counts_and_exact_zeros():
    table = mixed(300, classes=0).assign(label=lambda t: np.exp(t["label"] / 2).round(), same=1.0)
    check(sgdcli.train(table, loss="poisson", penalty="l1", alpha=0.05), table)


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_dates(zone):
    random = np.random.default_rng(0)
    when = pd.Series(pd.Timestamp("1969-06-01", tz=zone) + pd.to_timedelta(random.integers(9e7, size=500), "s"))
    table = pd.DataFrame({"when": when, "label": when.dt.hour + when.dt.day_of_week + when.dt.year + 0.5})
    table.loc[::9, "when"] = pd.NaT
    check(sgdcli.train(table[table["when"].dt.year != 1972], alpha=1e-3), table)


def test_numbers_that_arrive_as_text_and_numbers_that_are_categories():
    table = mixed(300).assign(zip=np.resize([10115.0, 7.5, np.nan, -999], 300), flag=np.resize([0, 1, -999], 300))
    model = sgdcli.train(table, categorical=["zip"], na=["-999", "-"], alpha=1e-3)
    check(model, table)
    check(model, table.assign(age=np.resize(["", " NA", "0.001 ", "-"], 300), flag=np.resize(["True", "false"], 300)))


def test_hundreds_of_columns_and_large_vocabularies():
    x, signal = numbers(200, 1100)
    check(sgdcli.train(frame(x, signal), alpha=1.0, epochs=1), frame(x, signal)[:5])
    random = np.random.default_rng(0)
    table = pd.DataFrame({f"c{j}": random.integers(3000 if j == 9 else 40, size=2000) for j in range(66)})
    table = ("v" + table.astype(str)).assign(label=random.normal(size=2000))
    check(sgdcli.train(table[:1500], alpha=1e-3, epochs=1), table[1400:1600])


def test_sqlite_indexes_a_huge_vocabulary():
    table = pd.DataFrame({"user": [f"u{number}" for number in range(40_000)], "label": numbers(40_000, 1)[1]})
    sql = sgdcli.to_sql(sgdcli.train(table, categorical="user", alpha=1e-3, epochs=1))
    assert in_sqlite("EXPLAIN QUERY PLAN " + sql, table[:9])["detail"].str.contains("SEARCH sgd_weights_1").any()


@pytest.mark.parametrize("dialect", ENGINES)
def test_the_command_gives_predicts_columns_and_hostile_text_stays_text(sgd, dialect):
    table = mixed(400, classes=3).assign(city=np.resize(HOSTILE, 400), id=np.resize(HOSTILE[::-1], 400))
    table = table.replace({"label": dict(zip("abc", HOSTILE[:3], strict=True))})
    table = table.rename(columns={"size": 'x"; DROP TABLE t; --', "age": "\x1b[31m$'", "city": "select"})
    sgdcli.train(table, ignore=["id"], categorical=["select"], alpha=1e-3).save(sgd.folder / "model.sgd")
    flags = ["--keep", "id,select", "--proba", "--scores"]
    sgd("predict", sgd.save("new.parquet", table), "-o", "out.parquet", *flags)
    sql = sgd("export", "--to", "sql", "--dialect", dialect, "--table", "my 'rows' --", *flags).stdout
    out = ENGINES[dialect](sql, table, "my 'rows' --")
    pd.testing.assert_frame_equal(out, pd.read_parquet(sgd.folder / "out.parquet"), check_dtype=False)


@pytest.mark.parametrize("dialect", ENGINES)
def test_a_threshold_and_a_missing_column(dialect):
    table = mixed(200)
    model = sgdcli.train(table, alpha=1e-3)
    for threshold in (0, 0.8, 1):
        out = ENGINES[dialect](sgdcli.to_sql(model, dialect=dialect, threshold=threshold, proba=True), table)
        assert ((out["prediction"] == "b") == (out["proba_b"] > threshold)).all()
    with pytest.raises(Exception, match="city"):
        ENGINES[dialect](sgdcli.to_sql(model, dialect=dialect), table.drop(columns="city"))


@pytest.mark.parametrize(("flags", "what"), [({"text": "city"}, "free text"), ({"max_categories": 3}, "hashed values")])
def test_what_sql_cannot_express_is_refused_by_name(flags, what):
    with pytest.raises(sgdcli.UsageError, match=f"{what} of 'city'"):
        sgdcli.to_sql(sgdcli.train(mixed(200), alpha=1e-3, epochs=1, **flags))
