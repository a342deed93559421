"""The flags of `export`."""

from dataclasses import dataclass

from sgdcli.errors import UsageError
from sgdcli.settings.flag import choice, flag, flag_name
from sgdcli.settings.output import Answering

# Each format, and the flags that mean nothing to it.
FORMATS = {"sql": (), "onnx": ("dialect", "table", "keep"), "json": ("dialect", "table", "keep", "proba", "scores")}


@dataclass(frozen=True)
class Exporting(Answering):
    to: str | None = choice(None, tuple(FORMATS), "What to write. Default: by the extension of -o, else sql.")
    dialect: str = choice("sqlite", ("sqlite", "duckdb", "postgres"), "The database that will run the SQL.")
    table: str = flag("data", "The table or view that holds the rows, as NAME or SCHEMA.NAME.", str, "NAME")

    def __post_init__(self) -> None:
        super().__post_init__()
        if "*" in self.keep:
            raise UsageError("--keep '*' is for predict. An export does not see the table, so name its columns.")
        for name in FORMATS[self.to or "sql"]:
            if getattr(self, name) != self.declared()[name].default:
                raise UsageError(f"{flag_name(name)} does not apply to --to {self.to}")
