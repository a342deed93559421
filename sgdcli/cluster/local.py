"""`--cluster local`: a scheduler in this process, and single-threaded worker processes, all on loopback."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from distributed import LocalCluster

from sgdcli.settings.reading import Reading
from sgdcli.system import machine

HOST = "127.0.0.1"


@contextmanager
def local_cluster(reading: Reading) -> Iterator[str]:
    """Gives the scheduler's address. The workers are our own children, so that a signal can end them at once."""
    with ExitStack() as stack:
        scratch = stack.enter_context(tempfile.TemporaryDirectory(dir=reading.temp_dir or machine.scratch_folder()))
        http = {"dashboard_address": f"{HOST}:0"}  # even with no dashboard, Dask serves a few pages
        scheduler = stack.enter_context(
            LocalCluster(n_workers=0, host=HOST, dashboard_address=None, scheduler_kwargs=http)
        )
        command = [sys.executable, "-P", "-m", "distributed.cli.dask_worker", scheduler.scheduler_address]
        command += ["--host", HOST, "--no-dashboard", "--dashboard-address", f"{HOST}:0", "--no-nanny", "--nthreads=1"]
        command += ["--memory-limit", str(reading.budget), "--local-directory", scratch, "--death-timeout=30"]
        # A worker that paused for want of memory might never go on.
        environment = os.environ | {"DASK_DISTRIBUTED__WORKER__MEMORY__PAUSE": "False"}
        for _ in range(reading.cores):
            worker = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.STDOUT, env=environment
            )
            stack.callback(worker.wait)
            stack.callback(worker.kill)
        yield scheduler.scheduler_address
