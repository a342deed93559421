"""`--cluster local`: a scheduler in this process, and single-threaded worker processes, all on loopback."""

import asyncio
import multiprocessing
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing.connection import Connection
from typing import Any

import dask
from distributed import LocalCluster, Worker

from sgdcli.kernels.compiler import native
from sgdcli.settings.reading import Reading
from sgdcli.system import machine
from sgdcli.system.signals import ENDINGS, uninterrupted

HOST = "127.0.0.1"
HTTP = {"dashboard_address": f"{HOST}:0"}  # even with no dashboard, Dask serves a few pages
# What Dask measures for its dashboard costs processor time.
UNWATCHED = {"distributed.worker.profile.enabled": False, "distributed.admin.tick.interval": "1s"}


@contextmanager
def local_cluster(reading: Reading) -> Iterator[str]:
    """Gives the scheduler's address. The workers are our own children, so that a signal can end them at once."""
    # A fork has the libraries and the kernels loaded. It is safe on Linux, before the scheduler starts its threads.
    context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    native.load()
    with dask.config.set(UNWATCHED), ExitStack() as stack, ExitStack() as workers:
        scratch = stack.enter_context(tempfile.TemporaryDirectory(dir=reading.temp_dir or machine.scratch_folder()))
        pipes = [context.Pipe(duplex=False) for _ in range(reading.cores)]
        for receiving, _ in pipes:
            worker = context.Process(target=_work, args=(receiving, scratch), daemon=True)
            with uninterrupted():
                worker.start()
                workers.callback(worker.join)
                workers.callback(worker.kill)
        scheduler = LocalCluster(n_workers=0, host=HOST, dashboard_address=None, scheduler_kwargs=HTTP)
        stack.enter_context(scheduler)
        for _, sending in pipes:
            sending.send(scheduler.scheduler_address)
        yield scheduler.scheduler_address


def _work(scheduler: Connection, scratch: str) -> None:
    """A worker's life. Its piles keep within --memory by themselves, so Dask is given no limit."""

    async def serve(address: str) -> None:
        options: dict[str, Any] = {"host": HOST, "nthreads": 1, "memory_limit": 0, "local_directory": scratch, **HTTP}
        async with Worker(address, dashboard=False, **options) as worker:
            await worker.finished()

    for number in ENDINGS:
        signal.signal(number, signal.SIG_DFL)
    nothing = os.open(os.devnull, os.O_RDWR)
    for stream in range(3):
        os.dup2(nothing, stream)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    asyncio.run(serve(scheduler.recv()))


def _end_with_parent() -> None:
    """Even if that is killed. A fork shares its lock on the output."""
    parent = multiprocessing.parent_process()
    assert parent
    parent.join()
    os._exit(1)
