"""The table of losses. Their formulas are in `kernels/losses.py`, in the same order."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LossInfo:
    task: str
    degree: int = 1  # a regression loss grows as the target's unit to this power
    parameter: str | None = None  # the flag that shapes it
    link: str | None = None  # how a score becomes a probability or a prediction
    steep: bool = False  # its slope has no bound, so plain SGD can diverge
    can_classify: bool = True


LOSSES = {
    "log_loss": LossInfo("classify", link="logistic"),
    "hinge": LossInfo("classify"),
    "modified_huber": LossInfo("classify", link="clipped"),
    "squared_hinge": LossInfo("classify", steep=True),
    "perceptron": LossInfo("classify"),
    "softmax": LossInfo("classify", link="softmax"),
    "squared_error": LossInfo("regress", degree=2, steep=True),
    "huber": LossInfo("regress", degree=2, parameter="epsilon"),
    "epsilon_insensitive": LossInfo("regress", parameter="epsilon"),
    "squared_epsilon_insensitive": LossInfo("regress", degree=2, parameter="epsilon", steep=True),
    "quantile": LossInfo("regress", parameter="quantile", can_classify=False),
    "poisson": LossInfo("regress", link="exp", steep=True, can_classify=False),
}
DEFAULT_LOSS = {"classify": "log_loss", "regress": "squared_error"}


def losses_where(**traits: object) -> list[str]:
    return [name for name, info in LOSSES.items() if all(getattr(info, key) == traits[key] for key in traits)]
