"""Terms as a model file holds them: plain fields in the description, arrays as tensors."""

from collections.abc import Sequence
from dataclasses import fields
from importlib import import_module
from typing import Any

import numpy as np

import sgdcli.terms.roles
from sgdcli.model.file import Tensors
from sgdcli.system.threads import shared_out
from sgdcli.terms.base import KINDS, Term
from sgdcli.terms.views import Texts
from sgdcli.terms.vocabulary import Vocabulary

MANY_FEATURES = 100_000  # whose vocabularies are worth building side by side


def term_class(kind: str) -> type[Term] | None:
    if kind not in KINDS:  # no role makes it, so its module may not have been imported
        import pkgutil

        for module in pkgutil.iter_modules(sgdcli.terms.__path__, "sgdcli.terms."):
            import_module(module.name)
    return KINDS.get(kind)


def described(terms: Sequence[Term], tensors: Tensors) -> list[dict[str, Any]]:
    """Adds to `tensors`."""

    def describe(place: int, term: Term) -> dict[str, Any]:
        description = {"kind": term.kind}
        for name in (each.name for each in fields(term) if each.metadata.get("saved", True)):
            value, key = getattr(term, name), f"terms.{place}.{name}"
            if isinstance(value, Vocabulary):
                text, starts, ends = value.values()
                tensors.update({f"{key}.text": text, f"{key}.lengths": (ends - starts).astype(np.uint32)})
            elif isinstance(value, np.ndarray):
                tensors[key] = value
            else:
                description[name] = value
        return description

    return [describe(place, term) for place, term in enumerate(terms)]


def restored(descriptions: Sequence[dict[str, Any]], tensors: Tensors, threads: int) -> list[Term]:
    def restore(place: int) -> Term:
        values = dict(descriptions[place])
        kind = term_class(values.pop("kind"))
        assert kind  # `refuse_newer` has seen to it
        for name in (each.name for each in fields(kind) if each.name not in values):
            if (key := f"terms.{place}.{name}") in tensors:
                values[name] = tensors[key]
            elif f"{key}.text" in tensors:
                values[name] = Vocabulary(Texts.joined(tensors[f"{key}.text"], tensors[f"{key}.lengths"]))
                values[name].table()
        return kind(**values)

    threads = threads if tensors["weights"].shape[1] > MANY_FEATURES else 1
    return list(shared_out(restore, range(len(descriptions)), threads, len(descriptions)))
