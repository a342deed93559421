"""How a signal ends a run, and where it must wait."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager


class Stopped(BaseException):
    """A signal ends the run. Like KeyboardInterrupt, it passes through handlers of ordinary errors."""

    def __init__(self, signal: int) -> None:
        self.signal = signal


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
