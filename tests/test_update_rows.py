"""Each row of a nightly job is learned once, however its file grows, is copied or is piped."""

import gzip
import json
import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import mixed, wait_until

import sgdcli
from sgdcli.errors import DataError, WorseError
from sgdcli.jobs.train import train_into
from sgdcli.model.model import Model
from sgdcli.progress import Progress
from sgdcli.settings.job import Job
from sgdcli.settings.training import Settings


def lines(rows, seed, slope=2.0):
    return "".join(f"{x:.4f},{slope * x:.4f}\n" for x in np.random.default_rng(seed).normal(size=rows))


def run(path, flags=(), **job):
    folder = path if path.is_dir() else path.parent
    return train_into(folder / "model.sgd", [str(path)], Settings.of(dict(flags)), Job(**job), Progress())


def append(path, text):
    with path.open("a") as file:
        file.write(text)


@pytest.mark.parametrize("rows", [1000, 40_000])
def test_of_a_log_that_grows_only_the_new_rows_are_learned(tmp_path, rows):
    (log := tmp_path / "log.csv").write_text("x,y\n")
    for night in range(6):
        append(log, lines(rows, night, 1 if night < 3 else 3))
        model = run(log, update=True).model
        assert model.outcome.rows == rows
    assert model.coef[0, 0] == pytest.approx(np.polyfit(*pd.read_csv(log).T.to_numpy(), 1)[0], abs=0.01)
    assert run(log, update=True).how == "unchanged"


def test_a_line_that_is_half_written_waits_for_its_end(tmp_path):
    (log := tmp_path / "log.csv").write_text("x,y\n" + lines(200, 0) + "1.5,3")
    assert run(log, update=True).model.outcome.rows == 200
    append(log, ".0\n" + lines(10, 1) + "2.0,4.0")
    assert run(log, update=True).model.outcome.rows == 11
    os.utime(log, (0, 0))  # nothing has written to it for long, so the line is whole
    assert run(log, update=True).model.outcome.remembered == 212


@pytest.mark.parametrize("rows", [100, 100_000])
def test_a_rotated_and_compressed_log_gives_only_its_last_rows(tmp_path, rows):
    (log := tmp_path / "log.csv").write_text("x,y\n" + lines(rows, 0))
    run(tmp_path)
    (tmp_path / "copy.csv.gz").write_bytes(gzip.compress(log.read_bytes(), 1))
    assert run(tmp_path, update=True).how == "unchanged"
    (tmp_path / "log.1.csv.gz").write_bytes(gzip.compress(log.read_bytes() + lines(30, 1).encode(), 1))
    log.write_text("x,y\n" + lines(50, 2))
    assert run(tmp_path, update=True).model.outcome.rows == 80


def test_a_later_copy_of_a_large_parquet_file_is_skipped(tmp_path):
    mixed(100_000).to_parquet(first := tmp_path / "a.parquet")
    run(first, {"epochs": 1})
    (copy := tmp_path / "b.parquet").write_bytes(first.read_bytes())
    assert run(copy, update=True).how == "unchanged"


def test_a_stream_that_starts_again_from_the_top_learns_no_row_twice(sgd):
    text = "x,y\n"
    for rows, total in [(250, 250), (150, 400), (30, 430)]:
        text += lines(rows, total)
        with sgd.start("train", "--online", "--update", "--save-every", 10, "-q") as tail:
            tail.stdin.write(text.encode())
            tail.stdin.flush()
            saved = sgd.folder / "model.sgd"
            wait_until(lambda: saved.exists() and sgd.model().outcome.remembered >= total)  # noqa: B023
            time.sleep(0.2)
            tail.terminate()
        assert sgd.model().outcome.remembered == total


@pytest.mark.parametrize("online", [False, True])
@pytest.mark.parametrize(("rows", "flags"), [("1,\n2,\n", {}), ("1,2,3,4\n4,5,6,7\n", {"on_bad_rows": "skip"})])
def test_new_input_with_no_usable_row_is_an_error(tmp_path, rows, flags, online):
    (tmp_path / "a.csv").write_text("x,y\n" + lines(200, 0))
    run(tmp_path)
    (tmp_path / "b.csv").write_text("x,y\n" + rows)
    with pytest.raises(DataError):
        run(tmp_path, flags, update=True, online=online)


def test_the_gate_names_the_files_that_it_keeps_refusing(tmp_path):
    (held := tmp_path / "held.csv").write_text("x,y\n" + lines(500, 0))
    (days := tmp_path / "days").mkdir()
    (days / "1.csv").write_text("x,y\n" + lines(100, 1))
    run(days)
    for name, slope in [("2.csv", -2), ("3.csv", 2)]:
        (days / name).write_text("x,y\n" + lines(500, 2, slope))
        with pytest.raises(WorseError, match=r"2\.csv"):
            run(days, {"validation": str(held)}, update=True, only_if_better=True)


def test_a_new_class_passes_the_gate(tmp_path):
    table = mixed(3000, classes=3)
    table[table["label"] != "c"].to_csv(tmp_path / "a.csv", index=False)
    for name, seed in [("b.csv", 1), ("held.csv", 2)]:
        mixed(3000, seed, classes=3).to_csv(tmp_path / name, index=False)
    run(tmp_path / "a.csv")
    flags = {"new_classes": True, "validation": str(tmp_path / "held.csv")}
    assert run(tmp_path / "b.csv", flags, update=True, only_if_better=True).model.classes == ["a", "b", "c"]


def test_a_stream_keeps_its_counts_across_saves(tmp_path):
    table = mixed(2010, classes=0)
    table.loc[::100, "label"] = None
    table.to_csv(path := tmp_path / "rows.csv", index=False)
    model = run(path, online=True, save_every=990).model
    assert (model.outcome.rows, model.outcome.rows_without_target) == (1989, 21)
    (city,) = (term for term in model.design.sparse if term.name == "city")
    assert sorted(city.counts.round()) == sorted(table.dropna(subset="label")["city"].value_counts())


def test_the_log_says_when_each_update_ran_and_on_which_files(tmp_path):
    for day in range(2):
        (tmp_path / f"day,{day}.csv").write_text("x,y\n" + lines(100, day))
        run(tmp_path, update=True)
    log = pd.read_csv(tmp_path / "model.log.csv")
    assert ["day,0" in files for files in log["files"].iloc[[0, -1]]] == [True, False]
    assert "day,1.csv" in log["files"].iloc[-1]
    assert abs(pd.Timestamp(log["time"].iloc[-1]).timestamp() - time.time()) < 60


def test_a_stream_that_only_starts_like_a_learned_one_is_refused_rather_than_skipped(sgd):
    head, old = "x,y\n" + lines(80_000, 0), lines(20_000, 1)
    sgd("train", "--update", "-q", input=head + old)
    sgd("train", "--update", input=head + lines(25_000, 2), code=1, says="but then differs")
    sgd("train", "--update", "-q", input=head + old + lines(100, 3))
    assert len(head) > 1 << 20
    assert sgd.model().outcome.remembered == 100_100


def test_an_empty_pipe_is_nothing_new(sgd):
    sgd("train", "--update", input="", code=1, says="stdin is empty")
    sgd("train", "--update", input="x,y\n" + lines(100, 0))
    sgd("train", "--update", input="", says="Nothing new")


def test_rows_that_start_like_a_log_are_learned(tmp_path):
    rows = pd.DataFrame({"epoch": range(50), "x": np.arange(50) % 7, "y": np.arange(50) % 7 * 1.5})
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows.to_dict("records")))
    assert sgdcli.train(tmp_path / "in", target="y").outcome.rows == 50


@pytest.mark.parametrize("names", [["a.csv", "b.csv"], ["a.parquet", "b.parquet"], ["a.parquet"]])
def test_a_stream_that_was_stopped_among_files_learns_no_row_twice(cli, monkeypatch, names):
    for seed, name in enumerate(names):
        cli.save(f"in/{name}", mixed(600 // len(names), seed=seed))
    save, job = Model.save, {"online": True, "update": True, "save_every": 100}

    def save_until_400(model, path):
        if model.outcome.remembered > 400:
            raise KeyboardInterrupt
        save(model, path)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Model, "save", save_until_400)
        run(cli.folder / "in", **job)
    with pytest.raises(DataError, match="--online was stopped"):
        run(cli.folder / "in", update=True)
    cli.save(f"in/c{Path(names[0]).suffix}", mixed(50, seed=9))
    assert run(cli.folder / "in", **job).model.outcome.remembered == 650
    assert run(cli.folder / "in", **job).how == "unchanged"
