"""Gathers the figures and the pictures. `page.html` has the words."""

import math
import re
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from sgdcli import __version__
from sgdcli.errors import UsageError
from sgdcli.kernels.arrays import Doubles2
from sgdcli.model.effects import Effect, effects_of, usual_scores
from sgdcli.model.model import Model
from sgdcli.plot import fit, need_plot_extra
from sgdcli.plot.effects import EffectPanels, Scale, score_scale
from sgdcli.plot.panels import Bars, Panel
from sgdcli.progress import Progress
from sgdcli.read.inputs import Inputs
from sgdcli.settings.flag import flag_name
from sgdcli.settings.output import Deciding
from sgdcli.wording import amount, counted, printable, shortened

MOST_RANKED, MOST_DRAWN = 12, 6  # terms
MOST_LISTED = 40  # columns, or classes
INCHES = 4.0  # a picture's width, at which its text can still be read on a phone


class Page(NamedTuple):
    html: str
    notes: list[str]
    warnings: list[str]  # of the rows


def page(model: Model, inputs: Inputs | None, options: Deciding, progress: Progress) -> Page:
    """With no `inputs`, its figures are those of the rows that training held out."""
    need_plot_extra("report", "matplotlib", "jinja2")
    found = None if inputs is None else fit.Fit(model, inputs, options, progress)
    if not found and (flags := [name for name in ("threshold", "weight") if getattr(options, name) is not None]):
        raise UsageError(f"{flag_name(flags[0])} needs rows to measure the model on. Name a file of them.")
    metrics = found.report if found else model.appraisal.metrics
    notes, warnings = (metrics["notes"], metrics["warnings"]) if found else ([], [])
    effects = [effect for effect in effects_of(model) if effect.importance]
    panels = EffectPanels(model, _plain_scale(model))
    is_first_run = model.history[-1].epoch == model.outcome.epochs
    html = _template().render(
        model=model,
        version=__version__,
        names=model.target.names,
        columns=model.columns,
        learned=model.outcome.rows if is_first_run else round(model.outcome.remembered),
        metrics=metrics,
        source=found and found.label,
        warnings=[*model.outcome.warnings, *warnings],
        ranked=[(effect, effect.importance / effects[0].importance) for effect in effects[:MOST_RANKED]],
        terms=len(effects),
        drawn=[panels.of(effect) for effect in effects[:MOST_DRAWN]],
        pictures=_pictures(model, metrics) if metrics else {},
        most_listed=MOST_LISTED,
    )
    return Page(re.sub(r"\n\s*\n", "\n", html).lstrip(), notes, warnings)


def _plain_scale(model: Model) -> Scale:
    """What becomes of the prediction for a typical row. Few readers know log odds."""
    link, target = model.link, shortened(model.target.name, 20)
    if link.name == "log":
        return Scale(f"change in {target}, %", lambda added: 100 * (link.inverse(added) - 1))
    if len(model.classes) != 2 or not link.gives_probabilities:
        return score_scale(model)
    usual = usual_scores(model)[:, None]

    def points(added: Doubles2) -> Doubles2:
        return 100 * (link.probabilities(usual + added)[1:] - link.probabilities(usual)[1:])

    return Scale(f"chance of {shortened(model.target.names[1], 12)}, ± points", points)


def _pictures(model: Model, metrics: dict[str, Any]) -> dict[str, Panel]:
    if not model.classes:
        return {"bands": fit.bands_chart(metrics, shortened(model.target.name, 24))}
    pictures: dict[str, Panel] = {"confusion": fit.confusion(metrics)} if "confusion" in metrics else {}
    if metrics.get("calibration"):
        pictures["calibration"] = fit.calibration_chart({"groups of rows": metrics["calibration"]})
    return pictures


def _template() -> Any:
    import jinja2
    from markupsafe import Markup

    from sgdcli.plot.image import svg

    def drawn(panel: Panel) -> Markup:
        if isinstance(panel, Bars):  # leave the bars some room
            panel = replace(panel, names=[shortened(name, 22) for name in panel.names])
        return Markup(svg(panel, INCHES))

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("sgdcli.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {
        "svg": drawn,
        "name": lambda text: shortened(str(text), 60),
        "column": lambda name: shortened(_column(name), 60),
        "printable": printable,
        "amount": amount,
        "counted": counted,
        "percent": _percent,
        "number": _number,
        "kind": _kind,
    }
    return environment.get_template("page.html")


def _column(title: str) -> str:
    """A file with no header has numbers for names. A picture's title may go on in brackets."""
    return f"column {title}" if title.partition(" (")[0].isdigit() else title


def _percent(share: float | None) -> str:
    """Never 0% or 100% for what is only nearly so."""
    if share is None or math.isnan(share):
        return "-"
    nearest = min(abs(share), abs(1 - share)) or 1
    return f"{share:.{min(max(-math.floor(math.log10(nearest)) - 2, 1), 4)}%}"


def _number(value: float | None) -> str:
    """To three digits, with no exponent."""
    if value is None or not math.isfinite(value):
        return "-"
    if abs(value) >= 1e15 or 0 < abs(value) < 1e-6:
        return f"{value:.3g}"
    return f"{value:,.0f}" if abs(value) >= 100 else np.format_float_positional(value, 3, fractional=False, trim="-")


def _kind(effect: Effect) -> str:
    if len(effect.term.columns) > 1 or effect.kind == "cross":
        return "together"
    return {"text": "words", "trend": "trend"}.get(effect.term.kind, "")
