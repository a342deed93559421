"""The failures that a user can mend. Each carries the exit code of the command."""


class SgdError(Exception):
    exit_code = 1


class DataError(SgdError):
    """An input, model or output file cannot be used."""


class NoRowsError(DataError):
    """The input has nothing to learn from."""


class UsageError(SgdError):
    """The flags contradict each other or the data."""

    exit_code = 2


class DivergedError(SgdError):
    """The weights ran away."""

    exit_code = 3


class BusyError(SgdError):
    """Another run is writing the same output."""

    exit_code = 4


class WorseError(SgdError):
    """--only-if-better kept the old model."""

    exit_code = 5


def quoted(value: object, limit: int = 60) -> str:
    """A user's text, safe to show on a terminal: quoted, escaped and cut short."""
    text = str(value)
    return repr(text if len(text) <= limit else text[:limit] + "...")


def listing(values: list[str] | tuple[str, ...], limit: int = 8) -> str:
    shown = ", ".join(quoted(value) for value in values[:limit])
    return shown if len(values) <= limit else f"{shown} and {len(values) - limit:,} more"


class Stopped(BaseException):
    """A signal ends the run. Like KeyboardInterrupt, it passes through handlers of ordinary errors."""

    def __init__(self, signal: int) -> None:
        self.signal = signal


def printable(text: str) -> str:
    """Control characters are spelled out, so that a terminal does not obey them."""
    return text if text.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
