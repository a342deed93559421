"""The flags that say what a training run does with files."""

from dataclasses import dataclass

from sgdcli.errors import UsageError
from sgdcli.settings.cluster import Clustering, refuse_sequential
from sgdcli.settings.flag import Flags, count, flag, flag_name, number, switch
from sgdcli.settings.training import Settings


@dataclass(frozen=True)
class Writing(Flags):
    log: str | None = flag(None, "Per-epoch log, .csv or .jsonl. Default: NAME.log.csv beside NAME.sgd.", str, "FILE")
    backup: bool = switch(False, "Keep the model that is replaced, as NAME.sgd.bak.")
    only_if_better: bool = switch(False, "Replace the model only if the new one is no worse on --validation.")

    def check(self, settings: Settings) -> None:
        if self.only_if_better and settings.validation in (None, "-"):
            raise UsageError("--only-if-better needs a --validation file")


@dataclass(frozen=True)
class Job(Clustering, Writing):
    warm_start: str | None = flag(None, "Go on from this model's settings, scaling and optimiser state.", str, "MODEL")
    update: bool = switch(False, "Fold the input's new rows into the output model. With no model, start afresh.")
    forget: float | None = flag(
        None,
        "With --update, first give up this share of what the model has learned.",
        number("a number from 0 to 1", lambda value: 0 <= value <= 1),
        "F",
    )
    checkpoint: str | None = flag(None, "Save each epoch here; the same command then goes on from it.", str, "DIR")
    online: bool = switch(False, "Learn from an endless stream in one pass, saving as it goes.")
    save_every: int | None = flag(None, "With --online, the rows between saves. Default: 100,000.", count, "N")

    def check(self, settings: Settings) -> None:
        super().check(settings)
        if self.cluster:
            refuse_sequential(settings)
        typed = settings.typed | {name for name in self.declared() if getattr(self, name) not in (None, False)}
        if self.forget is not None and not self.update:
            raise UsageError("--forget needs --update")
        if self.save_every and not self.online:
            raise UsageError("--save-every needs --online")
        for name, others in CLASHES.items():
            if name in typed and (clashes := [other for other in others.split() if other in typed]):
                raise UsageError(f"{flag_name(name)} cannot be used with {flag_name(clashes[0])}")
            if name in typed and (settings.solver == "exact" or settings.batch_size == "full"):
                raise UsageError(f"{flag_name(name)} learns row by row: leave out --solver exact and --batch-size full")
        if self.checkpoint and settings.solver == "exact":
            raise UsageError("--checkpoint needs --solver sgd")


CLASHES = {  # each way to train, and the flags that it cannot be used with
    "update": "warm_start",
    "online": "epochs max_epochs tol patience validation validation_fraction early_stopping checkpoint temp_dir",
    "cluster": "online",
}
