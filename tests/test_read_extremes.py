"""Inputs of extreme shapes take bounded memory, and a few bad rows take little time."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
from test_every_run import peak_megabytes

from sgdcli.read.batch import Kind
from sgdcli.read.source import Source
from sgdcli.settings.reading import Reading
from sgdcli.write import TableWriter


def test_the_most_columns_fit_a_small_budget(sgd):
    pd.DataFrame(np.random.default_rng(0).integers(100, size=(100, 49_999))).add_prefix("c").to_csv(
        sgd.folder / "wide.csv", index=False
    )
    assert peak_megabytes(sgd, "train wide.csv --target c0 --memory 64MB --threads 2 --epochs 1 --alpha 1") < 500


def test_rows_as_long_as_books_fit_a_small_budget(sgd):
    page = " ".join(f"w{number}" for number in np.random.default_rng(0).integers(1000, 5000, 1000)) + " "
    with (sgd.folder / "long.csv").open("w") as file:
        file.write("text,y\n")
        file.writelines(f"{page * 1666}{row},{row % 2}\n" for row in range(20))
    assert peak_megabytes(sgd, "train long.csv --target y --memory 64MB --threads 2 --epochs 1 --alpha 1") < 500


def test_columns_that_are_parsed_in_bands_keep_their_places(tmp_path):
    table = pd.DataFrame(np.arange(15_000).reshape(3, -1)).add_prefix("c")
    table.to_csv(tmp_path / "wide.csv", index=False)
    names = list(table.columns[::-1])
    with Source([tmp_path / "wide.csv"], Reading(memory=64 << 20)) as source:
        [columns] = source.batches([(name, Kind.NUMBER) for name in names], lambda batch: batch.columns)
    assert [column.to_pylist() for column in columns] == table[names].T.to_numpy().tolist()


def test_the_rows_between_skipped_ones_are_written_together(monkeypatch):
    values = [None if row in (0, 7, 8, 500, 9999) else row + 0.5 for row in range(10_000)]
    writer, calls = TableWriter(["prediction"], None), []
    lines = writer._lines
    monkeypatch.setattr(writer, "_lines", lambda *arguments: calls.append(1) or lines(*arguments))
    written = pd.read_csv(io.BytesIO(writer.render([pa.array(values)])), header=None)[0]
    np.testing.assert_array_equal(written, np.array(values, float))
    assert len(calls) <= 6


def test_every_gap_is_known_among_thousands_of_columns(tmp_path):
    rows = [[f"c{place}" for place in range(3000)], ["1.5"] * 3000, ["NA", "", "?", "-", "\\N", "-9"] * 500]
    (tmp_path / "wide.csv").write_text("".join(",".join(row) + "\n" for row in rows))
    with Source([tmp_path / "wide.csv"], Reading(na=("-9",))) as source:
        [columns] = source.batches([(name, Kind.NUMBER) for name in rows[0]], lambda batch: batch.columns)
    assert {tuple(column.to_pylist()) for column in columns} == {(1.5, None)}
