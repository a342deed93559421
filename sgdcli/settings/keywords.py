"""Messages name flags as the command spells them. For a caller in Python, they become keywords."""

import functools
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Mapping
from typing import ParamSpec, TypeVar

from sgdcli.errors import SgdError, SgdWarning
from sgdcli.settings.exporting import Exporting
from sgdcli.settings.flag import Flag
from sgdcli.settings.output import Predicting
from sgdcli.settings.training import Settings

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# A user's own text, which is in quotes and stays as it is; or a flag, and the word after it.
PARTS = re.compile(
    r"""(?<!\w)(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")"""
    r"|(?<![\w/.-])--(?P<name>[a-z][a-z0-9-]*)(?:(?P<joint>[ =])(?P<word>-?[\w+]+(?:[.-][\w+]+)*))?"
)


def with_keywords(message: str, renamed: Mapping[str, str] | None = None) -> str:
    """`--l1-ratio` becomes `l1_ratio`, `--no-scale` `scale=False`, and `--loss huber` `loss='huber'`."""
    declared = Exporting.declared() | Predicting.declared() | Settings.declared()

    def keyword(part: re.Match[str]) -> str:
        if not part["name"]:
            return part[0]
        name, rest = part["name"].replace("-", "_"), (part["joint"] or "") + (part["word"] or "")
        if name.removeprefix("no_") in declared.keys() - {name}:
            name, rest = name.removeprefix("no_"), "=False" + rest
        elif name in declared and (value := _value(declared[name], part["word"], part["joint"] == "=")):
            rest = f"={value}"
        return (renamed or {}).get(name, name) + rest

    return PARTS.sub(keyword, message)


def _value(flag: Flag, word: str | None, joined: bool) -> str | None:
    """The word after a flag as Python spells it, if it is that flag's value and not the rest of the sentence."""
    if not word or not (joined or flag.metavar in (None, "NAME") or "|" in flag.metavar or word[-1].isdigit()):
        return None
    try:
        parsed = flag.parse(word)
    except ValueError:
        return None
    if isinstance(parsed, int | float):
        return word if word[-1].isdigit() else repr(word)
    return repr(word) if joined or not isinstance(parsed, tuple) or word == "auto" else None


def keyword_errors(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """For a function of the API."""

    @functools.wraps(function)
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        try:
            return function(*arguments, **keywords)
        except SgdError as error:
            error.args = (with_keywords(str(error).replace("no flag --", "no keyword --")),)
            raise

    return call


def warn(messages: Iterable[str], renamed: Mapping[str, str] | None = None) -> None:
    """Each is put down to the caller's own line."""
    for message in messages:
        level = 1
        while sys._getframe(level - 1).f_globals.get("__name__", "").startswith("sgdcli."):
            level += 1
        warnings.warn(with_keywords(message, renamed), SgdWarning, stacklevel=level)
