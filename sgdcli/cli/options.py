"""Click commands, made from the flags that the settings classes declare."""

import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from sgdcli.cli.terminal import reporting
from sgdcli.errors import UsageError
from sgdcli.settings.cluster import Clustering
from sgdcli.settings.flag import Flag, Flags, flag_name, names
from sgdcli.settings.reading import Reading
from sgdcli.wording import quoted

# The flag that opens each section of the help.
SECTIONS = {
    "target": "Columns",
    "loss": "Objective",
    "solver": "Optimiser",
    "epochs": "Stopping",
    "new_classes": "Files, and going on from a model",
    "format": "Input",
    "threads": "Resources",
    "cluster": "Cluster",
}
# These lead the first section instead, and those close it.
COMMON = ("target", "ignore", "loss", "curves", "cross", "update", "keep", "proba", "explain", "interval", "by")
LAST = ("quiet", "config", "help")

inputs_argument = click.argument("inputs", nargs=-1, metavar="[INPUT]...", type=click.Path(readable=False))
model_option = click.option(
    "-m", "--model", default="model.sgd", metavar="FILE", type=click.Path(readable=False), help="Default: model.sgd."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")


def output_option(help: str, default: str | None = None) -> Any:
    return click.option("-o", "--output", default=default, metavar="FILE", type=click.Path(readable=False), help=help)


class Verb(click.Command):
    """Its function gets the terminal, the declared flags that were set, and its own click parameters by name."""

    def __init__(self, name: str, function: Callable[..., None], classes: Sequence[type[Flags]]) -> None:
        declared = {key: flag for each in classes for key, flag in each.declared().items()}
        last = [*Reading.declared(), *Clustering.declared()]  # inherited fields would come first
        self.flags = dict(sorted(declared.items(), key=lambda item: last.index(item[0]) if item[0] in last else -1))
        parameters = [
            *reversed(getattr(function, "__click_params__", [])),
            click.Option(["-q", "--quiet"], is_flag=True, help="Print no message but warnings and errors."),
            click.Option(["--config"], metavar="FILE.toml", help="Take flags from a file. The command line wins."),
            *(_option(key, flag) for key, flag in self.flags.items()),
        ]
        super().__init__(name, callback=function, params=parameters, help=function.__doc__)
        self.short_help = str(function.__doc__).partition("\n")[0]

    def invoke(self, context: click.Context) -> None:
        values = dict(context.params)
        typed = {name for name in values if context.get_parameter_source(name) is not ParameterSource.DEFAULT}
        for name in typed & set(self.flags):
            if self.flags[name].default == ():
                values[name] = [part for each in values[name] for part in names(each)]
        if config := values.pop("config"):
            from_file = {name: value for name, value in self._configured(config, context).items() if name not in typed}
            values, typed = values | from_file, typed | set(from_file)
        own = {name: value for name, value in values.items() if name not in self.flags}
        if "inputs" in own and not own["inputs"] and self.name not in ("plot", "report"):  # these may need none
            own["inputs"] = piped_input()
        with reporting(own.pop("quiet")) as terminal:
            assert self.callback
            self.callback(terminal, {name: values[name] for name in self.flags if name in typed}, **own)

    def _configured(self, path: str, context: click.Context) -> dict[str, Any]:
        """Keys at the top of the file are for every command that has them; those under [train] are for train."""
        import tomllib

        try:
            table = tomllib.loads(Path(path).read_text("utf-8-sig"))
        except (OSError, ValueError) as error:
            raise UsageError(f"--config {path}: {getattr(error, 'strerror', None) or error}") from None
        verbs = getattr(context.find_root().command, "commands", {self.name: self})
        top = {key: value for key, value in table.items() if not (key in verbs and isinstance(value, dict))}
        own = table.get(str(self.name), {}) if self.name not in top else {}
        values = {}
        for key, value in (top | own).items():
            spelled = "--" + key.replace("_", "-").lstrip("-")
            if option := next((each for each in self.params if spelled in (*each.opts, *each.secondary_opts)), None):
                if spelled in option.secondary_opts and isinstance(value, bool):
                    value = not value
                name = str(option.name)
                values[name] = value if name in self.flags else option.type_cast_value(context, value)
            elif key in own or not any(
                spelled in (*p.opts, *p.secondary_opts) for v in verbs.values() for p in v.params
            ):
                raise UsageError(f"--config {path}: there is no flag {quoted(key)}")
        values.pop("config", None)
        return values

    def format_options(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        options = {str(each.name): each for each in self.params if isinstance(each, click.Option)}
        options["help"] = self.get_help_option(context)  # type: ignore[assignment]
        keys = [key for key in COMMON if key in options]
        sections = {"Options": keys}
        for key in options:
            if key in SECTIONS:
                keys = sections.setdefault(SECTIONS[key], [])
            if key not in COMMON + LAST:
                keys.append(key)
        sections["Options"] += LAST
        for title, keys in sections.items():
            with formatter.section(title):
                formatter.write_dl([*filter(None, (options[key].get_help_record(context) for key in keys))], col_max=28)


def verb(name: str, *classes: type[Flags]) -> Callable[[Callable[..., None]], Verb]:
    return lambda function: Verb(name, function, classes)


def _option(name: str, flag: Flag) -> click.Option:
    if flag.metavar is None:
        both = "" if flag.default is False else f"/--no-{flag_name(name)[2:]}"
        return click.Option([flag_name(name) + both, name], is_flag=True, default=None, help=flag.help)
    default = "" if flag.default in (None, ()) else f" Default: {flag.default}."
    return click.Option([flag_name(name)], metavar=flag.metavar, help=flag.help + default, multiple=flag.default == ())


def piped_input() -> tuple[str]:
    if sys.stdin is None or sys.stdin.isatty():
        raise UsageError("no input. Name a file, or pipe rows in.")
    return ("-",)


def only(kind: type[Flags], flags: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in flags.items() if name in kind.declared()}
