"""Updates and streams give nearly the model of one fit to all the rows that they remember."""

import numpy as np
import pandas as pd
import pytest
from conftest import log_loss_of, mixed
from sklearn.linear_model import Ridge

import sgdcli
from sgdcli.jobs.train import train_into
from sgdcli.progress import Progress
from sgdcli.settings.job import Job
from sgdcli.settings.training import Settings

pytestmark = pytest.mark.slow


@pytest.fixture
def learn(tmp_path):
    """Learns each table in turn, and returns the last model."""

    def learn(tables, job=None, **flags):
        for table in tables:
            table.to_csv(path := tmp_path / "rows.csv", index=False)
            own = Job(**job or {"update": True})
            model = train_into(tmp_path / "model.sgd", [str(path)], Settings.of(flags), own, Progress()).model
        return model

    return learn


def weight(model, feature):
    return model.coef[0, model.features.index(feature)]


def error(model, table):
    return np.mean((model.predict(table) - table["y"]) ** 2)


def plane(seed, rows=1000, centre=0.0):
    x, z, noise = np.random.default_rng(seed).normal(size=(3, rows))
    return pd.DataFrame({"x": x, "z": z + centre, "y": x + z + centre + 0.3 * noise})


def test_updates_of_least_squares_give_the_ridge_fit_of_all_the_rows(learn):
    days = [plane(day, centre=day).assign(y=lambda table, day=day: table["y"] + day * table["x"]) for day in range(5)]
    model, whole = learn(days, alpha=1e-6), pd.concat(days)
    assert model.coef[0] == pytest.approx(Ridge(1e-6).fit(whole[["x", "z"]], whole["y"]).coef_, rel=0.005)


def test_days_that_each_have_a_level_of_their_own_predict_the_next_as_a_refit_does(learn):
    def day(number):
        random, effects = np.random.default_rng(number), np.random.default_rng(99).normal(0, 0.3, 200)
        origin, hour = (200 ** random.random(2000)).astype(int), random.uniform(0, 24, 2000)
        when = pd.Timestamp("2024-01-01") + pd.to_timedelta(24 * number + hour, "h").round("min")
        y = effects[origin] + hour / 24 + random.normal(0, 0.3) + random.exponential(size=2000)
        return pd.DataFrame({"when": when, "origin": [f"a{each}" for each in origin], "y": y})

    days, errors = [day(number) for number in range(16)], []
    learn(days[:10], target="y")
    for night in range(10, 15):
        models = learn([days[night]]), sgdcli.train(pd.concat(days[: night + 1]), target="y")
        assert not models[0].outcome.warnings
        errors.append([error(model, days[night + 1]) for model in models])
    updated, refitted = np.mean(errors, axis=0)
    assert updated < 1.02 * refitted


@pytest.mark.parametrize("spell", ["s{}".format, lambda store: 7 * store + 1000])
def test_a_key_that_comes_once_in_each_file_is_revived(learn, spell):
    effects = 3 * np.random.default_rng(99).normal(size=500)

    def day(seed):
        table = plane(seed, 500)
        return table.assign(store_id=list(map(spell, range(500))), y=table["y"] + effects)

    assert error(learn(map(day, range(8)), target="y"), day(8)) < 0.4**2


def test_an_id_that_never_comes_again_stays_out(learn):
    days = [plane(day, 300).assign(order=[f"o{day}-{row}" for row in range(300)], id=range(300)) for day in range(3)]
    assert learn(days, target="y").features == ["x", "z"]


def test_a_wild_cell_is_forgotten_with_its_scale(learn):
    days = [plane(day) for day in range(15)]
    days[0].loc[500, "z"] = 99_999
    model = learn(days, {"update": True, "forget": 0.5}, numeric="z")  # so that it is not taken as a gap
    assert model.design.numbers[1].scale < 30
    assert weight(learn(map(plane, range(15, 35)), {"update": True, "forget": 0.5}), "z") == pytest.approx(1, abs=0.05)


def test_forgetting_works_on_correlated_columns(learn):
    def day(night):
        x, apart, noise = np.random.default_rng(night).normal(size=(3, 1000))
        return pd.DataFrame({"x": x, "z": x + 0.05 * apart, "y": (-0.5 if night < 3 else -1) * apart + 0.1 * noise})

    assert weight(learn(map(day, range(20)), {"update": True, "forget": 0.3}), "x") == pytest.approx(20, abs=0.5)


@pytest.mark.parametrize("job", [{"update": True}, {"update": True, "online": True}])
@pytest.mark.parametrize("side", [1, -1])
def test_a_fence_follows_a_column_that_moves_and_still_stops_its_placeholder(learn, job, side):
    def day(seed, centre):
        table = plane(seed, centre=side * centre)
        table.loc[::20, "z"], table.loc[::20, "y"] = side * 9999, table["x"]
        return table

    assert learn([day(0, 0)], bins=4).design.numbers[1].limits
    model = learn([day(1, 500), day(2, 500)], job)
    assert error(model, plane(3, centre=side * 500)) < 0.3
    placeholder, gap = (model.predict(pd.DataFrame({"x": [0.0], "z": [z]})) for z in (side * 9999, np.nan))
    assert placeholder == gap


def test_a_day_of_nothing_but_the_placeholder_moves_no_fence(learn):
    first = plane(0)
    first.loc[::20, "z"] = -999
    limits = learn([first]).design.numbers[1].limits
    assert learn([plane(1).assign(z=-999)]).design.numbers[1].limits == limits


def bent(seed, rows=3000, reach=2):
    random = np.random.default_rng(seed)
    x, z, kind = random.uniform(-2, reach, rows), random.uniform(-2, 2, rows), random.integers(4, size=rows)
    y = np.sin(2 * x.clip(max=2)) + x + z * (kind - 1.5) + 0.3 * random.normal(size=rows)
    return pd.DataFrame({"x": x, "z": z, "kind": [f"k{each}" for each in kind], "y": y})


@pytest.mark.parametrize("way", ["update", "online", "warm start"])
def test_curves_and_crosses_go_on_learning(learn, tmp_path, way):
    flags, days, test = {"curves": True, "cross": ["auto"]}, [bent(day) for day in range(4)], bent(9)
    if way == "online":
        model = learn([pd.concat(days)], {"online": True, "save_every": 3000}, **flags)
    else:
        learn(days[:1], **flags)
        model = learn(days[1:], {"warm_start": str(tmp_path / "model.sgd")} if way == "warm start" else None)
    assert {"curve", "cross"} <= {term.kind for term in model.design.terms}
    assert error(model, test) < 1.05 * error(sgdcli.train(pd.concat(days), target="y", **flags), test) < 0.11


def test_a_curve_reaches_as_far_as_the_new_rows_do(learn):
    model = learn([bent(0), bent(1, reach=6)], curves=True, cross=["auto"])
    assert error(model, bent(2, reach=6)) < 0.12


def test_an_exposure_keeps_its_weight_of_one(learn):
    def day(seed, years):
        random = np.random.default_rng(seed)
        x, held = random.normal(size=3000), random.uniform(0.1, years, 3000)
        return pd.DataFrame({"x": x, "years": held, "y": random.poisson(held * np.exp(0.5 * x - 1))})

    model = learn([day(0, 1), day(1, 5), day(2, 20)], loss="poisson", exposure="years")
    assert model.predict(pd.DataFrame({"x": [0, 1], "years": 2})) == pytest.approx(2 * np.exp([-1, -0.5]), rel=0.03)


def test_a_stream_settles_its_columns_on_its_first_rows(learn):
    table = plane(0, 3000).assign(id=range(3000))
    model = learn([table], {"online": True, "save_every": 1000}, bins=4, target="y")
    assert [term.size > 2 for term in model.design.sparse if term.kind == "bins"] == [True, True]
    assert "id" in model.design.left_out and error(model, plane(1)) < 0.1


@pytest.mark.parametrize(("flags", "loss"), [({"loss": "log_loss"}, "log_loss"), ({}, "softmax")])
def test_a_typed_loss_stays_when_a_third_class_comes_to_a_stream(learn, flags, loss):
    table = mixed(3000, classes=3)
    table.loc[:1500, "label"] = table["label"].replace("c", "b")
    model = learn([table], {"online": True, "save_every": 1000}, **flags)
    assert (model.settings.loss, model.classes) == (loss, ["a", "b", "c"])


@pytest.mark.parametrize("flags", [{}, {"schedule": "constant", "eta0": 0.001}])
def test_a_third_class_leaves_the_odds_of_the_first_two(learn, flags):
    old, test = learn([mixed(5000)], **flags), mixed(seed=2)
    new = learn([mixed(20, seed=1).assign(label=list("abababababababababcc"))[-3:]], new_classes=True)
    before, after = (np.log(p[:, 1] / p[:, 0]) for p in (old.predict_proba(test), new.predict_proba(test)))
    assert np.polyfit(before, after, 1)[0] == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("flags", [{"penalty": "l1"}, {"loss": "modified_huber"}, {"class_weight": "balanced"}])
def test_other_objectives_come_near_one_run(learn, flags):
    days, test = [mixed(2000, day) for day in range(5)], mixed(20_000, 9)
    ours, theirs = learn(days, **flags), sgdcli.train(pd.concat(days), **flags)
    assert np.mean(ours.predict(test) == theirs.predict(test)) > 0.99
    assert "loss" in flags or log_loss_of(ours, test) < 1.005 * log_loss_of(theirs, test)


@pytest.mark.parametrize("job", [{"update": True}, {"update": True, "online": True}])
def test_nights_that_lack_the_rare_class_keep_the_balance(learn, job):
    table = plane(0, 6000)
    table["y"] = np.where(table["y"] + plane(1, 6000)["x"] > 3, "rare", "usual")
    later = table[3000:].sort_values("y")
    nights = [table[:3000], *(later[first : first + 500] for first in range(0, 3000, 500))]
    whole, model = sgdcli.train(table, class_weight="balanced"), learn(nights, job, class_weight="balanced")
    assert model.predict_proba(table)[:, 0].mean() == pytest.approx(whole.predict_proba(table)[:, 0].mean(), abs=0.03)


def test_the_alpha_of_a_tiny_first_file_does_not_outlast_it(learn):
    def day(seed, rows):
        return plane(seed, rows).assign(c=[f"c{code}" for code in np.random.default_rng(seed).integers(400, size=rows)])

    days, new = [day(0, 4), *(day(seed, 300) for seed in range(1, 5))], day(9, 3000)
    assert error(learn(days, target="y"), new) < 1.15 * error(sgdcli.train(pd.concat(days), target="y"), new)
