"""A fitted model, and what it keeps in its file."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from sgdcli import __version__
from sgdcli.errors import UsageError
from sgdcli.kernels.arrays import Doubles, Doubles2
from sgdcli.metrics.losses import predicted_classes
from sgdcli.model import columns, file
from sgdcli.model.history import Epoch, Outcome
from sgdcli.model.scoring import Scorer, probabilities
from sgdcli.progress import Progress
from sgdcli.read import arrays
from sgdcli.read.batch import Batch
from sgdcli.read.inputs import Inputs, PathsOrTable, open_source
from sgdcli.read.source import Source
from sgdcli.settings.losses import LOSSES, losses_where
from sgdcli.settings.output import Deciding
from sgdcli.settings.reading import Reading
from sgdcli.settings.training import CARRIED, UNSAVED, Settings
from sgdcli.system import atomic, machine
from sgdcli.terms.design import Design
from sgdcli.terms.target import Label, Target
from sgdcli.wording import counted, listing, quoted

SCORE_BYTES = 32  # a score, and its probability as a number and as text


@dataclass
class Model:
    """A fitted linear model, from `sgdcli.train` or `sgdcli.load`. Threads may share one.

    Where a method takes `inputs`, they are a path, a list of paths or a table, whose columns are matched by name.
    Its `flags` are the command's, with underscores, such as `delimiter=";"`.
    """

    settings: Settings
    design: Design
    target: Target
    weights: Doubles2  # [output, feature], for scaled features, in the target's own units
    state: dict[str, np.ndarray]  # the optimiser's
    updates: int
    history: list[Epoch]
    outcome: Outcome

    def __repr__(self) -> str:
        classes = f" ({listing(self.target.names, 5)})" if self.classes else ""
        return (
            f"<sgdcli.Model: {self.settings.task} {quoted(self.target.name)}{classes} with {self.settings.loss},"
            f" {counted(self.design.features - 1, 'feature')} from {counted(len(self.columns), 'column')}>"
        )

    def __getstate__(self) -> dict[str, Any]:
        """The scorer cannot be pickled, and is made again when it is needed."""
        return {name: value for name, value in vars(self).items() if name != "scorer"}

    @property
    def columns(self) -> list[str]:
        """Those that prediction needs."""
        return list(dict(self.design.requests()))

    @property
    def classes(self) -> list[Label]:
        """Sorted; none for a regression."""
        return self.target.classes

    @property
    def features(self) -> list[str]:
        """Their names, in the order of `coef`. A category's are `column=value`."""
        return self.design.feature_names()

    @property
    def coef(self) -> Doubles2:
        """[score, feature], in the columns' own units."""
        return self.scorer.coef[:, 1:]

    @property
    def intercept(self) -> Doubles:
        """One for each score."""
        return self.weights[:, 0] - (self.scorer.slopes * self.scorer.centres[:, None]).sum(axis=0)

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.design, self.weights)

    @property
    def link(self) -> str | None:
        return self.settings.loss_info.link

    @property
    def has_probabilities(self) -> bool:
        return bool(self.classes and self.link)

    def score_names(self, prefix: str) -> list[str]:
        """Headings for columns of which there is one for each score."""
        return [prefix] if self.target.outputs == 1 else [f"{prefix}_{name}" for name in self.target.names]

    def probabilities(self, scores: Doubles2) -> Doubles2:
        return probabilities(self.link, scores)

    def need_probabilities(self, flag: str) -> None:
        if not self.has_probabilities:
            losses = [name for name in losses_where(task="classify") if LOSSES[name].link]
            advice = " Use --scores." if self.classes and flag == "--proba" else ""
            raise UsageError(
                f"{flag} needs a model of --loss {' or '.join(losses)}; this one is of {self.settings.loss}.{advice}"
            )

    def values(self, scores: Doubles2) -> Doubles:
        """A regression's predictions."""
        return np.exp(np.minimum(scores[0], 700)) if self.settings.loss_info.logarithmic else scores[0]

    def open(self, inputs: Inputs, reading: Reading, more_columns: Sequence[str] = ()) -> Source:
        """Reads as in training, but for the flags that `reading` sets."""
        carried = {name: getattr(reading, name) or getattr(self.settings, name) for name in CARRIED}
        carried["na"] = self.settings.na + reading.na
        source = open_source(inputs, replace(reading, **carried), [*self.columns, *more_columns], only_expected=True)
        source.most_rows = max(min(reading.batch_bytes, 32 << 20) // (SCORE_BYTES * self.target.outputs), 1024)
        return source

    def scores(self, inputs: PathsOrTable, **flags: Any) -> Doubles2:
        """[row, score]. There is one score for each class, or one in all for two classes or a regression."""
        with self.open(inputs, Reading.of(flags)) as source:
            parts = list(source.batches(self.design.requests(), self._scores_or_gaps))
        return (parts[0] if len(parts) == 1 else np.hstack([np.empty((self.target.outputs, 0)), *parts])).T

    def _scores_or_gaps(self, batch: Batch) -> Doubles2:
        scores = self.scorer.score(batch).scores
        if batch.bad is not None:
            scores[:, arrays.true_at(batch.bad)] = np.nan
        return scores

    def predict(self, inputs: PathsOrTable, **flags: Any) -> np.ndarray:
        """A label or a value for each row. A row that `on_bad_rows="skip"` passes over gets None or NaN."""
        scores = self.scores(inputs, **flags).T
        if not self.classes:
            return self.values(scores)
        labels = np.array(self.classes, object if isinstance(self.classes[0], str) else None)[predicted_classes(scores)]
        skipped = np.isnan(scores[0])
        return np.where(skipped, np.array(None), labels) if skipped.any() else labels

    def predict_proba(self, inputs: PathsOrTable, **flags: Any) -> Doubles2:
        """[row, class], in the order of `classes`."""
        self.need_probabilities("predict_proba")
        return self.probabilities(self.scores(inputs, **flags).T).T

    def evaluate(self, inputs: PathsOrTable, **flags: Any) -> dict[str, Any]:
        """The metrics on labelled rows, as `sgd evaluate --json` gives them."""
        from sgdcli.model.evaluate import evaluate  # which imports this module

        return evaluate(self, inputs, Deciding.of(flags), Progress()).report()

    def saved_settings(self) -> dict[str, Any]:
        return {name: getattr(self.settings, name) for name in Settings.declared() if name not in UNSAVED}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Replaces the file whole, or not at all."""
        tensors = {"weights": self.weights} | {f"state.{name}": array for name, array in self.state.items()}
        description = {
            "written_by": f"sgdcli {__version__}",
            "settings": self.saved_settings(),
            "target": asdict(self.target),
            "encoder": columns.described(self.design, tensors),
            "updates": self.updates,
            "history": [asdict(epoch) for epoch in self.history],
            "outcome": asdict(self.outcome),
        }
        with atomic.replacing(path) as output:
            output.writelines(file.serialised(description, tensors))

    @classmethod
    def load(cls, path: str | os.PathLike[str], threads: int | None = None) -> "Model":
        description, tensors = file.read(path)
        return cls(
            Settings(**description["settings"]),
            columns.restored(description["encoder"], tensors, threads or machine.cores()),
            Target(**description["target"]),
            tensors["weights"],
            {name.removeprefix("state."): array for name, array in tensors.items() if name.startswith("state.")},
            description["updates"],
            [Epoch(**epoch) for epoch in description["history"]],
            Outcome(**description["outcome"]),
        )
