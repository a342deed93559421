"""The flags of every command that reads rows."""

from dataclasses import dataclass

from sgdcli import machine
from sgdcli.settings.flag import Flags, byte_size, choice, flag, number


@dataclass(frozen=True)
class Reading(Flags):
    format: str | None = choice(None, ("csv", "tsv", "parquet"), "Input format. Default: recognised.")
    threads: int | None = flag(
        None,
        "Default: the cores that this process may use.",
        number("a whole number from 1 to 1024", lambda value: 1 <= value <= 1024, int),
        "N",
    )
    memory: int | None = flag(None, "Memory budget. Default: 2GB, or half the container's limit.", byte_size, "SIZE")
    temp_dir: str | None = flag(None, "Folder for scratch files. Default: TMPDIR, else one on disk.", str, "DIR")

    @property
    def cores(self) -> int:
        return self.threads or machine.cores()

    @property
    def budget(self) -> int:
        return self.memory or machine.default_budget()
