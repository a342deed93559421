"""JSON Lines and Arrow IPC. The oracles are the `json` module and the tables that were written."""

import gzip
import json
from datetime import datetime

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import feather
from test_read_parquet import read
from test_read_shards import rows_of, shards_of

from sgdcli.errors import DataError
from sgdcli.read.batch import Kind
from sgdcli.read.source import Source
from sgdcli.settings.reading import Reading


@pytest.fixture
def save(tmp_path):
    def save(rows, name="data.jsonl"):
        (tmp_path / name).write_text("".join((row if isinstance(row, str) else json.dumps(row)) + "\n" for row in rows))
        return tmp_path / name

    return save


def test_keys_become_columns(save):
    rows = [
        {"n": 1, "user": {"city": "Oslo", "seen": {"at": "2024-01-31"}}, "v": [1, 2.5], "ok": True, "tags": ["a"]},
        {"ok": False, "n": 2.5, "user": None},
        "",
        {"user": {"city": "São"}, "v": [3, 4], "n": float("nan"), "id": 2**64 - 1},
    ]
    path = save(rows)
    packed = path.with_name("packed")
    packed.write_bytes(gzip.compress(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n").rstrip()))
    for found in read([path]), read([packed]):
        assert found.pop("id") == [None, None, "18446744073709551615"]
        assert found.pop("n")[:2] == [1, 2.5]
        assert found == {
            "user.city": ["Oslo", None, "São"],
            "user.seen.at": [datetime(2024, 1, 31), None, None],
            "v[0]": [1, None, 3],
            "v[1]": [2.5, None, 4],
            "ok": [1, 0, None],
        }


def test_text_that_looks_like_a_date_is_kept_as_written(save):
    path = save([{"a": {"day": "2024-01-31"}}] * 30_000)
    assert set(read([path], [("a.day", Kind.RAW)], memory="1MB")["a.day"]) == {"2024-01-31"}


@pytest.mark.parametrize("memory", ["1MB", "1GB"])
def test_a_key_may_change_its_type(save, memory):
    rows = [{"x": row, "k": "a", "other": 1} for row in range(20_000)]
    rows[15_000:15_003] = [{"x": "NA", "k": 7}, {"x": "2.5", "k": 7.0, "other": [1]}, {"x": 0.5, "other": {"b": 1}}]
    found = read([save(rows)], [("x", Kind.NUMBER), ("k", Kind.TEXT)], memory=memory)
    assert found["x"] == [*range(15_000), None, 2.5, 0.5, *range(15_003, 20_000)]
    assert found["k"][14_999:15_004] == ["a", "7", "7", None, "a"]


@pytest.mark.parametrize(
    "line",
    ['{"x": 1', "null", "[1]", '{"x": 1}{"x": 2}', '{"x": "oops"}', '{"v": [1]}', '{"v": 5}', '{"x":' + "[" * 10**5],
    ids=lambda line: line[:20],
)
@pytest.mark.parametrize("place", [2, 15_000])
def test_a_bad_line_is_located_or_skipped(save, line, place):
    rows = [{"x": row + 0.5, "v": [1, 2]} for row in range(16_000)]
    path = save([*rows[:place], line, *rows[place + 1 :]])
    requests = [("x", Kind.NUMBER), ("v[1]", Kind.NUMBER)]

    def x_of(**flags):
        with Source([path], Reading(**flags), ["x", "v[0]", "v[1]"]) as source:
            return [x for own in source.batches(requests, lambda batch: batch.columns[0].to_pylist()) for x in own]

    with pytest.raises(DataError, match=f"data.jsonl, line {place + 1},"):
        x_of()
    assert x_of(on_bad_rows="skip") == [None if row == place else row + 0.5 for row in range(16_000)]


def test_json_lines_are_shared_out(save):
    shards = shards_of([save({"n": row} for row in range(3000))], 4)
    assert (len(shards), rows_of(shards, [("n", Kind.NUMBER)])) == (4, [(row,) for row in range(3000)])


def stream(table, path, rows):
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table, rows)


@pytest.mark.parametrize(
    "write",
    [
        lambda table, path: feather.write_feather(table, path, chunksize=5000),
        lambda table, path: feather.write_feather(table, path, "zstd", chunksize=700),
        lambda table, path: stream(table, path, 100),
        lambda table, path: pl.from_arrow(table).write_ipc(path, record_batch_size=5000),
    ],
)
def test_arrow_files_and_streams(tmp_path, write):
    rng, rows = np.random.default_rng(0), 40_000
    city = pa.array(rng.choice(["Oslo", "Lyon"], rows))
    table = pa.table({"n": range(rows), "x": rng.random(rows), "city": city, "kind": city.dictionary_encode()})
    write(table, path := tmp_path / "data")
    assert read([path]) == read([path], memory="1MB") == table.to_pydict()
    assert read([path], [("city", Kind.TEXT), ("n", Kind.NUMBER)]) == table.select(["city", "n"]).to_pydict()
    shards = shards_of([path], 3)
    assert (len(shards), rows_of(shards, [("n", Kind.NUMBER)])) == (3, [(row,) for row in range(rows)])
    path.write_bytes(path.read_bytes()[:-300])
    with pytest.raises(DataError, match="cut short"):
        read([path])


def test_a_column_named_arrow_is_no_arrow_file(save):
    assert read([save(["ARROW1,y", "1,2"])]) == {"ARROW1": [1], "y": [2]}


def test_a_line_above_json_lines_is_named(tmp_path):
    (tmp_path / "rows").write_text('# exported today\n{"a": 1}\n{"a": 2}\n')
    with pytest.raises(DataError, match="a line above its JSON Lines"):
        Source([tmp_path / "rows"], Reading())
    with Source([tmp_path / "rows"], Reading(skip_rows=1)) as source:
        assert source.names == ["a"]
