"""Work spread over threads, with results that never depend on how many there are."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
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


def shared_out(work: Callable[[Item], Result], items: Iterable[Item], threads: int, spare: int = 2) -> Iterator[Result]:
    """`in_order` for a consumer that only waits: if one thread is to do the work, it is the consumer's own."""
    return in_order(work, items, threads if threads > 1 else 0, spare)


def parts(size: int, most: int) -> list[slice]:
    """Of about equal length, and none empty."""
    count = min(size, most)
    return [slice(size * part // count, size * (part + 1) // count) for part in range(count)]


def relay(
    make: Callable[[Item], Result],
    lanes: Sequence[Sequence[Callable[[Result], None]]],
    items: Iterable[Item],
    threads: int,
) -> None:
    """Each thread makes an item's result and takes it through a lane's stages, so it never leaves that thread's cache.

    The items are dealt to the lanes in turn. Each stage gets its results one at a time, in the order of the items.
    """
    numbered, taking = enumerate(items), threading.Lock()
    due = [[0] * len(stages) for stages in lanes]  # the turn that each stage awaits
    turned, stopped = threading.Condition(), False

    def stop() -> None:
        nonlocal stopped
        with turned:
            stopped = True
            turned.notify_all()

    def carry(number: int, result: Result) -> None:
        turn, lane = divmod(number, len(lanes))
        for place, stage in enumerate(lanes[lane]):
            with turned:
                while due[lane][place] != turn and not stopped:
                    turned.wait()
            if stopped:
                return
            stage(result)
            with turned:
                due[lane][place] += 1
                turned.notify_all()

    def work() -> None:
        while not stopped:
            with taking:
                task = next(numbered, None)
            if task is None:
                return
            carry(task[0], make(task[1]))

    if threads == 1:
        return work()
    with ThreadPoolExecutor(threads) as pool:
        try:
            for worker in as_completed([pool.submit(work) for _ in range(threads)]):
                worker.result()
        finally:  # after a failure or a signal, no thread may be left waiting for its turn
            stop()
