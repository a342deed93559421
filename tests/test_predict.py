import gzip
import io
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import mixed
from scipy.special import expit, softmax

import sgdcli
from sgdcli.write import TableWriter


def output(done):
    return pd.read_csv(io.StringIO(done.stdout), keep_default_na=False, na_values=[""])


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_scores_are_inspects_weights_times_the_columns(cli, classes):
    table = mixed(classes=classes)
    cli("train", cli.save("data.csv", table))
    about, out = cli.json("inspect"), output(cli("predict", "data.csv", "--scores"))
    design = pd.get_dummies(table.drop(columns="label"), prefix_sep="=").astype(float)
    design = design.assign(**{"age is missing": design["age"].isna()}).fillna(design.mean())[about["features"]]
    expected = design.to_numpy(float) @ np.array(about["coef"]).T + about["intercept"]
    np.testing.assert_allclose(out.filter(like="score"), expected, atol=1e-6)
    if classes:
        chosen = (expected[:, 0] > 0).astype(int) if classes == 2 else expected.argmax(axis=1)
        assert out["prediction"].tolist() == [about["classes"][number] for number in chosen]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("loss", ["log_loss", "softmax", "modified_huber"])
def test_probabilities_follow_from_the_scores(loss, classes):
    table = mixed(classes=classes)
    model = sgdcli.train(table, loss=loss)
    scores = model.scores(table)
    shares = (np.clip(scores, -1, 1) + 1) / 2 if loss == "modified_huber" else expit(scores)
    if classes == 2:
        expected = np.c_[1 - shares, shares]
    else:
        expected = softmax(scores, axis=1) if loss == "softmax" else shares / shares.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(model.predict_proba(table), expected, atol=1e-12)


def test_columns_are_matched_by_name_and_predicting_changes_nothing(sgd):
    table = mixed()
    sgd("train", sgd.save("data.csv", table))
    before = (sgd.folder / "model.sgd").read_bytes()
    expected = sgd("predict", "data.csv", "--proba").stdout
    swapped = table[["city", "age", "size", "flag"]].assign(extra="x")
    assert sgd("predict", "--proba", input=swapped.to_csv(index=False)).stdout == expected
    assert sgd("predict", sgd.save("new.parquet", swapped), "--proba").stdout == expected
    assert (sgd.folder / "model.sgd").read_bytes() == before
    assert "no column 'age'" in sgd("predict", sgd.save("short.csv", table.drop(columns="age")), code=1).stderr


def test_an_unseen_value_adds_nothing_and_many_get_a_warning(cli):
    table = mixed()
    cli("train", cli.save("data.csv", table))
    model, strange = cli.model(), table.assign(city="Atlantis", size=np.nan)
    own = pd.Series(model.coef[0], model.features)["city=" + table["city"]].to_numpy()
    np.testing.assert_allclose(model.scores(table.assign(city="Atlantis"))[:, 0], model.scores(table)[:, 0] - own)
    for verb in ("predict", "evaluate"):
        warnings = cli(verb, cli.save("strange.csv", strange), "-q").stderr.splitlines()
        assert [line.split(" has drifted")[0] for line in warnings] == [
            "warning: column 'size'",
            "warning: column 'city'",
        ]
        assert cli(verb, cli.save("usual.csv", mixed(seed=1)), "-q").stderr == ""


@pytest.mark.parametrize(
    "labels", [["2", "10"], ["-1", "+1"], ["0.0", "1.0"], ["007", "08"], ["False", "True"], ["=no, sir", 'yes "ok"']]
)
def test_labels_come_back_as_written_and_numbers_sort_by_value(cli, labels):
    table = mixed(200).replace({"label": dict(zip("ab", labels, strict=True))})
    cli("train", cli.save("data.csv", table))
    out = pd.read_csv(io.StringIO(cli("predict", "data.csv", "--proba").stdout), dtype=str)
    assert list(out) == ["prediction", *(f"proba_{label}" for label in labels)]
    assert (out["prediction"] == table["label"]).mean() > 0.8
    assert cli.json("evaluate", "data.csv")["accuracy"] == (out["prediction"] == table["label"]).mean()


@pytest.mark.parametrize("labels", [[False, True], [3, 5], [0.5, 1.0], ["1", "2"]])
def test_parquet_labels_keep_their_type(cli, labels):
    table = mixed(200).assign(label=lambda t: np.array(labels)[(t["label"] == "b").astype(int)])
    cli("train", cli.save("data.parquet", table))
    cli("predict", "data.parquet", "-o", "out.parquet")
    out = pd.read_parquet(cli.folder / "out.parquet")
    assert out["prediction"].dtype == table["label"].dtype
    assert (out["prediction"] == table["label"]).mean() > 0.8


def test_kept_columns_are_exactly_as_they_came_in_every_format(cli):
    cli("train", cli.save("data.csv", "x,label\n1,1.5\n2,2.5\n3,3.7\n"))
    ids = ["007", " 1.50 ", "=SUM(A1)", 'a,"b"\nc', "", "é\t\x1b[2J"]
    new = cli.save("new.csv", pd.DataFrame({"id": ids, "x": ["1.0", "2", "3e0", "", "5", "6"]}))
    readers = {
        "out.csv": lambda path: pd.read_csv(path, dtype=str, keep_default_na=False),
        "out.csv.gz": lambda path: pd.read_csv(
            io.BytesIO(gzip.decompress(path.read_bytes())), dtype=str, keep_default_na=False
        ),
        "out.tsv": lambda path: pd.read_csv(path, dtype=str, keep_default_na=False, sep="\t"),
        "out.parquet": pd.read_parquet,
        "out.jsonl": lambda path: pd.DataFrame(map(json.loads, path.read_text().splitlines())),
    }
    for name, read in readers.items():
        cli("predict", new, "--keep", "x,id", "-o", name)
        out = read(cli.folder / name)
        assert list(out) == ["x", "id", "prediction"]
        numbers = [1, 2, 3] if name == "out.jsonl" else ["1.0", "2", "3e0"]
        assert (out["id"].tolist(), out["x"].tolist()[:3]) == (ids, numbers)
        np.testing.assert_allclose(out["prediction"].astype(float), cli.model().predict(new), rtol=1e-14)


def test_kept_parquet_columns_keep_their_type_and_digits(cli):
    cli("train", cli.save("data.csv", "x,label\n1,1.5\n2,2.5\n3,3.7\n"))
    kept = {
        "id": [2**62 + 1, None],
        "fine": [0.1 + 0.2, 1.0],
        "tags": [["a"], []],
        "kind": pa.array(["u", "v"]).dictionary_encode(),
    }
    pq.write_table(pa.table({"x": [1, 2], **kept}), cli.folder / "new.parquet")
    cli("predict", "new.parquet", "--keep", ",".join(kept), "-o", "out.parquet")
    assert pq.read_table(cli.folder / "out.parquet").select(list(kept)).equals(pa.table(kept))
    line = cli("predict", "new.parquet", "--keep", ",".join(kept)).stdout.splitlines()[1]
    assert line.startswith('4611686018427387905,0.30000000000000004,"[""a""]",u,')


def test_numbers_are_written_to_fifteen_digits():
    random = np.random.default_rng(0)
    values = random.normal(size=20_000) * 10.0 ** random.integers(-280, 300, 20_000)
    values[:10_000] = random.normal(size=10_000) * 10.0 ** random.integers(-7, 17, 10_000)
    round_ones = [0, 1, -1, 0.1, 100, 1e-5, 1e-6, 123456.5, 1e14, 1e15, 1e100, 1.5e-100, 0.9999999999999999, 1e308]
    lines = bytes(TableWriter(["x"], None).render([pa.array([*round_ones, *values], pa.float64())])).decode().split()
    assert " ".join(lines[:14]) == "0 1 -1 0.1 100 0.00001 1e-06 123456.5 100000000000000 1e15 1e100 1.5e-100 1 1e308"
    np.testing.assert_allclose(np.array(lines[14:], float), values, rtol=6e-15)


def test_a_bad_row_that_is_skipped_still_gets_an_empty_row(sgd):
    sgd("train", sgd.save("data.csv", "x,z,label\n1,1,no\n2,0,no\n3,1,yes\n4,0,yes\n"))
    text = "x,z\n1,0\noops,1\n4,1\n"
    assert "line 3" in sgd("predict", input=text, code=1).stderr
    assert sgd("predict", "--on-bad-rows", "skip", input=text).stdout == 'prediction\nno\n""\nyes\n'
    lines = sgd("predict", "--on-bad-rows", "skip", "--keep", "x", "--proba", input=text).stdout.splitlines()
    assert lines[2] == "oops,,,"


def test_no_rows_give_just_a_header(sgd):
    sgd("train", sgd.save("data.csv", mixed(100)))
    assert sgd("predict", "--proba", input="size,age,flag,city\n").stdout == "prediction,proba_a,proba_b\n"
    sgd("predict", "-o", "out.parquet", input="size,age,flag,city\n")
    assert pq.read_table(sgd.folder / "out.parquet").shape == (0, 1)


def test_a_threshold_moves_the_decision_in_predict_and_evaluate(cli):
    table = mixed()
    cli("train", cli.save("data.csv", table))
    out = output(cli("predict", "data.csv", "--proba", "--threshold", 0.8))
    assert ((out["prediction"] == "b") == (out["proba_b"] > 0.8)).all()
    assert (
        cli.json("evaluate", "data.csv", "--threshold", 0.8)["accuracy"] == (out["prediction"] == table["label"]).mean()
    )


@pytest.mark.parametrize("labels", [["0,5", "1,5"], ["9007199254740992", "9007199254740993"]])
def test_labels_that_python_would_misread_stay_two_classes(cli, labels):
    table = mixed(300).replace({"label": dict(zip("ab", labels, strict=True))})
    cli("train", cli.save("data.csv", table, sep=";", decimal=","), "--task", "classify")
    assert cli.json("evaluate", "data.csv")["accuracy"] > 0.8


def test_a_doubt_about_the_input_shows_even_when_quiet(cli):
    text = "shop,x,label\n" + "".join(f"s{n % 3},{n},{2 * n}\n" for n in range(30)) + "Total,435,870\n"
    cli.save("data.csv", text)
    for verb in ("train", "predict", "evaluate"):
        assert "total" in cli(verb, "data.csv", "-q").stderr


def test_more_gap_words_join_those_that_the_model_was_trained_with(sgd):
    table = mixed(400)
    sgd.save("a.csv", table.fillna(-999))
    sgd("train", "a.csv", "--na=-999")
    rows = "size,age,flag,city\n500000,{},True,city 1\n500000,{},True,city 1\n"
    expected = sgd("predict", "--scores", input=rows.format("", "")).stdout
    assert sgd("predict", "--scores", "--na", "n.a.", input=rows.format(-999, "n.a.")).stdout == expected
    sgd.save("b.csv", mixed(400, seed=1), na_rep="n.a.")
    sgd("train", "b.csv", "--update", "--na", "n.a.")
    assert sgd.model().settings.na == ("-999", "n.a.")
