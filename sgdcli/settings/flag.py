"""A flag is declared once, as a dataclass field. Help, checks and the saved settings follow from it."""

import functools
import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from sgdcli.errors import UsageError
from sgdcli.wording import quoted

Parser = Callable[[Any], Any]  # takes typed text or a Python value; raises ValueError with what it wants


@dataclass(frozen=True)
class Flag:
    default: Any
    help: str
    parse: Parser
    metavar: str | None  # None for a switch


def flag(default: Any, help: str, parse: Parser = str, metavar: str | None = None) -> Any:
    return field(default=default, metadata={"flag": Flag(default, help, parse, metavar)})


def switch(default: bool | None, help: str) -> Any:
    return flag(default, help, _boolean)


def choice(default: str | None, options: tuple[str, ...], help: str) -> Any:
    def parse(value: Any) -> str:
        if value not in options:
            raise ValueError("one of " + ", ".join(options))
        return value

    return flag(default, help, parse, "|".join(options) if len(options) <= 5 else "NAME")


def flag_name(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass(frozen=True)
class Flags:
    """Base of the settings classes: parses and checks every field on construction."""

    @classmethod
    @functools.cache
    def declared(cls) -> dict[str, Flag]:
        return {each.name: each.metadata["flag"] for each in fields(cls) if each.metadata}

    @classmethod
    def of(cls, flags: Mapping[str, Any]) -> Self:
        """None stands for a flag that was not set."""
        if unknown := sorted(set(flags) - set(cls.declared())):
            raise UsageError(f"there is no flag {flag_name(unknown[0])}")
        return cls(**{name: value for name, value in flags.items() if value is not None})

    def __post_init__(self) -> None:
        for name, declared in self.declared().items():
            value = getattr(self, name)
            if value is None and declared.default is None:
                continue
            try:
                object.__setattr__(self, name, declared.parse(value))
            except ValueError as wanted:
                raise UsageError(f"{flag_name(name)} takes {wanted}, not {quoted(value)}") from None


def _boolean(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError("true or false")
    return value


def number(wanted: str, allowed: Callable[[float], bool], kind: type = float, literals: tuple[str, ...] = ()) -> Parser:
    def parse(value: Any) -> Any:
        if value in literals:
            return value
        try:
            parsed = float(value)
        except (TypeError, ValueError):
            parsed = math.nan
        if not (math.isfinite(parsed) and allowed(parsed) and kind(parsed) == parsed):
            raise ValueError(wanted)
        return kind(parsed)

    return parse


positive = number("a number above 0", lambda value: value > 0)
not_negative = number("a number, 0 or more", lambda value: value >= 0)
fraction = number("a number between 0 and 1", lambda value: 0 < value < 1)
count = number("a whole number, 1 or more", lambda value: 1 <= value < 2**53, int)
whole = number("a whole number, 0 or more", lambda value: 0 <= value < 2**53, int)


def names(value: Any) -> tuple[str, ...]:
    """`A,B`, or a list of names, which are then taken as they are, with any commas and spaces."""
    is_list = isinstance(value, Iterable) and not isinstance(value, str)
    parts = map(str, value) if is_list else map(str.strip, str(value).split(","))
    return tuple(dict.fromkeys(filter(None, parts)))


def byte_size(value: Any) -> int:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) *([kmgt]?)i?b?", str(value).strip().lower())
    size = float(match[1]) * 1024 ** " kmgt".index(match[2] or " ") if match else 0
    if size < 1024:
        raise ValueError("a size such as 500MB or 2GB")
    return int(size)
