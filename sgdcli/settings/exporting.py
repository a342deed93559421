"""The flags of `export`."""

from dataclasses import dataclass

from sgdcli.settings.flag import choice, flag
from sgdcli.settings.output import Answering


@dataclass(frozen=True)
class Exporting(Answering):
    to: str = choice("sql", ("sql",), "What to write.")
    dialect: str = choice("sqlite", ("sqlite", "duckdb", "postgres"), "The database that will run it.")
    table: str = flag("data", "The table or view that holds the rows, as NAME or SCHEMA.NAME.", str, "NAME")
