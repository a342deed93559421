"""A fitted model, and what it keeps in its file."""

import html
import os
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from sgdcli import __version__
from sgdcli.kernels.arrays import Doubles2
from sgdcli.metrics.losses import predicted_classes
from sgdcli.model import file, saved_terms
from sgdcli.model.appraisal import Appraisal
from sgdcli.model.effects import effects_of
from sgdcli.model.evaluate import evaluate
from sgdcli.model.history import Epoch, Outcome
from sgdcli.model.linear import LinearModel
from sgdcli.model.migrations import migrated
from sgdcli.model.newer import refuse_newer
from sgdcli.model.predict import Predictions
from sgdcli.model.scoring import Scored
from sgdcli.model.summary import describe
from sgdcli.model.tally import Tally
from sgdcli.progress import Progress
from sgdcli.read import arrays
from sgdcli.read.batch import Batch
from sgdcli.read.inputs import PathsOrTable
from sgdcli.settings.keywords import keyword_errors, warn, with_keywords
from sgdcli.settings.output import Deciding, Grouping, Predicting, Threshold
from sgdcli.settings.reading import Reading
from sgdcli.settings.training import UNSAVED, Settings
from sgdcli.system import atomic, machine
from sgdcli.terms.design import Design
from sgdcli.terms.target import Target
from sgdcli.wording import counted, figure, listing, quoted, shortened, table

SHOWN_TERMS = 10
# The parts of a model file's description, besides its terms.
PARTS = {
    "settings": Settings,
    "target": Target,
    "left_out": None,
    "updates": None,
    "history": Epoch,
    "outcome": Outcome,
    "appraisal": Appraisal,
}


@dataclass
class Model(LinearModel):
    """A fitted linear model, from `sgdcli.train` or `sgdcli.load`. Threads may share one.

    Where a method takes `inputs`, they are a path, a list of paths or a table, whose columns are matched by name.
    Its `flags` are the command's, with underscores, such as `delimiter=";"`.
    """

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

    def summary(self) -> str:
        """What `sgd train` prints: what each column became, the settings, and how well the model does."""
        return with_keywords("\n".join(describe(self)))

    def _repr_html_(self) -> str:
        """For a notebook."""
        terms = [(shortened(term["name"]), figure(term["importance"])) for term in self.terms[:SHOWN_TERMS]]
        text = "\n".join([self.summary(), "", *table([("term", "importance"), *terms])])
        return f"<pre>{html.escape(text)}</pre>"

    @keyword_errors
    def scores(self, inputs: PathsOrTable, **flags: Any) -> Doubles2:
        """[row, score]. There is one score for each class, or one in all for two classes or a regression."""
        parts, tally = [], Tally(self.design)
        with self.open(inputs, Reading.of(flags)) as source:
            for scored in source.batches(self.design.requests(), self._scores_or_gaps):
                parts.append(scored.scores)
                tally.add(scored.tally)
        tally.notes = source.notes
        warn(tally.prediction_warnings(self.design))
        return (parts[0] if len(parts) == 1 else np.hstack([np.empty((self.target.outputs, 0)), *parts])).T

    def _scores_or_gaps(self, batch: Batch) -> Scored:
        scored = self.scorer.score(batch)
        if batch.bad is not None:
            scored.scores[:, arrays.true_at(batch.bad)] = np.nan
        return scored

    @keyword_errors
    def predict(self, inputs: PathsOrTable, *, threshold: float | None = None, **flags: Any) -> np.ndarray:
        """A label or a value for each row. A row that `on_bad_rows="skip"` passes over gets None or NaN."""
        cut, scores = self.cut(Threshold(threshold).threshold), self.scores(inputs, **flags).T
        if not self.classes:
            return self.link.inverse(scores[0])
        classes = np.array(self.classes, object if isinstance(self.classes[0], str) else None)
        labels, skipped = classes[predicted_classes(scores, cut)], np.isnan(scores[0])
        return np.where(skipped, np.array(None), labels) if skipped.any() else labels

    @keyword_errors
    def predict_proba(self, inputs: PathsOrTable, **flags: Any) -> Doubles2:
        """[row, class], in the order of `classes`."""
        self.need_probabilities("predict_proba")
        return self.link.probabilities(self.scores(inputs, **flags).T).T

    @keyword_errors
    def predict_interval(self, inputs: PathsOrTable, share: float = 0.9, **flags: Any) -> Doubles2:
        """[row, lower and upper]: bounds that hold this share of the targets."""
        errors, share = self.error_table("predict_interval"), Predicting(interval=share).interval or 0
        return np.column_stack(errors.bounds(self.predict(inputs, **flags), share))

    @keyword_errors
    def predict_table(self, inputs: PathsOrTable, **flags: Any) -> pa.Table:
        """All that `sgd predict` would write with these flags, such as `keep="id", proba=True, explain=3`."""
        predictions = Predictions(self, Predicting.of(flags | {"output_format": "parquet"}))
        with predictions.open(inputs) as source:
            render = predictions.writer(source).render
            batches = list(predictions.stream(source, render, Progress())) or [render(predictions.no_rows())]
        warn(predictions.warnings)
        return pa.concat_tables([pa.Table.from_batches([batch]) for batch in batches], promote_options="permissive")

    @keyword_errors
    def evaluate(self, inputs: PathsOrTable, **flags: Any) -> dict[str, Any]:
        """The metrics on labelled rows, as `sgd evaluate --json` gives them."""
        grouping = Grouping.of({name: flags.pop(name, None) for name in Grouping.declared()})
        report = evaluate(self, inputs, Deciding.of(flags), Progress(), grouping).report()
        warn(report["warnings"])
        return report

    @property
    def terms(self) -> list[dict[str, Any]]:
        """Each one's `name`, `kind`, `columns` and `importance`, the most important first."""
        return [effect.described() for effect in effects_of(self)]

    def inspect(self) -> dict[str, Any]:
        """All that `sgd inspect --json` gives."""
        return {
            "task": self.settings.task,
            "target": self.target.name,
            "classes": self.classes,
            "threshold": self.threshold,
            "terms": self.terms,
            "features": self.features,
            "coef": self.coef.tolist(),
            "intercept": self.intercept.tolist(),
            "factors": None if (factors := self.factors) is None else factors.tolist(),
            "epochs": self.history[-1].epoch,
            "updates": self.updates,
            "settings": self.saved_settings(),
            "left_out": self.design.left_out,
            "outcome": asdict(self.outcome),
            "history": [asdict(epoch) for epoch in self.history],
        }

    def saved_settings(self) -> dict[str, Any]:
        return {name: getattr(self.settings, name) for name in Settings.declared() if name not in UNSAVED}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Replaces the file whole, or not at all."""
        tensors = {"weights": self.weights} | {f"state.{name}": array for name, array in self.state.items()}
        description = {
            "written_by": f"sgdcli {__version__}",
            "settings": self.saved_settings() | {"conventions": self.settings.conventions},
            "target": asdict(self.target),
            "terms": saved_terms.described(self.design.terms, tensors),
            "left_out": self.design.left_out,
            "updates": self.updates,
            "history": [asdict(epoch) for epoch in self.history],
            "outcome": asdict(self.outcome),
            "appraisal": vars(self.appraisal),
        }
        with atomic.replacing(path) as output:
            output.writelines(file.serialised(description, tensors))

    @classmethod
    def load(cls, path: str | os.PathLike[str], threads: int | None = None) -> "Model":
        description, tensors = migrated(*file.read(path))
        refuse_newer(path, description, tensors, PARTS)
        terms = saved_terms.restored(description["terms"], tensors, threads or machine.cores())
        return cls(
            Settings(**description["settings"]),
            Design.of(terms, description["left_out"]),
            Target(**description["target"]),
            tensors["weights"],
            {name.removeprefix("state."): array for name, array in tensors.items() if name.startswith("state.")},
            description["updates"],
            [Epoch(**epoch) for epoch in description["history"]],
            Outcome.of(description["outcome"]),
            appraisal=Appraisal(**description.get("appraisal", {})),
        )
