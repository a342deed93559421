"""A file of an earlier format, rewritten as today's."""

from typing import Any

from sgdcli.model.file import Tensors


def migrated(description: dict[str, Any], tensors: Tensors) -> tuple[dict[str, Any], Tensors]:
    for step in STEPS[description["format_version"] - 1 :]:
        step(description, tensors)
    return description, tensors


def _from_version_1(description: dict[str, Any], tensors: Tensors) -> None:
    """Its numbers and groups become one list of terms, each of which holds all that is known of it."""
    encoder = description.pop("encoder")
    description["terms"], description["left_out"] = encoder["numbers"] + encoder["groups"], encoder["left_out"]
    description["settings"]["conventions"] = {"format_1": True}
    moved = {"state.lanes": "state.outputs"}
    for place, term in enumerate(encoder["groups"]):
        old, new = f"group.{place}", f"terms.{len(encoder['numbers']) + place}"
        moved |= {f"{old}.{part}": f"{new}.vocabulary.{part}" for part in ("text", "lengths")}
        moved |= {f"{old}.scales": f"{new}.scales", f"counts.{place}": f"{new}.counts"}
        term["counted_rows"] = encoder.get("counted_rows", 0)
        if term["kind"] == "pair":
            term["pair"] = term.pop("columns")
        if term["kind"] in ("category", "pair", "slopes"):
            columns = term.get("pair", [term.get("category", term["name"])])
            term["numbered"] = [name for name in columns if name in encoder["numbered"]]
    tensors.update({new: tensors.pop(old) for old, new in moved.items() if old in tensors})


STEPS = [_from_version_1]
