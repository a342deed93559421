"""A real scheduler and real worker processes, all on loopback."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import boto3
import numpy as np
import pandas as pd
import psutil
import pytest
from conftest import log_loss_of, mixed, wait_until
from distributed import Client
from moto.server import ThreadedMotoServer

import sgdcli
from sgdcli.cluster import load, score, train, wire, workers
from sgdcli.errors import DataError, SgdError, UsageError
from sgdcli.jobs.train import train_into
from sgdcli.model.evaluate import evaluate
from sgdcli.progress import Progress
from sgdcli.settings.cluster import Clustering
from sgdcli.settings.job import Job
from sgdcli.settings.output import Deciding, Predicting
from sgdcli.settings.training import Settings

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    def __init__(self, folder, stack):
        self.folder, self.stack, file = folder, stack, folder / "scheduler.json"
        self.scheduler = self.start("scheduler", "--port", "0", "--scheduler-file", file)
        wait_until(lambda: file.exists() and file.read_text().strip().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        self.client = stack.enter_context(Client(self.address, set_as_default=False))

    def start(self, kind, *words):
        command = [sys.executable, "-m", f"distributed.cli.dask_{kind}", *LOOPBACK, *map(str, words)]
        process = subprocess.Popen(command, cwd=self.folder, stderr=subprocess.DEVNULL)
        self.stack.callback(process.wait)
        self.stack.callback(process.kill)
        return process

    def add_workers(self, count, *words):
        wanted = len(self.client.nthreads()) + count
        words = [self.address, "--no-nanny", "--nthreads", "1", "--local-directory", self.folder, *words]
        started = [self.start("worker", *words) for _ in range(count)]
        self.client.wait_for_workers(wanted, 30)
        return started

    def train(self, inputs, shards=4, job=(), progress=None, **flags):
        job = Job(cluster=self.address, shards=shards, **dict(job))
        return train_into(
            self.folder / "model.sgd", [str(inputs)], Settings.of(flags), job, progress or Progress()
        ).model

    @contextmanager
    def connected(self, shards):
        with workers.connected(Clustering(self.address, shards), Deciding()) as connection:
            yield connection


@pytest.fixture(scope="module")
def s3():
    """Set up before the workers start, as they take their settings from their own environment."""
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    settings = dict.fromkeys(("ENDPOINT_URL", "ENDPOINT_URL_S3"), endpoint) | {"EC2_METADATA_DISABLED": "true"}
    settings |= dict.fromkeys(("ACCESS_KEY_ID", "SECRET_ACCESS_KEY"), "not-a-real-key")
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (settings | dict.fromkeys(("REGION", "DEFAULT_REGION"), "us-east-1")).items():
            patch.setenv(f"AWS_{name}", value)
        patch.setenv("no_proxy", "127.0.0.1")
        yield boto3.client("s3")
    server.stop()


@pytest.fixture(scope="module")
def cluster(s3, tmp_path_factory):
    with ExitStack() as stack:
        cluster = Cluster(tmp_path_factory.mktemp("cluster"), stack)
        cluster.add_workers(2)
        yield cluster


def clicks(rows, seed):
    """In order of time. Most values are rare, and each day brings ads of its own."""
    random, truth = np.random.default_rng(seed), np.random.default_rng(9)
    day = np.sort(random.integers(8, size=rows))
    codes = {f"c{size}": (size ** random.random(rows)).astype(int) for size in (5, 100, 3000, 30_000)}
    codes["ad"] = 200 * day + random.integers(200, size=rows)
    logits = day / 8 - 1 + sum(truth.normal(0, 0.5, 30_000)[each] for each in codes.values())
    columns = {name: np.char.add("v", each.astype(str)) for name, each in codes.items()}
    return pd.DataFrame(columns | {"day": day, "label": logits > random.logistic(size=rows)})


def figures(nested):
    return dict(pd.json_normalize(nested).select_dtypes("number").iloc[0])


def varied(rows=3000):
    """Every kind of column; one has values only in the last rows."""
    random, table = np.random.default_rng(1), mixed(rows, classes=3)
    return table.assign(
        when=pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(rows) * 3, "h"),
        late=np.where(np.arange(rows) > 0.9 * rows, 1e9 + random.normal(size=rows), np.nan),
        note=[" ".join(f"w{word}" for word in random.integers(row // 30 + 5, size=4 + row % 4)) for row in range(rows)],
        code=[f"k{row}" for row in range(rows)],
        twice=[f"k{row // 2}" for row in range(rows)],
        weight=random.random(rows),
    )


@pytest.mark.parametrize("limit", [1_000_000, 2000])
def test_shards_merge_into_the_columns_and_rows_of_one_machine(cluster, sgd, limit):
    path = sgd.save("rows.csv", varied().sort_values("label", kind="stable"))
    flags = {"weight": "weight", "class_weight": "balanced", "cross": ["city:size"], "max_categories": limit}
    flags |= {"alpha": 0.1, "epochs": 8, "bins": 4}
    alone, shared = sgdcli.train(path, **flags), cluster.train(path, **flags)
    assert (shared.features, shared.classes) == (alone.features, alone.classes)
    assert shared.design.left_out == alone.design.left_out
    for ours, theirs in zip(shared.design.numbers, alone.design.numbers, strict=True):
        assert figures(vars(ours)) == pytest.approx(figures(vars(theirs)), rel=1e-5)
    assert np.allclose(shared.design.factors(), alone.design.factors(), atol=0)
    assert shared.outcome.rows == 3000
    assert shared.history[-1].objective == pytest.approx(alone.history[-1].objective, rel=0.01)


def test_libsvm_features_get_the_scales_of_the_whole_input(cluster, sgd):
    lines = (f"{row % 2} {1 + row % 2}:{row + 1} {3 + (row // 100) ** 8}:2\n" for row in range(1000))
    path = sgd.save("rows.libsvm", "".join(lines))
    shared, alone = cluster.train(path, epochs=2, alpha=1e-4), sgdcli.train(path, epochs=2, alpha=1e-4)
    assert shared.features == alone.features
    assert shared.design.factors() == pytest.approx(alone.design.factors())
    assert shared.outcome.score > 0.95


@pytest.mark.parametrize("most_mixed", [32, 6])
def test_one_class_in_each_file_trains_as_well_as_on_one_machine(cluster, sgd, monkeypatch, most_mixed):
    monkeypatch.setattr(load, "MOST_MIXED", most_mixed)
    for label, rows in mixed(60_000).groupby("label"):
        sgd.save(f"classes/{label}.csv", rows)
    test, folder = mixed(20_000, seed=1), sgd.folder / "classes"
    assert log_loss_of(cluster.train(folder, shards=8), test) < 1.005 * log_loss_of(sgdcli.train(folder), test)


def test_clicks_in_order_of_time_train_as_well_as_on_one_machine(cluster, sgd):
    path, test = sgd.save("clicks.parquet", clicks(100_000, 0), row_group_size=5000), clicks(50_000, 1)
    assert log_loss_of(cluster.train(path, shards=8), test) < 1.005 * log_loss_of(sgdcli.train(path), test)


def test_regression_with_l1_and_early_stopping_gives_exact_zeros(cluster, sgd):
    noise = np.random.default_rng(5).normal(size=20_000)
    path = sgd.save("rows.csv", mixed(20_000, classes=0).assign(noise=noise))
    model = cluster.train(path, penalty="l1", alpha=0.02, early_stopping=True, max_epochs=6)
    assert model.coef[0, model.features.index("noise")] == 0
    assert model.history[-1].rows == pytest.approx(18_000, abs=20)
    assert model.history[-1].val_score > 0.8


def test_an_update_learns_new_values_and_keeps_the_old(cluster, sgd):
    today = mixed(5000, seed=1).replace("city 3", "new town")
    old = cluster.train(sgd.save("old.csv", mixed(5000)), epochs=3)
    new = cluster.train(sgd.save("new.csv", today), job={"update": True})
    assert new.features == [*old.features, "city=new town"]
    assert log_loss_of(new, today) < log_loss_of(old, today)


def test_more_shards_than_rows_and_shards_without_a_target(cluster, sgd):
    path = sgd.save("rows.csv", "x,label\n" + "1,\n" * 20 + "1,a\n5,b\n2,a\n6,b\n")
    model = cluster.train(path, shards=6, epochs=5)
    assert (model.outcome.rows, model.outcome.rows_without_target, model.outcome.score) == (4, 20, 1)
    with cluster.connected(6) as connection:
        assert score.evaluate_shards(connection, model, [str(path)], Deciding(), Progress()).report()["rows"] == 4


class At(Progress):
    """Acts when an epoch is about to start."""

    def __init__(self, epoch, act):
        self.epoch, self.act = epoch, act

    def stage(self, name, total, unit):
        if name.startswith(f"epoch {self.epoch},"):
            self.act()


def test_another_worker_and_its_death_in_a_round_change_nothing(cluster, sgd):
    path, flags = sgd.save("rows.csv", clicks(20_000, 0)), {"epochs": 4, "alpha": 1e-4}
    expected = cluster.train(path, **flags).weights
    before = set(cluster.client.nthreads())
    (victim,) = cluster.add_workers(1)

    def doom():
        (address,) = set(cluster.client.nthreads()) - before
        assert cluster.client.has_what()[address]
        cluster.client.run(
            exec,
            "import os, sgdcli.cluster.rounds as r; r.learn_pile = lambda *_: os.kill(os.getpid(), 9)",
            {},
            workers=[address],
        )

    assert np.array_equal(cluster.train(path, progress=At(3, doom), **flags).weights, expected)
    assert victim.wait(5) == -signal.SIGKILL


def test_a_checkpoint_goes_on_to_the_same_weights(cluster, sgd):
    path, job = sgd.save("rows.csv", clicks(2000, 0)), {"checkpoint": str(sgd.folder / "saved")}
    expected = cluster.train(path, epochs=4).weights
    with pytest.raises(SystemExit):
        cluster.train(path, job=job, progress=At(3, sys.exit), epochs=4)
    with pytest.raises(DataError, match="other flags"):
        cluster.train(path, shards=2, job=job, epochs=4)
    assert np.array_equal(cluster.train(path, job=job, progress=At(2, pytest.fail), epochs=4).weights, expected)


def test_workers_read_from_s3(cluster, s3, sgd):
    path = sgd.save("rows.parquet", mixed(4000), row_group_size=500)
    s3.create_bucket(Bucket="shared")
    s3.put_object(Bucket="shared", Key="rows.parquet", Body=path.read_bytes())
    expected = cluster.train(path, epochs=1).weights
    assert np.array_equal(cluster.train("s3://shared/rows.parquet", epochs=1).weights, expected)
    assert b"not-a-real-key" not in (cluster.folder / "model.sgd").read_bytes()


@pytest.mark.parametrize("classes", [0, 3])
def test_evaluation_merges_to_one_machines_metrics(cluster, sgd, classes):
    path = str(sgd.save("rows.csv", mixed(classes=classes).sort_values("label")))
    model = sgdcli.train(path, epochs=1)
    with cluster.connected(5) as connection:
        shared = score.evaluate_shards(connection, model, [path], Deciding(), Progress()).report()
    alone = evaluate(model, path, Deciding(), Progress()).report()
    assert shared.pop("confusion", 0) == alone.pop("confusion", 0)
    assert figures(shared) == pytest.approx(figures(alone))


def test_predict_writes_parts_in_order_whole_or_not_at_all(cluster, sgd):
    table = mixed().assign(n=range(2000))
    path, out = sgd.save("rows.csv", table), sgd.folder / "out"
    model = sgdcli.train(path, ignore="n", epochs=1)
    model.save(sgd.folder / "model.sgd")
    sgd.save("out/part-00007.csv", "of an earlier run")
    done = sgd("predict", path, "--keep", "n", "-o", "out", "--cluster", cluster.address, "--shards", 3)
    assert done.stderr == "Wrote 2,000 rows to out\n"
    parts = sorted(out.iterdir())
    written = pd.concat(map(pd.read_csv, parts))
    assert [part.name for part in parts] == ["part-00000.csv", "part-00001.csv", "part-00002.csv"]
    assert (list(written["n"]), list(written["prediction"])) == (list(range(2000)), list(model.predict(table)))

    bad = sgd.save("bad.csv", path.read_text() + "oops,1,True,city 1,a,0\n")
    with cluster.connected(4) as connection:
        for source, folder, error, words in [
            (bad, out, DataError, "bad.csv.*'oops'"),
            (out, out, UsageError, "holds the input"),
            (path, bad, DataError, "not a folder of parts"),
        ]:
            with pytest.raises(error, match=words):
                score.predict_shards(connection, model, [str(source)], Predicting(), folder, Progress())
    assert sorted(out.iterdir()) == parts
    assert not list(sgd.folder.glob(".out*"))


@pytest.mark.parametrize("order", ["weight", "label"])
def test_rows_that_outgrow_the_memory_budget_spill_and_give_the_same_weights(cluster, sgd, monkeypatch, order):
    table = varied().sample(frac=1, random_state=0).sort_values(order, kind="stable").drop(columns="weight")
    path, flags = sgd.save("rows.csv", table), {"target": "label", "epochs": 2, "alpha": 1e-3}
    expected = cluster.train(path, **flags)
    assert was_mixed(expected) == (order == "label")
    monkeypatch.setattr(load, "PIECE_SLOTS", (1000, 1000))
    assert np.array_equal(cluster.train(path, memory="10KB", **flags).weights, expected.weights)
    with pytest.raises(DataError, match="nowhere"):  # so they do need a scratch file
        cluster.train(path, memory="10KB", temp_dir=str(sgd.folder / "nowhere"), **flags)


def was_mixed(model):
    return any("Mixed the rows" in note for note in model.outcome.notes)


@pytest.mark.parametrize("order", [None, "label", "size", "city", "rare class"])
def test_rows_move_only_if_the_shards_differ(cluster, sgd, order):
    table = mixed(20_000)
    if order == "rare class":
        table.loc[19_950:, "label"] = "c"
    elif order:
        table = table.sort_values(order, kind="stable")
    assert was_mixed(cluster.train(sgd.save("rows.csv", table), epochs=1, alpha=1e-3)) == bool(order)


def test_a_tiny_shard_beside_a_large_one_has_no_more_say_than_its_rows(cluster, sgd):
    sgd.save("days/1.csv.gz", mixed(20_000))
    sgd.save("days/2.csv.gz", mixed(1500, seed=2))
    test, folder = mixed(20_000, seed=1), sgd.folder / "days"
    model = cluster.train(folder, shards=16)
    assert was_mixed(model) and log_loss_of(model, test) < 1.002 * log_loss_of(sgdcli.train(folder), test)


def test_fair_shards_of_many_categories_stay_put_and_train_as_on_one_machine(cluster, sgd, monkeypatch):
    monkeypatch.setattr(train, "CHEAP_WORK", 0)  # so that the first epoch is two rounds, as on a large input
    table, test = clicks(200_000, 0).sample(frac=1, random_state=0), clicks(50_000, 1)
    path, moved = sgd.save("clicks.parquet", table, row_group_size=25_000), []

    def note_traffic():
        moved.append(sum(cluster.client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values()))

    note_traffic()
    model = cluster.train(path, progress=At(2, note_traffic))
    assert not was_mixed(model) and moved[1] - moved[0] < 4 * table.size / 2  # the rows take 4 bytes a cell
    assert log_loss_of(model, test) < 1.005 * log_loss_of(sgdcli.train(path), test)


def test_an_update_of_curves_gives_one_machines_model(cluster, sgd):
    days = [mixed(5000, seed, classes=0).assign(label=lambda table: table["label"] ** 2) for seed in range(3)]
    start = cluster.train(sgd.save("old.csv", days[0]), curves=True, cross=["auto"])
    start.save(alone := sgd.folder / "alone.sgd")
    path = sgd.save("new.csv", days[1])
    expected = train_into(alone, [str(path)], Settings.of({}), Job(update=True), Progress()).model
    assert any(term.kind == "curve" for term in start.design.terms)
    assert cluster.train(path, job={"update": True}).predict(days[2]) == pytest.approx(
        expected.predict(days[2]), abs=0.1
    )


@pytest.mark.parametrize("shape", [(0,), (70_000,), (2, 50_000, 6), (3, 9000), (2000, 700)])
@pytest.mark.parametrize("dtype", [bool, np.int64, np.float32])
def test_arrays_come_off_the_wire_as_they_went(shape, dtype):
    array = (np.random.default_rng(0).normal(size=shape) * 3).astype(int).astype(dtype)
    for each in (array, array.T, array * False):
        back = wire.opened(wire.packed({"array": each}))["array"]
        assert back.dtype == dtype and back.flags.writeable and np.array_equal(back, each)


def test_coarse_values_are_near_and_unbiased_and_pack_small():
    values = np.random.default_rng(0).normal(size=100_000).astype(np.float32)
    rounded = wire.coarse(values, np.arange(len(values)) >= 10)
    assert np.array_equal(rounded[:10], values[:10]) and rounded == pytest.approx(values, rel=1 / 16)
    assert abs(np.mean(rounded / values) - 1) < 2e-3 and len(wire.packed(rounded)) < 1.1 * len(values)


def test_a_cluster_that_cannot_work_is_an_error_and_the_old_model_stays(sgd, monkeypatch, caplog):
    monkeypatch.setattr(workers, "PATIENCE", 0.5)
    path, old = sgd.save("rows.csv", mixed()), sgd.save("model.sgd", "the old model")
    with ExitStack() as stack:
        cluster = Cluster(sgd.folder, stack)
        with pytest.raises(SgdError, match="has no workers"):
            cluster.train(path)
        (worker,) = cluster.add_workers(1)
        cluster.client.run(exec, "import sgdcli; sgdcli.__version__ = '0.0.1'", {})
        with pytest.raises(SgdError, match=r"a worker has 0\.0\.1"):
            cluster.train(path)
        cluster.client.run(exec, f"import sgdcli; sgdcli.__version__ = {sgdcli.__version__!r}", {})
        with pytest.raises(SgdError, match="no workers left"):
            cluster.train(path, progress=At(2, worker.kill))
        cluster.add_workers(1)
        cluster.client.close()
        with pytest.raises(SgdError, match="scheduler was lost"):
            cluster.train(path, progress=At(2, cluster.scheduler.kill))
    with socket.socket() as deaf, pytest.raises(SgdError, match="cannot reach"):
        deaf.bind(("127.0.0.1", 0))
        cluster.address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        cluster.train(path)
    assert old.read_text() == "the old model"
    assert not caplog.records


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_a_local_cluster_stays_on_loopback_and_a_signal_ends_it_silently(sgd, ending):
    sgd.save("rows.csv", mixed())
    scratch, log = sgd.folder / "scratch", sgd.folder / "model.log.csv.partial"
    scratch.mkdir()
    words = ["--cluster", "local", "--threads", 1, "--epochs", 100_000, "--temp-dir", scratch]
    process = sgd.start("train", "rows.csv", *words, start_new_session=True)
    wait_until(lambda: log.exists() and log.read_text().count("\n") > 1)
    family = [parent := psutil.Process(process.pid), *parent.children()]
    assert {socket.laddr.ip for each in family for socket in each.net_connections()} == {"127.0.0.1"}
    (os.killpg if ending == signal.SIGINT else os.kill)(process.pid, ending)  # a terminal signals the whole group
    assert process.communicate(timeout=3) == (b"", b"")
    assert process.returncode == 128 + ending
    assert not any(each.is_running() for each in family)
    assert sorted(path.name for path in sgd.folder.rglob("*")) == ["rows.csv", "scratch"]


def test_local_workers_end_when_the_command_is_killed_and_free_its_lock(sgd):
    path, log = sgd.save("rows.csv", mixed()), sgd.folder / "model.log.csv.partial"
    words = ["--cluster", "local", "--threads", 2, "--epochs", 100_000, "--temp-dir", sgd.folder]
    with sgd.start("train", path, *words) as process:
        wait_until(lambda: log.exists() and log.read_text().count("\n") > 1)
        children = psutil.Process(process.pid).children()
        process.kill()
    wait_until(lambda: all(map(has_ended, children)), 5)
    sgd("train", path)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("flags", "job", "name"),
    [
        ({"solver": "exact"}, {}, "--solver exact"),
        ({"learning_rate": 0.1}, {}, "--learning-rate"),
        ({"batch_size": "full"}, {}, "--batch-size full"),
        ({"shuffle": False}, {}, "--no-shuffle"),
        ({"average": True}, {}, "--average"),
        ({}, {"online": True}, "--online"),
    ],
)
def test_a_flag_that_a_cluster_cannot_honour_is_refused_by_name(flags, job, name):
    with pytest.raises(UsageError, match=name):
        Job(cluster="local", **job).check(Settings.of(flags))


def test_without_dask_the_message_gives_the_install_command(sgd):
    sgd.save("rows.csv", mixed(100))
    sgd.save("distributed.py", "raise ImportError")  # `python -m` looks in the current folder first
    assert "pip install '.[cluster]'" in sgd("train", "rows.csv", "--cluster", "local", code=2).stderr
