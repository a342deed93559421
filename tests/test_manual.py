"""Runs the manual: each page's shell and Python examples, in order, in a folder that has only the sample data."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest
from conftest import SGD

from sgdcli.cli.main import sgd as cli

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "sample_data/README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"^```(sh|python)\n(.*?)^```", re.DOTALL | re.MULTILINE)
# These need the checkout, other machines or a user's shell, or never end. Only their flags are checked.
NOT_RUN = re.compile(r"^(make|pip|git|dask|tail|eval) |\.venv|s3://|tcp://", re.MULTILINE)


def examples(page):
    return [(language, code) for language, code in EXAMPLE.findall(page.read_text()) if not NOT_RUN.search(code)]


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=name_of)
def test_the_examples_run(page, tmp_path):
    shutil.copytree(ROOT / "sample_data", tmp_path / "sample_data")
    shell = f'sgd() {{ {shlex.join(SGD)} "$@"; }}\n'
    if not shutil.which("sqlite3"):
        shell += "sqlite3() { :; }\n"  # tests/test_export_sql.py runs the queries
    python = ""
    for language, code in examples(page):
        python += code * (language == "python")  # a later example may use the names of an earlier one
        command = (
            [sys.executable, "-c", python] if language == "python" else ["bash", "-euo", "pipefail", "-c", shell + code]
        )
        done = subprocess.run(
            command, cwd=tmp_path, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120
        )
        assert done.returncode == 0, f"{code}\n{done.stderr}"


@pytest.mark.parametrize("page", [page for page in PAGES if page.name != "changelog.md"], ids=name_of)
def test_every_command_that_is_shown_has_the_flags_that_it_is_given(page):
    for verb, rest in re.findall(r"\bsgd ([a-z]+) ([^`|#\n]*)", page.read_text()):
        if command := cli.get_command(click.Context(cli), verb):
            known = {name for option in command.params for name in option.opts + option.secondary_opts}
            assert set(re.findall(r"(?<= )--[a-z][a-z0-9-]*", " " + rest)) <= known | {"--help"}, f"sgd {verb} {rest}"
