"""The graph's inputs, cleaned as `sgd` cleans the cells of a file."""

from functools import cached_property

import numpy as np

from sgdcli.export.formulas import gap_numbers, gap_texts
from sgdcli.export.onnx.graph import Graph
from sgdcli.export.onnx.text import rewritten, trimmed, without_last, without_suffix
from sgdcli.export.spellings import changes_into, compositions
from sgdcli.model.linear import LinearModel
from sgdcli.read.batch import Kind
from sgdcli.terms.expression import Cell
from sgdcli.terms.folding import folded_strings


class Cells:
    """The distinct values of all the `texts` columns are cleaned together, for that takes many operators."""

    def __init__(self, model: LinearModel, graph: Graph, texts: list[str], known: list[str]) -> None:
        self._graph, self._gap_texts, self._gap_numbers = graph, gap_texts(model), gap_numbers(model)
        self._texts, self._letters = texts, sorted(set("".join(known)))
        self._changes = changes_into(folded_strings(self._letters))

    def read(self, cell: Cell, folded: bool = False) -> str:
        """A time stays in seconds."""
        graph, value = self._graph, cell.column
        if cell.kind is Kind.TEXT:
            distinct = self._folded if folded else self._cleaned
            distinct = without_suffix(graph, distinct, ".0") if cell.numbered else distinct
            places = graph.apply("Gather", self._places, graph.integers(self._texts.index(cell.column)))
            return graph.apply("Gather", distinct, places)
        if cell.kind is Kind.NUMBER and self._gap_numbers:
            with np.errstate(over="ignore"):  # the caller may have widened a float32
                gaps = {*self._gap_numbers, *np.array(self._gap_numbers, np.float32).tolist()}
            return graph.apply("Where", graph.is_in(value, sorted(gaps)), graph.constant(np.nan), value)
        return value

    @cached_property
    def _distinct(self) -> str:
        """One is added, because operators on strings give other shapes if there are no characters at all."""
        cells = self._graph.apply("Concat", *self._texts, self._graph.text(["x"]), axis=0)
        return self._graph.apply("Unique", cells, outputs=3, sorted=0)

    @cached_property
    def _places(self) -> str:
        """[column, row]: which of the distinct values each cell has."""
        graph = self._graph
        shape = graph.apply("Concat", graph.integers([len(self._texts)]), graph.apply("Shape", self._texts[0]), axis=0)
        return graph.apply("Reshape", without_last(graph, f"{self._distinct}.2"), shape, allowzero=1)

    @cached_property
    def _cleaned(self) -> str:
        graph, rules = self._graph, compositions([*self._letters, *self._changes]) | {"\N{NO-BREAK SPACE}": " "}
        text = trimmed(graph, self._distinct, rules)
        if self._gap_texts:
            text = graph.apply("Where", graph.is_in(text, self._gap_texts), graph.text(""), text)
        if self._gap_numbers:
            is_gap = graph.apply("RegexFullMatch", text, pattern="|".join(map(_spellings, self._gap_numbers)))
            text = graph.apply("Where", is_gap, graph.text(""), text)
        return text

    @cached_property
    def _folded(self) -> str:
        """The operator lowers only ASCII: no other locale is on every machine."""
        text = self._graph.apply("StringNormalizer", self._cleaned, case_change_action="LOWER", locale="C")
        return rewritten(self._graph, text, self._changes)


def _spellings(number: float) -> str:
    """A pattern for the number's digits, with any zeros around them."""
    whole, _, fraction = np.format_float_positional(abs(number)).partition(".")
    sign = "-" if number < 0 else "[+]?" if number else "[-+]?"
    return f"{sign}0*{whole}" + (f"[.,]{fraction}0*" if fraction else "([.,]0*)?")
