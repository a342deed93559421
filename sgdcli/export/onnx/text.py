"""What ONNX has no operator for: trimming strings, and replacing their parts."""

from collections.abc import Mapping

from onnx import TensorProto

from sgdcli.export.onnx.graph import Graph
from sgdcli.export.spellings import ALL_SPACES

EDGE = "\ufdd0"  # Unicode keeps it out of all text, so it can mark a string's ends
TRIMS = {old: EDGE for space in ALL_SPACES for old in (EDGE + space, space + EDGE)}


def trimmed(graph: Graph, text: str, rules: Mapping[str, str]) -> str:
    """Without white space at the ends, and rewritten by the rules. One of the strings must not be blank."""
    text = _part(graph, text, 0, maxsplit=0)  # drops plain spaces, which are common, without a loop
    text = rewritten(graph, joined(graph, graph.text(EDGE), text, graph.text(EDGE)), TRIMS | dict(rules))
    return _part(graph, text, 1, delimiter=EDGE)


def without_suffix(graph: Graph, text: str, suffix: str) -> str:
    text = _part(graph, joined(graph, text, graph.text(EDGE)), 0, delimiter=suffix + EDGE)
    return _part(graph, text, 0, delimiter=EDGE)


def rewritten(graph: Graph, text: str, rules: Mapping[str, str]) -> str:
    """Each round of a loop applies each rule once to each string, until none applies. Most text needs no round."""

    def unfinished(text: str) -> str:
        found = graph.apply("RegexFullMatch", text, pattern=f"(?s).*({'|'.join(map(_escaped, rules))}).*")
        return graph.apply("ReduceMax", found, keepdims=0)

    def one_round(text: str) -> str:
        for old, new in rules.items():
            # A last row that has `old` makes sure that the split gives two columns.
            padded = graph.apply("Concat", text, graph.text([f"x{old}x"]), axis=0)
            halves = graph.apply("StringSplit", padded, outputs=2, delimiter=old, maxsplit=1)
            before, after = (graph.apply("Gather", halves, graph.integers(at), axis=1) for at in (0, 1))
            changed = graph.apply("Less", graph.integers(1), f"{halves}.1")
            text = graph.apply("Where", changed, joined(graph, before, graph.text(new), after), padded)
            text = without_last(graph, text)
        return text

    return graph.repeat(one_round, unfinished, text, TensorProto.STRING) if rules else text


def joined(graph: Graph, first: str, *others: str) -> str:
    for other in others:
        first = graph.apply("StringConcat", first, other)
    return first


def without_last(graph: Graph, value: str) -> str:
    return graph.apply("Slice", value, graph.integers([0]), graph.integers([-1]))


def _part(graph: Graph, text: str, place: int, **how: str | int) -> str:
    return graph.apply("Gather", graph.apply("StringSplit", text, outputs=2, **how), graph.integers(place), axis=1)


def _escaped(text: str) -> str:
    return "".join(f"\\x{{{ord(each):x}}}" for each in text)
