"""The flags that send a command to a Dask cluster, and what a cluster cannot do."""

import re
from dataclasses import dataclass
from typing import Any

from sgdcli.errors import UsageError
from sgdcli.settings.flag import Flags, count, flag
from sgdcli.settings.training import Settings


def _address(value: Any) -> str:
    if not re.fullmatch(r"local|((tcp|tls)://)?[^/@\s]+:\d{1,5}", str(value)):
        raise ValueError("local, or a scheduler's address such as tcp://HOST:8786")
    return value


@dataclass(frozen=True)
class Clustering(Flags):
    cluster: str | None = flag(
        None, "Run on the Dask cluster of this scheduler. local starts one here.", _address, "ADDRESS|local"
    )
    shards: int | None = flag(None, "Parts to cut the input into. Default: from its size.", count, "N")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.shards and not self.cluster:
            raise UsageError("--shards needs --cluster")


def refuse_sequential(settings: Settings) -> None:
    """These promise the result of taking every row in turn, which shards cannot give."""
    in_force = {
        "--solver exact": settings.solver == "exact",
        f"--schedule {settings.schedule} (or its --learning-rate)": settings.schedule != "auto",
        "--batch-size full": settings.batch_size == "full",
        "--no-shuffle": not settings.shuffle,
        "--average (or --average-from)": settings.average,
    }
    if refused := [name for name, holds in in_force.items() if holds]:
        raise UsageError(f"{refused[0]} cannot be used with --cluster")
