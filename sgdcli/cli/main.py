"""The `sgd` command, and the way each kind of ending becomes an exit code."""

import logging
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

import click

from sgdcli import __version__
from sgdcli.cli.terminal import say
from sgdcli.errors import SgdError
from sgdcli.read.process import take_over
from sgdcli.system.signals import Stopped, stop_on_signals

VERBS = ("train", "evaluate", "predict", "inspect", "plot", "report", "tune", "export")  # in the order of use


class Commands(Mapping[str, click.Command]):
    """A run imports only its own verb."""

    def __getitem__(self, name: str) -> click.Command:
        if name not in VERBS:
            raise KeyError(name)
        return import_module(f"sgdcli.cli.{name}").command

    def __iter__(self) -> Iterator[str]:
        return iter(VERBS)

    def __len__(self) -> int:
        return len(VERBS)


class Verbs(click.Group):
    def list_commands(self, context: click.Context) -> list[str]:
        return list(VERBS)


SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 110}


@click.group(cls=Verbs, commands=Commands(), context_settings=SETTINGS)
@click.version_option(__version__, prog_name="sgd")
def sgd() -> None:
    """Train linear models on CSV and Parquet files of any size.

    \b
      sgd train data.parquet --target churned
      sgd evaluate test.parquet
      sgd predict new.csv --keep id --proba > out.csv
    """


def _run() -> int:
    try:
        sgd.main(prog_name="sgd", standalone_mode=False)
        sys.stdout.flush()
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except SgdError as error:
        say(str(error), "error")
        return error.exit_code
    except MemoryError:
        say("out of memory. Lower --memory, --max-categories or --threads.", "error")
        return 1
    except OSError as error:
        say(f"{error.filename or 'output'}: {error.strerror or error}", "error")
        return 1
    return 0


def main() -> NoReturn:
    take_over()
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads would spin on our cores
    logging.getLogger("sgdcli").setLevel(logging.INFO)
    stop_on_signals()
    try:
        code = _run()
    except Stopped as stopped:
        code = 128 + stopped.signal
    with suppress(OSError, ValueError, AttributeError):
        sys.stderr.flush()
    os._exit(code)  # every file is closed; freeing memory and waiting for idle threads would only take time
