"""Work spread over threads, with results that never depend on how many there are."""

import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_order(work: Callable[[Item], Result], items: Iterable[Item], threads: int, spare: int = 0) -> Iterator[Result]:
    """Like `map`, but runs `threads + spare` items ahead of the consumer. With no threads, it is `map`."""
    if not threads:
        yield from map(work, items)
        return
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > threads + spare:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def relay(
    make: Callable[[Item], Result], stages: Sequence[Callable[[Result], None]], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """Like `in_order`, but the thread that made a result also takes it through the stages, while it is in its cache.

    Each stage gets the results one at a time, and in order.
    """
    turns = [[threading.Lock() for _ in stages]]

    def with_turns(item: Item) -> tuple[Item, list[threading.Lock], list[threading.Lock]]:
        turns.append([threading.Lock() for _ in stages])
        for turn in turns[-1]:
            turn.acquire()
        return item, turns.pop(0), turns[0].copy()

    def carry(task: tuple[Item, list[threading.Lock], list[threading.Lock]]) -> Result:
        item, own_turns, next_turns = task
        try:
            result = make(item)
            for stage, turn in zip(stages, own_turns, strict=True):
                with turn:
                    stage(result)
                next_turns.pop(0).release()
            return result
        finally:  # a failure must not leave the next thread waiting
            for turn in next_turns:
                turn.release()

    return in_order(carry, map(with_turns, items), threads, 1)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Holds back the signals that end a run, until the block is done."""
    held: list[int] = []
    endings = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    handlers = {number: signal.signal(number, lambda number, _: held.append(number)) for number in endings}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if held:
            signal.raise_signal(held[0])
