"""What is true of every run."""

import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import SGD, frame, log_loss_of, mixed, numbers, wait_until

import sgdcli


@pytest.mark.parametrize(
    ("classes", "flags"),
    [
        (2, {}),
        (4, {"early_stopping": True}),
        (4, {"schedule": "invscaling", "epochs": 2, "penalty": "l1", "alpha": 1e-3}),
        (0, {"loss": "huber", "max_categories": 5}),
        (0, {"solver": "exact"}),
    ],
)
def test_weights_do_not_depend_on_threads_memory_or_how_rows_are_split(sgd, classes, flags):
    table = mixed(150_000, classes=classes)
    for part, (first, end) in enumerate([(0, 3), (3, 4000), (4000, 77_777), (77_777, None)]):
        sgd.save(f"parts/{part}.parquet", table[first:end], row_group_size=1000 + 7919 * part)
    expected = sgdcli.train(sgd.save("whole.parquet", table), threads=1, **flags)
    for inputs, how in [
        (sgd.folder / "parts", {"threads": 3}),
        (sgd.folder / "whole.parquet", {"memory": "1MB", "threads": 2}),
        (sgd.save("whole.csv", table), {"memory": "6MB"}),
        (table, {}),
    ]:
        model = sgdcli.train(inputs, **how, **flags)
        assert model.features == expected.features
        assert (model.coef == expected.coef).all()
        assert [epoch.loss for epoch in model.history] == [epoch.loss for epoch in expected.history]


@pytest.mark.parametrize("flags", [{}, {"weight": "times"}])
def test_many_threads_store_the_same_rows_as_one(flags):
    table = mixed(200_000)
    table = table.assign(street=table["city"] + " " + (table["size"] // 100).astype(str), times=table["flag"] + 0.5)
    one, many = (sgdcli.train(table, threads=threads, epochs=1, alpha=1e-5, **flags) for threads in (1, 8))
    assert one.features == many.features
    assert (one.coef == many.coef).all()


def test_the_seed_changes_the_shuffle():
    assert (sgdcli.train(mixed(), seed=1, alpha=1e-3).coef != sgdcli.train(mixed(), alpha=1e-3).coef).all()


@pytest.mark.parametrize("flags", [[], ["--schedule", "invscaling", "--eta0", "0.5", "--epochs", "1"]])
@pytest.mark.parametrize("by", ["label", "size", "city"])
def test_a_sorted_pipe_trains_as_well_as_a_shuffled_file(sgd, by, flags):
    table, test = mixed(250_000, classes=3), mixed(20_000, seed=1, classes=3)
    sgd("train", sgd.save("shuffled.parquet", table), "-o", "shuffled.sgd", *flags)
    sgd("train", "--memory", "4MB", *flags, input=sgd.save("sorted.parquet", table.sort_values(by)).read_bytes())
    assert log_loss_of(sgd.model(), test) < 1.005 * log_loss_of(sgd.model("shuffled.sgd"), test)


def test_a_sorted_target_still_gets_its_task():
    x, signal = numbers(60_000)
    model = sgdcli.train(frame(x, np.maximum(signal, 0)).sort_values("label"))
    assert model.settings.task == "regress"


# A child's peak starts from its parent's, so a small process starts it.
PEAK = "import os, sys; _, status, use = os.wait4(os.spawnv(1, sys.argv[1], sys.argv[1:]), 0); print(status, use[2])"


def peak_megabytes(sgd, command):
    if sys.platform != "linux":
        pytest.skip("reads peak memory in Linux's units")
    words = [sys.executable, "-c", PEAK, *SGD, *command.split(), "--memory", "64MB", "--threads", "2"]
    status, peak = map(int, subprocess.run(words, cwd=sgd.folder, capture_output=True, check=True).stdout.split())
    assert status == 0
    return peak / 1024


@pytest.mark.parametrize("row_group_size", [100_000, 10**7])
def test_peak_memory_does_not_follow_the_rows(sgd, row_group_size):
    peaks = []
    for rows in (800_000, 8_000_000):
        x = np.random.default_rng(0).standard_normal((rows, 12), np.float32)
        sgd.save(
            "data.parquet", frame(x, x[:, 0] > x[:, 1] * x[:, 2]), row_group_size=row_group_size, use_dictionary=False
        )
        peaks.append(peak_megabytes(sgd, "train data.parquet"))
        assert sgd.model().outcome.rows == rows
    assert peaks[1] < min(500, 1.15 * peaks[0])


@pytest.mark.parametrize("few_values_first", [False, True])
def test_peak_memory_is_flat_on_text_that_outgrows_its_dictionary(sgd, few_values_first):
    def table(names):
        return pa.table({"url": [f"https://example.com/items/{name}/" + "page/" * 20 for name in names]})

    tables = [table([1, 2] * 10_000)] * few_values_first + [table(range(1_000_000))]
    with pq.ParquetWriter(sgd.folder / "urls.parquet", tables[0].schema, compression="zstd") as writer:
        for each in tables:
            writer.write_table(each)
    sgdcli.train(tables[0][:100].append_column("y", [[0, 1] * 50]), categorical="url").save(sgd.folder / "model.sgd")
    assert peak_megabytes(sgd, "predict urls.parquet -o out.csv") < 350


@pytest.mark.parametrize("name", ["narrow.parquet", "narrow.csv"])
def test_many_scores_for_each_narrow_row_keep_to_the_budget(sgd, name):
    labels = np.random.default_rng(0).integers(100, size=600_000)
    table = pd.DataFrame({"a": labels % 10, "b": labels // 10, "label": labels})
    sgd.save(name, table)
    model = sgdcli.train(table[:5000], task="classify", alpha=1e-4, epochs=3)
    model.save(sgd.folder / "model.sgd")
    assert peak_megabytes(sgd, f"predict {name} --keep label -o out.csv") < 300
    answers = table[:1000].drop_duplicates().set_index("label").sort_index()
    expected = pd.DataFrame({"label": labels, "prediction": model.predict(answers)[labels]})
    pd.testing.assert_frame_equal(pd.read_csv(sgd.folder / "out.csv"), expected)


def open_paths(pid):
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):  # it was closed meanwhile
            yield str(link.readlink())


@pytest.mark.skipif(sys.platform != "linux", reason="looks into /proc")
def test_the_scratch_file_has_no_name_so_a_kill_leaves_nothing(sgd):
    scratch = sgd.folder / "scratch"
    scratch.mkdir()
    data = sgd.save("data.parquet", mixed(100_000))
    with sgd.start("train", data, "--memory", "1MB", "--temp-dir", scratch, "--epochs", "100000") as run:
        wait_until(lambda: any(str(scratch) in path for path in open_paths(run.pid)))
        run.send_signal(signal.SIGKILL)
    assert not list(scratch.iterdir())


@pytest.mark.parametrize("loss", ["squared_error", "squared_epsilon_insensitive"])
@pytest.mark.parametrize("flags", [["--learning-rate", "0.01", "--no-scale"], ["--learning-rate", "50"]])
def test_divergence_is_an_error_and_the_old_model_stays(sgd, loss, flags):
    data = sgd.save("data.csv", mixed(classes=0))
    sgd("train", data)
    before = {path.name: path.read_bytes() for path in sgd.folder.iterdir()}
    assert "diverged" in sgd("train", data, "--loss", loss, *flags, code=3).stderr
    assert {path.name: path.read_bytes() for path in sgd.folder.iterdir()} == before


def test_a_model_no_better_than_a_constant_gets_a_warning_even_when_quiet(sgd):
    noise = sgd.save("noise.csv", frame(numbers(5000)[0], numbers(5000, seed=1)[1] > 0))
    done = sgd("train", noise, "-q", "--json")
    assert "no better than a constant" in done.stderr
    assert "no better than a constant" in done.stdout


@pytest.mark.parametrize("name", ["model.log.csv", "other.jsonl"])
def test_the_log_has_a_row_for_each_epoch(sgd, name):
    sgd("train", sgd.save("data.csv", mixed()), "--epochs", 3, *(["--log", name] if "jsonl" in name else []))
    log = pd.read_json(sgd.folder / name, lines=True) if "jsonl" in name else pd.read_csv(sgd.folder / name)
    assert list(log) == [
        "epoch",
        "rows",
        "loss",
        "objective",
        "val_loss",
        "val_score",
        "eta",
        "seconds",
        "time",
        "files",
    ]
    assert (log["epoch"].tolist(), log["rows"].tolist()) == ([1, 2, 3], [2000] * 3)
    assert log["loss"].iloc[-1] == pytest.approx(sgd.json("evaluate", "data.csv")["loss"], rel=1e-5)
    assert (log["objective"] > log["loss"]).all()


def test_the_log_grows_under_another_name_until_the_model_is_written(sgd):
    partial = sgd.folder / "model.log.csv.partial"
    with sgd.start("train", sgd.save("data.csv", mixed()), "--epochs", 10**9) as run:
        wait_until(lambda: partial.exists() and partial.read_text().count("\n") > 3)
        assert not (sgd.folder / "model.log.csv").exists()
        run.terminate()
    assert [path.name for path in sgd.folder.iterdir()] == ["data.csv"]
