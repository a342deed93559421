"""An ONNX graph, built one operator at a time. A value is the name of a tensor."""

import math
from collections.abc import Callable, Collection, Sequence
from itertools import count
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

OPSETS = {"": 20, "ai.onnx.ml": 4}  # the first that can join and split strings, and look up doubles
IR_VERSION = 9  # of those opsets; a runtime refuses any later than its own


class Graph:
    """The same operator on the same values is added only once."""

    def __init__(self, taken: Collection[str]) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._names: dict[bytes, str] = {}  # by what they hold or compute
        prefix = "v"
        while any(name.startswith(prefix) for name in taken):
            prefix += "_"
        self._unused = (f"{prefix}{number}" for number in count())

    def constant(self, value: Any, dtype: type | None = float) -> str:
        return self._once(numpy_helper.from_array(np.asarray(value, dtype)), self.constants)

    def text(self, value: str | Sequence[str]) -> str:
        return self.constant(value, object)

    def integers(self, value: int | Sequence[int]) -> str:
        return self.constant(value, np.int64)

    def apply(self, operator: str, *inputs: str, outputs: int = 1, **attributes: Any) -> str:
        """Its first output. The others have that name with .1, .2 and so on."""
        node = helper.make_node(operator, inputs, [], **attributes)
        name = self._once(node, self.nodes)
        node.output.extend([name, *(f"{name}.{more}" for more in range(1, outputs))])
        return name

    def _once(self, part: Any, parts: list[Any]) -> str:
        if (content := part.SerializeToString()) not in self._names:
            part.name = self._names[content] = next(self._unused)
            parts.append(part)
        return self._names[content]

    def repeat(self, step: Callable[[str], str], test: Callable[[str], str], value: str, stored: int) -> str:
        """while test(value): value = step(value)"""
        outer, names = self.nodes, self._names
        self.nodes, self._names = [], dict(names)  # what a loop computes cannot be used outside it
        turn, going, before = (next(self._unused) for _ in range(3))
        after, declare = step(before), helper.make_tensor_value_info
        outputs = [declare(test(after), TensorProto.BOOL, []), declare(after, stored, [None])]
        inputs = [declare(turn, TensorProto.INT64, []), declare(going, TensorProto.BOOL, [])]
        body = helper.make_graph(self.nodes, "round", [*inputs, declare(before, stored, [None])], outputs)
        self.nodes, self._names = outer, names
        return self.apply("Loop", "", test(value), value, body=body)

    def index(self, value: str) -> str:
        return self.apply("Cast", value, to=TensorProto.INT64)

    def take(self, table: np.ndarray, index: str) -> str:
        """From the last axis of [output, place]. One row stands for all outputs."""
        return self.apply("Gather", self.constant(table[0] if len(table) == 1 else table), index, axis=-1)

    def find(self, value: str, places: dict[Any, int], otherwise: str) -> str:
        """The place of each value, which is a string or a double."""
        if not places:
            return otherwise
        found = self._look_up(value, places)
        return self.apply("Where", self.apply("Less", found, self.integers(0)), otherwise, found)

    def is_in(self, value: str, choices: Collection[Any]) -> str:
        return self.apply("Equal", self._look_up(value, dict.fromkeys(choices, 0)), self.integers(0))

    def _look_up(self, value: str, places: dict[Any, int]) -> str:
        keys = np.array(list(places), object if isinstance(next(iter(places)), str) else float)
        tensors = {
            "keys_tensor": keys,
            "values_tensor": np.array(list(places.values())),
            "default_tensor": np.array([-1]),
        }
        attributes: dict[str, Any] = {name: numpy_helper.from_array(each) for name, each in tensors.items()}
        return self.apply("LabelEncoder", value, domain="ai.onnx.ml", **attributes)

    def count_below(self, edges: Sequence[float], value: str) -> str:
        """How many of the sorted edges are at or below the value, by binary search. A gap has none."""
        steps = len(edges).bit_length()
        padded = np.full((1, 1 << steps), math.nan)
        padded[0, 1 : 1 + len(edges)] = edges
        found = self.zeros_like(value)
        for step in reversed(range(steps)):
            further = self.apply("Add", found, self.integers(1 << step))
            found = self.apply("Where", self.apply("LessOrEqual", self.take(padded, further), value), further, found)
        return found

    def zeros_like(self, value: str) -> str:
        return self.apply("Expand", self.integers(0), self.apply("Shape", value))
