"""The query, as a chain of steps: cells, scores, what probabilities need, and the columns of `predict`."""

import math
from collections.abc import Mapping, Sequence

from sgdcli import __version__
from sgdcli.export.cells import Cells, source
from sgdcli.export.dialects import DIALECTS, Dialect, double, identifier, nested, total
from sgdcli.export.expressions import Name, Speller, refuse_inexpressible
from sgdcli.model.linear import LinearModel
from sgdcli.model.predict import output_names
from sgdcli.settings.exporting import Exporting

LONGEST_CASE = 32  # keys; a CASE tries them in turn, so more are looked up by a join
MOST_JOINS = 60  # SQLite takes 64 tables
LONGEST_LIST = 10_000  # rows. Past 32,767, SQLite 3.40 misjudges a list's size and scans it for every row.


class Chain:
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


def query(model: LinearModel, options: Exporting) -> str:
    names, cut = output_names(model, options), model.cut(options.threshold)
    dialect = DIALECTS[options.dialect]
    steps, reader = Chain(dialect, options.table), Cells(model, dialect)
    sizes = sorted((term.size for term in model.design.sparse), reverse=True)
    speller = Speller(dialect, max([LONGEST_CASE, *sizes[MOST_JOINS:]]))
    addends = _addends(model, speller)

    kept = _numbered("kept", [source(name) for name in options.keep])
    carried = kept | ({"place": "row_number() OVER ()"} if speller.tables else {})  # a join may reorder the rows
    steps.add(
        "sgd_cells", [], carried | {name: reader.read(cell) for cell, name in speller.cells.items()} or {"one": "1"}
    )

    joins, weights = "", ", ".join(_numbered("w", [""] * model.target.outputs))
    for lookup in speller.tables:
        steps.parts.append(f"{lookup.name} (k, {weights}) AS (\n  {_listed(lookup.rows)}\n)")
        joins += f"\n  LEFT JOIN {lookup.name} ON {lookup.name}.k = {lookup.key}"
    sums = _numbered("s", [total(own, "\n      + ") for own in addends])
    steps.add("sgd_scores", list(carried), sums, joins)
    scores = list(sums)
    if len(scores) > 1:
        steps.add("sgd_best", ["*"], {"best": nested(scores, lambda some: f"{dialect.greatest}({', '.join(some)})")})

    values = [*kept, _prediction(model, speller, dialect, scores, cut)]
    if options.proba:
        values += _probabilities(model, speller, scores, steps)
    if options.scores:
        values += scores
    answer = steps.select([], dict(zip(map(identifier, names), values, strict=True)))
    order = f"\nORDER BY {steps.last}.place" if speller.tables else ""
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


def _addends(model: LinearModel, speller: Speller) -> list[tuple[str, ...]]:
    """For each output, the intercept and then what each term adds."""
    coef = model.scorer.coef
    spelled = [[f"CAST({double(intercept)} AS DOUBLE PRECISION)" for intercept in coef[:, 0]]]
    for term, features in model.design.placed():
        refuse_inexpressible(term.name, expression := term.expression(coef[:, features]))
        spelled += [speller.spell(expression)] if coef[:, features].any() else []
    return list(zip(*spelled, strict=True))


def _prediction(model: LinearModel, speller: Speller, dialect: Dialect, scores: list[str], cut: float) -> str:
    labels = [dialect.literal(label) for label in model.classes]
    if not labels:
        return speller.spell(model.link.inverse(Name(scores[0])))[0]
    if len(labels) > 2:
        whens = " ".join(f"WHEN {score} THEN {label}" for score, label in zip(scores, labels, strict=True))
        return f"CASE best {whens} END"
    if math.isinf(cut):
        return labels[cut < 0]
    return f"CASE WHEN {scores[0]} > {double(cut)} THEN {labels[1]} ELSE {labels[0]} END"


def _probabilities(model: LinearModel, speller: Speller, scores: list[str], steps: Chain) -> list[str]:
    """Adds the steps that they need."""
    own = [Name(score) - Name("best") if model.link.relative else Name(score) for score in scores]
    classes = own if len(own) > 1 else [-own[0], own[0]]
    named = _numbered("p", [speller.spell(model.link.inverse(score))[0] for score in classes])
    steps.add("sgd_shares", ["*"], named)
    steps.add("sgd_totals", ["*"], {"total": total(list(named))})
    return [f"coalesce({share} / NULLIF(total, 0), {double(1 / len(named))})" for share in named]
