"""Real processes that are killed, starved or left with nothing. SGD_KILLS sets how many kills are tried."""

import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
from conftest import SGD, mixed, wait_until

import sgdcli
from sgdcli.kernels.compiler import cache, native

FOREVER = ["--epochs", 10**9]


def files_in(sgd):
    return {path.name: path.read_bytes() for path in sgd.folder.iterdir() if path.is_file()}


def logged_epochs(sgd):
    partial = sgd.folder / "model.log.csv.partial"
    try:
        return partial.read_text().count("\n") - 1
    except FileNotFoundError:
        return 0


def test_a_kill_at_any_moment_leaves_the_old_model_or_the_new_one(sgd):
    scratch = sgd.folder / "scratch"
    scratch.mkdir()
    table = mixed(60_000).assign(key=lambda t: (t.index // 2).map("k{}".format))
    words = [
        "train",
        sgd.save("data.parquet", table),
        "--alpha",
        1e-3,
        "--memory",
        "1MB",
        "--temp-dir",
        scratch,
        "--backup",
    ]
    sgd(*words, "--epochs", 1)
    old = (sgd.folder / "model.sgd").read_bytes()
    started = time.monotonic()
    sgd(*words, "--epochs", 2)
    duration, new, moments = time.monotonic() - started, sgd.model().weights, random.Random(0)
    for _ in range(int(os.environ.get("SGD_KILLS", 10))):
        (sgd.folder / "model.sgd").write_bytes(old)
        with sgd.start(*words, "--epochs", 2) as run:
            time.sleep(moments.uniform(0.4, 1.05) * duration)
            run.kill()
        assert (sgd.folder / "model.sgd").read_bytes() == old or (sgd.model().weights == new).all()
        assert sgd.model("model.sgd.bak").outcome.epochs == 1
        assert not list(scratch.iterdir())
    sgd(*words, "--epochs", 1)
    assert sorted(files_in(sgd)) == ["data.parquet", "model.log.csv", "model.sgd", "model.sgd.bak"]


@pytest.mark.parametrize("flags", [[], ["--backup"]])
def test_a_kill_halfway_through_saving_leaves_the_old_files(sgd, flags):
    """A kill at a random moment seldom meets a save. Here the system kills it at the write that passes a size."""
    for _ in range(2):
        sgd("train", sgd.save("data.csv", mixed()), "--epochs", 1, *flags)
    before = files_in(sgd)
    half = len(before["model.sgd"]) // 2
    assert half > 4 * len(before["model.log.csv"])  # so it is not the log that meets the limit

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (half, half))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    mortal = "import signal; signal.signal(signal.SIGXFSZ, signal.SIG_DFL); import sgdcli.__main__"  # Python ignores it
    command = [sys.executable, "-B", "-c", mortal, "train", "data.csv", "--epochs", "2", *flags]
    assert subprocess.run(command, cwd=sgd.folder, preexec_fn=limit, timeout=60).returncode == -signal.SIGXFSZ
    assert files_in(sgd).items() >= before.items()


def test_after_every_call_within_a_save_the_file_is_the_old_model_or_the_new_one(tmp_path):
    """What is on the disk at a moment is what a kill at that moment would leave."""
    path, model, seen = tmp_path / "model.sgd", sgdcli.train(mixed(100)), set()
    path.write_bytes(b"old")
    sys.setprofile(lambda *_: seen.add(path.exists() and path.read_bytes()))
    try:
        model.save(path)
    finally:
        sys.setprofile(None)
    assert seen == {b"old", path.read_bytes()} and len(seen) == 2


@pytest.mark.parametrize(
    ("room", "flags", "cause"),
    [(100, [], "model.log.csv"), (2000, [], "model.sgd"), (20_000, ["--memory", "8KB"], "scratch file")],
)
def test_a_full_disk_is_one_message_and_changes_nothing(sgd, room, flags, cause):
    sgd("train", sgd.save("data.csv", mixed()))
    before = files_in(sgd)
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))  # noqa: E731
    message = sgd("train", "data.csv", "--epochs", 3, *flags, preexec_fn=limit, code=1).stderr
    assert message.startswith("error: cannot write") and cause in message and message.count("\n") == 1
    assert files_in(sgd) == before


@pytest.mark.parametrize("flags", [["-o", "nowhere/model.sgd"], ["--log", "nowhere/log.csv"], ["-o", "."]])
def test_an_unwritable_output_is_found_before_any_input_is_read(sgd, flags):
    with sgd.start("train", *flags) as run:  # its stdin stays open and silent
        assert run.wait(20) == 1
        assert b"cannot write" in run.stderr.read()


@pytest.mark.parametrize("mishap", [Path.unlink, lambda path: os.truncate(path, 5000)], ids=["vanishes", "is cut"])
def test_input_that_changes_mid_run_leaves_the_old_model(sgd, mishap):
    text = mixed(30_000).to_csv(index=False)
    sgd("train", second := sgd.save("second.csv", text))
    before = (sgd.folder / "model.sgd").read_bytes()
    os.mkfifo(sgd.folder / "first.csv")
    with sgd.start("train", "first.csv", "second.csv") as run:
        with (sgd.folder / "first.csv").open("w") as pipe:
            mishap(second)
            pipe.write(text)
        assert run.wait(20) == 1
        assert b"second.csv" in run.stderr.read()
    assert (sgd.folder / "model.sgd").read_bytes() == before


def test_the_output_is_locked_until_its_holder_dies(sgd):
    with sgd.start("train", sgd.save("data.csv", mixed()), *FOREVER) as run:
        wait_until(lambda: logged_epochs(sgd))
        assert "another run" in sgd("train", "data.csv", code=4).stderr
        assert logged_epochs(sgd)
        run.kill()
    sgd("train", "data.csv")


@pytest.mark.parametrize(
    "flags",
    [
        ["--epochs", 150, "--early-stopping"],
        ["--schedule", "adaptive", "--average", "--penalty", "l1", "--tol", 1e-6],
        ["--batch-size", "full", "--epochs", 150],
    ],
)
def test_a_resumed_run_gives_exactly_the_weights_of_an_unbroken_one(sgd, flags):
    words = ["train", sgd.save("data.parquet", mixed(8000, classes=3)), *flags]
    sgd(*words, "-o", "unbroken.sgd")
    for epochs in (3, 12):
        with sgd.start(*words, "--checkpoint", "saved") as run:
            wait_until(lambda epochs=epochs: logged_epochs(sgd) >= epochs)
            run.kill()
    assert not (sgd.folder / "model.sgd").exists()
    first_seconds = pd.read_csv(sgd.folder / "model.log.csv.partial")["seconds"][:10].tolist()
    assert "other flags" in sgd(*words, "--checkpoint", "saved", "--seed", 1, code=1).stderr
    other = sgd.save("other.parquet", mixed(8000, seed=1, classes=3))
    assert "other data" in sgd("train", other, *flags, "--checkpoint", "saved", code=1).stderr
    sgd(*words, "--checkpoint", "saved", "--threads", 1)
    assert (sgd.model().weights == sgd.model("unbroken.sgd").weights).all()
    log, unbroken = (pd.read_csv(sgd.folder / f"{name}.log.csv") for name in ("model", "unbroken"))
    assert log.drop(columns="seconds").equals(unbroken.drop(columns="seconds"))
    assert log["seconds"][:10].tolist() == first_seconds  # those epochs were not run again
    assert not list((sgd.folder / "saved").iterdir())


def test_first_runs_at_once_with_no_environment_and_a_damaged_cache(sgd):
    working = next(path for path in cache.files(native.cache_key()) if path.exists())
    damaged = Path(shutil.copy(working, sgd.folder))
    damaged.write_bytes(working.read_bytes()[:5000] + bytes(50) + working.read_bytes()[5050:])
    bare = {"SGD_CACHE_DIR": str(sgd.folder), "TMPDIR": str(sgd.folder), "PYTHONPATH": os.environ.get("PYTHONPATH", "")}
    data = sgd.save("data.csv", mixed())
    runs = [sgd.start("train", data, "-o", f"{number}.sgd", env=bare) for number in range(3)]
    for number, run in enumerate(runs):
        assert b"Compiling" in run.communicate(timeout=120)[1]
        assert (sgd.model(f"{number}.sgd").weights == sgdcli.train(data).weights).all()
    assert "Compiling" not in sgd("train", data, "--schedule", "optimal", "--loss", "hinge", env=bare).stderr


def test_with_no_cache_folder_the_temporary_one_serves(sgd):
    working = next(path for path in cache.files(native.cache_key()) if path.exists())
    shutil.copy(working, sgd.folder / cache.files(native.cache_key())[1].name)
    bare = {"HOME": "/dev/null", "TMPDIR": str(sgd.folder), "PYTHONPATH": os.environ.get("PYTHONPATH", "")}
    assert "Compiling" not in sgd("train", sgd.save("data.csv", mixed()), env=bare).stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize(
    "words", [["train", "data.csv", *FOREVER], ["train"], ["predict"], ["evaluate"], ["predict", "-o", "out.csv"]]
)
def test_a_signal_ends_any_command_silently(sgd, words, number):
    sgdcli.train(sgd.save("data.csv", mixed())).save(sgd.folder / "model.sgd")
    before = files_in(sgd)
    with sgd.start(
        *words, stdout=subprocess.DEVNULL, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as run:
        if "data.csv" in words:
            wait_until(lambda: logged_epochs(sgd))
        else:
            run.stdin.write(mixed(40_000).to_csv(index=False).encode())  # more than a pipe holds, so it has started
            run.stdin.flush()
        run.send_signal(number)
        assert (run.wait(5), run.stderr.read()) == (128 + number, b"")
    assert files_in(sgd) == before


TO_ANOTHER_THREAD = """
import signal, threading
from sgdcli.cli.main import main

threading.Timer(2, lambda: signal.pthread_kill(threading.get_ident(), signal.SIGTERM)).start()
main()
"""


def test_a_signal_that_another_thread_takes_ends_a_wait_for_input(sgd):
    with subprocess.Popen(
        [sys.executable, "-c", TO_ANOTHER_THREAD, "train"], cwd=sgd.folder, stdin=subprocess.PIPE
    ) as run:
        assert run.wait(30) == 128 + signal.SIGTERM


IN_A_FINALISER = """
import signal, time, weakref
from sgdcli.cli import main

def terminate(*_):
    signal.raise_signal(signal.SIGTERM)

class Plain: pass
class Signalling: __del__ = terminate
class Idle:
    def __del__(self): pass

def generator():
    try:
        yield
    finally:
        terminate()

def run():
    {}
    time.sleep(20)
    return 0

main._run = run
main.main()
"""


@pytest.mark.parametrize(
    "line",
    [
        "Signalling()",
        "[Idle(), Idle(), Signalling(), Idle()]",
        "weakref.finalize(Plain(), terminate)",
        "next(generator())",
    ],
)
def test_a_signal_that_comes_within_a_finaliser_still_ends_the_run(line):
    done = subprocess.run([sys.executable, "-c", IN_A_FINALISER.format(line)], capture_output=True, timeout=60)
    assert (done.returncode, done.stderr) == (128 + signal.SIGTERM, b"")


def shell(sgd, script):
    command = ["bash", "-o", "pipefail", "-c", f'sgd() {{ {" ".join(SGD)} "$@"; }}; {script}']
    return subprocess.run(command, cwd=sgd.folder, capture_output=True, text=True, timeout=60, stdin=subprocess.DEVNULL)


def test_head_ends_it_silently(sgd):
    sgd("train", sgd.save("data.parquet", mixed(200_000)))
    done = shell(sgd, "sgd predict data.parquet --proba | head -n 1")
    assert (done.returncode, done.stdout, done.stderr) == (141, "prediction,proba_a,proba_b\n", "")


def test_devices_named_pipes_and_process_substitution(sgd):
    sgd("train", sgd.save("data.csv", mixed()))
    expected = sgd("predict", "data.csv").stdout
    for script in [
        "sgd predict data.csv -o /dev/stdout",
        "echo old > out.txt; sgd predict data.csv -o /dev/stdout >> out.txt; tail -n +2 out.txt",
        "mkfifo pipe; sgd predict <(cat data.csv) -o pipe & cat pipe; wait",
        "sgd predict data.csv -m <(sgd train <(gzip -c data.csv) -o /dev/stdout) -o >(cat)",
    ]:
        done = shell(sgd, script)
        assert (done.returncode, done.stdout) == (0, expected), done.stderr


def test_each_row_on_a_pipe_is_answered_before_the_next_comes(sgd):
    table = mixed()
    sgd("train", sgd.save("data.csv", table))
    lines = table[:20].to_csv(index=False).encode().splitlines(keepends=True)
    with sgd.start("predict", bufsize=0) as run:
        run.stdin.write(lines[0])
        for row, expected in enumerate(sgd.model().predict(table[:20]), start=1):
            run.stdin.write(lines[row])
            assert row > 1 or run.stdout.readline() == b"prediction\n"
            assert run.stdout.readline().decode() == expected + "\n"
