"""The connection to a cluster: tasks go out, and results or plain errors come back."""

import logging
import pickle
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import count, cycle, islice
from typing import Any
from uuid import uuid4

from sgdcli import __version__
from sgdcli.cluster import wire
from sgdcli.errors import SgdError, UsageError
from sgdcli.read.source import Source
from sgdcli.settings.cluster import Clustering
from sgdcli.settings.reading import Reading
from sgdcli.store.store import room_in

try:
    from distributed import Client, Future, KilledWorker
    from distributed.comm import CommClosedError
except ImportError:
    raise UsageError("--cluster needs Dask. In sgd's checkout, run: pip install '.[cluster]'") from None

from sgdcli.cluster.local import local_cluster

PATIENCE = 5  # seconds to wait for a scheduler, or for a cluster without workers to get one
LOCAL_PATIENCE = 60
PAUSED_PATIENCE = 60  # for a paused worker to go on, which it does once it has moved enough to its disk
SHARD_BYTES = 128 << 20
FAN_IN = 8
DASKS_SHARE = 0.6  # of a worker's memory limit, past which Dask moves values to its disk
STAYS = "split-shuffle"  # Dask moves no task of this name to an idle worker, which would take a whole pile along


def _guard() -> Callable[..., Any]:
    """A local function travels as code, so neither the scheduler nor a worker needs sgdcli to unpack it."""

    def sgd(wanted: str, work: bytes, packed: bool, *inputs: Any) -> Any:
        try:
            from sgdcli import __version__ as found
        except ImportError:
            found = "no sgdcli"
        if found != wanted:
            raise ImportError(f"this is sgdcli {wanted}, but a worker has {found}")
        from sgdcli.cluster import wire

        result = pickle.loads(work)(*map(wire.opened, inputs))
        return wire.packed(result) if packed else result

    return sgd


class Workers:
    """Every value on the cluster comes from a task, so Dask can make it again if its worker dies."""

    def __init__(self, client: Client, shards: int | None, local: bool) -> None:
        self._client, self._shards, self._local, self._guard = client, shards, local, _guard()
        self._fetcher = ThreadPoolExecutor(1)
        self._turns = count()  # tasks run in order, so those that need one value find it in memory together

    def shard_count(self, source: Source) -> int:
        """For scoring. A modest input still gets a few shards to share out."""
        size = source.size or 0
        return self._shards or max(size // SHARD_BYTES + 1, min(size // (1 << 20) + 1, 8))

    def pile_count(self, source: Source) -> int:
        """For training: from the input alone, as the weights depend on it."""
        return self._shards or piles_for(source.size or 0)

    def homes(self, count: int) -> list[str | None]:
        """A worker for each of so many piles, by its share of the threads."""
        threads = sorted((turn, address) for address, own in self._client.nthreads().items() for turn in range(own))
        return list(islice(cycle([address for _, address in threads] or [None]), count))

    def allowance(self, memory: int) -> tuple[int, int]:
        """Each worker's budget in bytes, and its room for rows in slots, given --memory. Local workers share both.

        Dask must never have to move a pile to its own disk.
        """
        workers = self._client.scheduler_info(n_workers=-1)["workers"].values()
        budget = min([memory, *(int(DASKS_SHARE * each["memory_limit"]) for each in workers if each["memory_limit"])])
        sharers = max(len(workers), 1) if self._local else 1
        return budget // sharers, room_in(budget) // sharers

    def submit(
        self, work: Callable[..., Any], *inputs: Future, near: str | None = None, packed: bool = False
    ) -> Future:
        """`work` of the inputs' values. It is pickled now, so later changes to its arguments do not reach it.

        A result that is to travel should be `packed`. Each task that takes it then gets a copy of its own.
        """
        place = {"workers": [near], "allow_other_workers": True, "key": f"{STAYS}-{uuid4().hex}"} if near else {}
        task = self._guard, __version__, wire.packed(work), packed, *inputs
        return self._client.submit(*task, pure=False, priority=-next(self._turns), **place)

    def share(self, value: Any, packed: bool = False) -> Future:
        """A value that many tasks need. It travels once to each worker."""
        return self.submit(partial(_itself, wire.packed(value) if packed else value))

    def fold(self, add: Callable[..., Any], values: Sequence[Future]) -> Any:
        """Adds the values up, in a tree whose shape depends on their number alone. Its root is here."""
        while len(values) > FAN_IN:
            values = [self.submit(add, *values[at : at + FAN_IN], packed=True) for at in range(0, len(values), FAN_IN)]
        return add(*map(self.result, values))

    def result(self, future: Future) -> Any:
        return wire.opened(self._patiently(future.result))

    def wait(self, future: Future) -> None:
        """Its value stays where it is."""
        if self._patiently(future.exception):
            self.result(future)

    def _patiently(self, fetch: Callable[[], Any]) -> Any:
        """Dask alone would wait for ever for a worker to come, or to go on."""
        fetching = self._fetcher.submit(fetch)
        last_seen = last_active = time.monotonic()
        while not wait([fetching], timeout=0.5).done:
            workers, now = self._client.scheduler_info(n_workers=-1)["workers"].values(), time.monotonic()
            if workers:
                last_seen = now
            if any(map(_is_active, workers)):
                last_active = now
            if now - last_seen > PATIENCE:
                raise SgdError("the cluster has no workers left")
            if workers and now - last_active > PAUSED_PATIENCE:
                raise SgdError("every worker has paused for want of memory. Raise their --memory-limit, or add more.")
        return fetching.result()

    def check_versions(self) -> None:
        self._client.run(self._guard, __version__, pickle.dumps(int), False)


def piles_for(size: int) -> int:
    """Each pile sends its categories and its weights, so a larger input gets both more piles and larger ones."""
    return max(min(size // (1 << 20) + 1, 4), round((size / (32 << 20)) ** 0.5))


def _is_active(worker: dict[str, Any]) -> bool:
    """A paused worker starts no task, but it finishes those that it has begun."""
    return worker["status"] != "paused" or bool(worker["metrics"].get("task_counts", {}).get("executing"))


def _itself(value: Any) -> Any:
    return value


def _silence_dask() -> None:
    """What matters of its logs comes back as an exception."""
    for name in list(logging.root.manager.loggerDict):
        if name.startswith(("distributed", "tornado", "asyncio")):
            logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    warnings.filterwarnings("ignore", module="distributed|dask")


@contextmanager
def connected(clustering: Clustering, reading: Reading) -> Iterator[Workers]:
    address, local = str(clustering.cluster), clustering.cluster == "local"
    _silence_dask()
    with ExitStack() as stack:
        scheduler = stack.enter_context(local_cluster(reading)) if local else address
        try:
            client = stack.enter_context(
                Client(scheduler, timeout=PATIENCE, set_as_default=False, direct_to_workers=local)
            )
        except (OSError, TypeError, ValueError) as error:
            raise SgdError(f"--cluster {address}: cannot reach a Dask scheduler there ({error})") from None
        try:
            client.wait_for_workers(*((reading.cores, LOCAL_PATIENCE) if local else (1, PATIENCE)))
        except TimeoutError:
            if local or not client.nthreads():  # paused workers are waited for when there is work for them
                raise SgdError(f"--cluster {address} has no workers") from None
        try:
            workers = Workers(client, clustering.shards, local)
            workers.check_versions()
            yield workers
        except ImportError as error:
            raise SgdError(f"--cluster {address}: {error}. Install the same sgdcli on every worker.") from None
        except KilledWorker:
            raise SgdError(
                f"--cluster {address}: workers keep dying at the same task. If they lack memory, lower --memory."
            ) from None
        except Exception as error:  # Dask has many ways to say this
            if client.status == "running" and not isinstance(error, CancelledError | CommClosedError):
                raise
            raise SgdError(f"--cluster {address}: the connection to the scheduler was lost") from None
