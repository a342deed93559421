"""A model in a few lines: what each column became, the settings, and how training went."""

import shutil
from collections.abc import Sequence
from typing import TYPE_CHECKING

from sgdcli.cli.terminal import figure, table
from sgdcli.wording import counted

if TYPE_CHECKING:
    from sgdcli.model.model import Model

WHY = {
    "converged": "more passes would not help",
    "epochs": "as --epochs asked",
    "max_epochs": "at --max-epochs",
    "early_stopping": "the validation loss stopped falling",
    "one_pass": "new rows are learned in one pass",
    "solved": "solved exactly",
}
HEADINGS = ["numbers", "with gaps", "constant", "dates", "categories", "free text"]  # any others follow these


def _some(items: Sequence[str], taken: int = 26) -> str:
    """As many as fit on a line, of which other words have `taken` some places."""
    width = max(shutil.get_terminal_size((116, 24)).columns - taken, 20)
    shown: list[str] = []
    for item in items:
        if shown and sum(map(len, shown)) + 2 * len(shown) + len(item) > width:
            return f"{', '.join(shown)} and {len(items) - len(shown):,} more"
        shown.append(item[:width])
    return ", ".join(shown)


def _columns(model: "Model") -> list[tuple[str, str]]:
    design = model.design
    listed: dict[str, list[str]] = {heading: [] for heading in HEADINGS}
    for heading, item in (line for term in design.terms for line in term.summary()):
        listed.setdefault(heading, []).append(item)
    rows = [(title, _some(items)) for title, items in listed.items() if items]
    for reason in dict.fromkeys(design.left_out.values()):
        rows.append(
            ("left out", f"{_some([name for name, why in design.left_out.items() if why == reason])} ({reason})")
        )
    return rows


def _settings(model: "Model") -> str:
    settings = model.settings
    names = ["loss", "epsilon", "quantile", "penalty", "alpha", "l1_ratio", "schedule", "eta0", "power_t"]
    values = {name: getattr(settings, name) for name in names if settings.applies(name)}
    if settings.solver == "exact":
        values["solver"] = "exact"
    return ", ".join(
        f"{name.replace('_', '-')} {value:.3g}" if isinstance(value, float) else f"{name} {value}"
        for name, value in values.items()
    )


def describe(model: "Model") -> list[str]:
    outcome, target = model.outcome, model.target
    task = f"classify, {len(target.classes):,} classes: {_some(target.names, 56)}" if target.classes else "regress"
    skipped = {"without a target": outcome.rows_without_target, "bad": outcome.bad_rows}
    rows = f"{outcome.rows:,}" + "".join(f"; skipped {count:,} {why}" for why, count in skipped.items() if count)
    score = f"accuracy {outcome.score:.1%}" if target.classes else f"R² {outcome.score:.4f}"
    if model.settings.weight or model.settings.class_weight:
        score = f"weighted {score}"
    lines = [
        *(("input", note) for note in outcome.notes),
        ("rows", rows),
        ("target", f"{target.name} ({task})"),
        *_columns(model),
        ("settings", _settings(model)),
        ("stopped", f"after {counted(outcome.epochs, 'epoch')}: {WHY[outcome.stop_reason]}"),
        (
            "latest rows" if outcome.stop_reason == "one_pass" else "training",
            f"loss {figure(outcome.loss)} (a constant: {figure(outcome.constant_loss)}), {score}",
        ),
    ]
    kept = next((epoch for epoch in model.history if epoch.epoch == outcome.kept_epoch), None)
    if kept and kept.val_loss is not None:
        lines.append(("validation", f"loss {figure(kept.val_loss)} at epoch {kept.epoch}, which was kept"))
    return table(lines, left=2)
