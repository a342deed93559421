import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import chdir
from unittest import mock

import click
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import sgdcli
from sgdcli.cli import main

SGD = [sys.executable, "-m", "sgdcli"]
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores Ctrl-C, and would pass that on


@pytest.fixture(scope="session", autouse=True)
def compiled():
    """So that no test sees the first run's message, or its wait."""
    sgdcli.train({"x": [0.0, 1.0, 2.0], "y": [0.5, 1.5, 2.0]}, task="regress")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"sgd", "cluster", "bucket"} & set(item.fixturenames):  # these start processes or servers
            item.add_marker(pytest.mark.slow)


class Command:
    """Runs the real command in a folder of its own."""

    def __init__(self, folder):
        self.folder = folder

    def __call__(self, *words, code=0, says="", **options):
        """`says` is a part of the message on stderr. Give it for a usage error, as every one of them exits with 2."""
        done = self._run(list(map(str, words)), **options)
        assert "Traceback" not in str(done.stderr), done.stderr
        assert done.returncode == code, done.stderr
        assert says in os.fsdecode(done.stderr)
        assert says or "No such option" not in str(done.stderr), done.stderr
        return done

    def _run(self, words, **options):
        options.setdefault("text", not isinstance(options.get("input"), bytes))
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        return subprocess.run([*SGD, *words], cwd=self.folder, capture_output=True, timeout=120, **options)

    def start(self, *words, **options):
        """It is killed after two minutes, so that a test that waits for it fails rather than hangs."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen([*SGD, *map(str, words)], cwd=self.folder, **pipes | options)
        watchdog = threading.Timer(120, process.kill)
        watchdog.daemon = True
        watchdog.start()
        return process

    def json(self, *words, **options):
        return json.loads(self(*words, "--json", **options).stdout)

    def model(self, name="model.sgd"):
        return sgdcli.load(self.folder / name)

    def save(self, name, table, **options):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(table, str):
            path.write_text(table)
        elif name.endswith(".parquet"):
            table.to_parquet(path, index=False, **options)
        else:
            table.to_csv(path, index=False, **options)
        return path


class InProcess(Command):
    """Spares a test the start of a process, if it has no use for a pipe, a terminal or a signal."""

    def _run(self, words):
        with chdir(self.folder), mock.patch("sys.argv", ["sgd", *words]):
            done = CliRunner().invoke(
                click.Command("sgd", callback=lambda: sys.exit(main._run())), catch_exceptions=False
            )
        return subprocess.CompletedProcess(words, done.exit_code, done.stdout, done.stderr)


@pytest.fixture
def sgd(tmp_path):
    return Command(tmp_path)


@pytest.fixture
def cli(tmp_path):
    return InProcess(tmp_path)


def numbers(rows=300, columns=5, seed=0):
    """Values that float32 holds exactly, and a noisy linear signal of them."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, columns)).astype(np.float32).astype(float)
    weights = np.random.default_rng(99).normal(size=columns)
    return x, x @ weights + 0.5 * random.normal(size=rows)


def frame(x, y, **more):
    return pd.DataFrame(x, columns=[f"x{j}" for j in range(x.shape[1])]).assign(**more, label=y)


def mixed(rows=2000, seed=0, classes=2):
    """Numbers in several units, gaps, a boolean and categories. With no classes, the label is a number."""
    random = np.random.default_rng(seed)
    size, age = random.normal(size=(2, rows))
    city, flag = random.integers(12, size=rows), random.random(rows) < 0.3
    signal = 1.5 * size - age + np.sin(city * 2.0) + flag + 0.7 * random.normal(size=rows)
    table = pd.DataFrame(
        {
            "size": (5e5 + 1e4 * size).round(2),
            "age": np.where(random.random(rows) < 0.1, np.nan, (age / 1000).round(7)),
            "flag": flag,
            "city": [f"city {number}" for number in city],
        }
    )
    cuts = np.linspace(-1, 1.5, classes + 1)[1:-1]
    return table.assign(label=np.array(list("abcdefgh"))[np.digitize(signal, cuts)] if classes else signal.round(5))


def log_loss_of(model, table):
    given = model.predict_proba(table)[np.arange(len(table)), pd.Index(model.classes).get_indexer(table["label"])]
    return -np.log(given).mean()


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)
