"""The rows that a worker holds, and learns from in each round."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from sgdcli.cluster.workers import Future, Workers
from sgdcli.store.store import Store


@dataclass
class Held:
    """A pile on its worker. It may be larger than memory, so it is changed in place."""

    store: Store
    changes: int = 0

    def __sizeof__(self) -> int:
        """By which Dask weighs a worker's memory."""
        return 4 * min(self.store.size, self.store.room)


class Pile:
    """A pile as the command knows it. Its work goes to its worker, for as long as that lives."""

    def __init__(self, workers: Workers, home: str | None, held: Future) -> None:
        self._workers, self.home, self.held, self._changes = workers, home, held, 0

    def read(self, work: Callable[..., Any], *inputs: Future, packed: bool = True) -> Future:
        """`work(*inputs, store)`."""
        return self._workers.submit(partial(_read, work), self.held, *inputs, near=self.home, packed=packed)

    def change(self, work: Callable[..., None], *inputs: Future) -> None:
        """Likewise. All reads must be over."""
        self._changes += 1
        self.held = self._workers.submit(partial(_changed, self._changes, work), self.held, *inputs, near=self.home)


def _read(work: Callable[..., Any], held: Held, *inputs: Any) -> Any:
    return work(*inputs, held.store)


def _changed(number: int, work: Callable[..., None], held: Held, *inputs: Any) -> Held:
    if held.changes < number:  # Dask may run a task again
        work(*inputs, held.store)
        held.changes = number
    return held
