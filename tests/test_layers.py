"""Each layer imports only from those above it."""

import ast
from pathlib import Path

import pytest

import sgdcli

LAYERS = [
    {"errors", "progress", "wording"},
    {"system"},
    {"settings"},
    {"kernels", "read"},
    {"terms"},
    {"store"},
    {"metrics", "write"},
    {"model"},
    {"fit"},
    {"cluster"},
    {"export", "plot", "jobs"},
    {"report"},
    {"api"},
    {"cli", "sklearn"},
    {"__main__"},
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names}
PACKAGE = Path(sgdcli.__file__).parent
SOURCES = sorted(set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"})


def imports(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("source", SOURCES, ids=lambda source: str(source.relative_to(PACKAGE)))
def test_imports_follow_the_layers_and_only_the_command_line_prints(source):
    own, tree = source.relative_to(PACKAGE).parts[0].removesuffix(".py"), ast.parse(source.read_text())
    for package, *inner in imports(tree):
        if package == "sgdcli" and inner[0] not in (own, "__version__"):
            assert DEPTH[inner[0]] < DEPTH[own]
        assert package not in ("click", "tqdm") or own == "cli"
        assert package != "numba" or source.name in ("build.py", "lowering.py")
    assert not any(isinstance(node, ast.Name) and node.id == "print" for node in ast.walk(tree))
