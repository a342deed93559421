"""Parquet files, tables in memory, and folders of files."""

import gzip
import subprocess
import sys
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sgdcli.errors import DataError
from sgdcli.read.batch import Kind
from sgdcli.read.formats import parquet
from sgdcli.read.source import Source
from sgdcli.settings.reading import Reading

NUMBER, TEXT, TIME, RAW = Kind.NUMBER, Kind.TEXT, Kind.TIME, Kind.RAW


@pytest.fixture
def save(tmp_path):
    def save(columns, name="data.parquet", **options):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns), path, **options)
        return path

    return save


def read(inputs, requests=None, **flags):
    with Source(inputs, Reading(**flags)) as source:
        requests = requests or [(name, survey.kind) for name, survey in source.survey().items() if survey.kind]
        batches = list(source.batches(requests, lambda batch: batch))
        assert sum(batch.size for batch in batches) == source.size
    return {
        name: [cell for batch in batches for cell in batch.columns[place].to_pylist()]
        for place, (name, _) in enumerate(requests)
    }


@pytest.mark.parametrize("in_memory", [False, True])
@pytest.mark.parametrize(
    ("array", "values"),
    [
        *((pa.array([1, None, 3], name), [1, None, 3]) for name in ("int8", "uint64", "float32", "float16")),
        (pa.array([True, None, False]), [1, None, 0]),
        (pa.array([Decimal("1.25"), None]), [1.25, None]),
        (pa.nulls(2), [None, None]),
        *((pa.array([" a ", None], name), ["a", None]) for name in ("string", "large_string", "string_view")),
        (pa.array(["1.5", "2.5", "1.5"]).dictionary_encode(), ["1.5", "2.5", "1.5"]),
        (pa.array(["1", "2"]), ["1", "2"]),
        (pa.array(["1.5", "NA", "2"]), [1.5, None, 2]),
        (pa.array(["$12", "5%"]), [12, 0.05]),
        (pa.array(["2024-01-31", None]), [datetime(2024, 1, 31), None]),
        (pa.array(["31.01.2024", ""], pa.large_string()), [datetime(2024, 1, 31), None]),
        *(
            (pa.array(["é".encode(), None], stored), ["é", None])
            for stored in (pa.binary(), pa.binary(2), "large_binary")
        ),
        *((pa.array([timedelta(minutes=2), None], pa.duration(unit)), [120, None]) for unit in ("s", "ns")),
        *((pa.array([time(1, 0, 5)], stored), [3605]) for stored in (pa.time32("ms"), pa.time64("us"))),
        (pa.array([Decimal(10**22), Decimal(7)]), [str(10**22), "7"]),
        (pa.array([date(2024, 1, 31), None]), [datetime(2024, 1, 31), None]),
        (pa.array([datetime(2024, 1, 1, 5, tzinfo=UTC)], pa.timestamp("ns", "Asia/Tokyo")), [datetime(2024, 1, 1, 5)]),
    ],
)
def test_stored_types(save, array, values, in_memory):
    assert read(pa.table({"v": array}) if in_memory else [save({"v": array})]) == {"v": values}


def test_any_column_as_text(save):
    path = save({"n": [1, None], "b": [True, False], "f": [0.5, float("nan")], "d": [Decimal("1.5"), None]})
    assert read([path], [(name, TEXT) for name in "nbfd"]) == {
        "n": ["1", None],
        "b": ["true", "false"],
        "f": ["0.5", None],
        "d": ["1.5", None],
    }


@pytest.mark.parametrize("stored", [pa.int64(), pa.float64(), pa.decimal128(20, 0), pa.decimal128(30, 10)])
def test_long_codes_are_plain_digits(save, stored):
    path = save({"code": pa.array([4_006_381_333_931, 10**15, 0, None]).cast(stored)})
    assert read([path], [("code", TEXT)])["code"] == ["4006381333931", "1000000000000000", "0", None]


def test_a_model_of_format_1_gets_the_values_that_it_stored(save):
    path = save({"code": [4_006_381_333_931.0], "k": ["\\N"]})
    found = read([path], [("code", TEXT), ("k", TEXT)], conventions={"format_1": True})
    assert found == {"code": ["4.006381333931e+12"], "k": ["\\N"]}


def test_categoricals_are_marked(tmp_path):
    frame = pd.DataFrame({"code": pd.Categorical([7, 9]), "n": [7, 9]})
    frame.to_parquet(tmp_path / "a.parquet")
    for inputs in [tmp_path / "a.parquet"], pa.Table.from_pandas(frame):
        with Source(inputs, Reading()) as source:
            assert [name for name, survey in source.survey().items() if survey.categorical] == ["code"]


def spark_vectors(*rows):
    fields = {"type": pa.int8(), "size": pa.int32(), "indices": pa.list_(pa.int32()), "values": pa.list_(pa.float64())}
    return {"v": pa.array(rows, pa.struct(fields))}


def test_short_spark_vectors_become_columns(save):
    rows = [(0, 3, [2], [5.0]), (1, None, None, [1.0, 2.0, 3.0]), None, (0, 3, [], [])]
    found = read([save(spark_vectors(*rows))])
    assert found == {"v[0]": [0, 1, None, 0], "v[1]": [0, 2, None, 0], "v[2]": [5, 3, None, 0]}
    with pytest.raises(DataError, match="row 5, 'v' is a list of 2 numbers instead of 3"):
        read([save(spark_vectors(*rows, (0, 2, [0], [1.0])))])


def test_long_spark_vectors_stay_sparse(save):
    found = read([save(spark_vectors((0, 2**18, [7, 200_000], [0.5, 2.0]), (1, None, None, [3.0]), None))])
    assert [[tuple(pair.values()) for pair in row] for row in found["v"]] == [[(7, 0.5), (200_000, 2)], [(0, 3)], []]


def test_a_code_beyond_its_dictionary_is_damage(save):
    for rows in 300, 300_000:  # small files are read in another way
        path = save({"c": ["a", "b", "c"] + ["b"] * rows}, compression="none", write_statistics=False)
        chunk, content = pq.ParquetFile(path).metadata.row_group(0).column(0), bytearray(path.read_bytes())
        content[chunk.dictionary_page_offset + chunk.total_compressed_size - 1] = 127
        path.write_bytes(content)
        with pytest.raises(DataError, match="damaged"):
            read([path], [("c", TEXT)])


def test_arrow_keeps_the_threads_and_the_allocator_of_its_host(save):
    def settings():
        return pa.cpu_count(), pa.default_memory_pool().backend_name

    before = settings()
    read([save({"x": np.random.default_rng(0).random(200_000)})], threads=pa.cpu_count() + 1)
    assert settings() == before


def test_partition_keys_are_typed_from_all_the_folders(save, tmp_path):
    for area, day in ("1", "01-02-2024"), ("2", "13-02-2024"), ("north", "14-02-2024"):
        save({"x": range(12_000)}, f"area={area}/day={day}/part.parquet")
    found = read([tmp_path])
    assert found["area"][::12_000] == ["1", "2", "north"]
    assert found["day"][::12_000] == [datetime(2024, 2, day) for day in (1, 13, 14)]


def test_parts_come_in_the_order_of_their_numbers_and_may_be_empty(save, tmp_path):
    for part in 2, 10, 9, 100:
        save({"n": [part]}, f"part.{part}.parquet")
    for name, content in {"0.csv": b"", "1.gz": gzip.compress(b""), "3.parquet": b"", "200.csv": b"\n"}.items():
        (tmp_path / f"part.{name}").write_bytes(content)
    for typed in tmp_path, tmp_path / "part.*":
        with Source([typed], Reading()) as source:
            assert list(source.batches([("n", NUMBER)], lambda batch: batch.columns[0].to_pylist())) == [
                [2, 9, 10, 100]
            ]


@pytest.mark.parametrize(
    ("marker", "kind"),
    [("_delta_log/0.json", "Delta"), (".hoodie/hoodie.properties", "Hudi"), ("metadata/v1.metadata.json", "Iceberg")],
)
def test_a_table_with_a_log_of_changes_is_refused_by_name(save, tmp_path, marker, kind):
    one = save({"x": [1]}, "table/data/day=1/part.parquet")
    save({"x": [1]}, f"table/{marker}")
    for typed in "", "table", "table/data", "table/data/day=1", "table/**/*.parquet":
        with pytest.raises(DataError, match=f"table is a table of {kind}.*plain Parquet"):
            read([tmp_path / typed])
    assert read([one]) == {"x": [1]}


def test_na_matches_by_value(save):
    path = save({"f": pa.array([-999.9, 1], pa.float32()), "n": [5, -1], "s": ["a", "unknown"]})
    assert read([path], na="-999.9,-1.0,unknown") == {"f": [None, 1], "n": [5, None], "s": ["a", None]}


def test_structs_and_lists_become_columns(save):
    columns = {
        "s": [{"a": 1, "e": [5, 6]}, None],
        "e": [None, [0.5, None]],
        "ragged": [[1], [1, 2]],
        "b": [b"", b"\xff"],
    }
    path = save(columns)
    assert read([path]) == {
        "s.a": [1, None],
        "s.e[0]": [5, None],
        "s.e[1]": [6, None],
        "e[0]": [None, 0.5],
        "e[1]": [None, None],
    }
    assert read([path], [(name, RAW) for name in columns]) == columns
    with pytest.raises(DataError, match="row 1, column 'ragged': its type is 'list"):
        read([path], [("ragged", NUMBER)])


def test_late_list_of_another_length(save):
    path = save({"e": [[1, 2]] * 20_000 + [[1], [3, 4]]})
    with pytest.raises(DataError, match="row 20001, 'e' is a list of 1 numbers instead of 2"):
        read([path])
    assert read([path], on_bad_rows="skip")["e[1]"][-3:] == [2, None, 4]


def test_pandas_index_is_marked(tmp_path):
    frame = pd.DataFrame({"x": [1.5, 2.5]}, index=[7, 3])
    frame.to_parquet(tmp_path / "a.parquet")
    frame.to_csv(tmp_path / "a.csv")
    for path in tmp_path.iterdir():
        with Source([path], Reading()) as source:
            assert [survey.values.to_pylist() for survey in source.survey().values() if survey.index] == [[7, 3]]


def test_files_differ_in_order_and_type(save, tmp_path):
    save({"n": pa.array([1], pa.int8()), "s": pa.nulls(1)}, "a.parquet")
    save({"s": ["x"], "n": [1e6 + 0.5]}, "b.parquet")
    (tmp_path / "c.csv").write_text("n,s\n3,y\n")
    assert read([tmp_path]) == {"n": [1, 1e6 + 0.5, 3], "s": [None, "x", "y"]}


def test_folders_globs_and_partitions(save, tmp_path):
    save({"x": [2]}, "year=2024/city=S%C3%A3o/part.parquet")
    save({"x": [1]}, "year=2023/city=__HIVE_DEFAULT_PARTITION__/part.parquet")
    save({"x": [9]}, "_temporary/part.parquet")
    (tmp_path / ".crc").write_text("?")
    for typed in (tmp_path, tmp_path / "**" / "*.parquet", tmp_path / "**"):
        assert read([typed]) == {"x": [1, 2], "year": [2023, 2024], "city": ["", "São"]}
    assert read([tmp_path / "year=2024"]) == {"x": [2], "city": ["São"]}
    assert read([tmp_path / "year=2024"], [("year", NUMBER)]) == {"year": [2024]}


def test_missing_and_cut_files(save, tmp_path):
    for typed, message in [("nothing.csv", "cannot read .*nothing.csv"), ("*.csv", "no files"), ("", "no files")]:
        with pytest.raises(DataError, match=message):
            read([tmp_path / typed])
    path = save({"x": range(1000)})
    with pytest.raises(DataError, match=r"data\.parquet has no column 'y'"):
        read([path], [("y", NUMBER)])
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(DataError, match="cut short"):
        read([path])


def test_damage_never_escapes_as_another_error(save):
    rng = np.random.default_rng(0)
    path = save({"x": rng.random(50), "s": ["a", "b"] * 25, "e": [[1, 2]] * 50}, compression="none")
    sound = path.read_bytes()
    for place in rng.integers(len(sound), size=400):
        path.write_bytes(sound[:place] + bytes([rng.integers(256)]) + sound[place + 1 :])
        try:
            with Source([path], Reading()) as source:
                list(source.batches([(name, each.kind) for name, each in source.survey().items() if each.kind], id))
        except DataError as error:
            assert str(error).isprintable()


def test_splitting_changes_neither_survey_nor_rows(save):
    rng = np.random.default_rng(0)
    table = pa.table({"x": rng.random(30_000), "few": rng.choice(["a", "b"], 30_000), "n": np.arange(30_000)})
    parts = [save(table[start : start + 3000], f"{start}.pq", row_group_size=700) for start in range(0, 30_000, 3000)]
    for inputs, flags in [([save(table)], {}), ([save(table)], {"memory": "64kB", "threads": 3}), (parts, {})]:
        assert read(inputs, **flags) == table.to_pydict()
        with Source(inputs, Reading(**flags)) as source:
            assert {name: each.values.to_pylist() for name, each in source.survey().items()} == table[
                :10_000
            ].to_pydict()
            assert sum(source.batches([], lambda batch: batch.rows)) == 30_000


def test_wide_file_goes_through_a_scratch_file(save, monkeypatch):
    monkeypatch.setattr(parquet, "MIN_OPEN_BYTES", 100_000)
    monkeypatch.setattr(parquet, "SMALL_TABLE_BYTES", 0)
    columns = {f"c{place}": list(range(place, place + 500)) for place in range(100)} | {"s": ["a", "b"] * 250}
    path = save(columns, row_group_size=300)
    for memory in ("64kB", "500kB", "1500kB"):  # which holds none of the bands, some, and all
        assert read([path], memory=memory) == columns
    with pytest.raises(DataError, match="--temp-dir"):
        read([path], memory="64kB", temp_dir=str(path / "nowhere"))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_one_huge_row_group_is_read_in_flat_memory(save):
    script = """
import sys
from sgdcli.read.source import Source
from sgdcli.settings.reading import Reading
with Source(sys.argv[1:], Reading(memory="64MB", threads=2)) as source:
    sum(source.batches([(name, each.kind) for name, each in source.survey().items()], lambda batch: batch.rows))
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
    values = np.random.default_rng(0).random(10_000_000)

    def peak(rows):
        path = save(dict.fromkeys("abc", values[:rows]), row_group_size=rows, compression="none")
        return int(subprocess.check_output([sys.executable, "-c", script, path])) >> 10

    assert peak(10_000_000) < peak(1_000_000) + 50


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_small_files_share_batches_yet_keep_their_partitions_and_their_own_lines(tmp_path, suffix):
    def write(number, cells):
        path = tmp_path / f"day={number // 20}" / f"{number:02}.{suffix}"
        path.parent.mkdir(exist_ok=True)
        table = pd.DataFrame({"x": cells, "file": number})[["file", "x"] if number == 7 else ["x", "file"]]
        if suffix == "parquet":
            table.to_parquet(path)
        else:  # every third file lacks its last line end
            path.write_text(table.to_csv(index=False)[: -1 if number % 3 == 0 else None])

    for number in range(40):
        write(number, [f"{number}.{row}5" for row in range(number % 5 + 1)])
    requests = [("x", NUMBER), ("file", NUMBER), ("day", NUMBER)]
    rows = [(float(f"{number}.{row}5"), number, number // 20) for number in range(40) for row in range(number % 5 + 1)]
    assert list(zip(*read([tmp_path], requests).values(), strict=True)) == rows
    with Source([tmp_path], Reading()) as source:
        assert len(list(source.batches(requests, lambda batch: batch))) < 30

    write(26, ["1.5", "oops", "2.5"])
    with pytest.raises(DataError, match=rf"26\.{suffix}, {'row 2' if suffix == 'parquet' else 'line 3'}, column 'x'"):
        read([tmp_path], requests)


def test_small_files_may_each_have_their_own_narrow_dictionary(tmp_path):
    cities = [[f"c{100 * number + row}" for row in range(100)] for number in range(3)]
    for number, own in enumerate(cities):
        pd.DataFrame({"city": pd.Categorical(own)}).to_parquet(tmp_path / f"{number}.parquet")
    assert read([tmp_path]) == {"city": cities[0] + cities[1] + cities[2]}


def test_long_strings_that_repeat_are_not_spelled_out(save):
    path = save({"s": [letter * 4000 for letter in "abcde"] * 4000})
    with Source([path], Reading()) as source:
        assert sum(source.batches([("s", TEXT)], lambda batch: batch.columns[0].nbytes)) < 1e6


@pytest.mark.parametrize("group_rows", [100, 40_000])
def test_workers_decode_whole_row_groups_and_still_name_the_row(save, group_rows):
    cells = [str(row % 7) for row in range(150_000)]
    columns = {"n": list(range(150_000)), "s": cells, "inner": [{"a": 1, "b": 2.5}] * 150_000}
    found = read([save(columns, row_group_size=group_rows)], threads=2)
    assert found == {"n": columns["n"], "s": cells, "inner.a": [1] * 150_000, "inner.b": [2.5] * 150_000}
    cells[140_123] = "oops"
    with (
        Source([save({"s": cells}, row_group_size=group_rows)], Reading(threads=2)) as source,
        pytest.raises(DataError, match="row 140124, column 's'"),
    ):
        list(source.batches([("s", NUMBER)], lambda batch: None))


@pytest.mark.parametrize("more", [{}, {"s": ["a", "b"] * 450}])
def test_a_wide_first_group_that_fits_needs_no_scratch_file(save, monkeypatch, more):
    monkeypatch.setattr(parquet, "MIN_OPEN_BYTES", 100_000)
    columns = {f"c{place}": [None if row % 11 == 3 else row + place for row in range(900)] for place in range(100)}
    path = save(columns | more, row_group_size=800)
    assert read([path], memory="1400kB", threads=2, temp_dir=str(path / "nowhere")) == columns | more
