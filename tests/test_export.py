"""Every export runs in a real runtime, and must give what `predict` gives."""

import json
import sys

import numpy as np
import pandas as pd
import pytest
import scorer
from conftest import frame, mixed, numbers
from exported import HOSTILE, bent, model_of, untidy
from runtimes import DATABASES, Json, Onnx, SQLite

import sgdcli

pytestmark = pytest.mark.filterwarnings("ignore::sgdcli.SgdWarning")  # the rows are odd on purpose


@pytest.fixture(scope="module", params=[Json, Onnx, *DATABASES])
def runtime(request):
    with request.param.started() as runtime:
        yield runtime


@pytest.mark.parametrize(
    ("classes", "loss"),
    [
        (0, "huber"),
        (2, "log_loss"),
        (2, "softmax"),
        (2, "hinge"),
        (4, "log_loss"),
        (4, "softmax"),
        (3, "hinge"),
        (3, "modified_huber"),
    ],
)
def test_gaps_unseen_values_bins_and_crosses(runtime, classes, loss):
    table = mixed(600, classes=classes).assign(kind=np.resize(["u", "v", None], 600))
    crosses = ["size:age", "age:age", "city:age", "city:kind"]
    model = sgdcli.train(table, loss=loss, bins=4, cross=crosses, alpha=1e-3, epochs=3)
    runtime.check(model, untidy(table[:200]))


def test_a_column_that_was_empty_until_an_update_brought_categories(runtime):
    table = mixed(600, seed=1)
    runtime.check(sgdcli.update(sgdcli.train(mixed(600).assign(city=None), alpha=1e-3), table), table)


@pytest.mark.parametrize("labels", [[False, True], [-1, 5], [0.5, 1.0], HOSTILE[:2]])
def test_labels_keep_their_type(runtime, labels):
    table = mixed(200).assign(label=lambda t: np.array(labels)[(t["label"] == "b").astype(int)])
    runtime.check(sgdcli.train(table, alpha=1e-3), table)


def test_counts_and_exact_zeros(runtime):
    table = mixed(300, classes=0).assign(label=lambda t: np.exp(t["label"] / 2).round(), same=1.0)
    runtime.check(sgdcli.train(table, loss="poisson", penalty="l1", alpha=0.05), table)


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_dates(runtime, zone):
    random = np.random.default_rng(0)
    when = pd.Series(pd.Timestamp("1969-06-01", tz=zone) + pd.to_timedelta(random.integers(9e7, size=500), "s"))
    table = pd.DataFrame({"when": when, "label": when.dt.hour + when.dt.day_of_week + when.dt.year + 0.5})
    table.loc[::9, "when"] = pd.NaT
    runtime.check(sgdcli.train(table[table["when"].dt.year != 1972], alpha=1e-3), table)


@pytest.mark.parametrize("classes", [0, 3])
def test_curves_and_crosses_that_the_search_found(runtime, classes):
    table = bent(3000, classes=classes)
    model = sgdcli.train(table, curves=True, cross=["auto", "at.weekday:city"], epochs=3)
    assert {"curve", "cross"} <= {term.kind for term in model.design.terms}
    runtime.check(model, untidy(bent(200, seed=1)))


@pytest.mark.slow
def test_hundreds_of_columns_and_large_vocabularies(runtime):
    x, signal = numbers(200, 1010 if isinstance(runtime, SQLite) else 200)  # SQLite adds up 1,000 in one expression
    runtime.check(sgdcli.train(frame(x, signal), alpha=1.0, epochs=1), frame(x, signal)[:5])
    random = np.random.default_rng(0)
    table = pd.DataFrame({f"c{j}": random.integers(3000 if j == 9 else 40, size=2000) for j in range(66)})
    table = ("v" + table.astype(str)).assign(label=random.normal(size=2000))
    runtime.check(sgdcli.train(table[:1500], alpha=1e-3, epochs=1), table[1400:1600])


@pytest.mark.parametrize("loss", ["log_loss", "hinge"])
def test_the_saved_threshold_and_the_flag(runtime, loss):
    table = mixed(300)
    model = sgdcli.train(table, alpha=1e-3, loss=loss, threshold=0.3, folds=3)
    runtime.check(model, table)
    for threshold in (None, 0, 0.8, 1):
        out = runtime.answer(model, table, threshold=threshold)
        assert ((out["prediction"] == "b") == (out["proba_b"] > (0.3 if threshold is None else threshold))).all()


@pytest.mark.parametrize(("loss", "flag"), [("poisson", "exposure"), ("gamma", "offset"), ("tweedie", "exposure")])
def test_offsets_and_the_log_link(runtime, loss, flag):
    table = mixed(300, classes=0).assign(years=np.resize([0.5, 1, 2.25], 300))
    table["label"] = np.exp(table["label"] / 4) * table["years"]
    model = sgdcli.train(table, loss=loss, alpha=1e-3, **{flag: "years"})
    runtime.check(model, table)
    refused = [np.nan, 0, -1] if flag == "exposure" else [np.nan]  # by predict
    assert runtime.answer(model, table[: len(refused)].assign(years=refused))["prediction"].isna().all()


def test_a_row_without_its_offset_gets_no_label(runtime):
    table = mixed(200).assign(prior=np.resize([-0.5, 0.25], 200))
    model, without = sgdcli.train(table, offset="prior", alpha=1e-3), table[:1].assign(prior=np.nan)
    runtime.check(model, table)
    if isinstance(runtime, Onnx):
        with pytest.raises(Exception, match="out of data bounds"):
            runtime.answer(model, without)
    else:
        assert runtime.answer(model, without).isna().all(axis=None)


def test_every_day_of_the_calendar(runtime):
    model = model_of("at", list(pd.date_range("2023-01-01", periods=100, freq="101h")))
    days = [pd.date_range(f"{year}-12-30 23:59:59", periods=370) for year in (1899, 1999, 2023)]
    runtime.check(model, pd.DataFrame({"at": np.concatenate(days)}))


def test_gap_codes_far_values_and_numbers_that_name_things(runtime):
    random = np.random.default_rng(0)
    table = mixed(3000, classes=0).assign(
        zip=np.resize([10115.0, 7.5, np.nan, -999], 3000), shop=random.integers(100, 130, 3000)
    )
    table["label"] += 3 * np.sin(table["shop"] ** 2)
    table.loc[:5, "size"], table.loc[10:99, "age"] = 9e9, -999
    model = sgdcli.train(table, categorical=["zip"], na=["-999", "-"])
    assert "code" in [term.kind for term in model.design.terms]
    assert model.design.numbers[0].limits
    runtime.check(model, table[:200].assign(shop=np.resize([100, 129, 5, np.nan], 200)))
    runtime.check(model, table[:6].assign(zip=["10115.0", "7.5", "-0999,0", "-", "10115.00", "10115"]))


def test_a_category_in_another_spelling(runtime):
    model = model_of("city", ["Köln", "New York", "us", "US", "Αθήνας", None, *HOSTILE])
    cells = ["KÖLN", "köln", " nEW yORK  ", "us", "US", "Us", "ΑΘΉΝΑΣ", "#N/A", "Rome", " ", *HOSTILE]
    cells += [
        "\u3000New\xa0York\r\n",
        "\uff2e\uff45w York",
        "\u0391\u03b8\u0389\u03bd\u03b1\u03c3",
        "\U0001f600",
        "a; b",
    ]
    cells += [] if isinstance(runtime, SQLite) else ["KO\u0308LN"]  # where it gives NULL
    runtime.check(model, pd.DataFrame({"city": cells}))
    runtime.check(model, pd.DataFrame({"city": [""]}))


def test_json_has_free_text_in_any_script_and_hashed_values():
    random = np.random.default_rng(0)
    points = [*range(1, 0x250), *range(0x370, 0x450), *range(0x1FF0, 0x2190), *range(0x2FF0, 0x3050)]
    points += [0x9FFF, 0xA000, 0xAC00, 0xFDFF, 0xFE00, 0xFF21, 0x1F600, 0x10400]
    pieces = [*map(chr, points), *["Good ", "BAD", " 12345 ", "1234", " ", "ΟΔΟΣ "] * 200]
    table = mixed(400, classes=3).assign(note=["".join(random.choice(pieces, random.integers(30))) for _ in range(400)])
    for most in (5, 100_000):
        model = sgdcli.train(table[:300], text="note", ngrams=3, max_categories=most, alpha=1e-3, epochs=2)
        Json().check(model, untidy(table)[270:])


@pytest.mark.parametrize("first", [1, 10**9])
def test_json_has_sparse_features(tmp_path, first):
    rows = [[(first + row % 7, 0.5), (first + 9 + row % 3, -row)] for row in range(60)]
    lines = [f"{at % 2} " + " ".join(f"{index}:{amount}" for index, amount in row) for at, row in enumerate(rows)]
    (path := tmp_path / "rows.libsvm").write_text("\n".join(lines))
    model = sgdcli.train(path, alpha=1e-3)
    description = json.loads(sgdcli.to_json(model))
    (column,) = description["columns"]
    np.testing.assert_allclose([scorer.answer(description, {column: row})[2] for row in rows], model.scores(path))


def test_the_command_takes_the_format_from_the_extension(cli):
    table = mixed(200, classes=3).rename(columns={"size": "v0", "age": HOSTILE[5]})
    (model := sgdcli.train(table, alpha=1e-3)).save(cli.folder / "model.sgd")
    cli("export", "-o", "model.onnx")
    content = (cli.folder / "model.onnx").read_bytes()
    out = Onnx().run(content, table)
    assert list(out) == ["prediction", "probabilities"]
    np.testing.assert_allclose(out["probabilities"], model.predict_proba(table))
    assert Onnx().run(content, table[:0])["probabilities"].shape == (0, 3)
    assert list(json.loads(cli("export", "--to", "json").stdout)["columns"]) == model.columns
    cli("export", "-o", "model.json", "--keep", "id", code=2, says="--keep does not apply to --to json")
    cli("export", "--keep", "*", code=2, says="name its columns")


@pytest.mark.parametrize("export", [sgdcli.to_sql, sgdcli.to_onnx])
@pytest.mark.parametrize(("flags", "what"), [({"text": "city"}, "free text"), ({"max_categories": 3}, "hashed values")])
def test_what_cannot_be_expressed_is_refused_by_name(export, flags, what):
    with pytest.raises(sgdcli.UsageError, match=f"{what} of 'city'"):
        export(sgdcli.train(mixed(200), alpha=1e-3, epochs=1, **flags))


def test_onnx_names_a_column_that_clashes_and_the_extra_that_it_needs(monkeypatch):
    model = model_of("prediction", [1.5, 2.5])
    with pytest.raises(sgdcli.UsageError, match="input named 'prediction'"):
        sgdcli.to_onnx(model)
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(sgdcli.SgdError, match="onnx extra"):
        sgdcli.to_onnx(model)
