"""The table of losses. Their formulas are in `kernels/losses.py`, in the same order."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class LossInfo:
    task: str
    degree: int = 1  # a regression loss grows as the target's unit to this power; but see `Settings.loss_degree`
    parameter: str | None = None  # the flag that shapes it
    link: str = "identity"  # how a score becomes a probability or a prediction; see model/link.py
    steep: bool = False  # its slope has no bound, so plain SGD can diverge
    can_classify: bool = True
    judged_by_errors: bool = False  # weights of zero give its least value, so that value says nothing
    curvature: float = math.inf  # a bound on its second derivative, which saves the default learner some work

    @property
    def logarithmic(self) -> bool:
        """Its score is the logarithm of the prediction, so its target cannot be negative."""
        return self.link == "log"


LOSSES = {
    "log_loss": LossInfo("classify", link="logistic", curvature=0.25),
    "hinge": LossInfo("classify"),
    "modified_huber": LossInfo("classify", link="clipped"),
    "squared_hinge": LossInfo("classify", steep=True),
    "perceptron": LossInfo("classify", judged_by_errors=True),
    "softmax": LossInfo("classify", link="softmax", curvature=0.5),
    "squared_error": LossInfo("regress", degree=2, steep=True, curvature=1.0),
    "huber": LossInfo("regress", degree=2, parameter="epsilon"),
    "epsilon_insensitive": LossInfo("regress", parameter="epsilon"),
    "squared_epsilon_insensitive": LossInfo("regress", degree=2, parameter="epsilon", steep=True),
    "quantile": LossInfo("regress", parameter="quantile", can_classify=False),
    "poisson": LossInfo("regress", link="log", steep=True, can_classify=False),
    "gamma": LossInfo("regress", link="log", steep=True, can_classify=False),
    "tweedie": LossInfo("regress", parameter="tweedie_power", link="log", steep=True, can_classify=False),
}
DEFAULT_LOSS = {"classify": "log_loss", "regress": "squared_error"}
PASSIVE_AGGRESSIVE_LOSS = {"classify": "hinge", "regress": "epsilon_insensitive"}


def losses_where(**traits: object) -> list[str]:
    return [name for name, info in LOSSES.items() if all(getattr(info, key) == traits[key] for key in traits)]
