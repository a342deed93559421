"""All that it takes to score rows: a list of terms, their weights, and a link."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from sgdcli.errors import UsageError
from sgdcli.kernels.arrays import Doubles, Doubles2
from sgdcli.model.link import LINKS, Link, link_of
from sgdcli.model.scoring import Scorer
from sgdcli.read.inputs import Inputs, open_source
from sgdcli.read.source import Source
from sgdcli.settings.losses import LOSSES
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

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.design, self.weights)

    @property
    def link(self) -> Link:
        return link_of(self.settings, self.target)

    def score_names(self, prefix: str) -> list[str]:
        """Headings for columns of which there is one for each score."""
        return [prefix] if self.target.outputs == 1 else [f"{prefix}_{name}" for name in self.target.names]

    def need_probabilities(self, flag: str) -> None:
        if not self.link.gives_probabilities:
            losses = [name for name, info in LOSSES.items() if LINKS[info.link].gives_probabilities]
            advice = " Use --scores." if self.classes and flag == "--proba" else ""
            raise UsageError(
                f"{flag} needs a model of --loss {' or '.join(losses)}; this one is of {self.settings.loss}.{advice}"
            )

    def cut(self, threshold: float | None) -> float:
        """The score at which the second class has this probability."""
        if threshold is None:
            return 0.0
        if len(self.classes) != 2:
            raise UsageError("--threshold needs a model of two classes")
        self.need_probabilities("--threshold")
        return math.inf if threshold == 1 else self.link.score(threshold)

    def open(self, inputs: Inputs, reading: Reading, more_columns: Sequence[str] = ()) -> Source:
        """Reads as in training, but for the flags that `reading` sets."""
        carried = {name: getattr(reading, name) or getattr(self.settings, name) for name in CARRIED}
        carried["na"] = self.settings.na + reading.na
        source = open_source(inputs, replace(reading, **carried), [*self.columns, *more_columns], only_expected=True)
        source.most_rows = max(min(reading.batch_bytes, 32 << 20) // (SCORE_BYTES * self.target.outputs), 1024)
        return source
