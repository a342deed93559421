"""A run's state after its last finished epoch, on disk, so that the same command can go on after a kill."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from sgdcli.errors import DataError, DivergedError, WorseError
from sgdcli.fit.loop.run import Run
from sgdcli.model import file
from sgdcli.model.history import Epoch
from sgdcli.system import atomic


class Checkpoint:
    def __init__(self, folder: Path, about: dict[str, Any]) -> None:
        """`about` tells runs apart: it holds whatever the weights depend on."""
        self.path = folder / "checkpoint.safetensors"
        self._about = {part: hashlib.sha256(json.dumps(value).encode()).hexdigest() for part, value in about.items()}
        with atomic.writing_to(self.path):
            folder.mkdir(parents=True, exist_ok=True)
        self._saved, self._tensors = file.read(self.path) if self.path.exists() else ({}, {})
        for part, digest in self._about.items():
            if self._saved and self._saved.get("about", {}).get(part) != digest:
                raise DataError(f"the checkpoint in {folder} is of a run with other {part}. Remove it to start afresh.")

    def restore(self, run: Run) -> list[Epoch]:
        """Returns the epochs that the run had finished."""
        if not self._saved:
            return []
        finished = [Epoch(**epoch) for epoch in self._saved["history"]]
        run.restore(self._saved["run"], self._tensors, finished)
        self._tensors = {}
        return finished

    def save(self, run: Run, finished: list[Epoch]) -> None:
        numbers, tensors = run.snapshot()
        history = [asdict(epoch) for epoch in finished]
        description = {"about": self._about, "run": numbers, "history": history}
        with atomic.replacing(self.path) as output:
            output.writelines(file.serialised(description, tensors))

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        """A run that came to an end, even a bad one, has nothing to go on with."""
        if kind in (None, DivergedError, WorseError):
            self.path.unlink(missing_ok=True)
