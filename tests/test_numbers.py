"""What the rows show of a number: far values, counters, codes and trends. And where nothing must be done."""

import numpy as np
import pandas as pd
import pytest

import sgdcli


def line(rows=4000, seed=0):
    random = np.random.default_rng(seed)
    x = random.uniform(10, 50, rows).round(1)
    return pd.DataFrame({"x": x, "other": random.normal(size=rows), "y": 2 * x + random.normal(size=rows)})


def slope(model, feature="x"):
    return model.coef[0, model.features.index(feature)]


def kinds(model):
    return {term.name: term.kind for term in model.design.terms}


@pytest.mark.parametrize("wild", [9_999_999, -1e12, 1e30])
@pytest.mark.parametrize(("rows", "row"), [(4000, 0), (4000, 3999), (120_000, 77_777)])
def test_one_wild_cell_does_not_erase_its_column(wild, rows, row):
    table = line(rows)
    table.loc[row, "x"] = wild
    assert slope(sgdcli.train(table)) == pytest.approx(2, abs=0.01)


def test_a_wild_first_target_leaves_a_robust_loss_its_digits():
    table = line()
    table.loc[0, "y"] = 1e9
    assert slope(sgdcli.train(table, loss="huber")) == pytest.approx(2, abs=0.02)


@pytest.mark.parametrize(("code", "share"), [(-999, 0.02), (9999, 0.3), (-99, 0.1), (999, 0.001)])
def test_a_placeholder_is_learned_and_scored_as_a_gap(code, share):
    table = line()
    absent = np.random.default_rng(1).random(len(table)) < share
    coded, blank = (table.assign(x=table["x"].mask(absent, each)) for each in (code, np.nan))
    assert sgdcli.train(coded).predict(coded) == pytest.approx(sgdcli.train(blank).predict(blank), abs=0.5)


def test_the_last_day_of_9999_does_not_erase_a_date(sgd):
    random = np.random.default_rng(2)
    days = random.integers(1000, size=2000)
    ends = np.where(random.random(2000) < 0.05, "9999-12-31", (np.datetime64("2020-01-01") + days).astype(str))
    table = pd.DataFrame({"ends": ends, "y": days / 100 + random.normal(0, 0.1, 2000)})
    model = sgdcli.train(sgd.save("all.csv", table))
    assert model.evaluate(sgd.save("dated.csv", table[ends < "9"]))["r2"] > 0.99


@pytest.mark.parametrize("tail", ["lognormal", "one far row"])
def test_far_values_that_lie_on_the_line_stay_real(tail):
    random = np.random.default_rng(3)
    x = random.lognormal(0, 2.5, 3000) if tail == "lognormal" else np.append(random.normal(size=2999), 1e4)
    table = pd.DataFrame({"x": x, "y": 3 * x + random.normal(size=3000)})
    assert sgdcli.train(table).predict(table).max() == pytest.approx(3 * x.max(), rel=0.01)


@pytest.mark.parametrize("flags", [{"numeric": "x"}, {"scale": False}])
def test_numbers_can_be_taken_as_they_are(flags):
    table = line()
    table.loc[::50, "x"] = -999
    assert slope(sgdcli.train(table, **flags)) == pytest.approx(np.polyfit(table["x"], table["y"], 1)[0], abs=0.01)


@pytest.mark.parametrize("level", [0.07, 1e6, 0])
def test_a_column_that_varies_only_by_rounding_is_constant(level):
    table, amounts = line(), np.random.default_rng(4).uniform(1, 100, 4000)
    rate = amounts * level / amounts if level else (amounts + 0.1) - amounts - 0.1
    assert np.ptp(rate)
    model = sgdcli.train(table.assign(rate=rate), target="y")
    assert model.evaluate(table.assign(rate=level + 0.01))["rmse"] < 1.05


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_a_measurement_in_tiny_units_is_not_rounding(kind):
    table = line()
    assert slope(sgdcli.train(table.assign(x=(table["x"] * 1e-16).astype(kind)))) == pytest.approx(2e16, rel=0.01)


@pytest.mark.parametrize("first", [0, 1, 50_001])
def test_a_row_counter_is_left_out_of_a_file_that_is_sorted_by_its_label(sgd, first):
    y = np.repeat([0, 1], 300)
    sgd.save("rows.csv", pd.DataFrame({"n": first + np.arange(600), "x": y + line(600)["other"], "y": y}))
    assert "n (a row counter); --numeric keeps it" in sgd("train", "rows.csv").stderr
    assert sgd.model().features == ["x"]


def test_a_row_counter_beside_a_date_is_left_out():
    table = line(500).assign(n=range(500), day=pd.date_range("2022-01-01", periods=500))
    assert "n" not in kinds(sgdcli.train(table, target="y"))


def test_a_counter_of_steps_that_foretells_later_rows_is_kept():
    table = line(300).assign(step=range(300))
    assert slope(sgdcli.train(table.assign(y=table["y"] + table["step"]), target="y"), "step") == pytest.approx(1, 0.01)


@pytest.mark.parametrize("name", ["user_id", "c3"])
@pytest.mark.parametrize(("first", "apart"), [(1, 1), (10_000, 731), (10**15, 10**9 + 7)])
def test_whole_numbers_whose_order_means_nothing_are_categories(name, first, apart):
    random = np.random.default_rng(5)
    who = random.integers(60, size=4000)
    table = pd.DataFrame({name: first + apart * who, "y": random.normal(size=60)[who] + random.normal(0, 0.2, 4000)})
    assert sgdcli.train(table[:3000]).evaluate(table[3000:])["rmse"] < 0.22


def test_a_pandas_category_of_integers_is_a_category():
    table = line(200).assign(grade=pd.Categorical(np.arange(200) % 3))
    assert "grade=2" in sgdcli.train(table, target="y").features


@pytest.mark.parametrize(("name", "low", "high"), [("age", 18, 90), ("year", 1990, 2025), ("c1", 0, 40)])
@pytest.mark.parametrize("effect", [np.zeros_like, np.positive, np.square, np.sign])
def test_whole_numbers_with_a_smooth_effect_or_none_stay_numbers(name, low, high, effect):
    random = np.random.default_rng(6)
    x = random.integers(low, high, 5000)
    y = effect((x - x.mean()) / x.std()) + random.normal(0, 0.5, 5000)
    assert kinds(sgdcli.train({name: x, "y": y})) == {name: "number"}


def series(level):
    noise = np.random.default_rng(7).normal(size=900)
    return pd.DataFrame({"day": pd.date_range("2019-01-01", periods=900), "y": level(np.arange(900)) + noise})


def test_a_steady_trend_goes_on_unless_it_is_told_to_hold():
    table = series(lambda day: day / 10)
    assert sgdcli.train(table[:700]).evaluate(table[700:])["rmse"] < 1.2
    assert sgdcli.train(table[:700], trend="hold").evaluate(table[700:])["rmse"] > 5


def test_a_trend_that_has_levelled_off_is_held():
    table = series(lambda day: np.minimum(day, 300) / 10)
    held, extended = (
        sgdcli.train(table[:600], trend=each).evaluate(table[600:])["rmse"] for each in ("auto", "extend")
    )
    assert held < 0.7 * extended


def test_two_dates_whose_weights_cancel_are_not_held():
    random, table = np.random.default_rng(8), series(np.zeros_like)
    wait = random.integers(20, size=900)
    table = table.assign(sent=table["day"] + pd.to_timedelta(wait, "D"), y=wait + table["y"] / 10)
    assert sgdcli.train(table[:700], target="y").evaluate(table[700:])["r2"] > 0.95


@pytest.mark.parametrize("wild", [-999, 1e7])
def test_a_wild_cell_does_not_erase_a_column_that_is_nearly_always_zero(wild):
    table = line(2000)
    table["x"] *= table.index % 40 == 1
    table["y"] = 2 * table["x"] + table["other"]
    table.loc[0, "x"] = wild * 10 - 9
    assert slope(sgdcli.train(table)) == pytest.approx(2, abs=0.02)


@pytest.mark.parametrize("seed", range(5))
def test_a_placeholder_among_few_rows_does_not_erase_its_column(seed):
    table = line(15, seed)
    table.loc[3, ["x", "y"]] = -999, 60
    assert slope(sgdcli.train(table)) == pytest.approx(2, abs=0.2)


def test_a_counter_with_holes_is_left_out_of_a_file_that_is_sorted_by_its_label():
    y, n = np.repeat([0, 1], 300), np.random.default_rng(0).integers(1, 8, 600).cumsum()
    assert sgdcli.train(pd.DataFrame({"n": n, "x": y + line(600)["other"], "y": y})).features == ["x"]


@pytest.mark.parametrize("values", [[1e7, 20, 30], [-999], [-999] * 100])
def test_new_rows_that_show_no_scale_of_their_own_cannot_erase_a_column(values):
    model = sgdcli.update(sgdcli.train(line()), line(len(values), 1).assign(x=values))
    assert slope(model) == pytest.approx(2, abs=0.01)


def test_a_new_row_that_goes_on_past_the_old_ones_is_learned_as_it_is():
    model = sgdcli.update(sgdcli.train(line()), {"x": 400.0, "other": 0.0, "y": 800.0})
    assert model.predict({"x": 400.0, "other": 0.0}) == pytest.approx([800], abs=2)


def test_an_update_warns_of_a_new_unit_and_of_a_far_target():
    model, new = sgdcli.train(line()), line(300, 1)
    with pytest.warns(sgdcli.SgdWarning, match="'x' has drifted"):
        sgdcli.update(model, new.assign(x=new["x"] * 100))
    with pytest.warns(sgdcli.SgdWarning, match="'y' has -9999, far"):
        sgdcli.update(model, new[:3].assign(y=[-9999, 50, 60]))


@pytest.mark.parametrize(("repeated", "kept"), [([7, 80, 900], False), ([7] * 15, True)])
def test_a_few_rows_that_were_written_twice_leave_an_id_an_id(repeated, kept):
    table = line().assign(key=[f"k{row}" for row in range(4000)])
    assert ("key" in kinds(sgdcli.train(table.iloc[[*range(4000), *repeated]], target="y"))) == kept


def test_rare_survey_codes_do_not_erase_a_small_count():
    table = line().assign(x=lambda table: table["x"] // 10)
    table["y"] = 2 * table["x"] + table["other"]
    table.loc[:4, "x"] = 96, 98, 98, 98, 98
    assert slope(sgdcli.train(table)) == pytest.approx(2, abs=0.02)
