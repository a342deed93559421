"""A model that a later release wrote may hold what this one would misread."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any

from sgdcli.errors import DataError, UsageError
from sgdcli.model.file import Tensors
from sgdcli.model.saved_terms import term_class
from sgdcli.wording import quoted

FRAME = ("format_version", "sha256", "written_by", "terms")


def refuse_newer(
    path: str | os.PathLike[str], description: dict[str, Any], tensors: Tensors, parts: Mapping[str, type | None]
) -> None:
    """`parts` has each other key of the description, with the dataclass that it holds one or a list of, if any."""

    def refusal(what: str) -> DataError:
        writer = quoted(description["written_by"])
        return DataError(f"the model {path} has {what}, which this sgd lacks. Upgrade it: the model is from {writer}.")

    def check(what: str, names: Iterable[str], known: Iterable[str]) -> None:
        if unknown := set(names).difference(known):
            raise refusal(f"the {what} {quoted(min(unknown))}")

    check("part", description, [*FRAME, *parts])
    for key, part in parts.items():
        if part and (value := description.get(key)):
            names = set().union(*value) if isinstance(value, list) else value
            check("setting" if key == "settings" else f"{key} field", names, _names(part))
    if settings := parts["settings"]:
        try:
            settings(**description["settings"])
        except UsageError as error:
            raise refusal(f"a choice ({error})") from None

    used: dict[str, set[str]] = {}  # the fields of each kind of term
    for term in description["terms"]:
        used.setdefault(term["kind"], set()).update(term)
    for _, place, name, *_ in (key.split(".") for key in tensors if key.startswith("terms.")):
        used[description["terms"][int(place)]["kind"]].add(name)
    for kind, names in used.items():
        if not (known := term_class(kind)):
            raise refusal(f"a term of the kind {quoted(kind)}")
        check(f"{kind} field", names, ["kind", *_names(known)])


def _names(kind: type) -> list[str]:
    return [each.name for each in fields(kind)]
