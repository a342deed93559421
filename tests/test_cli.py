"""Messages, exit codes and flags."""

import gzip
import os
import pty
import select
import subprocess
import sys

import numpy as np
import pytest
from conftest import SGD, frame, mixed, numbers

import sgdcli
from sgdcli.fit.train import Trainer
from sgdcli.settings.training import Settings

GOOD = mixed(300).to_csv(index=False)
LINES = GOOD.splitlines(keepends=True)
BAD_INPUT = {
    "missing": (None, "bad.csv"),
    "empty": ("", "empty"),
    "header only": (LINES[0], "no rows"),
    "cut row": ("".join(LINES[:50]) + LINES[50][:12], "line 51"),
    "cut gzip": (gzip.compress(GOOD.encode())[:-200], "bad.csv"),
    "cut parquet": (mixed(300).to_parquet()[:-50], "bad.csv"),
    "word": ("".join(LINES[:200]) + "oops,1,True,x,a\n", "line 201, column 'size': 'oops'"),
    "infinity": ("".join(LINES[:200]) + "inf,1,True,x,a\n", "line 201, column 'size'"),
    "one class": (mixed(300).assign(label="a").to_csv(index=False), "one class"),
    "no target values": (mixed(300).assign(label="").to_csv(index=False), "no row has a value"),
    "no features": ("label\na\nb\n", "no column to learn from"),
    "thousands of classes": ("x,label\n" + "".join(f"{n},k{n}\n" for n in range(3000)), "right --target"),
}


@pytest.mark.parametrize("case", BAD_INPUT)
def test_bad_input_gets_one_message_and_the_old_model_survives(sgd, case):
    content, cause = BAD_INPUT[case]
    for name in ("model.sgd", "model.log.csv"):
        (sgd.folder / name).write_text("old")
    if content is not None:
        (sgd.folder / "bad.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    done = sgd("train", "bad.csv", code=1)
    assert done.stdout == "" and done.stderr.count("\n") == 1 and cause in done.stderr
    assert {path.name: path.read_text() for path in sgd.folder.iterdir() if path.name != "bad.csv"} == {
        "model.sgd": "old",
        "model.log.csv": "old",
    }


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"l1_ratio": 0.5}, "--l1-ratio needs --penalty elasticnet"),
        ({"eta0": 0.1}, "--eta0 needs --schedule"),
        ({"epsilon": 1}, "--epsilon needs --loss huber"),
        ({"alpha": -1}, "--alpha takes"),
        ({"alpha": "nan"}, "--alpha takes"),
        ({"alpha": 1, "penalty": "none"}, "--alpha needs a --penalty"),
        ({"epochs": 2.5}, "--epochs takes a whole number"),
        ({"epochs": 2, "tol": 0.1}, "leave out --epochs"),
        ({"learning_rate": 0.1, "schedule": "optimal"}, "contradicts --schedule"),
        ({"loss": "hinge", "task": "regress"}, "--task needs"),
        ({"loss": "huber"}, "regression needs numbers"),
        ({"solver": "exact"}, "--solver needs a target of numbers"),
        ({"target": "lable"}, "Did you mean 'label'"),
        ({"class_weight": "z=2"}, "no class 'z'"),
        ({"ignore": "label", "target": "label"}, "named by two flags"),
        ({"colour": 1}, "no flag --colour"),
    ],
)
def test_a_flag_that_cannot_apply_is_a_usage_error(flags, cause):
    with pytest.raises(sgdcli.UsageError, match=cause):
        Trainer().train(mixed(100), Settings.of(flags))


def test_usage_errors_exit_with_two(sgd):
    sgd("train", sgd.save("data.csv", GOOD), "--loss", "hinge", "--epochs", 2)
    for command, message in {
        "train --nonsense": "No such option",
        "train data.csv --l1-ratio 1": "--l1-ratio needs --penalty elasticnet",
        "predict data.csv --interval 0.9": "For classes, use --proba",
        "train data.csv -o data.csv": "also an input",
        "predict data.csv -o model.sgd": "also an input",
    }.items():
        assert sgd(*command.split(), code=2, says=message).stdout == ""


@pytest.mark.parametrize(
    ("weights", "cause"), [(-1.0, "row 1.*0 or more, not -1"), (0.0, "every weight"), (np.nan, "a gap")]
)
def test_impossible_weights_are_errors(weights, cause):
    with pytest.raises(sgdcli.DataError, match=cause):
        sgdcli.train(mixed(100).assign(w=weights), weight="w")


@pytest.mark.parametrize(
    ("columns", "target"),
    [
        ({"a": "many", "Class": "many", "b": "two"}, "Class"),
        ({"y": "many", "a": "many", "b": "two"}, "y"),
        ({"a": "many", "y": "many", "b": "two"}, "b"),
        ({"a": "two", "y": "many", "b": "many"}, None),
        ({"label": "two", "target": "two", "b": "many"}, None),
    ],
)
def test_the_target_is_found_or_asked_for(columns, target):
    random = np.random.default_rng(0)
    table = {
        name: random.random(100) if kind == "many" else random.integers(2, size=100) for name, kind in columns.items()
    }
    if target:
        assert sgdcli.train(table).target.name == target
    else:
        with pytest.raises(sgdcli.UsageError, match="with target"):
            sgdcli.train(table)


@pytest.mark.parametrize(
    ("values", "task"),
    [
        ([0.5, 2.5], "classify"),
        (range(7), "classify"),
        (range(21), "regress"),
        ([0.5, 1, 2], "regress"),
        ([True, False], "classify"),
    ],
)
def test_the_task_follows_from_the_targets_values(values, task):
    y = np.resize(np.array(values), 420)
    assert sgdcli.train({"x": y + 0.1 * np.sin(np.arange(420)), "y": y}).settings.task == task


def test_the_summary_goes_to_stderr_and_quiet_is_silent(sgd):
    done = sgd("train", sgd.save("data.csv", mixed(300).assign(user_id=range(300), same=1)))
    assert done.stdout == ""
    for fact in ("classify, 2 classes", "size, age, flag", "city (12)", "user_id (an id)", "alpha", "a constant: 0.69"):
        assert fact in done.stderr
    assert "\r" not in done.stderr and "\x1b" not in done.stderr
    quiet = sgd("train", "data.csv", "-q")
    assert quiet.stdout == quiet.stderr == ""


def test_a_terminal_gets_a_progress_bar(sgd):
    screen, terminal = pty.openpty()
    with sgd.start("train", sgd.save("data.csv", GOOD), "--epochs", 10**9, stderr=terminal) as run:
        shown = b""
        while b"rows/s" not in shown and select.select([screen], [], [], 10)[0]:
            shown += os.read(screen, 1000)
        run.kill()
    assert b"rows/s" in shown
    assert b"epoch" in shown


def test_a_config_file_holds_any_flags_and_the_command_line_wins(sgd):
    sgd.save("data.csv", GOOD)
    sgd.save(
        "sgd.toml",
        'loss = "hinge"\nno-scale = true\nignore = ["age"]\n'
        'quiet = true\nscores = true\n[train]\nepochs = 2\noutput = "x.sgd"\n',
    )
    assert sgd("train", "data.csv", "--config", "sgd.toml", "--epochs", 3).stderr == ""
    model = sgd.model("x.sgd")
    assert (model.settings.loss, model.settings.scale, model.settings.ignore, model.outcome.epochs) == (
        "hinge",
        False,
        ("age",),
        3,
    )
    assert sgd("predict", "data.csv", "-m", "x.sgd", "--config", "sgd.toml").stdout.startswith("prediction,score\n")
    sgd("train", "data.csv", "--config", sgd.save("typo.toml", "los = 1"), code=2, says="no flag 'los'")


def imported(sgd, *words):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *SGD[1:], *words],
        cwd=sgd.folder,
        capture_output=True,
        text=True,
        check=True,
    )
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_help_loads_no_heavy_library_and_runs_load_neither_numba_nor_pandas(sgd):
    for words in (["--help"], ["train", "--help"]):
        assert {"click", "numba", "pyarrow", "numpy"} & imported(sgd, *words) == {"click"}
    for name in ("data.csv", "data.parquet"):
        sgd.save(name, mixed(300).assign(label=lambda t: (t["label"] == "a").astype(int).where(t.index > 0)))
        for words in (
            ["train"],
            ["evaluate"],
            ["predict", "--proba", "--keep", "size"],
            ["predict", "-o", "out.parquet"],
        ):
            assert {"pyarrow", "pyarrow.compute", "numba", "pandas"} & imported(sgd, *words, name) == {"pyarrow"}


def test_a_config_file_may_give_one_number_for_a_list_and_flags_that_a_plot_has_no_use_for(sgd):
    sgd.save("a.csv", frame(*numbers()), header=False)
    sgd.save("sgd.toml", 'na = ["-999"]\n[train]\nignore = 1\ntarget = 6\n')
    sgd("train", "a.csv", "--config", "sgd.toml")
    assert sgd.model().columns == ["2", "3", "4", "5"]
    assert "Loss by epoch" in sgd("plot", "loss", "--config", "sgd.toml").stdout
    sgd("plot", "loss", "--na", "x", code=2, says="takes no --na")
