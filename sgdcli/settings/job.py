"""The flags that say what a training run does with files."""

from dataclasses import dataclass

from sgdcli.settings.flag import Flags, flag


@dataclass(frozen=True)
class Writing(Flags):
    log: str | None = flag(None, "Per-epoch log, .csv or .jsonl. Default: NAME.log.csv beside NAME.sgd.", str, "FILE")


@dataclass(frozen=True)
class Job(Writing):
    warm_start: str | None = flag(None, "Go on from this model's settings, scaling and optimiser state.", str, "MODEL")
