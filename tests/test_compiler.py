"""The step from the kernels' source to machine code."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import sgdcli
from sgdcli.kernels.arrays import Codes, Ints
from sgdcli.kernels.compiler import cache, native


def python(script, folder, **variables):
    options = {"cwd": folder, "env": os.environ | variables, "capture_output": True, "text": True}
    done = subprocess.run([sys.executable, "-c", script], timeout=300, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_kernel_that_was_not_compiled_is_an_error_even_with_the_name_of_one_that_was():
    @native.kernel
    def add_counts(features: Codes, counts: Ints) -> float:
        return 0.0

    with pytest.raises(sgdcli.SgdError, match=r"test_compiler\.add_counts was not compiled"):
        add_counts(np.zeros(1, np.uint32), np.zeros(1, np.int64))


@pytest.mark.parametrize(
    ("owner", "name", "value"),
    [
        (native, "TRIPLE", "another-system"),
        (native, "CPU", "another-processor"),
        (native, "FEATURES", "+another"),
        (native.llvmlite, "__version__", "0.1"),
        (native, "CHECK_BOUNDS", not native.CHECK_BOUNDS),
    ],
)
def test_code_for_another_target_is_kept_in_another_file(monkeypatch, owner, name, value):
    before = cache.files(native.cache_key())
    monkeypatch.setattr(owner, name, value)
    assert not set(cache.files(native.cache_key())) & set(before)


def test_code_from_another_numba_is_kept_in_another_file(monkeypatch, tmp_path):
    (tmp_path / "numba").mkdir()
    (tmp_path / "numba/__init__.py").write_text("raise ImportError")
    monkeypatch.delitem(sys.modules, "numba", raising=False)
    monkeypatch.syspath_prepend(tmp_path)
    names = set()
    for version in ("0.1", "0.2"):
        (tmp_path / "numba/_version.py").write_text(f"version = {version!r}")
        names.add(cache.files("")[0])
    assert len(names) == 2


@pytest.mark.slow
def test_a_new_module_is_compiled_whatever_numba_settings_are_in_the_working_folder(tmp_path):
    package = shutil.copytree(Path(sgdcli.__file__).parent, tmp_path / "sgdcli")
    for module in (package / "kernels").glob("[!_]*.py"):  # they would only take time
        module.unlink()
    (package / "kernels/new.py").write_text(
        "from sgdcli.kernels.compiler.native import kernel\n@kernel\ndef half(x: float) -> float:\n    return x / 2\n"
    )
    (tmp_path / ".numba_config.yaml").write_text("disable_jit: 1\n")
    script = "from sgdcli.kernels.new import half; print(half(3.0))"
    assert python(script, tmp_path, SGD_CACHE_DIR=str(tmp_path), NUMBA_DISABLE_JIT="1") == "1.5\n"


OVERRUNS = """
import numpy as np
from sgdcli.kernels.columns import TILE, pack_codes
from sgdcli.kernels.decode import add_counts

# The arrays are views of longer ones, so an overrun that is missed does no harm.
counts, records, codes = np.zeros(9, np.int64)[:3], np.zeros((9, 4), np.float32)[:4], np.zeros(4, np.uint32)
addresses, scratch = np.full(4, codes.ctypes.data), np.zeros((4, TILE), np.float32)
for kernel, *arguments in [
    (add_counts, np.array([2], np.uint32), counts),
    (add_counts, np.array([3], np.uint32), counts),
    (pack_codes, addresses, records, 0, scratch),
    (pack_codes, addresses, records, 1, scratch),  # by a vector move, within a helper
]:
    try:
        kernel(*arguments)
        print("fine")
    except IndexError:
        print("caught")
"""


@pytest.mark.slow
def test_bounds_checks_catch_an_overrun_by_one(tmp_path):
    assert python(OVERRUNS, tmp_path, SGD_CHECK_BOUNDS="1").split() == ["fine", "caught", "fine", "caught"]


MANY_GAPS = """
import numpy as np, sgdcli
random = np.random.default_rng(0)
x = np.where(random.random((60, 2000)) < 0.2, np.nan, random.normal(size=(60, 2000)))
sgdcli.train({f"x{j}": column for j, column in enumerate(x)} | {"y": random.normal(size=2000)}, memory="8KB")
"""


@pytest.mark.slow
def test_the_store_has_slack_for_any_number_of_gap_indicators(tmp_path):
    python(MANY_GAPS, tmp_path, SGD_CHECK_BOUNDS="1")
