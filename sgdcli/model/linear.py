"""All that it takes to score rows: a list of terms, their weights, and a link."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from sgdcli.errors import UsageError
from sgdcli.kernels.arrays import Doubles, Doubles2
from sgdcli.metrics.errors import ErrorTable
from sgdcli.model.appraisal import Appraisal
from sgdcli.model.link import Link, Logistic, link_of
from sgdcli.model.scoring import Scorer
from sgdcli.read.inputs import Inputs, open_source
from sgdcli.read.source import Source
from sgdcli.settings.reading import Reading
from sgdcli.settings.training import CARRIED, Settings
from sgdcli.terms.design import Design
from sgdcli.terms.target import Label, Target

SCORE_BYTES = 32  # a score, and its probability as a number and as text


@dataclass(repr=False)
class LinearModel:
    settings: Settings
    design: Design
    target: Target
    weights: Doubles2  # [output, feature], for scaled features, in the target's own units
    appraisal: Appraisal = field(default_factory=Appraisal, kw_only=True)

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
        return self.design.feature_names(np.arange(1, self.design.features))

    @property
    def coef(self) -> Doubles2:
        """[score, feature], in the columns' own units."""
        return self.scorer.coef[:, 1:]

    @property
    def intercept(self) -> Doubles:
        """One for each score."""
        return self.weights[:, 0] - (self.scorer.slopes * self.scorer.centres[:, None]).sum(axis=0)

    @property
    def factors(self) -> Doubles | None:
        """Under a log link, what one more of each feature multiplies the prediction by."""
        return self.link.inverse(self.coef[0]) if self.link.name == "log" else None

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.design, self.weights)

    @property
    def link(self) -> Link:
        calibration = self.appraisal.calibration
        return Logistic(calibration) if calibration else link_of(self.settings, self.target)

    @property
    def threshold(self) -> float | None:
        """The probability above which the second class is chosen, if `train --threshold` set one."""
        return self.appraisal.threshold

    def score_names(self, prefix: str) -> list[str]:
        """Headings for columns of which there is one for each score."""
        return [prefix] if self.target.outputs == 1 else [f"{prefix}_{name}" for name in self.target.names]

    def need_probabilities(self, flag: str) -> None:
        if not self.classes:
            raise UsageError(f"{flag} needs a model of classes, and this one predicts a number")
        if not self.link.gives_probabilities:
            lack = f"this model of --loss {self.settings.loss} was saved without a calibration"
            raise UsageError(f"{flag}: {lack}. Train it again" + ", or use --scores" * (flag == "--proba") + ".")

    def need_two_classes(self, flag: str) -> None:
        if len(self.classes) != 2:
            raise UsageError(f"{flag} needs a model of two classes")

    def cut(self, threshold: float | None) -> float:
        """The score above which the second class is chosen. With no threshold, the model's own is used."""
        if (threshold := self.threshold if threshold is None else threshold) is None:
            return 0.0
        self.need_two_classes("--threshold")
        self.need_probabilities("--threshold")
        return self.link.cut(threshold)

    def deciding_probability(self, threshold: float | None = None) -> float | None:
        """The threshold in force, unless it is a half. Left alone, a calibrated model goes by its score's sign."""
        threshold = self.threshold if threshold is None else threshold
        if threshold is None and self.appraisal.calibration and len(self.classes) == 2:
            return self.link.probability(0.0)
        return threshold

    def error_table(self, flag: str) -> ErrorTable:
        if self.classes:
            raise UsageError(f"{flag} needs a model that predicts a number. For classes, use --proba.")
        if not self.appraisal.errors:
            raise UsageError(f"{flag}: this model was saved without a table of its errors. Train it again.")
        return ErrorTable(**self.appraisal.errors)

    def open(
        self, inputs: Inputs, reading: Reading, more_columns: Sequence[str] = (), every_column: bool = False
    ) -> Source:
        """Reads as in training, but for the flags that `reading` sets."""
        carried = {name: getattr(reading, name) or getattr(self.settings, name) for name in CARRIED}
        carried["na"] = self.settings.na + reading.na
        carried["conventions"] = self.settings.conventions
        source = open_source(
            inputs, replace(reading, **carried), [*self.columns, *more_columns], only_expected=not every_column
        )
        source.most_rows = max(min(reading.batch_bytes, 32 << 20) // (SCORE_BYTES * self.target.outputs), 1024)
        return source
