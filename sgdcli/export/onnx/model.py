"""The whole graph: an input for each column, the scores, and the outputs."""

import json
from functools import reduce

import numpy as np
import onnx
from onnx import TensorProto, helper

from sgdcli import __version__
from sgdcli.errors import UsageError
from sgdcli.export.formulas import Name, column_kinds, formulas, known_values, shares
from sgdcli.export.onnx.cells import Cells
from sgdcli.export.onnx.expressions import KNOWN, Builder
from sgdcli.export.onnx.graph import IR_VERSION, OPSETS, Graph
from sgdcli.model.linear import LinearModel
from sgdcli.read.batch import Kind
from sgdcli.settings.exporting import Exporting
from sgdcli.wording import quoted

MOST_WEIGHTS = 200_000_000  # of 8 bytes, in a file that cannot pass 2 GB
MEANINGS = {
    Kind.NUMBER: "A number; NaN for a gap",
    Kind.TEXT: "A category; empty for a gap",
    Kind.TIME: "Seconds since 1970 in UTC; NaN for a gap",
}


def onnx_file(model: LinearModel, options: Exporting) -> bytes:
    terms = formulas(model, "ONNX", KNOWN)
    if model.weights.size > MOST_WEIGHTS:
        raise UsageError(f"an ONNX file holds {MOST_WEIGHTS:,} weights, and this model has {model.weights.size:,}")
    if not (kinds := column_kinds(terms)):
        raise UsageError("ONNX needs an input, and this model uses no column")

    graph = Graph(kinds)
    texts = [name for name, kind in kinds.items() if kind is Kind.TEXT]
    known = [value for values in known_values(terms).values() for value in values]
    builder = Builder(graph, Cells(model, graph, texts, known))
    addends = [builder.build(formula) for _, formula in terms]
    total = reduce(lambda left, right: graph.apply("Add", left, right), addends, builder.build(model.scorer.coef[:, 0]))
    scores = graph.apply("Expand", total, graph.integers([model.target.outputs, 1]))  # [output, row]
    outputs = _outputs(model, options, graph, builder, scores)
    if clashes := [name for name in kinds if name in ("", *outputs)]:
        raise UsageError(f"ONNX cannot have an input named {quoted(clashes[0])}. Rename that column, and train again.")

    inputs = [
        helper.make_tensor_value_info(
            name, TensorProto.STRING if kind is Kind.TEXT else TensorProto.DOUBLE, ["rows"], MEANINGS[kind]
        )
        for name, kind in kinds.items()
    ]
    nodes = graph.nodes + [helper.make_node("Identity", [value], [name]) for name, (value, _) in outputs.items()]
    declared = [helper.make_value_info(name, stored) for name, (_, stored) in outputs.items()]
    whole = helper.make_model(
        helper.make_graph(nodes, "sgd", inputs, declared, graph.constants),
        opset_imports=[helper.make_opsetid(*opset) for opset in OPSETS.items()],
        ir_version=IR_VERSION,
        producer_name="sgd",
        producer_version=__version__,
    )
    helper.set_model_props(whole, {"target": model.target.name, "classes": json.dumps(model.classes)})
    return whole.SerializeToString()


def _outputs(
    model: LinearModel, options: Exporting, graph: Graph, builder: Builder, scores: str
) -> dict[str, tuple[str, onnx.TypeProto]]:
    def by_row(value: str, width: int) -> tuple[str, onnx.TypeProto]:
        return graph.apply("Transpose", value), helper.make_tensor_type_proto(TensorProto.DOUBLE, ["rows", width])

    cut, classes = model.cut(options.threshold), model.classes
    labels = np.array(classes, object if classes and isinstance(classes[0], str) else None)
    first = graph.apply("Gather", scores, graph.integers(0))
    if classes:
        second = graph.index(graph.apply("Less", graph.constant(cut), first)) if len(classes) == 2 else None
        place = second or graph.apply("ArgMax", scores, keepdims=0)
        # A label cannot be NaN, so a row with no score points past the labels, which fails the run.
        place = graph.apply("Where", graph.apply("IsNaN", first), graph.integers(len(classes)), place)
        prediction = graph.apply("Gather", graph.constant(labels, None), place)
    else:
        prediction = builder.build(model.link.inverse(Name(first)))
    stored = helper.np_dtype_to_tensor_dtype(labels.dtype)  # no labels make doubles
    outputs = {"prediction": (prediction, helper.make_tensor_type_proto(stored, ["rows"]))}
    if options.proba:
        model.need_probabilities("--proba")
    if model.link.gives_probabilities:
        first_axis = graph.integers([0])
        best = graph.apply("ReduceMax", scores, first_axis) if model.link.relative else scores
        own = graph.apply("Concat", *map(builder.build, shares(model, Name(scores), Name(best))), axis=0)
        probabilities = (Name(own) / Name(graph.apply("ReduceSum", own, first_axis))).fill(1 / len(classes))
        outputs["probabilities"] = by_row(builder.build(probabilities), len(classes))
    if options.scores:
        outputs["scores"] = by_row(scores, model.target.outputs)
    return outputs
