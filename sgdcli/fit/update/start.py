"""What a run starts from."""

from dataclasses import dataclass

from sgdcli.model.history import Epoch
from sgdcli.model.model import Model
from sgdcli.settings.training import Settings

MOST_HISTORY = 2000  # earlier epochs that a model keeps


@dataclass(frozen=True)
class Start:
    """Nothing, or a model. With `forget`, the rows are new to it, and are folded in; without, it just trains on."""

    model: Model | None = None
    forget: float | None = None

    @property
    def folds_in(self) -> bool:
        return self.forget is not None

    @property
    def history(self) -> list[Epoch]:
        return self.model.history[-MOST_HISTORY:] if self.model else []

    @property
    def learned(self) -> list[str]:
        return self.model.outcome.learned if self.model else []

    @property
    def kept(self) -> float:
        """The share of the past that is not forgotten."""
        return 1 - (self.forget or 0)

    @property
    def past_rows(self) -> float:
        """How many different rows the model still stands for."""
        return self.model.outcome.remembered * self.kept if self.model else 0

    def rows_after(self, rows: int) -> float:
        """How many different rows the model will stand for, once it has learned from these."""
        return self.past_rows + rows if self.folds_in else max(self.past_rows, rows)

    def settings(self, typed: Settings) -> Settings:
        return typed.continuing(self.model.settings) if self.model else typed.checked()


AFRESH = Start()
