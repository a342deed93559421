"""A model in a few lines: what each column became, the settings, and how training went."""

import shutil
from collections.abc import Sequence
from typing import TYPE_CHECKING

from sgdcli.wording import counted, figure, shortened, table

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
# In the order of their lines. Any others follow these.
HEADINGS = ["numbers", "with gaps", "constant", "far values", "dates", "trend", "categories", "codes", "free text"]
# How to override what was decided of the columns under a heading, or left out for a reason.
OVERRIDES = {
    "codes": "(whole numbers in no order; --numeric takes them as amounts)",
    "far values": "(--numeric takes them as they are)",
    "trend": "(--trend overrides this)",
    "an id": "(an id); --numeric or --categorical keeps it",
    "a row counter": "(a row counter); --numeric keeps it",
}
MOST_LISTED, FIRST_LISTED = 100, 20  # columns under a heading; and how many are shown if there are more
SETTINGS = ["loss", "epsilon", "quantile", "tweedie_power", "penalty", "alpha", "l1_ratio"]
SETTINGS += ["schedule", "eta0", "power_t"]


def _listed(heading: str, items: Sequence[str], note: str | None = None) -> list[tuple[str, str]]:
    """On as many lines as it takes."""
    more = f" and {len(items) - FIRST_LISTED:,} more" if len(items) > MOST_LISTED else ""
    shown = [shortened(item, 80) for item in items[: FIRST_LISTED if more else None]]
    width, lines = max(shutil.get_terminal_size((116, 24)).columns - 14, 30), [""]
    for part in [*(f"{item}," for item in shown[:-1]), shown[-1] + more, *filter(None, [note])]:
        lines += [""] * bool(lines[-1] and len(lines[-1]) + len(part) >= width)
        lines[-1] = f"{lines[-1]} {part}".lstrip()
    return [("" if place else heading, line) for place, line in enumerate(lines)]


def _columns(model: "Model") -> list[tuple[str, str]]:
    design = model.design
    listed: dict[str, list[str]] = {heading: [] for heading in HEADINGS}
    for heading, item in (line for term in design.terms for line in term.summary()):
        listed.setdefault(heading, []).append(item)
    for heading, asked in ("curves", model.settings.curves), ("crosses", "auto" in model.settings.cross):
        listed.setdefault(heading, ["none found"] * asked)
    rows = [
        row for heading, items in listed.items() if items for row in _listed(heading, items, OVERRIDES.get(heading))
    ]
    for reason in dict.fromkeys(design.left_out.values()):
        names = [name for name, why in design.left_out.items() if why == reason]
        rows += _listed("left out", names, OVERRIDES.get(reason, f"({reason})"))
    return rows


def _classes(names: Sequence[str]) -> str:
    return ", ".join(shortened(name, 24) for name in names[:10]) + f" and {len(names) - 10:,} more" * (len(names) > 10)


def _settings(model: "Model") -> str:
    settings = model.settings
    values = {name: getattr(settings, name) for name in SETTINGS if settings.applies(name)}
    if settings.solver == "exact":
        values["solver"] = "exact"
    return ", ".join(
        f"{name.replace('_', '-')} {value:.3g}" if isinstance(value, float) else f"{name} {value}"
        for name, value in values.items()
    )


def describe(model: "Model") -> list[str]:
    from sgdcli.terms.task import may_be_counts  # `sgd --help` imports this module, and needs no heavy library

    outcome, target = model.outcome, model.target
    task = f"classify, {len(target.classes):,} classes: {_classes(target.names)}" if target.classes else "regress"
    skipped = {"without a target": outcome.rows_without_target, "bad": outcome.bad_rows}
    rows = f"{outcome.rows:,}" + "".join(f"; skipped {count:,} {why}" for why, count in skipped.items() if count)
    score = f"accuracy {outcome.score:.1%}" if target.classes else f"R² {outcome.score:.4f}"
    if model.settings.weight or model.settings.class_weight:
        score = f"weighted {score}"
    guessed_classes = may_be_counts(target) and not model.settings.typed & {"task", "loss"}
    lines = [
        *(("input", note) for note in outcome.notes),
        ("rows", rows),
        ("target", f"{target.name} ({task})"),
        *[("", "if these are counts, --loss poisson predicts their mean")] * guessed_classes,
        *_columns(model),
        ("settings", _settings(model)),
        ("stopped", f"after {counted(outcome.epochs, 'epoch')}: {WHY[outcome.stop_reason]}"),
        (
            "latest rows" if outcome.stop_reason == "one_pass" else "training",
            f"loss {figure(outcome.loss)} (a constant: {figure(outcome.constant_loss)}), {score}",
        ),
    ]
    if held := outcome.held_out:
        score = f"AUC {held.auc:.3f}, accuracy {held.score:.1%}" if held.auc is not None else f"R² {held.score:.4f}"
        lines.append(
            ("held out", f"loss {figure(held.loss)} (a constant: {figure(held.constant_loss)}), {score}; {held.how}")
        )
    kept = next((epoch for epoch in model.history if epoch.epoch == outcome.kept_epoch), None)
    if kept and kept.val_loss is not None:
        lines.append(("validation", f"loss {figure(kept.val_loss)} at epoch {kept.epoch}, which was kept"))
    lines += _probabilities(model)
    if gain := outcome.curves_gain:
        lines.append(("try", f"--curves --cross auto would likely cut the loss by {gain:.0%} or more"))
    return table(lines, left=2)


def _probabilities(model: "Model") -> list[tuple[str, str]]:
    lines, held = [], model.appraisal.metrics
    if model.appraisal.calibration:
        note = "calibrated, for --proba"
        if model.threshold is None and (cut := model.deciding_probability()) is not None:
            note += f"; {shortened(model.target.names[1], 24)} is predicted above {cut:.3g} (--threshold sets this)"
        lines.append(("probability", note))
    elif model.settings.class_weight and model.link.gives_probabilities:
        moved = "moved by --class-weight"
        if held:
            name, own = max(
                held["per_class"].items(), key=lambda each: each[1]["mean_prediction"] - each[1]["mean_target"]
            )
            given, actual = own["mean_prediction"], own["mean_target"]
            moved += f": {shortened(name, 24)} gets {given:.1%} on average, and is {actual:.1%} of the rows"
        lines.append(("probability", moved))
    if model.threshold is not None:
        chosen = f"{shortened(model.target.names[1], 24)} when its probability is above {model.threshold:.4g}"
        figures = ", ".join(f"{name} {held[name]:.3f}" for name in ("precision", "recall", "f1") if held)
        lines.append(("threshold", chosen + f"; held out: {figures}" * bool(held)))
    return lines
