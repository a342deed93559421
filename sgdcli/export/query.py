"""The query, as a chain of steps: cells, scores, what probabilities need, and the columns of `predict`."""

import math
from collections.abc import Mapping, Sequence

from sgdcli import __version__
from sgdcli.export.cells import Cells, source
from sgdcli.export.dialects import DIALECTS, Dialect, double, identifier, nested, total
from sgdcli.export.terms import Terms, refuse_inexpressible
from sgdcli.model.model import Model
from sgdcli.model.predict import output_names, score_cut
from sgdcli.settings.output import Exporting

LONGEST_LIST = 10_000  # rows. Past 32,767, SQLite 3.40 misjudges a list's size and scans it for every row.


class Steps:
    """The body of a WITH. Each step selects from the one before."""

    def __init__(self, dialect: Dialect, table: str) -> None:
        self.parts: list[str] = []
        self.last = ".".join(map(identifier, table.split("."))) + " AS t"
        self._fence = dialect.fence

    def select(self, columns: Sequence[str], named: Mapping[str, str], joins: str = "") -> str:
        items = [*columns, *(f"{value} AS {name}" for name, value in named.items())]
        return "SELECT\n    " + ",\n    ".join(items) + f"\n  FROM {self.last}{joins}"

    def add(self, name: str, columns: Sequence[str], named: Mapping[str, str], joins: str = "") -> None:
        self.parts.append(f"{name} AS (\n  {self.select(columns, named, joins)}{self._fence}\n)")
        self.last = name


def query(model: Model, options: Exporting) -> str:
    refuse_inexpressible(model)
    names, cut = output_names(model, options), score_cut(model, options.threshold)
    dialect = DIALECTS[options.dialect]
    steps, reader = Steps(dialect, options.table), Cells(model, dialect)
    cells = {request: f"x{place}" for place, request in enumerate(model.design.requests(), 1)}
    terms = Terms(model, dialect, cells)

    kept = _numbered("kept", [source(name) for name in options.keep])
    carried = kept | ({"place": "row_number() OVER ()"} if terms.lookups else {})  # a join may reorder the rows
    steps.add("sgd_cells", [], carried | {name: reader.read(request) for request, name in cells.items()})

    joins, weights = "", ", ".join(_numbered("w", [""] * model.target.outputs))
    for lookup in terms.lookups:
        steps.parts.append(f"{lookup.name} (k, {weights}) AS (\n  {_listed(lookup.rows)}\n)")
        joins += f"\n  LEFT JOIN {lookup.name} ON {lookup.name}.k = {lookup.key}"
    sums = _numbered("s", [total(output, "\n      + ") for output in terms.outputs])
    steps.add("sgd_scores", list(carried), sums, joins)
    scores = list(sums)
    if len(scores) > 1:
        steps.add("sgd_best", ["*"], {"best": nested(scores, lambda some: f"{dialect.greatest}({', '.join(some)})")})

    values = [*kept, _prediction(model, dialect, scores, cut)]
    if options.proba:
        values += _probabilities(model, dialect, scores, steps)
    if options.scores:
        values += scores
    answer = steps.select([], dict(zip(map(identifier, names), values, strict=True)))
    order = f"\nORDER BY {steps.last}.place" if terms.lookups else ""
    return (
        f"-- Written by sgd {__version__} for {options.dialect}\nWITH "
        + ",\n".join(steps.parts)
        + f"\n{answer}{order};\n"
    )


def _numbered(prefix: str, values: Sequence[str]) -> dict[str, str]:
    return {f"{prefix}{place}": value for place, value in enumerate(values, 1)}


def _listed(rows: Sequence[str]) -> str:
    lists = (",\n    ".join(rows[start : start + LONGEST_LIST]) for start in range(0, len(rows), LONGEST_LIST))
    return "\n  UNION ALL ".join(f"SELECT * FROM (VALUES\n    {each}\n  ) AS part" for each in lists)


def _exp(dialect: Dialect, power: str) -> str:
    """PostgreSQL fails on a result that a double cannot hold."""
    return f"exp({dialect.clipped(power, -700, 700)})"


def _prediction(model: Model, dialect: Dialect, scores: list[str], cut: float) -> str:
    labels = [dialect.literal(label) for label in model.classes]
    if not labels:
        return _exp(dialect, scores[0]) if model.settings.loss_info.logarithmic else scores[0]
    if len(labels) > 2:
        whens = " ".join(f"WHEN {score} THEN {label}" for score, label in zip(scores, labels, strict=True))
        return f"CASE best {whens} END"
    if math.isinf(cut):
        return labels[cut < 0]
    return f"CASE WHEN {scores[0]} > {double(cut)} THEN {labels[1]} ELSE {labels[0]} END"


def _probabilities(model: Model, dialect: Dialect, scores: list[str], steps: Steps) -> list[str]:
    """Adds the steps that they need."""
    if len(scores) == 1:
        scores = [f"(-{scores[0]})", scores[0]]
    if model.link == "clipped":
        shares = [f"({dialect.clipped(score, -1, 1)} + 1) / 2" for score in scores]
    elif model.link == "softmax" and len(scores) > 2:
        shares = [_exp(dialect, f"{score} - best") for score in scores]
    else:
        shares = [f"1 / (1 + {_exp(dialect, '-' + score)})" for score in scores]
    named = _numbered("p", shares)
    steps.add("sgd_shares", ["*"], named)
    steps.add("sgd_totals", ["*"], {"total": total(list(named))})
    return [f"coalesce({share} / NULLIF(total, 0), {double(1 / len(named))})" for share in named]
