"""What reaches beyond the first rows: a model's conventions, and columns that start blank."""

import json
import os
import threading
from datetime import datetime

import pandas as pd
import pytest

import sgdcli
from sgdcli.errors import DataError
from sgdcli.read.batch import Kind, doubts
from sgdcli.read.origins import pipe
from sgdcli.read.shards import split
from sgdcli.read.source import Source
from sgdcli.settings.reading import Reading

NUMBER, TEXT, TIME = Kind.NUMBER, Kind.TEXT, Kind.TIME


def values_of(source, requests):
    batches = list(source.batches(requests, lambda batch: [column.to_pylist() for column in batch.columns]))
    return {name: [cell for own in batches for cell in own[place]] for place, (name, _) in enumerate(requests)}


def read_as_trained(folder, old, new, name):
    """One column of the new text, and the doubts about it."""
    (folder / "old").write_text(old)
    (folder / "new").write_text(new)
    with Source([folder / "old"], Reading()) as source:
        kind, names = source.survey()[name].kind, source.names
        conventions = json.loads(json.dumps(source.conventions))
    with Source([folder / "new"], Reading(conventions=conventions), names) as source:
        return values_of(source, [(name, kind)])[name], doubts(source.notes)


@pytest.mark.parametrize(
    ("old", "new", "name", "values"),
    [
        ("v;k\n1.200,5;a\n", "v;k\n2.500;a\n", "v", [2500]),
        ("v;k\n1.200,5;a\n", "v\n2,5\n3,5\n", "v", [2.5, 3.5]),
        ("v;k\n1.200,5;a\n", "v,k\n2.500,a\n2.25,a\n", "v", [2.5, 2.25]),
        ("v;w\n1,5;2,5\n", "v;w\n2.500;0.25\n", "w", [0.25]),
        ("v;w\n1,5;2.5\n", "v;w\n2,5;2.500\n", "w", [2.5]),
        ("v;k\n1,200.5;a\n", "v;k\n2,500;a\n", "v", [2500]),
        ("d,k\n31/01/2024,a\n", "d\n05/03/2024\n", "d", [datetime(2024, 3, 5)]),
        ("d,k\n01/31/2024,a\n", "d\n05/03/2024\n", "d", [datetime(2024, 5, 3)]),
        ("d,k\n31/01/2024,a\n", "d\n05/03/2024\n05/30/2024\n", "d", [datetime(2024, 5, 3), datetime(2024, 5, 30)]),
        ("d,k\n31/01/24,a\n31/01/45,a\n", "d\n31/01/44\n", "d", [datetime(2044, 1, 31)]),
        ("t,k\n59:30,a\n1:02:03,a\n0:07,a\n", "t\n10:00\n", "t", [600]),
        ('ham\tSay "hi"\nham\tBye\n', 'ham\t"Hello, you"\n', "2", ['"Hello, you"']),
        ("1.5\ta\n2.5\tb\n", "3.5,c\n", "2", ["c"]),
        ("0.5,7,1\n0.1,2,5\n", "1,2,3\n", "1", [1]),
        ('"x","k"\n1,"a"\n', "x,k\n1,NA\n", "k", [None]),
        ('"x","k"\n1,"a"\n', "x,k\n1,NA\n2,NO\n", "k", ["NA", "NO"]),
    ],
)
def test_new_rows_are_read_as_the_old_unless_they_show_otherwise(tmp_path, old, new, name, values):
    assert read_as_trained(tmp_path, old, new, name) == (values, [])


def test_prose_is_not_cut_at_a_separator_that_training_did_not_have(tmp_path):
    with pytest.raises(DataError, match="has no column '2'"):
        read_as_trained(tmp_path, "ham\tHi there\nham\tBye\n", "Well, see you\n", "2")


def test_another_separator_casts_doubt_on_the_decimal_mark(tmp_path):
    values, [doubt] = read_as_trained(tmp_path, "v;k\n1.200,5;a\n", "v,k\n2.500,a\n", "v")
    assert (values, "--decimal" in doubt) == ([2500], True)


def test_a_saved_model_remembers(tmp_path):
    (tmp_path / "old").write_text("v;y\n" + "".join(f"{n}.000,5;{n}000,5\n" for n in range(1, 60)))
    (tmp_path / "new").write_text("v\n2.500\n")
    sgdcli.train(tmp_path / "old").save(tmp_path / "model")
    assert sgdcli.load(tmp_path / "model").predict(tmp_path / "new")[0] == pytest.approx(2500, abs=100)


BLANK_ROWS, LATE_ROWS = 12_000, 300


def late_table(blank, later):
    return pd.DataFrame({"v": [blank] * BLANK_ROWS + later * (LATE_ROWS // len(later)), "y": 1.5})


def read_all(inputs, **flags):
    """Column v's kind and last values, and how many times the rows were read."""
    calls = []

    def read(surveys):
        calls.append(surveys["v"].kind if "v" in surveys else None)
        return values_of(source, [(name, survey.kind) for name, survey in surveys.items()])

    with Source(inputs, Reading(**flags)) as source:
        found = source.with_survey(read)["v"]
    assert len(found) == BLANK_ROWS + LATE_ROWS
    return calls[-1], found[-2:], len(calls)


def piped(content):
    out, into = os.pipe()

    def write():
        with os.fdopen(into, "wb") as file:
            file.write(content)

    threading.Thread(target=write, daemon=True).start()
    return f"/dev/fd/{out}"


@pytest.mark.parametrize(
    ("blank", "later", "wanted"),
    [
        ("", ["a", "b"], (TEXT, ["a", "b"], 2)),
        ("NA", ["007", "012"], (TEXT, ["007", "012"], 2)),
        ("-", ["01/02/2024", "31/01/2024"], (TIME, [datetime(2024, 2, 1), datetime(2024, 1, 31)], 2)),
        ("", ["1.200", "2,5"], (NUMBER, [1200, 2.5], 2)),
        ("-", ["1.5", "2"], (NUMBER, [1.5, 2], 1)),
        ("", ["", ""], (NUMBER, [None, None], 1)),
    ],
)
def test_a_column_that_starts_blank_gets_the_kind_of_its_later_values(tmp_path, monkeypatch, blank, later, wanted):
    monkeypatch.setattr(pipe, "IN_MEMORY_BYTES", 1000)
    table = late_table(blank, later)
    table.to_csv(tmp_path / "all.csv", index=False)
    table[:11_000].to_csv(tmp_path / "0.part", index=False)
    table[11_000:].to_csv(tmp_path / "1.part", index=False)
    assert read_all([tmp_path / "all.csv"]) == read_all([tmp_path / "*.part"], memory="1MB", threads=3) == wanted
    assert read_all([piped((tmp_path / "all.csv").read_bytes())]) == wanted
    if any(later):
        assert read_all([piped(table.to_parquet())])[:2] == wanted[:2]


@pytest.mark.parametrize("later", [["a", "b"], [1.5, 2]])
def test_a_key_that_the_first_json_lines_lack(later):
    rows = [{"y": 1}] * BLANK_ROWS + [{"v": value, "y": 1} for value in later] * (LATE_ROWS // 2)
    assert read_all([piped("\n".join(map(json.dumps, rows)).encode())])[1:] == (later, 2)


def test_a_placeholder_above_measurements_is_named(tmp_path):
    late_table("unknown", [f"{n}.5" for n in range(100)]).to_csv(tmp_path / "a.csv", index=False)
    with pytest.raises(DataError, match=r"line 2, column 'v': 'unknown' is not a number.*--na"):
        read_all([tmp_path / "a.csv"])
    assert read_all([tmp_path / "a.csv"], na="unknown") == (NUMBER, [98.5, 99.5], 1)


def test_a_pipe_needs_room_for_its_copy_only_if_it_is_read_again(tmp_path, monkeypatch):
    monkeypatch.setattr(pipe, "IN_MEMORY_BYTES", 1000)
    contents = [late_table("", later).to_csv(index=False).encode() for later in (["1", "2"], ["a", "b"])]
    assert read_all([piped(contents[0])], temp_dir=str(tmp_path / "nowhere")) == (NUMBER, [1, 2], 1)
    with pytest.raises(DataError, match="--temp-dir"):
        read_all([piped(contents[1])], temp_dir=str(tmp_path / "nowhere"))


def test_a_shard_overturns_the_survey_too(tmp_path):
    def read(surveys):
        with Source(split(source, 3)[-1], Reading()) as last:
            return values_of(last, [("v", surveys["v"].kind)])["v"][-2:]

    late_table("", ["007", "012"]).to_csv(tmp_path / "a.csv", index=False)
    with Source([tmp_path / "a.csv"], Reading()) as source:
        assert source.with_survey(read) == ["007", "012"]
