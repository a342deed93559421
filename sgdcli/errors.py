"""The failures that a user can mend. Each carries the exit code of the command."""


class SgdError(Exception):
    exit_code = 1


class SgdWarning(UserWarning):
    """What the command would print as a warning. The library raises it through `warnings`."""


class DataError(SgdError):
    """An input, model or output file cannot be used."""


class NoRowsError(DataError):
    """The input has nothing to learn from."""


class NoUsableRowsError(NoRowsError):
    """It has rows, but each lacks a target or was skipped."""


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
