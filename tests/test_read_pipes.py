"""Pipes and start-up, in real processes."""

import gzip
import os
import select
import signal
import subprocess
import sys
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

# Prints column x. With no expected column it surveys first, as train does.
READER = """
import sys
from sgdcli.read.batch import Kind
from sgdcli.read.source import Source
from sgdcli.settings.reading import Reading

path, *expected = sys.argv[1:]
try:
    with Source([path], Reading(threads=2), expected) as source:
        requests = [(name, Kind.NUMBER) for name in expected]
        requests = requests or [(name, survey.kind) for name, survey in source.survey().items()]
        for values in source.batches(requests, lambda batch: batch.columns[0].to_pylist()):
            print(*map(int, values), sep="\\n", flush=True)
except KeyboardInterrupt:
    sys.exit(130)
assert not {"pandas", "numba", "pyarrow.compute", "pyarrow.dataset"} & set(sys.modules)
"""
ROWS = 100_000
TEXT = ("x,city,day,flag\n" + "".join(f'{row},"São, P",31/01/2024,true\n' for row in range(ROWS))).encode()
ANSWER = "".join(f"{row}\n" for row in range(ROWS)).encode()


@contextmanager
def reader(*arguments, stdin=subprocess.PIPE):
    command = [sys.executable, "-c", READER, *arguments]
    with subprocess.Popen(command, stdin=stdin, stdout=subprocess.PIPE, bufsize=0) as process:
        try:
            yield process
        finally:
            process.kill()


def answer(process, text):
    process.stdin.write(text)
    assert select.select([process.stdout], [], [], 20)[0], "the row was held back"
    return process.stdout.readline()


def parquet_bytes():
    pq.write_table(pa.table({"x": range(ROWS), "s": ["a"] * ROWS, "e": [[1]] * ROWS}), sink := pa.BufferOutputStream())
    return sink.getvalue().to_pybytes()


def arrow_bytes():
    table = pa.table({"x": range(ROWS)})
    with pa.ipc.new_stream(sink := pa.BufferOutputStream(), table.schema) as writer:
        writer.write_table(table, 1000)
    return sink.getvalue().to_pybytes()


def json_bytes():
    return b"".join(b'{"x": %d, "day": "2024-01-31"}\n' % row for row in range(ROWS))


@pytest.mark.parametrize("expected", [(), ("x",)])
@pytest.mark.parametrize(
    "content", [lambda: TEXT, lambda: gzip.compress(TEXT, 1), parquet_bytes, arrow_bytes, json_bytes]
)
def test_stdin_loses_no_rows_and_imports_nothing_slow(content, expected):
    with reader("-", *expected) as process:
        assert process.communicate(content(), timeout=60)[0] == ANSWER
        assert process.returncode == 0


@pytest.mark.parametrize("content", [lambda: TEXT, parquet_bytes])
def test_stdin_redirected_from_a_file(tmp_path, content):
    (tmp_path / "data").write_bytes(content())
    with (tmp_path / "data").open() as file, reader("-", stdin=file) as process:
        assert process.communicate(timeout=60)[0] == ANSWER


def test_named_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "data").write_bytes(TEXT)
    with reader(tmp_path / "pipe") as process, subprocess.Popen(["sh", "-c", "cat data > pipe"], cwd=tmp_path):
        assert process.communicate(timeout=60)[0] == ANSWER


@pytest.mark.parametrize(("header", "name"), [(b"x,note\n", "x"), (b"", "1")])
def test_each_row_is_answered_as_it_arrives(header, name):
    with reader("-", name) as process:
        process.stdin.write(header)
        assert answer(process, b"7,a\n") == b"7\n"
        assert answer(process, b'8,b\r\n9,"two\n') == b"8\n"
        assert answer(process, b'lines"\n') == b"9\n"
        assert process.communicate(b"10,c", timeout=20)[0] == b"10\n"


def test_each_json_line_is_answered_as_it_arrives():
    with reader("-", "a.x") as process:
        assert answer(process, b'{"a": {"x": 7}}\n') == b"7\n"
        assert answer(process, b'{"b": "new", "a": {"x": 8.0}}\n{"a": ') == b"8\n"
        assert process.communicate(b'{"x": 9}}', timeout=20)[0] == b"9\n"


def test_ctrl_c_ends_a_wait_for_input():
    with reader("-", "x") as process:
        assert answer(process, b"x\n1\n") == b"1\n"
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=5) == 130
