"""A query reads a table of any types as `predict` reads a file, or gives NULL."""

import numpy as np
import pandas as pd
import pytest
from conftest import mixed, numbers
from exported import HOSTILE, model_of
from runtimes import DATABASES, SQLite

import sgdcli

pytestmark = pytest.mark.filterwarnings("ignore::sgdcli.SgdWarning")  # the rows are odd on purpose


@pytest.fixture(scope="module", params=DATABASES)
def database(request):
    with request.param.started() as database:
        yield database


def answered(database, model, column, cells, types=None):
    """The cells for which the query gives a value. Each such value must be that of `predict`."""
    table = pd.DataFrame({column: cells})
    out = database.run(sgdcli.to_sql(model, dialect=database.dialect), table, types=types)["prediction"]
    for place in np.flatnonzero(out.notna()):
        assert out[place] == pytest.approx(model.predict(table[place : place + 1])[0], abs=1e-8), cells[place]
    return [cell for cell, found in zip(cells, out.notna(), strict=True) if found]


def test_numbers_that_arrive_as_text_and_numbers_that_are_categories(database):
    table = mixed(300).assign(zip=np.resize([10115.0, 7.5, np.nan, -999], 300), flag=np.resize([0, 1, -999], 300))
    model = sgdcli.train(table, categorical=["zip"], na=["-999", "-"], alpha=1e-3)
    database.check(model, table)
    database.check(
        model,
        table.assign(age=np.resize(["", " NA", "0.001 ", "-"], 300), flag=np.resize(["True", "false"], 300)),
    )


def test_sqlite_indexes_a_huge_vocabulary():
    table = pd.DataFrame({"user": [f"u{number}" for number in range(40_000)], "label": numbers(40_000, 1)[1]})
    sql = sgdcli.to_sql(sgdcli.train(table, categorical="user", alpha=1e-3, epochs=1))
    assert SQLite().run("EXPLAIN QUERY PLAN " + sql, table[:9])["detail"].str.contains("SEARCH sgd_weights_1").any()


def test_the_command_gives_predicts_columns_and_hostile_text_stays_text(cli, database):
    table = mixed(400, classes=3).assign(city=np.resize(HOSTILE, 400), id=np.resize(HOSTILE[::-1], 400))
    table = table.replace({"label": dict(zip("abc", HOSTILE[:3], strict=True))})
    table = table.rename(columns={"size": 'x"; DROP TABLE t; --', "age": "\x1b[31m$'", "city": "select"})
    sgdcli.train(table, ignore=["id"], categorical=["select"], alpha=1e-3).save(cli.folder / "model.sgd")
    flags = ["--keep", "id,select", "--proba", "--scores"]
    cli("predict", cli.save("new.parquet", table), "-o", "out.parquet", *flags)
    sql = cli("export", "--to", "sql", "--dialect", database.dialect, "--table", "my 'rows' --", *flags).stdout
    out = database.run(sql, table, "my 'rows' --")
    pd.testing.assert_frame_equal(out, pd.read_parquet(cli.folder / "out.parquet"), check_dtype=False)


def test_a_number_is_read_as_predict_reads_it_or_not_at_all(database):
    plain = ["12.5", " 7 ", "-1e2", "+3", ".5", "5.", "007", "NA", "", "\\N", "TRUE", None]
    other = ["1,234.5", "$5", "5%", "(3)", "1 000", "0x10", "1e999", "inf", "twelve", "1_0", "1e", "--5", "\uff11"]
    assert answered(database, model_of("x", [1.5, 2.5, 7.25, None]), "x", plain + other) == plain


def test_a_decimal_comma(database, tmp_path):
    (tmp_path / "rows.csv").write_text("x;label\n" + "1,5;0,5\n2.500,5;7,5\n" * 20)
    model = sgdcli.train(tmp_path / "rows.csv", task="regress")
    assert answered(database, model, "x", ["2,5", "2.500", "3"]) == ["2,5", "3"]


def test_a_time_is_read_as_predict_reads_it_or_not_at_all(database):
    model = model_of("at", list(pd.date_range("2023-12-01", periods=100, freq="19h")))
    zones = ["", "Z", "+00", "+0200", "-05:30", ".25+14:00"]
    plain = [f"2024-01-31{mark}23:00:00{zone}" for mark in "T " for zone in zones] + ["2024-01-31", "NA", None]
    other = ["31/01/2024", "2023-02-29", "2024-13-01", "2024-01-31 24:30:00", "2024-01-31 1:00 PM", "now", "20240131"]
    assert answered(database, model, "at", plain + other) == plain


def test_a_category_in_other_letter_case_or_width(database):
    model = model_of("city", ["Köln", "Paris", "us", "US", "Αθήνας", None])
    cells = ["KÖLN", "köln", "\uff30aris", "paris", "us", "US", "Us", "ΑΘΉΝΑΣ", "#N/A", "Rome"]
    assert answered(database, model, "city", [*cells, "Ko\u0308ln"])[: len(cells)] == cells


def test_codes_that_are_stored_as_floats_or_decimals(database):
    codes = [12345678901234, 12345678901235, 7]
    model = model_of("code", codes, categorical="code")
    for stored in ("DOUBLE PRECISION", "DECIMAL(18, 2)", "BIGINT"):
        assert answered(database, model, "code", codes, {"code": stored}) == codes


def test_a_category_that_the_import_spelled_otherwise_gives_null(database):
    model = model_of("code", ["007", "A1", "12"], categorical="code")
    out = database.run(sgdcli.to_sql(model, dialect=database.dialect), pd.DataFrame({"code": [7, 12]}))
    assert out["prediction"].isna().tolist() == [True, False]


def test_a_gap_code_in_a_column_of_single_precision(database):
    cells = [1.5, 2.5, -999.9]
    assert answered(database, model_of("x", cells, na=["-999.9"]), "x", cells, {"x": "REAL"}) == cells


def test_a_boolean_that_was_trained_from_the_letters_of_copy(database):
    database.check(
        model_of("paid", ["t", "f", None]), pd.DataFrame({"paid": ["t", "f", None]}), types={"paid": "BOOLEAN"}
    )


@pytest.mark.parametrize(
    ("dialect", "columns", "says"),
    [
        ("postgres", ["é" * 32], "names of 63 bytes"),
        ("duckdb", ["size", "Size"], "'size' and 'Size' apart"),
        ("postgres", [f"x{j}" for j in range(1700)], "1,600 columns"),
        ("sqlite", [f"x{j}" for j in range(2100)], "2,000 columns"),
    ],
)
def test_what_passes_a_limit_of_the_database_is_refused_by_name(dialect, columns, says):
    x, signal = numbers(30, len(columns))
    model = sgdcli.train(pd.DataFrame(x, columns=columns).assign(label=signal), alpha=1.0, epochs=1)
    with pytest.raises(sgdcli.UsageError, match=says):
        sgdcli.to_sql(model, dialect=dialect)


@pytest.mark.slow
def test_hundreds_of_classes_pass_no_limit_of_depth(database):
    table = mixed(1500).assign(label=np.resize([f"class {number}" for number in range(300)], 1500))
    database.check(sgdcli.train(table, task="classify", alpha=1e-2, epochs=1), table[:5])


def test_a_missing_column_fails_the_query(database):
    table = mixed(200)
    with pytest.raises(Exception, match="city"):
        database.answer(sgdcli.train(table, alpha=1e-3), table.drop(columns="city"))
