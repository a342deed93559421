"""--update, --only-if-better, --backup and --online."""

import signal
import time

import numpy as np
import pandas as pd
import pytest
from conftest import log_loss_of, mixed, wait_until

import sgdcli
from sgdcli.jobs.train import train_into
from sgdcli.progress import Progress
from sgdcli.settings.job import Job
from sgdcli.settings.training import Settings


def update(sgd, name, table, forget=None, **flags):
    data = str(sgd.save(name, table))
    return train_into(sgd.folder / "model.sgd", [data], Settings.of(flags), Job(update=True, forget=forget), Progress())


def shop(rows, seed):
    """Many categories, of which most are rare."""
    random, effects = np.random.default_rng(seed), np.random.default_rng(99).normal(size=5000)
    x, item = random.normal(size=(rows, 10)), (random.zipf(1.3, rows) - 1) % 5000
    clicked = x @ np.linspace(-1, 1, 10) + effects[item] + random.logistic(size=rows) > 1
    return pd.DataFrame(x).add_prefix("x").assign(item=[f"i{each}" for each in item], label=clicked.astype(int))


@pytest.mark.parametrize(("make", "rows"), [(mixed, 300), (mixed, 5000), (shop, 1000), (shop, 20_000)])
def test_ten_daily_updates_come_within_a_percent_of_one_run(sgd, make, rows):
    days, test = [make(rows, seed=day) for day in range(10)], make(50_000, seed=50)
    hows = [update(sgd, f"{day}.parquet", table).how for day, table in enumerate(days)]
    assert hows == ["fresh"] + ["updated"] * 9
    assert log_loss_of(sgd.model(), test) < 1.01 * log_loss_of(sgdcli.train(pd.concat(days)), test)


@pytest.mark.parametrize("flags", [{}, {"schedule": "invscaling", "eta0": 0.1, "average": True}])
def test_forgetting_follows_a_shift(sgd, flags):
    def shifted(seed):
        return mixed(5000, seed).assign(size=lambda table: 1e6 - table["size"])

    losses = []
    for forget in (None, 0.9):
        (sgd.folder / "model.sgd").unlink(missing_ok=True)
        for day in range(9):
            update(sgd, f"{day}.parquet", mixed(5000, day) if day < 5 else shifted(day), forget, **flags)
        losses.append(log_loss_of(sgd.model(), shifted(50)))
    best = log_loss_of(sgdcli.train(shifted(51)), shifted(50))
    assert losses[1] < (1.1 if flags else 1.02) * best and losses[0] > 1.3 * best


def test_a_file_that_was_learned_is_skipped_under_any_name(sgd):
    first = sgd.save("days/1.csv", mixed(seed=1))
    assert "Started afresh" in sgd("train", "days", "--update").stderr
    before = (sgd.folder / "model.sgd").read_bytes()
    first.rename(first.with_name("renamed.csv"))
    assert sgd.json("train", "days", "--update")["stop_reason"] == "already_learned"
    assert (sgd.folder / "model.sgd").read_bytes() == before
    sgd.save("days/2.csv", mixed(700, seed=2))
    report = sgd.json("train", "days", "--update")
    assert (report["start"], report["rows"], report["epochs"], report["skipped_files"]) == (
        "updated",
        700,
        1,
        ["days/renamed.csv"],
    )
    assert pd.read_csv(sgd.folder / "model.log.csv")["rows"].tolist()[-2:] == [2000, 700]


def test_only_if_better_keeps_the_better_model_and_backup_the_replaced_one(sgd):
    sgd.save("held.csv", mixed(seed=9))
    gate = ["--only-if-better", "--validation", "held.csv", "--backup"]
    sgd("train", sgd.save("some.csv", mixed(60)), *gate)
    first = (sgd.folder / "model.sgd").read_bytes()
    assert "against the old model's" in sgd("train", sgd.save("many.csv", mixed(5000)), *gate).stderr
    files = {path.name: path.read_bytes() for path in sgd.folder.iterdir()}
    assert files["model.sgd.bak"] == first != files["model.sgd"]
    for flags in ([], ["--loss", "hinge"]):
        assert "against the old model's" in sgd("train", "some.csv", *gate, *flags, code=5).stderr
    assert {path.name: path.read_bytes() for path in sgd.folder.iterdir()} == files


def replace_if_better(sgd, table, **flags):
    """Validates on the training rows. Returns the note that compares the models."""
    data = str(sgd.save("new.csv", table))
    settings = Settings.of(flags | {"target": "label", "validation": data})
    return train_into(sgd.folder / "model.sgd", [data], settings, Job(only_if_better=True), Progress()).notes[-1]


def test_only_if_better_weighs_the_rows_alike_for_both_models(sgd):
    old = update(sgd, "old.csv", mixed(60)).model
    table = mixed(seed=1).assign(count=lambda rows: 1 + 9 * (rows["label"] == "b"))
    note = replace_if_better(sgd, table, weight="count")
    assert float(note.split()[-1]) == pytest.approx(old.evaluate(table, weight="count")["loss"], rel=1e-4)


@pytest.mark.parametrize(("classes", "flags"), [(3, {"loss": "hinge"}), (2, {"threshold": 0.3})])
def test_only_if_better_takes_a_new_class_after_a_calibration_or_a_threshold(sgd, classes, flags):
    update(sgd, "old.csv", mixed(300, classes=classes), target="label", **flags)
    assert "error rate" in replace_if_better(sgd, mixed(seed=1, classes=4))


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        ("--forget 0.5", "--forget needs --update"),
        ("--save-every 9", "--save-every needs --online"),
        ("--only-if-better", "needs a --validation file"),
        ("--online --epochs 2", "--online cannot be used with --epochs"),
        ("--update --solver exact", "leave out --solver exact"),
        ("--update --warm-start m", "--update cannot be used with --warm-start"),
    ],
)
def test_job_flags_that_cannot_apply(sgd, flags, says):
    sgd("train", "data.csv", *flags.split(), code=2, says=says)


@pytest.mark.parametrize("make", [lambda rows, seed: mixed(rows, seed, classes=3), shop])
def test_online_learns_a_stream_in_one_pass_with_no_scratch_file(sgd, make):
    table, test = make(60_000, 0), make(20_000, 1)
    flags = ["--online", "--save-every", 7000, "--memory", "2MB"]
    report = sgd.json(
        "train", *flags, input=table.to_csv(index=False), env={"TMPDIR": "/nowhere", "HOME": str(sgd.folder.home())}
    )
    log = pd.read_csv(sgd.folder / "model.log.csv")
    assert report["rows"] == log["rows"].sum() == 60_000
    assert log_loss_of(sgd.model(), test) < 1.01 * log_loss_of(sgdcli.train(table), test)
    assert log["loss"].iloc[0] > 1.5 * log["loss"].iloc[-1]  # the first rows met a model that knew nothing


def test_online_does_not_wait_for_thousands_of_rows_to_start(sgd):
    with sgd.start("train", "--online", "--save-every", 200, "-q") as run:
        run.stdin.write(mixed(250).to_csv(index=False).encode())
        run.stdin.flush()
        wait_until((sgd.folder / "model.sgd").exists)
        run.kill()
    assert sgd.model().outcome.rows == 200


def test_online_saves_as_it_goes_and_on_sigterm(sgd):
    table = mixed(12_500, classes=3)
    table.loc[:11_000, "label"] = table["label"].replace("c", "b")  # a class comes late
    with sgd.start("train", "--online", "--save-every", 4000, "-q") as run:
        run.stdin.write(table.to_csv(index=False).encode())
        run.stdin.flush()
        wait_until(lambda: (sgd.folder / "model.sgd").exists() and sgd.model().outcome.rows == 12_000)
        time.sleep(0.3)
        run.terminate()
        assert run.wait(10) == 128 + signal.SIGTERM
    assert (sgd.model().outcome.rows, sgd.model().classes) == (12_500, ["a", "b", "c"])
    assert sorted(path.name for path in sgd.folder.iterdir()) == ["model.log.csv", "model.sgd"]


def sales(seed, spread=1.0, centre=0.0, lift=0.0):
    random = np.random.default_rng(seed)
    a, b, noise = random.normal(size=(3, 600))
    a = centre + spread * a
    return pd.DataFrame({"a": a, "b": b, "twin": b + 0.01 * a * noise[::-1], "label": 2 * a - b + lift + noise})


def squared_error(model, table):
    return np.mean((model.predict(table) - table["label"]) ** 2)


@pytest.mark.parametrize(
    "first", [{"spread": 0.1}, {"spread": 0.003}, {"spread": 0.01, "centre": 3.0}, {"spread": 0.0}, {}]
)
def test_a_column_that_was_narrow_or_constant_is_learned_when_it_widens(sgd, first):
    days, test = [sales(0, **first), sales(1)], pd.concat(map(sales, range(2, 12)))
    for day, table in enumerate(days):
        update(sgd, f"{day}.csv", table)
    assert squared_error(sgd.model(), test) < 1.03 * squared_error(sgdcli.train(pd.concat(days)), test)


def test_one_wild_cell_does_not_undo_the_model(sgd):
    wild = sales(1)
    wild.loc[3, "a"] = 9999
    for day, table in enumerate([sales(0), wild]):
        update(sgd, f"{day}.csv", table)
    assert squared_error(sgd.model(), sales(2)) < 1.3


def test_forgetting_everything_recovers_from_any_shift(sgd):
    update(sgd, "0.csv", sales(0))
    update(sgd, "1.csv", sales(1, lift=500), forget=1)
    assert squared_error(sgd.model(), sales(2, lift=500)) < 1.05 * squared_error(
        sgdcli.train(sales(1, lift=500)), sales(2, lift=500)
    )


def test_a_category_that_comes_on_the_last_day_gets_its_whole_weight(sgd):
    def day(seed, kinds):
        table = sales(seed).assign(kind=np.resize(kinds, 600))
        return table.assign(label=table["label"] + 3 * (table["kind"] == "new"))

    for number in range(10):
        update(sgd, f"{number}.csv", day(number, ["p", "q"] + ["new"] * (number == 9)))
    assert squared_error(sgd.model(), day(20, ["new"])) < 1.4


@pytest.mark.parametrize("column", ["city", "age"])
def test_a_column_that_was_empty_adds_nothing_and_can_come_alive(sgd, column):
    update(sgd, "0.csv", mixed().assign(**{column: None}))
    test = sgd.save("test.csv", mixed(seed=2))
    assert (sgd.model().scores(test) == sgd.model().scores(mixed(seed=2).assign(**{column: None}))).all()
    before = log_loss_of(sgd.model(), mixed(seed=2))
    update(sgd, "1.csv", mixed(seed=1))
    assert log_loss_of(sgd.model(), mixed(seed=2)) < 0.92 * before


def test_a_large_file_that_differs_in_one_cell_is_new(sgd):
    text = mixed(60_000).to_csv(index=False)
    assert update(sgd, "a.csv", text).how == "fresh"
    at = text.index(",a\n", 100_000)
    assert update(sgd, "b.csv", text[:at] + ",b\n" + text[at + 3 :]).how == "updated"
    assert update(sgd, "copy.csv", text).how == "unchanged"


def test_a_day_with_no_rows_changes_nothing_and_a_run_does_not_read_its_own_files(sgd):
    sgd.save("1.csv", mixed())
    sgd("train", ".", "--update", "--backup")
    sgd.save("2.csv", mixed()[:0])
    assert sgd.json("train", ".", "--update", "--backup")["start"] == "unchanged"
    sgd.save("3.csv", mixed(500, seed=1))
    assert sgd.json("train", "*.csv", "--update", "--backup")["rows"] == 500
    assert sgd.json("evaluate", ".")["rows"] == 2500


def test_no_output_may_overwrite_what_a_run_reads(sgd):
    sgd("train", sgd.save("data/1.csv", mixed()))
    for words in [
        "train data -o data/1.csv",
        "train data --log data/1.csv",
        "predict data -o data/1.csv",
        "train data --warm-start model.sgd --log model.sgd -o new.sgd",
        "train data --log model.sgd.bak",
    ]:
        sgd(*words.split(), code=2, says="is an output, and also")


def test_a_refusal_leaves_no_checkpoint_and_another_target_is_refused(sgd):
    sgd("train", sgd.save("many.csv", mixed(5000)))
    gate = ["--only-if-better", "--validation", sgd.save("held.csv", mixed(seed=9)), "--checkpoint", "saved"]
    sgd("train", sgd.save("few.csv", mixed(40)), *gate, code=5)
    assert "another target" in sgd("train", "many.csv", "--target", "size", *gate, code=5).stderr


def test_a_column_that_was_empty_gets_the_features_of_its_dates_or_of_its_words(sgd):
    first = mixed(300).assign(seen=None, remark=None)
    dates = pd.date_range("2024-01-01", periods=300).strftime("%Y-%m-%d")
    remarks = [f"it was not good on day {day}" for day in range(300)]
    sgd.save("a.csv", first.assign(title=remarks))
    sgd.save("b.csv", mixed(300, seed=1).assign(seen=dates, remark=remarks, title=remarks))
    sgd("train", "a.csv", "--ngrams", 2)
    sgd("train", "b.csv", "--update")
    weights = dict(zip(sgd.model().features, sgd.model().coef[0], strict=True))
    assert all(weights[name] for name in ("seen", "seen.weekday=Mon", "remark:not good"))


def test_the_alpha_that_tuning_left_to_auto_shrinks_as_rows_come(sgd):
    sgd.save("a.csv", mixed(500))
    sgd.save("b.csv", mixed(1500, seed=1))
    sgd("tune", "a.csv", "--grid", "loss=hinge,log_loss")
    alpha = sgd.model().settings.alpha
    sgd("train", "b.csv", "--update")
    assert sgd.model().settings.alpha == pytest.approx(alpha / 4, rel=0.01)


def test_a_log_of_any_name_may_lie_in_the_folder_that_is_learned(sgd):
    for day in range(2):
        sgd.save(f"{day}.csv", mixed(300, seed=day))
        assert sgd.json("train", ".", "--update", "--log", "history.csv")["rows"] == 300


def test_online_keeps_what_it_saved_before_a_bad_row_in_a_later_file(sgd):
    for day in range(4):
        path = sgd.save(f"days/{day}.csv", mixed(4000, seed=day))
    path.write_text(path.read_text() + "1,2\n")
    sgd("train", "days", "--online", "--save-every", 5000, code=1)
    assert sgd.model().outcome.rows == 10_000


@pytest.mark.parametrize("threshold", [0.3, "f1"])
def test_a_third_class_ends_the_threshold(sgd, threshold):
    update(sgd, "old.csv", mixed(300, classes=2), target="label", threshold=threshold)
    model = update(sgd, "new.csv", mixed(300, seed=1, classes=3), new_classes=True).model
    assert (len(model.classes), model.threshold) == (3, None)
    assert any("no longer applies" in warning for warning in model.outcome.warnings)
    assert update(sgd, "more.csv", mixed(300, seed=2, classes=3)).model.outcome.remembered == 900
