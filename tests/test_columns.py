"""What each kind of column becomes."""

import numpy as np
import pandas as pd
import pytest
from conftest import mixed
from sklearn.linear_model import Ridge

import sgdcli
from sgdcli.terms.bins import bin_edges
from sgdcli.terms.views import Texts
from sgdcli.terms.vocabulary import keys_of

FILLER = [f"w{number}" for number in range(300)]


def reviews(rows, seed=0):
    """`not` turns the word after it round."""
    random, texts, labels = np.random.default_rng(seed), [], []
    for _ in range(rows):
        negated, good = random.random() < 0.5, random.random() < 0.5
        words = [
            *random.choice(FILLER, random.integers(3, 15)),
            ("not " if negated else "") + ("Good!" if good else "bad,"),
        ]
        random.shuffle(words)
        texts.append(" ".join(words))
        labels.append("up" if good != negated else "down")
    return pd.DataFrame({"review": texts, "label": labels})


def everything(rows=3000, seed=0):
    random = np.random.default_rng(seed)
    when = pd.Timestamp("2021-01-01") + pd.to_timedelta(random.integers(0, 2 * 365 * 86400, rows), "s")
    table = mixed(rows, seed, classes=0).assign(
        note=reviews(rows, seed)["review"], when=when, shop=random.choice(list("xyz"), rows)
    )
    table.loc[5, ["note", "when", "shop"]] = None
    return table


ALL_FLAGS = {"bins": 4, "ngrams": 2, "cross": "city:shop,size:age,shop:size"}


def test_words_are_split_at_punctuation_and_lowered():
    texts = ["Hello, WORLD!! it's £5\u2014ÉTÉ", "call 08001234567 or 2024?", "日本語😀ok", None] * 3
    model = sgdcli.train({"t": texts, "label": list("abab") * 3}, text="t")
    words = "hello world ! it s £ 5 été call 00000000000 or 2024 ? 日 本 語 😀 ok"
    assert model.features == [f"t:{word}" for word in words.split()]


def test_free_text_is_recognised_and_ngrams_see_word_order():
    train, test = reviews(3000), reviews(500, seed=1)
    assert (sgdcli.train(train).predict(test) == test["label"]).mean() < 0.6
    model = sgdcli.train(train, ngrams=2)
    assert "review:not good" in model.features
    assert (model.predict(test) == test["label"]).mean() > 0.97


def test_a_few_long_answers_stay_a_category():
    answers = np.resize(["I agree with it all", "I do not agree with it"], 200)
    assert sgdcli.train({"q": answers, "y": np.arange(200) % 2}).features == [f"q={each}" for each in answers[:2]]


def test_a_timestamp_gives_month_weekday_hour_and_a_trend_that_can_be_held():
    when = everything().dropna()["when"]
    years = (when - when.min()).dt.total_seconds() / 365 / 86400
    table = pd.DataFrame(
        {"when": when, "label": 3 * years + 2 * (when.dt.day_of_week == 5) + (when.dt.hour == 7) - (when.dt.month == 2)}
    )
    model = sgdcli.train(table, solver="exact", alpha=1e-9, trend="hold")
    coef = pd.Series(model.coef[0], model.features)
    found = [
        coef["when"] * 365,
        *(
            coef[f"when.{a}"] - coef[f"when.{b}"]
            for a, b in [("weekday=Sat", "weekday=Mon"), ("hour=7", "hour=8"), ("month=Feb", "month=Jul")]
        ),
    ]
    assert found == pytest.approx([3, 2, 1, -1], abs=1e-4)
    far, farther = model.predict({"when": pd.to_datetime(["2030-03-06", "2058-03-06"])})
    assert far == farther == pytest.approx(3 * years.max(), abs=1e-4)


@pytest.mark.parametrize("cross", ["a:b", "x:z", "a:x", "x:x"])
def test_a_cross_learns_what_its_columns_cannot_alone(cross):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"a": random.choice(["p", "q"], 2000), "b": random.choice(["r", "s"], 2000)})
    table["x"], table["z"] = 1e6 + 1e3 * random.normal(size=2000), random.normal(size=2000)
    parts = {
        "a": 2 * (table["a"] == "p") - 1,
        "b": 2 * (table["b"] == "r") - 1,
        "x": table["x"] / 1e3 - 1e3,
        "z": table["z"],
    }
    table["label"] = parts[cross[0]] * parts[cross[2]] + 0.1 * random.normal(size=2000)
    assert np.std(sgdcli.train(table).predict(table) - table["label"]) > 0.9
    assert np.std(sgdcli.train(table, cross=cross).predict(table) - table["label"]) < 0.11


def test_bins_are_the_one_hot_columns_of_their_edges():
    x = np.random.default_rng(0).exponential(size=1000).round(1) + 1e6
    model = sgdcli.train({"x": x, "y": np.sin(3 * x)}, bins=8, solver="exact", alpha=0.01)
    (bins,) = model.design.sparse
    design = np.c_[(x - x.mean()) / x.std(), np.eye(8)[np.digitize(x, bins.edges)]]
    assert design[:, 1:].sum(axis=0).min() > 60
    np.testing.assert_allclose(model.predict({"x": x}), Ridge(10).fit(design, np.sin(3 * x)).predict(design), atol=1e-8)


def test_a_value_that_fills_many_bins_leaves_the_rest_to_the_others():
    values = np.r_[np.arange(-50.0, 0), np.zeros(9000), np.arange(1.0, 401)]
    counts = np.bincount(np.digitize(values, bin_edges(values, 10)))
    assert counts.tolist() == [50, 9000, *[50] * 8]


def test_ids_and_pandas_indexes_are_left_out_but_a_value_that_repeats_late_is_not(sgd):
    rows = np.arange(24_000)
    table = mixed(len(rows)).assign(
        OrderID=rows * 3, grid=rows * 5, key=[f"u{n}" for n in rows], store=[f"s{n % 12_000}" for n in rows]
    )
    table.set_axis(rows[::-1] * 7).to_parquet(sgd.folder / "data.parquet")
    model = sgdcli.train(sgd.folder / "data.parquet", epochs=1, alpha=0.01)
    assert model.design.left_out == {"OrderID": "an id", "key": "an id", "__index_level_0__": "a pandas index"}
    assert model.columns == ["size", "age", "flag", "grid", "city", "store"]


def test_values_past_max_categories_are_hashed_and_the_run_says_so():
    codes = np.arange(4000) % 200
    table = {"code": [f"c{code}" for code in codes], "y": np.sin(codes)}
    model = sgdcli.train(table, max_categories=50)
    assert sum("=" in name for name in model.features) == 50
    assert "--max-categories 50" in model.outcome.warnings[0]
    np.testing.assert_allclose(model.predict(table), table["y"], atol=0.05)


@pytest.mark.parametrize("name", ["y", "churned"])
def test_a_pandas_index_is_not_the_last_column(name):
    table = mixed(200).rename(columns={"label": name}).sample(frac=1, random_state=0)
    assert sgdcli.train(table).target.name == name


def test_an_embedding_is_one_feature_for_each_element():
    vectors = np.random.default_rng(0).normal(size=(500, 3))
    model = sgdcli.train({"e": vectors.tolist(), "y": vectors @ [1, -2, 3]}, solver="exact", penalty="none")
    assert dict(zip(model.features, model.coef[0], strict=True)) == pytest.approx({"e[0]": 1, "e[1]": -2, "e[2]": 3})


def test_csv_parquet_and_a_scratch_file_give_one_model_and_training_encodes_as_prediction_does(sgd):
    table = everything(30_000)
    model = sgdcli.train(sgd.save("data.parquet", table), epochs=2, alpha=1e-4, **ALL_FLAGS)
    other = sgdcli.train(sgd.save("data.csv", table), epochs=2, alpha=1e-4, memory="1MB", **ALL_FLAGS)
    assert other.features == model.features and (other.weights == model.weights).all()
    model.save(sgd.folder / "model.sgd")
    assert np.mean((sgd.model().predict(table) - table["label"]) ** 2) / 2 == pytest.approx(
        model.outcome.loss, rel=1e-5
    )


def test_validation_rows_and_warm_starts_take_every_kind_of_column(sgd):
    held = sgd.save("held.parquet", everything(seed=1))
    start = sgdcli.train(everything(300), **ALL_FLAGS)
    model = sgdcli.train(everything(seed=2), warm_start=start, validation=str(held), epochs=1)
    errors = [np.mean((each.predict(held) - everything(seed=1)["label"]) ** 2) / 2 for each in (start, model)]
    assert model.history[-1].val_loss == pytest.approx(errors[1], rel=1e-5)
    assert errors[1] < errors[0]


def test_numbered_categories_match_whether_or_not_they_were_saved_with_a_point(sgd):
    codes = np.arange(300) % 7
    table = pd.DataFrame({"code": codes, "y": np.sin(codes)})
    model = sgdcli.train(sgd.save("whole.csv", table), categorical="code", task="regress")
    for name in ("float.csv", "float.parquet"):
        assert (model.predict(sgd.save(name, table.astype(float))) == model.predict(table)).all()


def test_the_hash_of_text_never_changes():
    """Stored models find a late category's weight by it."""

    def expected(text):
        state = (len(text) + 1) * 0x9E3779B97F4A7C15 % 2**64
        for at in range(0, len(text), 8):
            state ^= int.from_bytes(text[at : at + 8], "little")
            for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1):
                state = (state ^ state >> shift) * factor % 2**64
        return state

    for first in range(20):
        words = ["abcdefghijklmnopqrsé"[-length:][:length] for length in (first, 0, 1, 2, 7, 8, 15, 16, 20, 3)]
        assert keys_of(Texts.from_strings(words)).tolist() == [expected(word.encode()) for word in words]
