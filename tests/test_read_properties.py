"""Seeded searches: for a table that some format reads differently, and for damage that escapes as a traceback."""

import gzip
import io
import json
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pyarrow import feather, parquet

import sgdcli
from sgdcli.errors import DataError
from sgdcli.read.source import Source
from sgdcli.settings.reading import Reading

seeded = settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))

CELLS = [
    st.integers(-(10**6), 10**6),
    st.integers(-(10**6), 10**6).map(lambda number: number / 64),
    st.booleans(),
    st.sampled_from(["Oslo", "São Paulo", "a,b", 'say "hi"', "x;y|z", "C:\\", "東京"]),
    st.dates(date(1990, 1, 1), date(2030, 1, 1)).map(date.isoformat),
]


@st.composite
def tables(draw):
    rows = draw(st.integers(8, 30))
    columns = {}
    for place, cells in enumerate(draw(st.lists(st.sampled_from(CELLS), min_size=1, max_size=4))):
        columns[f"c{place}"] = [draw(cells), *draw(st.lists(cells | st.none(), min_size=rows - 1, max_size=rows - 1))]
    return pa.table(columns | {"x": np.arange(rows) % 7 / 4, "y": np.arange(rows) % 5 + 0.5})


def delimited(table, separator=","):
    return pd.DataFrame(table.to_pydict(), dtype=object).to_csv(index=False, sep=separator).encode()


def written(write):
    def content(table):
        write(table, sink := io.BytesIO())
        return sink.getvalue()

    return content


def as_stream(table, sink):
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table, 5)


FORMATS = {
    "csv": delimited,
    "tsv": lambda table: delimited(table, "\t"),
    "gzip": lambda table: gzip.compress(delimited(table, ";"), mtime=0),
    "parquet": written(lambda table, sink: parquet.write_table(table, sink, 5, compression="none")),
    "feather": written(lambda table, sink: feather.write_feather(table, sink, "uncompressed")),
    "stream": written(as_stream),
    "jsonl": lambda table: "".join(json.dumps(row) + "\n" for row in table.to_pylist()).encode(),
}


@pytest.mark.slow
@settings(seeded, max_examples=25)
@given(tables())
def test_every_format_gives_the_same_model(tmp_path, table):
    def trained(rows):
        model = sgdcli.train(rows, task="regress", epochs=2, alpha=0.01)
        return model.features, model.coef.tolist(), model.predict(rows).tolist()

    wanted = trained(table)
    for name, content in FORMATS.items():
        (tmp_path / "data").write_bytes(content(table))
        assert trained(tmp_path / "data") == wanted, name


SOUND = pa.table(
    {
        "x": np.arange(20) / 4,
        "k": ['a "b", c', "é"] * 10,
        "day": ["31/01/24"] * 20,
        "v": [[1, 2]] * 20,
        "s": [{"a": 1}] * 20,
    }
)


@pytest.mark.slow
@pytest.mark.parametrize(
    "content",
    [*(each(SOUND) for each in FORMATS.values()), b"1 2:0.5 7:1\n" * 20, b" 1.5  2\n" * 20],
    ids=[*FORMATS, "libsvm", "aligned"],
)
@settings(seeded, max_examples=120)
@given(st.data())
def test_damage_gives_a_message_and_never_a_traceback(tmp_path, content, data):
    damaged = bytearray(content)
    for _ in range(data.draw(st.integers(1, 3))):
        start = data.draw(st.integers(0, len(damaged)))
        new = data.draw(st.binary(max_size=3) | st.sampled_from([b'"', b"\\", b"\n", b"\r", b",", b"{", b"\xff" * 4]))
        damaged[start : start + data.draw(st.sampled_from([len(new), len(new), 0, 9, 10**6]))] = new
    (tmp_path / "data").write_bytes(damaged)

    def read(surveys):
        list(source.batches([(name, survey.kind) for name, survey in surveys.items() if survey.kind], id))

    try:
        with Source([tmp_path / "data"], Reading(on_bad_rows=data.draw(st.sampled_from(["error", "skip"])))) as source:
            source.with_survey(read)
    except DataError as error:
        assert str(error).isprintable()
