"""The container: one safetensors file, with a JSON description, a format version and a checksum."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from sgdcli.errors import DataError

FORMAT_VERSION = 2
# The description is a JSON string within the header, and starts with these. So they are found even in a damaged file.
OPENING = b'{"__metadata__":{"sgd":"{\\"format_version\\": '
BLANK = "0" * 64

Tensors = dict[str, np.ndarray]


def _checksum(content: bytes, at: int) -> bytes:
    """Of the whole file, with zeros in the checksum's own place."""
    digest = hashlib.sha256(content[:at] + BLANK.encode())
    digest.update(memoryview(content)[at + len(BLANK) :])
    return digest.hexdigest().encode()


def _checksum_place(content: bytes) -> int:
    label = b'\\"sha256\\": \\"'
    return content.index(label, 0, 200) + len(label)


def serialised(description: dict[str, Any], tensors: Tensors) -> list[bytes | memoryview]:
    """The file's content, in parts."""
    metadata = {"sgd": json.dumps({"format_version": FORMAT_VERSION, "sha256": BLANK} | description)}
    content = safetensors.numpy.save({name: np.ascontiguousarray(each) for name, each in tensors.items()}, metadata)
    at = _checksum_place(content)
    return [content[:at], _checksum(content, at), memoryview(content)[at + len(BLANK) :]]


def read(path: str | os.PathLike[str]) -> tuple[dict[str, Any], Tensors]:
    try:
        with Path(path).open("rb", buffering=0) as file:
            opening = file.read(8 + len(OPENING))
            if opening[8:] != OPENING:
                raise DataError(f"{path} is not an sgd model, or is damaged")
            if file.seekable():  # which spares a copy of the whole model
                file.seek(0)
                content = file.readall()
            else:
                content = opening + file.readall()
    except FileNotFoundError:
        raise DataError(f"there is no model at {path}. Train one, or name it with -m.") from None
    except OSError as error:
        raise DataError(f"cannot read the model {path}: {error.strerror}") from None
    version = content[len(opening) : len(opening) + 8].partition(b",")[0]
    if version.isdigit() and int(version) > FORMAT_VERSION:
        raise DataError(
            f"{path} has model format version {int(version)}, and this sgd knows up to {FORMAT_VERSION}. Upgrade it."
        )
    try:
        at = _checksum_place(content)
    except ValueError:
        at = 0
    if content[at : at + len(BLANK)] != _checksum(content, at):
        raise DataError(f"the model {path} is damaged: its checksum does not match. Restore it, or train it again.")
    header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    return json.loads(header["__metadata__"]["sgd"]), safetensors.numpy.load(content)
