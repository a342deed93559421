"""The failures that a user can mend. Each carries the exit code of the command."""


class SgdError(Exception):
    exit_code = 1


class DataError(SgdError):
    """An input, model or output file cannot be used."""


class UsageError(SgdError):
    """The flags contradict each other or the data."""

    exit_code = 2


class DivergedError(SgdError):
    """The weights ran away."""

    exit_code = 3


class BusyError(SgdError):
    """Another run is writing the same output."""

    exit_code = 4


def quoted(value: object, limit: int = 60) -> str:
    """A user's text, safe to show on a terminal: quoted, escaped and cut short."""
    text = str(value)
    return repr(text if len(text) <= limit else text[:limit] + "...")


def listing(values: list[str] | tuple[str, ...], limit: int = 8) -> str:
    shown = ", ".join(quoted(value) for value in values[:limit])
    return shown if len(values) <= limit else f"{shown} and {len(values) - limit:,} more"
