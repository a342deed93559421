"""A model as JSON that is enough to score rows. `docs/export-json.md` defines each VERSION of it."""

import json
from typing import Any

import numpy as np

from sgdcli import __version__
from sgdcli.export.formulas import column_kinds, formulas, gap_numbers, gap_texts
from sgdcli.export.spellings import changes_into
from sgdcli.model.linear import LinearModel
from sgdcli.read.batch import Kind
from sgdcli.settings.exporting import Exporting
from sgdcli.terms.expression import LARGEST, Call, Cell, Line, Lookup, Steps, Table
from sgdcli.terms.folding import folded_strings

VERSION = 1
TYPES = {Kind.NUMBER: "number", Kind.TEXT: "text", Kind.TIME: "time", Kind.PAIRS: "sparse"}
ARITHMETIC = ("add", "subtract", "multiply", "log", "clip", "within", "fill")
KNOWN = (*ARITHMETIC, "days", "month", "weekday", "hour", "join", "words", Cell, Lookup, Steps, Line, Table)


def description(model: LinearModel, options: Exporting) -> str:
    """Each key has a line, and so has each term."""
    terms = formulas(model, "JSON", KNOWN, open_ended=True)
    head = {
        "version": VERSION,
        "written_by": f"sgdcli {__version__}",
        "target": model.target.name,
        "classes": model.classes,
        "columns": {name: TYPES[kind] for name, kind in column_kinds(terms).items()},
        "gap_texts": gap_texts(model),
        "gap_numbers": gap_numbers(model),
        "link": model.link.name,
        "calibration": list(model.link.calibration),
        "cut": min(max(model.cut(options.threshold), -LARGEST), LARGEST),
        "intercept": model.scorer.coef[:, 0].tolist(),
    }
    keys = "".join(f'  "{key}": {_spelled(value)},\n' for key, value in head.items())
    lines = (_spelled({"name": term.name, "kind": term.kind, "adds": _node(formula)}) for term, formula in terms)
    return "{\n" + keys + '  "terms": [\n    ' + ",\n    ".join(lines) + "\n  ]\n}\n"


def _spelled(value: Any) -> str:
    return json.dumps(value, allow_nan=False)


def _node(node: Any) -> Any:
    match node:
        case Cell(column, kind, numbered):
            return {"op": TYPES[kind], "column": column} | ({"numbered": True} if numbered else {})
        case Call(function, arguments):
            return {"op": function, "args": list(map(_node, arguments))}
        case Steps(value, edges, weights):
            return {"op": "steps", "args": [_node(value)], "edges": edges, "weights": weights.tolist()}
        case Line(value, knots, weights):
            return {"op": "line", "args": [_node(value)], "knots": knots, "weights": weights.tolist()}
        case Table(positions, _, weights):
            return {"op": "table", "args": list(map(_node, positions)), "weights": weights.tolist()}
        case Lookup():
            return _lookup(node)
        case np.ndarray():
            return node.tolist() if node.size > 1 else node.item()
    return node


def _lookup(lookup: Lookup) -> dict[str, Any]:
    keys: list[Any] = lookup.keys
    node = {"op": "lookup", "args": [_node(lookup.key)], "keys": keys, "weights": lookup.weights.tolist()}
    if buckets := lookup.weights.shape[1] - len(keys):
        node["buckets"] = buckets
    if lookup.any_case:
        node["fold"] = changes_into(folded_strings(keys))
    return node
