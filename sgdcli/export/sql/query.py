"""The query: cells, scores, what probabilities need, and the columns of `predict`."""

import math
from collections.abc import Sequence

from sgdcli import __version__
from sgdcli.errors import UsageError
from sgdcli.export.formulas import Name, formulas, known_values, shares
from sgdcli.export.sql.cells import Cells
from sgdcli.export.sql.chain import Chain, source
from sgdcli.export.sql.dialects import DIALECTS, Dialect, case, double, nested, total
from sgdcli.export.sql.expressions import KNOWN, Speller
from sgdcli.model.linear import LinearModel
from sgdcli.model.predict import output_names
from sgdcli.settings.exporting import Exporting
from sgdcli.wording import quoted


def query(model: LinearModel, options: Exporting) -> str:
    names, cut, dialect = output_names(model, options), model.cut(options.threshold), DIALECTS[options.dialect]
    _check_names(dialect, model.columns, [*names, *options.table.split(".")])
    terms = formulas(model, "SQL", KNOWN)

    chain = Chain(dialect, options.table)
    cells = Cells(model, dialect, chain, known_values(terms))
    speller, coef = Speller(dialect, chain, cells), model.scorer.coef
    addends = [[f"CAST({double(intercept)} AS DOUBLE PRECISION)" for intercept in coef[:, 0]]]
    weighted = {id(term) for term, features in model.design.placed() if coef[:, features].any()}
    addends += [speller.spell(formula) for term, formula in terms if id(term) in weighted]
    sums, unreadable = [total(own, "\n      + ") for own in zip(*addends, strict=True)], cells.unreadable()
    scores = [chain.named(case((unreadable, "NULL"), otherwise=each)) for each in sums]
    best = chain.named(nested(scores, lambda some: dialect.call("greatest", ", ".join(some))))

    values = [chain.named(source(name)) for name in options.keep]
    labels = [dialect.literal(label) for label in model.classes]
    if not labels:
        values += speller.spell(model.link.inverse(Name(scores)))
    elif len(labels) > 2:
        values.append(case(*zip(scores, labels, strict=True), of=best))
    else:
        second = f"{best} > {double(cut)}" if math.isfinite(cut) else dialect.literal(cut < 0)
        values.append(case((f"{best} IS NULL", "NULL"), (second, labels[1]), otherwise=labels[0]))
    if options.proba:
        own = [name for share in shares(model, Name(scores), Name([best])) for name in speller.once(share).name]
        whole, even = chain.named(total(own)), double(1 / len(own))
        values += [case((f"{whole} = 0", even), otherwise=f"{share} / {whole}") for share in own]
    if options.scores:
        values += scores
    answer = chain.statement(dict(zip(names, values, strict=True)))
    return f"-- Written by sgd {__version__} for {options.dialect}\n{answer}"


def _check_names(dialect: Dialect, columns: Sequence[str], others: Sequence[str]) -> None:
    """A database would cut such names short, or take one for another, without a word."""
    for name in [*columns, *others]:
        if len(name.encode()) > dialect.longest_name:
            raise UsageError(
                f"{dialect.name} takes names of {dialect.longest_name} bytes, and {quoted(name)} is longer"
            )
    first: dict[bytes, str] = {}
    for name in () if dialect.names_have_case else columns:
        if (twin := first.setdefault(name.encode().lower(), name)) != name:
            raise UsageError(f"{dialect.name} cannot tell the columns {quoted(twin)} and {quoted(name)} apart")
