"""`predict --explain` and `inspect`."""

import io

import numpy as np
import pandas as pd
import pytest
from conftest import mixed

import sgdcli


def saved(sgd, table, **flags):
    model = sgdcli.train(table, alpha=1e-3, **flags)
    model.save(sgd.folder / "model.sgd")
    return model


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_a_contribution_is_what_the_score_loses_when_the_column_is_as_usual(sgd, classes):
    table = mixed(500, classes=classes)
    model, table = saved(sgd, table), table.drop(columns="label")
    usual = {name: model.scores(table.assign(**{name: table[name].mean()})) for name in ("size", "age", "flag")}
    shares = table["city"].value_counts(normalize=True)
    usual["city"] = sum(share * model.scores(table.assign(city=city)) for city, share in shares.items())
    before = model.scores(table)
    table.loc[::5, "city"] = "Atlantis"
    scores, rows = model.scores(table), np.arange(len(table))
    expected = pd.DataFrame(
        {
            name: ((scores if name == "city" else before) - own)[rows, scores.argmax(axis=1)]
            for name, own in usual.items()
        }
    )
    out = pd.read_csv(io.StringIO(sgd("predict", sgd.save("new.csv", table), "--explain", 2).stdout))
    assert list(out) == ["prediction", "reason_1", "contribution_1", "reason_2", "contribution_2", "remainder"]
    order = np.argsort(-expected.abs().to_numpy(), axis=1)
    for rank in (0, 1):
        assert out[f"reason_{rank + 1}"].tolist() == expected.columns[order[:, rank]].tolist()
        np.testing.assert_allclose(
            out[f"contribution_{rank + 1}"], expected.to_numpy()[rows, order[:, rank]], atol=1e-5
        )
    np.testing.assert_allclose(out.select_dtypes(float).iloc[:, -3:].sum(axis=1), scores.max(axis=1), atol=1e-12)


def test_bins_and_date_parts_count_with_their_column_and_a_cross_stands_alone(sgd):
    table = mixed(300, classes=0).assign(day=pd.date_range("2020-01-01", periods=300))
    saved(sgd, table, bins=3, cross=["city:age"])
    sgd("predict", sgd.save("new.parquet", table), "--explain", 99, "-o", "out.parquet")
    out = pd.read_parquet(sgd.folder / "out.parquet")
    assert sorted(out.filter(like="reason").iloc[0]) == ["age", "city", "city:age", "day", "flag", "size"]
    np.testing.assert_allclose(out["remainder"], out["remainder"][0])
    assert out["remainder"][0] == pytest.approx(out["prediction"].mean(), abs=0.05)


def test_explaining_bad_rows_and_no_rows(sgd):
    saved(sgd, {"x": [1.0, 2.0, 3.0], "label": [1.5, 2.5, 3.7]})
    header = "prediction,reason_1,contribution_1,remainder"
    assert sgd("predict", "--explain", 1, input="x\n").stdout.split() == [header]
    assert sgd("predict", "--explain", 1, "--on-bad-rows", "skip", input="x\n1\noops\n2\n").stdout.split()[2] == ",,,"


def test_influence_is_the_spread_of_what_a_feature_adds_so_a_rare_value_ranks_low(cli):
    table = mixed(2000, classes=0)
    table.loc[0, ["city", "label"]] = "once", 9.0
    model = sgdcli.train(table, solver="exact", penalty="l2", alpha=1e-6)
    design = pd.get_dummies(table.drop(columns="label"), prefix_sep="=").astype(float)
    design = design.assign(**{"age is missing": design["age"].isna()}).fillna(design.mean())[model.features]
    model.design.sparse[0].counts *= 0
    model.design.sparse[0].counted_rows = 0
    model.design.count(np.append(1, 1 / (design != 0).mean()).astype(np.float32), len(table))
    model.save(cli.folder / "model.sgd")

    cli("inspect", "-o", "weights.parquet")
    out = pd.read_parquet(cli.folder / "weights.parquet").set_index("feature")
    expected = (design * model.coef[0]).std(ddof=0).sort_values(ascending=False)
    assert list(out.index) == ["(intercept)", *expected.index]
    np.testing.assert_allclose(out["influence"][1:], expected, rtol=1e-4)
    predicted = design.astype(float) @ out["weight"][model.features] + out["weight"]["(intercept)"]
    np.testing.assert_allclose(predicted, model.predict(table), atol=1e-6)

    assert out["weight"].filter(like="city").abs().idxmax() == "city=once"
    shown = cli("inspect", "--top", 3).stdout.split("\n\n")[2].splitlines()[3:-1]
    assert [line.split("  ")[0] for line in shown] == list(expected.index[:3])


def test_hostile_names_stay_text_on_the_terminal_and_in_the_weights_csv(sgd):
    table = mixed(300, classes=3).replace({"label": {"a": "\x1b[2J"}})
    saved(sgd, table.rename(columns={"size": "=SUM(A1)", "age": '@x,"y"', "flag": "\x1b]0;title\x07"}))
    assert "\\x1b]0;title\\x07" in (shown := sgd("inspect").stdout)
    assert shown.replace("\n", "").isprintable()
    sgd("inspect", "-o", "weights.csv")
    out = pd.read_csv(sgd.folder / "weights.csv")
    assert list(out) == ["feature", "weight_\\x1b[2J", "weight_b", "weight_c", "influence"]
    assert {"'=SUM(A1)", '\'@x,"y"', "\\x1b]0;title\\x07"} < set(out["feature"])
    assert "also an input" in sgd("inspect", "-o", "model.sgd", code=2).stderr


def test_libsvm_rows_are_explained_by_index(sgd):
    random = np.random.default_rng(0)
    x = random.normal(size=(200, 8)).round(3) * (random.random((200, 8)) < 0.3)
    pairs = [" ".join(f"{j}:{value}" for j, value in enumerate(row) if value) for row in x]
    path = sgd.save("data.svm", "".join(f"{row.argmax() % 3} {text}\n" for row, text in zip(x, pairs, strict=True)))
    model = saved(sgd, path)
    out = pd.read_csv(io.StringIO(sgd("predict", path, "--explain", 2).stdout))
    expected = x * model.coef[model.scores(path).argmax(axis=1)]
    order = np.argsort(-np.abs(expected), axis=1)[:, :2]
    amounts = np.take_along_axis(expected, order, axis=1)
    np.testing.assert_allclose(out.filter(like="contribution"), amounts)
    np.testing.assert_array_equal(out.filter(like="reason"), np.where(amounts, order, np.nan))
    with pytest.raises(sgdcli.UsageError, match="LIBSVM"):
        sgdcli.to_sql(model)


def test_weights_on_stdout_are_not_overwritten_by_what_the_caller_writes_next(sgd):
    saved(sgd, mixed(100))
    with (sgd.folder / "out").open("wb", buffering=0) as out:
        assert sgd.start("inspect", "-o", "-", stdout=out).wait() == 0
        out.write(b"end")
    text = (sgd.folder / "out").read_text()
    assert text.startswith("feature,") and text.endswith("\nend")
