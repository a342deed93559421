"""Held-out rows resemble new ones, so the alpha that they choose and the loss that they promise hold on new rows."""

import numpy as np
import pandas as pd
import pytest
from conftest import frame, mixed, numbers

import sgdcli


def tossed(random, scores):
    return np.where(random.random(len(scores)) < 1 / (1 + np.exp(-scores)), "yes", "no")


def loss_of(train, test, **flags):
    return sgdcli.train(train, **flags).evaluate(test)["loss"]


def patients(count, seed, visits=12):
    """Readings that mostly tell the patient, whose label never changes."""
    random = np.random.default_rng(seed)
    traits = random.normal(size=(count, 40))
    readings = traits.repeat(visits, axis=0) + 0.05 * random.normal(size=(count * visits, 40))
    ids = np.repeat([f"p{seed}-{number}" for number in range(count)], visits)
    return frame(readings, tossed(random, traits[:, 0]).repeat(visits), patient=ids)


@pytest.mark.parametrize(
    ("x", "y"), [([0, 1, 2, 3, 4, 5], [0, 1.1, 1.9, 3, 4.2, 5.2]), ([1, 2, 3, 5, 20], [-2.9, -5.9, -8.9, -14.9, -59.9])]
)
def test_a_few_points_near_a_line_are_not_shrunk(x, y):
    assert sgdcli.train({"x": x, "y": y}).coef[0, 0] == pytest.approx(np.polyfit(x, y, 1)[0], rel=0.01)


@pytest.mark.slow
def test_alpha_is_searched_on_many_rows_when_skewed_columns_make_it_bind():
    random = np.random.default_rng(1)
    x = random.lognormal(0, 3, (170_000, 2))
    table = frame(x, tossed(random, (x[:, 0] - x[:, 1]).clip(-50, 50)))
    train, test = table[:130_000], table[130_000:]
    assert loss_of(train, test) < 1.02 * loss_of(train, test, penalty="none")


@pytest.mark.parametrize("mixed_up", [False, True])
def test_copies_of_a_row_do_not_weaken_the_penalty(mixed_up):
    random = np.random.default_rng(3)
    x = random.normal(size=(3300, 80))
    table = frame(x, tossed(random, x[:, :8].sum(axis=1) / 2))
    once, test = table[:300], table[300:]
    copies = pd.concat([once] * 4).sample(frac=1, random_state=0) if mixed_up else pd.concat([once] * 4)
    assert loss_of(copies, test) < 1.05 * loss_of(once, test)


def test_the_visits_of_one_patient_stay_together():
    model, test = sgdcli.train(patients(80, 0), ignore="patient"), patients(500, 1, visits=1)
    assert model.evaluate(test)["loss"] < 0.72  # learned by heart, it is above 2
    assert model.outcome.held_out.loss > 0.5


def test_whole_groups_are_held_out_wherever_their_rows_lie():
    train, test = patients(80, 0).sample(frac=1, random_state=0), patients(500, 1, visits=1)
    model = sgdcli.train(train, split_group="patient", ignore="patient")
    assert model.evaluate(test)["loss"] < 0.72
    assert "whole 'patient'" in model.outcome.held_out.how


def test_a_log_is_not_learned_by_heart():
    random, rows = np.random.default_rng(4), 16_000
    on = (np.arange(rows) // 500 % 3 == 0).astype(int)
    wander = pd.DataFrame(random.normal(size=(rows, 5))).ewm(span=800).mean().ewm(span=50).mean().to_numpy()
    x = wander / wander[500:].std(axis=0) + np.outer(on, [3, 0, 0, 0, 0])
    table = frame(x, on)
    train, test = table[500:8000], table[8000:]
    assert loss_of(train, test) < 1.3 * loss_of(train, test, alpha=1e-3)


def test_a_file_that_is_sorted_by_a_category_keeps_that_categorys_effects():
    random = np.random.default_rng(5)
    shop, x = np.sort(random.integers(200, size=8000)), random.normal(size=8000)
    y = 3 * random.normal(size=200)[shop] + x + random.normal(size=8000)
    table, new = frame(x[:, None], y, shop=[f"shop {each}" for each in shop]), random.random(8000) < 0.25
    shuffled = table[~new].sample(frac=1, random_state=0)
    assert loss_of(table[~new], table[new]) < 1.05 * loss_of(shuffled, table[new])


def test_later_rows_show_that_an_effect_has_turned_round():
    random = np.random.default_rng(6)
    day, x = random.permutation(3000), random.normal(size=3000)
    table = frame(x[:, None], np.where(day < 1500, 3 * x, -x) + random.normal(size=3000), day=day)
    mixed_up = sgdcli.train(table, ignore="day").outcome.held_out
    in_time = sgdcli.train(table, split_time="day", ignore="day").outcome.held_out
    assert mixed_up.loss < mixed_up.constant_loss
    assert in_time.loss >= 0.99 * in_time.constant_loss


@pytest.mark.parametrize(
    ("rows", "classes", "flags"),
    [(8000, 2, {}), (8000, 0, {}), (8000, 3, {"folds": 3, "schedule": "invscaling"}), (150_000, 2, {})],
)
def test_the_held_out_loss_is_that_of_new_rows(rows, classes, flags):
    model = sgdcli.train(mixed(rows, classes=classes), **flags)
    held_out, new = model.outcome.held_out, model.evaluate(mixed(20_000, seed=1, classes=classes))
    assert held_out.loss == pytest.approx(new["loss"], rel=0.05)
    assert held_out.score == pytest.approx(new["accuracy" if classes else "r2"], abs=0.02)


def test_the_summary_and_the_model_file_have_the_held_out_loss(sgd):
    sgd.save("rows.csv", mixed(500))
    assert "AUC" in next(line for line in sgd("train", "rows.csv").stderr.splitlines() if line.startswith("held out"))
    held_out = sgd.json("train", "rows.csv")["held_out"]
    assert held_out["loss"] == sgd.model().outcome.held_out.loss < held_out["constant_loss"]
    assert {"score", "how"} <= set(held_out)


def test_noise_that_fits_the_training_rows_is_no_better_than_a_constant(sgd):
    x, _ = numbers(120, 60)
    sgd.save("noise.csv", frame(x, np.random.default_rng(7).normal(size=120)))
    sgd("train", "noise.csv", "-q", says="no better than a constant")


@pytest.mark.parametrize("classes", [2, 0])
def test_a_column_that_gives_the_target_away_is_named(sgd, classes):
    table = mixed(500, classes=classes)
    sgd.save("plain.csv", table)
    sgd.save("leak.csv", table.assign(outcome=table["label"] * 2))
    assert not sgd("train", "plain.csv", "-q").stderr
    sgd("train", "leak.csv", "-q", "--target", "label", says="'outcome' alone gives the target away")


def counted_rows():
    random = np.random.default_rng(8)
    tier, area = random.integers(5, size=(2, 24_000))
    table = pd.DataFrame({"tier": np.array(list("abcde"))[tier], "area": np.array(list("vwxyz"))[area]})
    table["label"] = tossed(random, 0.6 * tier - 0.3 * area - 3)
    rows = table[:16_000]
    return rows, rows.value_counts().sort_index().reset_index(), table[16_000:]


def test_a_table_of_counts_trains_as_its_rows_do():
    rows, counts, test = counted_rows()
    assert loss_of(counts, test, weight="count", target="label") == pytest.approx(loss_of(rows, test), rel=0.003)


def test_balanced_counts_the_weights():
    rows, counts, _ = counted_rows()
    flags = {"class_weight": "balanced", "alpha": 1e-5, "target": "label"}
    plain, weighted = sgdcli.train(rows, **flags), sgdcli.train(counts, weight="count", **flags)
    assert weighted.predict_proba(counts) == pytest.approx(plain.predict_proba(counts), abs=0.02)


@pytest.mark.parametrize("loss", ["log_loss", "softmax"])
def test_balanced_finds_each_of_three_classes_about_as_often(loss):
    random = np.random.default_rng(9)
    y = random.choice(3, 12_000, p=[0.88, 0.1, 0.02])
    corners = 1.2 * np.column_stack([np.cos(y * 2 * np.pi / 3), np.sin(y * 2 * np.pi / 3)])
    table = frame(corners + random.normal(size=(12_000, 2)), y)
    found = sgdcli.train(table, class_weight="balanced", loss=loss).predict(table)
    assert np.ptp([np.mean(found[y == each] == each) for each in range(3)]) < 0.1


@pytest.mark.parametrize(
    ("classes", "flags", "loss"), [(2, {}, "log_loss"), (3, {}, "softmax"), (3, {"schedule": "optimal"}, "log_loss")]
)
def test_three_classes_get_softmax_under_auto(classes, flags, loss):
    assert sgdcli.train(mixed(300, classes=classes), **flags).settings.loss == loss


@pytest.mark.slow
def test_many_rows_with_few_for_each_weight_promise_the_loss_of_the_full_fit():
    random = np.random.default_rng(0)
    who = random.integers(20_000, size=160_000)
    y = 2 * random.normal(size=20_000)[who] + random.normal(0, 0.5, len(who))
    table = pd.DataFrame({"user": np.char.add("u", who.astype(str)), "y": y})
    model = sgdcli.train(table[:130_000])
    assert model.outcome.held_out.loss == pytest.approx(model.evaluate(table[130_000:])["loss"], rel=0.08)


@pytest.mark.parametrize("ignore", ["patient", ()])
def test_the_visits_of_a_patient_share_a_fold_in_a_shuffled_file(ignore):
    model = sgdcli.train(patients(60, 0).sample(frac=1, random_state=0, ignore_index=True), ignore=ignore)
    loss = model.evaluate(patients(1000, 1, visits=1))["loss"]
    assert loss < 0.8
    assert model.outcome.held_out.loss == pytest.approx(loss, rel=0.2)


@pytest.mark.parametrize("kind", ["shops", "classes"])
def test_clusters_that_new_rows_will_fall_in_are_not_held_out_whole(kind):
    random = np.random.default_rng(0)
    who = random.integers(30, size=2000)
    x = random.normal(size=(30, 40))[who] + 0.05 * random.normal(size=(2000, 40))
    y = (
        random.normal(size=30)[who] + random.normal(0, 0.5, 2000)
        if kind == "shops"
        else np.char.add("c", who.astype(str))
    )
    table = frame(x, y)
    model = sgdcli.train(table[:1000])
    assert model.outcome.held_out.loss == pytest.approx(model.evaluate(table[1000:])["loss"], abs=0.03)


def test_weights_and_copies_lead_to_much_the_same_alpha():
    x, signal = numbers(1000)
    table, counts = frame(x, signal), np.random.default_rng(0).integers(20, size=1000)
    weighted = sgdcli.train(table.assign(count=counts), weight="count", target="label")
    copied = sgdcli.train(table.loc[table.index.repeat(counts)].reset_index(drop=True))
    assert weighted.settings.alpha == pytest.approx(copied.settings.alpha, rel=0.6)
