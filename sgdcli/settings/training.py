"""The flags of `train`, and the table of what goes with what."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from sgdcli.errors import UsageError
from sgdcli.settings.flag import (
    choice,
    count,
    flag,
    flag_name,
    fraction,
    names,
    not_negative,
    number,
    positive,
    switch,
    whole,
)
from sgdcli.settings.losses import DEFAULT_LOSS, LOSSES, PASSIVE_AGGRESSIVE_LOSS, LossInfo, losses_where
from sgdcli.settings.reading import Reading

SCHEDULES = ("auto", "constant", "optimal", "invscaling", "adaptive", "pa1", "pa2")


def class_weights(value: Any) -> str | dict[str, float]:
    if value == "balanced":
        return value
    try:
        pairs = value.items() if isinstance(value, Mapping) else [part.rsplit("=", 1) for part in names(value)]
        return {str(label).strip(): not_negative(weight) for label, weight in pairs}
    except ValueError:
        raise ValueError("balanced, or LABEL=WEIGHT,... with weights of 0 or more") from None


@dataclass(frozen=True)
class Settings(Reading):
    """Build one with `Settings.of`. None stands for a default that depends on the data or on other flags."""

    target: str | None = flag(
        None,
        "Column to predict. Default: one named label, target or class; else a first or last one named y;"
        " else a last one with two values.",
        str,
        "COLUMN",
    )
    task: str | None = choice(None, ("classify", "regress"), "Default: from --loss, else from the target's values.")
    ignore: tuple[str, ...] = flag((), "Columns to leave out.", names, "A,B")
    numeric: tuple[str, ...] = flag((), "Columns to take as numbers.", names, "A,B")
    categorical: tuple[str, ...] = flag((), "Columns to take as categories.", names, "A,B")
    text: tuple[str, ...] = flag((), "Columns to take as free text.", names, "A,B")
    ngrams: int = flag(
        1, "Also learn runs of up to this many words.", number("1, 2, 3 or 4", lambda value: 1 <= value <= 4, int), "N"
    )
    curves: bool = switch(False, "Let each number and date bend, as far as held-out rows support.")
    cross: tuple[str, ...] = flag(
        (),
        "Pairs of numbers, categories or parts of dates that get features together. auto finds those that help.",
        names,
        "auto|A:B,...",
    )
    bins: int | None = flag(
        None,
        "Add this many quantile bins beside each number.",
        number("a whole number from 2 to 256", lambda value: 2 <= value <= 256, int),
        "N",
    )
    trend: str = choice(
        "auto", ("auto", "extend", "hold"), "Whether a date's trend goes on past training. auto asks the later rows."
    )
    max_categories: int = flag(
        1_000_000,
        "Values of one column that get a weight of their own. Later ones are hashed.",
        number("a whole number from 1 to 100,000,000", lambda value: 1 <= value <= 1e8, int),
        "N",
    )
    weight: str | None = flag(None, "Column that says how many times each row counts.", str, "COLUMN")
    offset: str | None = flag(None, "Column to add to each row's score, with a weight of 1.", str, "COLUMN")
    exposure: str | None = flag(
        None, "Column that predictions are in proportion to, such as years: its logarithm is an offset.", str, "COLUMN"
    )
    class_weight: str | dict[str, float] | None = flag(
        None, "A weight for the rows of each class.", class_weights, "balanced|LABEL=W,..."
    )
    threshold: float | str | None = flag(
        None,
        "Save a probability above which the second of two classes is chosen. f1 picks it on held-out rows.",
        number("f1 or a probability from 0 to 1", lambda value: 0 <= value <= 1, literals=("f1",)),
        "P|f1",
    )

    loss: str | None = choice(
        None,
        tuple(LOSSES),
        " ".join(f"To {task}: {', '.join(losses_where(task=task))}." for task in DEFAULT_LOSS)
        + " Default: the first, or softmax for three classes or more.",
    )
    epsilon: float | None = flag(
        None,
        "Width of the Huber and epsilon losses, in the target's units. Default: a tenth of its spread.",
        not_negative,
        "X",
    )
    quantile: float = flag(0.5, "The quantile that --loss quantile predicts.", fraction, "Q")
    tweedie_power: float = flag(
        1.5,
        "The power of the mean that the variance of --loss tweedie grows as.",
        number("a number between 1 and 2, which are the losses poisson and gamma", lambda value: 1 < value < 2),
        "P",
    )
    penalty: str = choice("l2", ("l2", "l1", "elasticnet", "none"), "L1 and elastic net give exact zeros.")
    alpha: float | str = flag(
        "auto",
        "Strength of the penalty. auto picks it from the data.",
        number("auto or a number, 0 or more", lambda value: value >= 0, literals=("auto",)),
        "auto|X",
    )
    l1_ratio: float = flag(
        0.15, "L1's share of the elastic net.", number("a number from 0 to 1", lambda value: 0 <= value <= 1), "X"
    )
    intercept: bool = switch(True, "Fit an intercept.")
    scale: bool = switch(True, "Standardise the numbers.")

    solver: str = choice("sgd", ("sgd", "exact"), "exact solves ridge or least squares directly.")
    schedule: str = choice("auto", SCHEDULES, "auto needs no rate; the others are scikit-learn's.")
    learning_rate: float | str | None = flag(
        None,
        "A schedule's name, or a number for a constant rate.",
        number("a schedule's name or a number above 0", lambda value: value > 0, literals=SCHEDULES),
        "NAME|X",
    )
    eta0: float = flag(0.01, "First rate of constant, invscaling and adaptive; C of pa1 and pa2.", positive, "X")
    power_t: float | None = flag(
        None, "Exponent of invscaling. Default: 0.5 to classify, 0.25 to regress.", not_negative, "X"
    )
    batch_size: int | str | None = flag(
        None,
        "Rows in a step; full for batch gradient descent. Default: 1, or a few under auto.",
        number("full or a whole number from 1 to 65,536", lambda value: 1 <= value <= 65536, int, ("full",)),
        "N|full",
    )
    average: bool = switch(False, "Save the plain mean of the iterates.")
    average_from: int = flag(1, "The first update that counts towards the mean. Implies --average.", count, "N")
    init: str = choice("zeros", ("zeros", "normal", "uniform"), "The first weights.")
    init_scale: float = flag(0.01, "Deviation of normal, or bound of uniform, first weights.", not_negative, "X")
    shuffle: bool = switch(True, "Shuffle the rows in each epoch.")
    seed: int = flag(0, "Seed of the shuffle, the splits and the first weights.", whole, "N")

    epochs: int | None = flag(None, "Make exactly this many passes.", count, "N")
    max_epochs: int = flag(1000, "Stop after this many passes at the latest.", count, "N")
    tol: float | None = flag(
        None,
        "A gain below this share of the loss is no gain. Default: 0.001; auto suits it to the data.",
        not_negative,
        "X",
    )
    patience: int | None = flag(
        None, "Stop after this many epochs with no gain. Default: 5; auto needs 1 to 3.", count, "N"
    )
    early_stopping: bool = switch(False, "Hold rows out, stop when their loss stops falling, and keep the best epoch.")
    validation_fraction: float = flag(0.1, "Share of the rows to hold out. Implies --early-stopping.", fraction, "F")
    validation: str | None = flag(None, "Validate on this input instead. Implies --early-stopping.", str, "FILE")

    folds: int | None = flag(
        None,
        "Cross-validate these very flags over K folds. tune's default: 5.",
        number("a whole number from 2 to 100", lambda value: 2 <= value <= 100, int),
        "K",
    )
    split_time: str | None = flag(None, "Hold out the rows that are later in this date or number.", str, "COLUMN")
    split_group: str | None = flag(None, "Hold out whole groups: all rows with one value here.", str, "COLUMN")

    new_classes: bool = switch(False, "Let a warm start meet classes that its model does not know.")

    validation_table: Any = None  # from Python: the rows that `validation` only names
    typed: frozenset[str] = frozenset()  # the flags that the user set

    @classmethod
    def of(cls, flags: Mapping[str, Any]) -> Self:
        settings = replace(super().of(flags), typed=frozenset(name for name in flags if flags[name] is not None))
        for name, implied in settings._implications():
            for other, value in implied.items():
                if other in settings.typed and getattr(settings, other) != value:
                    raise UsageError(f"{flag_name(name)} contradicts {flag_name(other)}")
            settings = replace(settings, **implied, typed=settings.typed | set(implied))
        settings = replace(settings, learning_rate=None, typed=settings.typed - {"learning_rate"})
        if settings.loss and not settings.task:
            settings = replace(settings, task=LOSSES[settings.loss].task)
        return settings

    def _implications(self) -> list[tuple[str, dict[str, Any]]]:
        rate = self.learning_rate
        implications: dict[str, dict[str, Any]] = {
            "learning_rate": {"schedule": rate} if rate in SCHEDULES else {"schedule": "constant", "eta0": rate},
            "average_from": {"average": True},
            "validation": {"early_stopping": True},
            "validation_fraction": {"early_stopping": True},
        }
        return [(name, implied) for name, implied in implications.items() if name in self.typed]

    def for_task(self, task: str, classes: int = 2) -> "Settings":
        """Fills in the defaults that depend on the task."""
        if classes > 2 and self.threshold is not None:
            raise UsageError(f"--threshold needs two classes, and the target has {classes:,}")
        if classes > 2 and self.schedule == "auto" and "loss" not in self.typed:
            return replace(self, loss="softmax").for_task(task)
        power_t = {"classify": 0.5, "regress": 0.25}[task] if self.power_t is None else self.power_t
        loss = self.loss or (PASSIVE_AGGRESSIVE_LOSS if self.passive_aggressive else DEFAULT_LOSS)[task]
        return replace(self, task=task, loss=loss, power_t=power_t).checked()

    def applies(self, name: str) -> bool:
        return all(holds(self) for flags, holds, _ in NEEDS if name in flags.split())

    def checked(self) -> "Settings":
        for flags, holds, needed in NEEDS:
            for name in flags.split():
                if name in self.typed and not holds(self):
                    raise UsageError(f"{flag_name(name)} needs {needed}")
        roles = [*self.ignore, *self.numeric, *self.categorical, *self.text, *filter(None, [self.target])]
        roles += self.reserved
        if twice := [name for name in roles if roles.count(name) > 1]:
            raise UsageError(f"column {twice[0]!r} is named by two flags that contradict each other")
        return self

    def continuing(self, saved: "Settings") -> "Settings":
        """The settings of a run that goes on from a model."""
        if saved.solver == "exact":
            raise UsageError("a model from --solver exact has no optimiser to go on with")
        fixed = set(self.declared()) - UNSAVED - PER_RUN - {"seed", "shuffle", *CARRIED}
        for name in sorted(self.typed & fixed):
            mine, theirs = getattr(self, name), getattr(saved, name)
            if mine != theirs and (name, mine) != ("alpha", "auto"):
                theirs = "none" if theirs is None else theirs
                raise UsageError(f"{flag_name(name)} {mine} conflicts with the model, which has {theirs}")
        inherited = fixed | ({"seed", "shuffle", *CARRIED} - self.typed)
        merged = {name: getattr(saved, name) for name in inherited}
        merged |= {"na": saved.na + self.na, "conventions": saved.conventions}
        return replace(self, **merged).checked()

    def deciding_weights(self) -> dict[str, Any]:
        """The flags that the fitted weights may depend on."""
        return {name: getattr(self, name) for name in self.declared() if name not in ("threads", "memory", "temp_dir")}

    @property
    def loss_info(self) -> LossInfo:
        return LOSSES[str(self.loss)]

    @property
    def reserved(self) -> set[str]:
        """The columns that are neither the target nor learned from."""
        return set(filter(None, (self.weight, self.offset, self.exposure)))

    @property
    def variance_power(self) -> float:
        """Of a loss with a log link: the target's variance is taken to grow as its mean to this power."""
        return {"poisson": 1.0, "gamma": 2.0}.get(str(self.loss), self.tweedie_power)

    @property
    def loss_degree(self) -> float:
        """The loss grows as the target's unit to this power."""
        return 2 - self.variance_power if self.loss_info.logarithmic else self.loss_info.degree

    @property
    def passive_aggressive(self) -> bool:
        return self.schedule in ("pa1", "pa2")

    @property
    def standardises(self) -> bool:
        """Whether a learner gets standardised numbers. `auto` does even under --no-scale, which moves its penalty."""
        return self.scale or self.schedule == "auto"

    @property
    def weights_are_counts(self) -> bool:
        """Whether a row of weight 2 is two rows. In scikit-learn it is one, with twice the loss beside the penalty."""
        return self.schedule == "auto" and self.solver == "sgd"

    @property
    def holds_out_all_over(self) -> bool:
        """Whether every row needs a fold, rather than a sample's."""
        return bool(self.folds or (self.early_stopping and not self.validation))

    @property
    def searches(self) -> bool:
        """Whether the run searches for curves or crosses."""
        return self.curves or "auto" in self.cross

    @property
    def l1_share(self) -> float:
        return {"l1": 1.0, "elasticnet": self.l1_ratio}.get(self.penalty, 0.0)


def _loss_suits_task(s: Settings) -> bool:
    return s.loss is None or LOSSES[s.loss].task == s.task or (s.task == "classify" and LOSSES[s.loss].can_classify)


def _takes(parameter: str) -> tuple[str, Callable[[Settings], bool], str]:
    losses = losses_where(parameter=parameter)
    return parameter, lambda s: s.loss in losses, "--loss " + " or ".join(losses)


# Flags, when they apply, and how to say so.
NEEDS: list[tuple[str, Callable[[Settings], bool], str]] = [
    (
        "schedule eta0 power_t batch_size average average_from init init_scale shuffle epochs max_epochs tol patience"
        " validation validation_fraction early_stopping",
        lambda s: s.solver == "sgd",
        "--solver sgd",
    ),
    (
        "solver",
        lambda s: (
            s.solver == "sgd"
            or (s.penalty in ("l2", "none") and (s.loss or s.task) in (None, "regress", "squared_error"))
        ),
        "a target of numbers, --loss squared_error and --penalty l2 or none, to be exact",
    ),
    ("task", _loss_suits_task, "a --loss of that task"),
    _takes("epsilon"),
    _takes("quantile"),
    _takes("tweedie_power"),
    ("exposure", lambda s: s.loss in losses_where(link="log"), "--loss " + " or ".join(losses_where(link="log"))),
    (
        "schedule",
        lambda s: not s.passive_aggressive or s.loss in (None, *PASSIVE_AGGRESSIVE_LOSS.values()),
        "--loss hinge or epsilon_insensitive, to be pa1 or pa2",
    ),
    ("batch_size", lambda s: not s.passive_aggressive or s.batch_size == 1, "to be 1, for pa1 and pa2"),
    ("class_weight threshold new_classes", lambda s: s.task != "regress", "--task classify"),
    ("alpha", lambda s: s.penalty != "none" or s.schedule != "auto", "a --penalty"),
    ("alpha", lambda s: s.alpha != 0 or s.schedule != "optimal", "to be above 0: --schedule optimal divides by it"),
    ("l1_ratio", lambda s: s.penalty == "elasticnet", "--penalty elasticnet"),
    ("eta0", lambda s: s.schedule not in ("auto", "optimal"), "--schedule constant, invscaling, adaptive, pa1 or pa2"),
    ("power_t", lambda s: s.schedule == "invscaling", "--schedule invscaling"),
    ("average", lambda s: s.batch_size != "full", "a --batch-size other than full"),
    ("batch_size", lambda s: (s.batch_size, s.loss) != ("full", "perceptron"), "to be a number, for a perceptron"),
    ("init_scale", lambda s: s.init != "zeros", "--init normal or uniform"),
    ("max_epochs tol patience", lambda s: s.epochs is None, "a run that stops by itself: leave out --epochs"),
    ("split_group", lambda s: not s.split_time, "to be the only kind of split: leave out --split-time"),
    ("validation_fraction", lambda s: not s.validation, "rows to hold out: drop --validation"),
]

CARRIED = ("na", "decimal", "date_format", "quote", "encoding")  # a model reads new rows as it read the old ones
UNSAVED = {*Reading.declared(), "learning_rate", "validation", "new_classes", "threshold"} - set(CARRIED)
PER_RUN = {  # these are saved, but a run that goes on from the model does not inherit them
    *("folds", "split_time", "split_group", "early_stopping", "validation_fraction"),
    *("epochs", "max_epochs", "tol", "patience"),
}
SHAPE_ROWS = {  # these decide what is stored of the input
    *Reading.declared(),
    *("target", "task", "ignore", "numeric", "categorical", "text", "ngrams", "max_categories"),
    *("weight", "offset", "exposure", "validation", "new_classes", "trend", "folds", "split_time", "split_group"),
}
