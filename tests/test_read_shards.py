"""Shards, read one after another, give the rows that were written."""

import csv
import gzip
import os
import pickle
import random
import sys
from dataclasses import replace
from datetime import datetime
from itertools import accumulate

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sgdcli.errors import DataError, UsageError
from sgdcli.read.batch import Kind
from sgdcli.read.origins.paths import Input, Part
from sgdcli.read.shards import split
from sgdcli.read.source import Source
from sgdcli.settings.reading import Reading


def shards_of(paths, count, expected=(), **flags):
    with Source(paths, Reading(**flags), expected) as source:
        if not expected:
            source.survey()
        shards = pickle.loads(pickle.dumps(split(source, count)))
        assert sum(shard.size for shard in shards) == source.size
        return shards


def rows_of(shards, requests, expected=(), **flags):
    rows = []
    for shard in shards:
        with Source(shard, Reading(**flags), expected) as source:
            for columns in source.batches(requests, lambda batch: [each.to_pylist() for each in batch.columns]):
                rows += zip(*columns, strict=True)
    return rows


@pytest.mark.parametrize("seed", range(12))
def test_text_is_cut_between_rows(tmp_path, seed):
    rng = random.Random(seed)
    words = ["plain", "", "a,b", 'say "hi"', "two\nlines", "end\n", "\n\nx,\n"][: rng.choice([2, 7, 7])]
    rows = [(rng.choice(words), str(row), rng.choice(words)) for row in range(3000)]
    with (tmp_path / "a.csv").open("w", newline="") as file:
        file.write(rng.choice(["", "\ufeff", "Report\n"]))
        csv.writer(file, lineterminator=rng.choice(["\n", "\r\n"])).writerows([("a", "n", "b"), *rows])
    shards = shards_of([tmp_path / "a.csv"], 7)
    assert len(shards) == 7
    assert max(shard.size for shard in shards) < 1.2 * min(shard.size for shard in shards)
    assert rows_of(shards, [(name, Kind.RAW) for name in "anb"]) == rows


def test_a_cut_inside_a_long_cell_is_refused_even_when_skipping(tmp_path):
    (tmp_path / "a.csv").write_text('n,text\n1,a\n2,"' + "some, words\n" * 300_000 + '"\n3,b\n')
    with pytest.raises(DataError, match="line 3: a quote is still open"):
        rows_of(shards_of([tmp_path / "a.csv"], 2), [("n", Kind.RAW)], on_bad_rows="skip")


@pytest.mark.parametrize("expected", [(), ("x", "day")])
def test_later_shards_follow_the_styles_of_the_first_rows(tmp_path, expected):
    (tmp_path / "a.csv").write_text("x;day\n1,5;31/01/2024\n" + "1,250;01/02/2024\n" * 999)
    shards = shards_of([tmp_path / "a.csv"], 4, expected)
    rows = rows_of(shards[1:], [("x", Kind.NUMBER), ("day", Kind.TIME)], expected)
    assert set(rows) == {(1.25, datetime(2024, 2, 1))}


def test_empty_rows_count_unless_they_end_the_file(tmp_path):
    (tmp_path / "a.csv").write_text("1,2\n" + ",\n,\n,\n3,4\n" * 500 + ",\n")
    assert len(rows_of(shards_of([tmp_path / "a.csv"], 9), [("1", Kind.NUMBER)])) == 2001


def test_the_last_shard_leaves_out_the_totals(tmp_path):
    (tmp_path / "a.csv").write_text("k,v\n" + "a,2\n" * 500 + "Total,1000\n")
    assert rows_of(shards_of([tmp_path / "a.csv"], 3), [("v", Kind.NUMBER)]) == [(2,)] * 500


def test_files_row_groups_and_partitions(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for key in "abc":
        (tmp_path / f"data/k={key}").mkdir(parents=True)
    pq.write_table(pa.table({"n": range(5000)}), "data/k=a/0.parquet", row_group_size=500)
    (tmp_path / "data/k=b/0.csv.gz").write_bytes(gzip.compress(b"n\n" + b"".join(b"%d\n" % n for n in range(5000))))
    pq.write_table(pa.table({"n": range(5000)}), "data/k=c/0.parquet", row_group_size=500)
    shards = shards_of(["data"], 8)
    monkeypatch.chdir("/")
    assert 6 <= len(shards) <= 8
    assert rows_of(shards, [("k", Kind.TEXT), ("n", Kind.NUMBER)]) == [(k, n) for k in "abc" for n in range(5000)]
    with Source(shards[-1], Reading()) as source:
        places = list(source.batches([("n", Kind.NUMBER)], lambda batch: batch.locate(batch.rows - 1)))
    assert places[-1].endswith("k=c/0.parquet, row 5000")


def test_an_error_says_where_its_shard_starts(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n" + "1,2\n" * 20_000 + "oops,2\n")
    with pytest.raises(DataError, match=r"a.csv from byte 40,00\d, line 10\d\d\d, column 'x'"):
        rows_of(shards_of([tmp_path / "a.csv"], 2), [("x", Kind.NUMBER)])


@pytest.mark.parametrize(
    ("top", "row", "name"), [("Report\n\nk;n\n", "a;{}\n", "n"), ("", "{} 1:2\n", "label"), ("", '{{"n": {}}}\n', "n")]
)
def test_a_part_of_a_text_file_is_read_by_itself(tmp_path, top, row, name):
    old, new = top + "".join(map(row.format, range(50))), "".join(map(row.format, range(50, 60)))
    (tmp_path / "grown").write_text(whole := old + new + row[:3])
    part = Input(str(tmp_path / "grown"), len(whole), part=Part(len(old), len(old + new)))
    assert rows_of([[part]], [(name, Kind.NUMBER)]) == [(n,) for n in range(50, 60)]


@pytest.mark.parametrize("way", ["plain", "gzip", "utf-16-le", "pipe"])
def test_only_rows_that_start_in_a_range_of_the_text(tmp_path, way):
    lines = ["\ufeffReport\r\n", "k;n\r\n", *(f"é;{n}\r\n" for n in range(40_000))]
    encoding = way if way.startswith("utf") else None
    pieces = [line.encode(encoding or "utf-8") for line in lines]
    text, starts = b"".join(pieces), list(accumulate(map(len, pieces), initial=0))[2:]
    (path := tmp_path / "grown").write_bytes(gzip.compress(text, 1) if way == "gzip" else text)
    ranges = [(0, 5), (4, 5), (starts[3], 9), (starts[3] + 2, 9), (starts[39_000] - 1, 39_005), (starts[39_990], 0)]
    for start, rows in [*ranges, (len(text), 0)]:
        span, tapped = Part(start, starts[rows] if rows else sys.maxsize), {}
        file = Input(str(path), path.stat().st_size, text=span, tap=tapped.__setitem__)
        if way == "pipe":
            out, into = os.pipe()
            os.write(into, text[-10:])
            os.close(into)
            file = replace(file, path=f"/dev/fd/{out}", size=None, taken=text[:-10])
        wanted = [(n,) for n in range(rows or 40_000) if starts[n] >= start]
        assert rows_of([[file]], [("n", Kind.NUMBER)], encoding=encoding) == wanted
        assert tapped and all(text.startswith(data, offset) for offset, data in tapped.items())


def test_a_pipe_cannot_be_split():
    out, into = os.pipe()
    os.write(into, b"x,y\n1,2\n")
    os.close(into)
    with pytest.raises(UsageError, match="Save it to a file"):
        shards_of([f"/dev/fd/{out}"], 2)
    os.close(out)
