"""Text without its letter case and width, by which a value is known in another spelling."""

from functools import cache

import numpy as np
import pyarrow as pa

from sgdcli.kernels.arrays import Bytes
from sgdcli.read import arrays

NARROW = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)} | {0x3000: ord(" ")}
LAST_CASED = 0x1FFFF  # no later character has a case


def folded(text: pa.Array) -> pa.Array:
    """Each character becomes exactly one, whatever its neighbours, so that a database can do the same."""
    if arrays.text_bytes(text).min(initial=0) >= 0:
        return arrays.call("ascii_lower", text)
    if (wide := arrays.matches(text, r"[\x{3000}\x{FF01}-\x{FF5E}]")).true_count:
        narrow = [value.translate(NARROW) for value in arrays.call("filter", text, wide).to_pylist()]
        text = arrays.call("replace_with_mask", text, wide, arrays.strings(narrow))
    # By way of upper case, because Greek has two small sigmas and Turkish two small i's.
    return arrays.call("utf8_lower", arrays.call("utf8_upper", text))


def folded_strings(values: list[str]) -> list[str]:
    return folded(arrays.strings(values)).to_pylist()


def may_change(text: Bytes) -> bool:
    """Whether this UTF-8 has a capital, or anything but ASCII."""
    return bool(text.max(initial=0) > 127 or (text - np.uint8(ord("A"))).min(initial=26) < 26)


@cache
def changes() -> dict[str, str]:
    """Each character beyond ASCII that folding changes, and what it becomes."""
    characters = [chr(point) for point in range(128, LAST_CASED) if not 0xD800 <= point <= 0xDFFF]
    return {old: new for old, new in zip(characters, folded_strings(characters), strict=True) if old != new}
