"""The design's parts as a model file holds them: plain fields in the description, arrays as tensors."""

from dataclasses import fields
from typing import Any

import numpy as np

from sgdcli.model.file import Tensors
from sgdcli.system.threads import shared_out
from sgdcli.terms.design import Design
from sgdcli.terms.named import Category, DatePart, FreeText, Pair, Slopes
from sgdcli.terms.numbers import Number, Product, Trend
from sgdcli.terms.sparse import Bins, Indexed
from sgdcli.terms.views import Texts
from sgdcli.terms.vocabulary import Vocabulary

KINDS: dict[str, type] = {
    "number": Number,
    "trend": Trend,
    "product": Product,
    "category": Category,
    "date_part": DatePart,
    "pair": Pair,
    "slopes": Slopes,
    "text": FreeText,
    "bins": Bins,
    "indexed": Indexed,
}
KIND_NAMES = {kind: name for name, kind in KINDS.items()}
MANY_FEATURES = 100_000  # whose vocabularies are worth building side by side


def described(design: Design, tensors: Tensors) -> dict[str, Any]:
    """Adds to `tensors`."""

    def describe(part: Any, key: str) -> dict[str, Any]:
        description = {"kind": KIND_NAMES[type(part)]}
        for name in (each.name for each in fields(part) if each.metadata.get("saved", True)):
            value = getattr(part, name)
            if isinstance(value, Vocabulary):
                text, starts, ends = value.values()
                tensors.update({f"{key}.text": text, f"{key}.lengths": (ends - starts).astype(np.uint32)})
            elif isinstance(value, np.ndarray):
                tensors[f"{key}.{name}"] = value
            else:
                description[name] = value
        return description

    tensors.update({f"counts.{place}": counts for place, counts in enumerate(design.counts)})
    return {
        "numbers": [describe(number, "") for number in design.numbers],
        "groups": [describe(group, f"group.{place}") for place, group in enumerate(design.groups)],
        "left_out": design.left_out,
        "numbered": design.numbered,
        "counted_rows": design.counted_rows,
    }


def restored(description: dict[str, Any], tensors: Tensors, threads: int) -> Design:
    def restore(values: dict[str, Any], key: str) -> Any:
        kind = KINDS[values.pop("kind")]
        if issubclass(kind, Category):
            values["vocabulary"] = Vocabulary(Texts.joined(tensors[f"{key}.text"], tensors[f"{key}.lengths"]))
        elif kind is Indexed:
            values["scales"] = tensors[f"{key}.scales"]
        return kind(**values)

    groups = [(group, f"group.{place}") for place, group in enumerate(description["groups"])]
    threads = threads if tensors["weights"].shape[1] > MANY_FEATURES else 1
    counted_rows = description.get("counted_rows", 0)
    return Design(
        [restore(number, "") for number in description["numbers"]],
        list(shared_out(lambda group: restore(*group), groups, threads, len(groups))),
        description["left_out"],
        description["numbered"],
        [tensors[f"counts.{place}"] for place in range(len(description["groups"])) if counted_rows],
        counted_rows,
    )
