"""How a signal ends a run, and where it must wait."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any, NoReturn

ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Stopped(BaseException):
    """A signal ends the run. Like KeyboardInterrupt, it passes through handlers of ordinary errors."""

    def __init__(self, signal: int) -> None:
        self.signal = signal


def stop_on_signals() -> None:
    for number in ENDINGS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _stop)
    sys.unraisablehook = _stop_later


def _stop(number: int, frame: FrameType | None) -> NoReturn:
    raise Stopped(number)


def _stop_later(dropped: Any) -> None:
    """Python drops what a finaliser raises. If that was `Stopped`, the signal comes again at the next call."""
    if not isinstance(stopped := dropped.exc_value, Stopped):
        return sys.__unraisablehook__(dropped)

    def again(frame: FrameType, *_: Any) -> None:
        if frame.f_code is not _stop_later.__code__:  # here it would be dropped for good
            sys.setprofile(None)
            signal.raise_signal(stopped.signal)

    return sys.setprofile(again)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Holds back the signals that end a run, until the block is done."""
    held: list[int] = []
    handlers = {number: signal.signal(number, lambda number, _: held.append(number)) for number in ENDINGS}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if held:
            signal.raise_signal(held[0])
