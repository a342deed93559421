"""Workers that Dask pauses for want of memory, on a real cluster on loopback."""

import time
from contextlib import ExitStack
from functools import partial

import pytest
from conftest import mixed, wait_until
from test_cluster import Cluster

from sgdcli.cluster import workers
from sgdcli.errors import SgdError


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "PATIENCE", 1)
    monkeypatch.setattr(workers, "PAUSED_PATIENCE", 1.5)
    with ExitStack() as stack:
        cluster = Cluster(tmp_path, stack)
        cluster.add_workers(1)
        yield cluster


def pause(cluster):
    """The worker's own monitor pauses it, once it uses more than this share of its memory."""
    cluster.client.run(lambda dask_worker: setattr(dask_worker.memory_manager, "memory_pause_fraction", 1e-9))
    wait_until(lambda: {each["status"] for each in cluster.client.scheduler_info()["workers"].values()} == {"paused"})


def test_a_cluster_that_stays_paused_is_an_error_and_the_old_model_stays(cluster, sgd):
    path, old = sgd.save("rows.csv", mixed()), sgd.save("model.sgd", "the old model")
    with pytest.raises(SgdError, match="every worker has paused"), cluster.connected(1) as connection:
        pause(cluster)
        connection.result(connection.submit(int))
    with pytest.raises(SgdError, match="every worker has paused"):  # from the start, this time
        cluster.train(path)
    assert old.read_text() == "the old model"


def test_a_paused_worker_may_finish_a_long_task(cluster):
    with cluster.connected(1) as connection:
        task = connection.submit(partial(time.sleep, 4))
        wait_until(lambda: any(cluster.client.run(lambda dask_worker: dask_worker.state.executing_count).values()))
        pause(cluster)
        assert connection.result(task) is None
