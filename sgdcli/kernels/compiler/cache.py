"""The kernels' machine code: from a cache file, or else from child processes that run `build.py`."""

import fcntl
import hashlib
import importlib.util
import logging
import os
import subprocess
import sys
import tempfile
import zipfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import platformdirs

from sgdcli.errors import SgdError
from sgdcli.system import machine

HERE = Path(__file__).parent
PARTS = 2  # compiled side by side; more would not help, as the learners share helpers and are half the work


def files(key: str) -> list[Path]:
    """Where the code for this key, these sources and this Numba may be kept, best place first."""
    numba: Any = importlib.util.find_spec("numba")  # to import it, or `importlib.metadata`, would be slow
    digest = hashlib.sha256(key.encode())
    for source in [Path(numba.origin).with_name("_version.py"), *sorted(HERE.parent.rglob("*.py"))]:
        digest.update(source.read_bytes())
    name = f"kernels-{digest.hexdigest()[:16]}.zip"
    folder = os.environ.get("SGD_CACHE_DIR") or platformdirs.user_cache_dir("sgdcli")
    return [Path(folder, name), Path(machine.scratch_folder(), f"sgdcli-{os.getuid()}-{name}")]


def machine_code(key: str) -> list[bytes]:
    paths = files(key)
    if code := _cached(paths):
        return code
    logging.getLogger("sgdcli").info("Compiling for this machine. This takes ten seconds or so, and happens only once.")
    with ExitStack() as turn:
        with suppress(OSError):  # of several first runs, one compiles and the others wait
            paths[0].parent.mkdir(parents=True, exist_ok=True)
            turn.callback(os.close, folder := os.open(paths[0].parent, os.O_RDONLY))
            fcntl.flock(folder, fcntl.LOCK_EX)
        if code := _cached(paths):
            return code
        code = _compiled()
        for path in paths:
            # Not `atomic.replacing`, which follows links: others can write to the second place's folder.
            with suppress(OSError):
                descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=path.name)
                turn.callback(Path(draft).unlink, missing_ok=True)
                with os.fdopen(descriptor, "wb") as file, zipfile.ZipFile(file, "w") as archive:
                    os.fchmod(descriptor, 0o644)
                    for part in range(PARTS):
                        archive.writestr(f"{part}.o", code[part])
                Path(draft).replace(path)
                break
    return code


def _cached(paths: list[Path]) -> list[bytes]:
    for path in paths:
        # Whatever is wrong with a cache file, the cure is to compile again. Zip's checksums find damage.
        with suppress(Exception), path.open("rb") as file:
            if os.fstat(file.fileno()).st_uid in (0, os.getuid()):  # never run another user's code
                with zipfile.ZipFile(file) as archive:
                    return [archive.read(f"{part}.o") for part in range(PARTS)]
    return []


def _compiled() -> list[bytes]:
    # The user's settings for Numba must not reach it: neither variables, nor a file in the working folder.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
    command = [sys.executable, "-P", "-m", "sgdcli.kernels.compiler.build"]
    pipes: Any = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    children = [subprocess.Popen([*command, str(part)], cwd=HERE, env=environment, **pipes) for part in range(PARTS)]
    try:
        outputs = [child.communicate() for child in children]
    finally:
        for child in children:
            child.kill()
    for child, (_, complaint) in zip(children, outputs, strict=True):
        if child.returncode:
            raise SgdError(f"could not compile the kernels:\n{complaint.decode(errors='replace')}")
    return [code for code, _ in outputs]
