"""--curves and --cross auto, on tables whose truth is known."""

import numpy as np
import pandas as pd
import pytest
from conftest import log_loss_of

import sgdcli
from sgdcli.errors import UsageError

BOTH = {"curves": True, "cross": "auto"}
FLAGS = ["--curves", "--cross", "auto"]
NOISE = 0.3

pytestmark = pytest.mark.slow


def columns(rows, seed):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.uniform(-2, 2, (rows, 5)).round(4), columns=["wave", "line", "idle", "a", "b"])
    return table.assign(shop=random.choice(list("pqrs"), rows)), random


def truth(table):
    return np.sin(2 * table.wave) + table.line / 2 + table.a * np.tanh(table.b) + (table.shop == "p") * table.a


def bent(rows=4000, seed=0, classes=0, truth=truth):
    table, random = columns(rows, seed)
    label = truth(table) + NOISE * random.normal(size=rows)
    cuts = np.linspace(-1.5, 1.5, classes + 1)[1:-1]
    return table.assign(label=np.array(list("abcdef"))[np.digitize(label, cuts)] if classes else label.round(5))


def error(model, truth=truth):
    """The root mean square of the distance from the truth, on new rows. A linear model's is 1.3."""
    table = columns(3000, 99)[0]
    return np.sqrt(np.mean((model.predict(table) - truth(table)) ** 2))


def names(model, kind):
    return {term.name for term in model.design.terms if term.kind == kind}


def along(model, **values):
    """Predictions for rows that differ only in these columns."""
    usual = {"wave": 0.0, "line": 0.0, "idle": 0.0, "a": 0.0, "b": 0.0, "shop": "q"}
    return model.predict(pd.DataFrame(usual | values))


@pytest.fixture(scope="module")
def model():
    return sgdcli.train(bent(), **BOTH)


def test_it_finds_the_terms_of_the_truth(model):
    assert error(model) < 0.08
    assert "wave" in names(model, "curve")
    assert {"a:b", "a:shop"} <= names(model, "cross")
    assert not {"line", "idle"} & names(model, "curve")


def test_each_flag_does_only_its_own_part():
    curved, crossed = sgdcli.train(bent(), curves=True), sgdcli.train(bent(), cross="auto")
    assert "wave" in names(curved, "curve") and not names(curved, "cross")
    assert "a:b" in names(crossed, "cross") and not names(crossed, "curve")
    assert np.diff(along(crossed, b=[-1.0, 0.0, 1.0], a=1.0), 2) == pytest.approx(0, abs=1e-9)


def test_a_named_pair_becomes_a_surface():
    named = sgdcli.train(bent(), curves=True, cross="a:b,a:shop")
    assert error(named) < 0.09
    assert names(named, "cross") <= {"a:b", "a:shop"}


@pytest.mark.parametrize("seed", range(3))
def test_a_linear_truth_loses_next_to_nothing(seed):
    def straight(table):
        return table.line - table.a + (table.shop == "p")

    assert error(sgdcli.train(bent(seed=seed, truth=straight), **BOTH), straight) < 0.03


def test_a_step_is_sharp():
    stepped = sgdcli.train(bent(truth=lambda table: 2.0 * (table.wave > 0.77)), curves=True)
    assert along(stepped, wave=[-1, 0.75, 0.79, 1.5]) == pytest.approx([0, 0, 2, 2], abs=0.2)


def test_a_special_value_stands_apart():
    table = bent(truth=lambda table: table.wave)
    special = np.arange(len(table)) % 10 == 0
    table.loc[special, "label"] += 3 - table.wave
    table.loc[special, "wave"] = 0.0
    assert along(sgdcli.train(table, curves=True), wave=[-0.05, 0, 0.05]) == pytest.approx([0, 3, 0], abs=0.25)


def test_a_curve_is_level_beyond_training_and_a_line_goes_on(model):
    assert np.ptp(along(model, wave=[2.0, 5, 1e9])) < 1e-9
    assert np.diff(along(model, line=[0.0, 10])) == pytest.approx(5, abs=0.3)


def test_a_gap_can_be_crossed():
    table = bent(truth=lambda table: np.where(table.idle > 1, table.a, -table.a))
    table.loc[table.idle > 1, "wave"] = np.nan
    gapped = sgdcli.train(table, ignore="idle", **BOTH)
    assert along(gapped, wave=[np.nan, 0.5], a=1.0) == pytest.approx([1, -1], abs=0.15)


def test_three_columns_can_act_together():
    def triple(table):
        return table.a * table.b * np.where(table.shop == "p", -1, 1)

    assert error(sgdcli.train(bent(truth=triple), **BOTH), triple) < 0.15


def test_a_pair_is_found_among_many_columns_that_say_nothing_alone():
    x = np.random.default_rng(0).normal(size=(3000, 60))
    table = pd.DataFrame(x).add_prefix("x").assign(label=x[:, 7] * x[:, 51] + x[:, 20] + np.roll(x[:, 0], 1))
    assert "x7:x51" in names(sgdcli.train(table, **BOTH), "cross")


def test_patients_are_not_learned_by_heart():
    def visits(seed):
        table = bent(300, seed, truth=lambda table: table.line)
        table["label"] += np.random.default_rng(seed + 9).normal(size=300)
        table = table.loc[table.index.repeat(8)]
        return table.assign(label=table.label + np.random.default_rng(seed).normal(0, NOISE, len(table)))

    assert error(sgdcli.train(visits(0), **BOTH), lambda table: table.line) < 0.3


def test_the_held_out_loss_is_not_flattered_by_the_search():
    noise = bent(600, truth=lambda table: 0 * table.a)
    held_out = sgdcli.train(noise, **BOTH).outcome.held_out
    assert held_out.loss > 0.98 * held_out.constant_loss


@pytest.mark.parametrize(
    "flags",
    [
        {"loss": "huber"},
        {"loss": "epsilon_insensitive"},
        {"loss": "quantile"},
        {"penalty": "l1"},
        {"penalty": "elasticnet"},
        {"penalty": "none"},
        {"alpha": 1e-4},
        {"solver": "exact"},
        {"scale": False},
        {"intercept": False},
        {"bins": 8},
        {"schedule": "adaptive"},
        {"early_stopping": True},
        {"folds": 2},
        {"split_group": "idle"},
        {"split_time": "idle"},
    ],
    ids=str,
)
def test_it_regresses_with(flags):
    assert error(sgdcli.train(bent(), task="regress", **BOTH, **flags)) < 0.16


@pytest.mark.parametrize("loss", ["poisson", "gamma", "tweedie"])
def test_it_fits_on_a_log_scale(loss):
    table, random = columns(5000, 0)
    mean = 5 * np.exp(truth(table) / 2)
    table["label"] = random.gamma(5, mean / 5) if loss == "gamma" else random.poisson(mean)
    fitted, new = sgdcli.train(table, loss=loss, **BOTH), columns(3000, 1)[0]
    assert np.std(np.log(fitted.predict(new)) - truth(new) / 2) < 0.11


@pytest.mark.parametrize(
    "loss, classes",
    [("log_loss", 2), ("softmax", 4), ("log_loss", 4), ("hinge", 4), ("modified_huber", 2), ("perceptron", 2)],
)
def test_it_classifies_with(loss, classes):
    table, new = bent(3000, classes=classes), bent(seed=1, classes=classes)
    linear, curved = (
        np.mean(sgdcli.train(table, loss=loss, **flags).predict(new) != new.label) for flags in ({}, BOTH)
    )
    assert curved < 0.65 * linear


@pytest.mark.parametrize("scale", [1e-3, 1, 1e3])
def test_rows_of_little_weight_have_little_say(scale):
    misleading = bent(seed=1, truth=lambda table: np.cos(3 * table.idle))
    table = pd.concat([bent().assign(w=scale), misleading.assign(w=scale / 1000)])
    assert error(sgdcli.train(table, weight="w", **BOTH)) < 0.09


def test_class_weights_shift_the_odds_and_keep_the_shapes():
    table, new = bent(classes=2), bent(seed=1, classes=2)
    weighted = sgdcli.train(table, class_weight={"a": 1, "b": 4}, **BOTH)
    assert log_loss_of(weighted, new) < 0.3
    assert weighted.predict_proba(new)[:, 1].mean() > (new.label == "b").mean() + 0.03


@pytest.mark.parametrize("rows", [2, 5, 12, 40])
@pytest.mark.parametrize("classes", [0, 2])
def test_a_few_rows_are_enough(rows, classes):
    table = bent(rows).assign(constant=1.0, blank=np.nan)
    table["label"] = np.resize(["x", "y"], rows) if classes else table.label
    fitted = sgdcli.train(table, task="classify" if classes else "regress", **BOTH)
    assert np.isfinite(fitted.weights).all()


def test_words_are_learned_beside_curves():
    table = bent()
    happy = np.arange(len(table)) % 3 == 0
    table = table.assign(note=np.where(happy, "a fine day", "a dull day"), label=table.label + happy)
    fitted = sgdcli.train(table, text="note", **BOTH)
    assert np.std(fitted.predict(table) - truth(table) - happy) < 0.1
    assert sgdcli.train(table[["note", "label"]], text="note", **BOTH).outcome.score > 0.05


def trips(rows=6000):
    random = np.random.default_rng(0)
    at = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(365 * 24, size=rows), "h")
    origin = random.choice(["north", "south"], rows)
    signal = 2.0 * (at.hour == np.where(origin == "north", 8, 17))
    return pd.DataFrame({"at": at, "origin": origin, "label": signal + NOISE * random.normal(size=rows)}), signal


@pytest.mark.parametrize("cross", ["auto", "at.hour:origin", "origin:at.hour"])
def test_a_part_of_a_date_can_be_crossed(cross):
    table, signal = trips()
    assert np.std(sgdcli.train(table, cross=cross).predict(table) - signal) < 0.06


def test_the_last_odd_day_does_not_set_the_future():
    table = trips(20_000)[0]
    days = (table["at"] - table["at"].min()).dt.days
    table["label"] += np.where(days == days.max(), -3, 0) + 3 * days.between(100, 110)
    fitted = sgdcli.train(table, curves=True, ignore="at.month")
    rows = pd.DataFrame({"at": pd.to_datetime(["2024-04-15", "2025-03-03"]), "origin": "north"})
    assert fitted.predict(rows) == pytest.approx([3, 0], abs=0.8)


def test_a_part_of_a_date_can_be_ignored():
    assert names(sgdcli.train(trips()[0], ignore="at.hour"), "date_part") == {"at.month", "at.weekday"}
    with pytest.raises(UsageError, match="part of a date"):
        sgdcli.train(trips()[0], cross="at:origin")


def test_the_weights_do_not_depend_on_threads_memory_or_a_pipe(sgd):
    path = sgd.save("rows.csv", bent(70_000, classes=2))
    said = sgd("train", path, *FLAGS, "--threads", 1).stderr
    assert "curves " in said and "a:b" in said
    first = sgd.model().weights
    sgd("train", "-", *FLAGS, "--threads", 5, "--memory", "1MB", input=path.read_text())
    assert np.array_equal(sgd.model().weights, first)


def test_reasons_add_up_to_the_score(sgd, model):
    model.save(sgd.folder / "model.sgd")
    table = bent(200, seed=1)
    sgd("predict", sgd.save("new.csv", table), "--explain", 30, "-o", "out.csv")
    out = pd.read_csv(sgd.folder / "out.csv")
    assert out.prediction.to_numpy() == pytest.approx(model.predict(table))
    assert out.remainder.to_numpy() == pytest.approx(bent().label.mean(), abs=0.05)
    assert "a:b" in set(out.reason_1)


def test_a_warm_start_keeps_the_terms(model):
    warm = sgdcli.train(bent(seed=1), warm_start=model)
    assert names(warm, "cross") == names(model, "cross")
    assert error(warm) < 0.09
    assert sgdcli.train(bent(seed=1), warm_start=model, folds=2).outcome.held_out.score > 0.9
    with pytest.raises(UsageError, match="curves"):
        sgdcli.train(bent(), warm_start=sgdcli.train(bent()), curves=True)


def test_updates_improve_the_shapes(sgd):
    sgd("train", sgd.save("0.csv", bent(1500)), *FLAGS)
    before = error(sgd.model())
    for night in 1, 2, 3:
        table = bent(3000, seed=night)
        table.loc[:20, ["shop", "line"]] = f"new {night}", np.nan
        sgd("train", sgd.save(f"{night}.csv", table), "--update")
    assert error(sgd.model()) < 0.8 * before


@pytest.mark.parametrize("flags, most", [(FLAGS, 0.09), (["--bins", 16, "--cross", "a:b,a:shop"], 0.4)])
def test_a_stream_gets_its_terms_from_its_first_rows(sgd, flags, most):
    sgd("train", "-", "--online", "--save-every", 3000, *flags, input=bent(20_000).to_csv(index=False))
    assert error(sgd.model()) < most


def test_tune_can_vary_the_terms(sgd):
    grid = ["--grid", "curves=false,true", "--grid", "cross=none,auto", "--grid", "bins=none,4"]
    results = sgd.json("tune", sgd.save("rows.csv", bent(1500)), *grid, "--folds", 2)["results"]
    assert len(results) == 8
    assert results[0]["settings"]["curves"] and results[0]["settings"]["cross"] == ["auto"]
    assert not any(results[-1]["settings"].values())
    assert error(sgd.model()) < 0.15


@pytest.mark.parametrize("classes", [0, 2, 4])
def test_a_linear_run_says_when_curves_would_help(sgd, classes):
    last = sgd("train", sgd.save("bent.csv", bent(classes=classes))).stderr.splitlines()[-2]
    assert "--curves --cross auto" in last and "%" in last
    straight = bent(classes=min(classes, 2), truth=lambda table: table.line - table.a)
    assert "--curves" not in sgd("train", sgd.save("straight.csv", straight)).stderr


def test_a_cluster_finds_and_learns_the_same_shapes(sgd):
    sgd("train", sgd.save("rows.csv", bent(30_000)), *FLAGS, "--cluster", "local", "--shards", 3)
    assert error(sgd.model()) < 0.06


def test_nodes_that_are_counted_on_a_sample_give_the_same_model(monkeypatch):
    table = bent(60_000).sort_values(["shop", "wave"])
    counted = sgdcli.train(table, **BOTH)
    monkeypatch.setattr("sgdcli.store.sampler.GRID_ROWS", 10_000)
    differences = sgdcli.train(table, **BOTH).predict(table) - counted.predict(table)
    assert 0 < np.std(differences) < 0.005


def panel(seed, patients, visits):
    """Much of the target is each patient's own noise, which a category of many values could pass for signal."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame({f"c{size}": random.integers(size, size=patients) for size in (5, 100, 300)})
    table = ("v" + table.astype(str)).assign(label=table.c5 / 2 + 1.5 * random.normal(size=patients))
    table = table.loc[table.index.repeat(visits)].assign(x=random.normal(size=patients * visits))
    return table.assign(label=table.label + table.x / 2 + NOISE * random.normal(size=len(table)))


@pytest.mark.parametrize("table", [panel(0, 400, 8), pd.concat([panel(0, 400, 1)] * 6)], ids=["visits", "copies"])
def test_rows_that_share_their_noise_do_not_weaken_the_penalties(table):
    new = panel(1, 3000, 1)
    linear, curved = (np.mean((sgdcli.train(table, **flags).predict(new) - new.label) ** 2) for flags in ({}, BOTH))
    assert curved < 1.05 * linear


def test_the_summary_says_when_nothing_was_found(sgd):
    said = sgd("train", sgd.save("rows.libsvm", "1 1:2\n0 2:1\n" * 20), *FLAGS).stderr
    assert said.count("none found") == 2


def test_a_classifier_is_not_made_too_sure_by_the_names_of_patients():
    table, new = panel(0, 400, 8), panel(1, 3000, 1)
    table = table.assign(name=[f"p{number}" for number in table.index], label=table.label > 1)
    new = new.assign(name="new", label=new.label > 1)
    linear, curved = (log_loss_of(sgdcli.train(table, **flags), new) for flags in ({}, BOTH))
    assert curved < 1.05 * linear


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_a_rare_class_is_not_lost_in_the_sample(monkeypatch, class_weight):
    monkeypatch.setattr("sgdcli.fit.select.shapes.choose.SAMPLE", 10_000)
    table, random = columns(300_000, 0)
    logits = np.sin(2 * table.wave) + table.a * np.tanh(table.b) / 2 - 6
    table["label"] = logits > random.logistic(size=len(table))
    fitted = sgdcli.train(table, class_weight=class_weight, epochs=4, **BOTH)
    no, yes = fitted.predict_proba(table[:5000]).T
    assert np.std(np.log(yes / no) - logits[:5000]) < 0.25
    for term, features in fitted.design.placed():
        if term.name == "wave" and term.kind == "curve":
            coef = fitted.scorer.coef[:, features]
            assert term.usual_contribution(coef) == pytest.approx(
                term.at(coef, [table.wave.to_numpy()]).mean(), abs=0.05
            )


def test_a_log_link_with_no_noise_does_not_diverge_beside_words():
    table = columns(3000, 0)[0]
    table = table.assign(label=np.exp(truth(table)), note=np.resize(["a b", "c d", "e"], len(table)))
    assert sgdcli.train(table, loss="poisson", text="note", max_epochs=30, **BOTH).outcome.score > 0.99
