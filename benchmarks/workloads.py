"""The benchmark's input files, generated once into `.bench/`."""

import gzip
import os
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import synthetic

FOLDER = Path(__file__).resolve().parents[1] / ".bench"


def once(path: Path, write: Callable[[Path], object]) -> Path:
    """Calls `write` unless the file exists. The file takes its name only when it is whole."""
    if not path.exists():
        print(f"generating {path.name}", file=sys.stderr)
        partial = path.with_name(f".{path.name}.{os.getpid()}")
        try:
            write(partial)
            partial.replace(path)
        finally:
            shutil.rmtree(partial, ignore_errors=True)
            partial.unlink(missing_ok=True)
    return path


@dataclass(frozen=True)
class Workload:
    draw: Callable[..., pl.DataFrame]
    rows: int
    format: str
    one_row_group: bool = False

    def scaled(self, factor: float) -> "Workload":
        return replace(self, rows=max(1000, round(self.rows * factor)))

    def train_file(self) -> Path:
        return self._file("-one-group" if self.one_row_group else "", self.rows, seed=1)

    def test_file(self) -> Path:
        return self._file("-test", max(10_000, self.rows // 10), seed=2)

    def files(self) -> tuple[Path, Path]:
        return self.train_file(), self.test_file()

    def test_labels(self) -> np.ndarray:
        if self.format == "libsvm":
            return np.loadtxt(self.test_file(), dtype=int, usecols=0)
        scan = pl.scan_parquet if self.format == "parquet" else pl.scan_csv
        return scan(self.test_file()).select("label").collect().to_series().to_numpy()

    def _file(self, tag: str, rows: int, seed: int) -> Path:
        path = FOLDER / f"{self.draw.__name__}-{self.rows}{tag}.{self.format}"
        truth, rng = np.random.default_rng(0), np.random.default_rng(seed)
        return once(path, lambda partial: self._write(self.draw(truth, rng, rows), partial))

    def _write(self, table: pl.DataFrame, path: Path) -> None:
        if self.format == "parquet":
            arrow = table.to_arrow()  # has 64-bit string offsets, which pyarrow itself would not choose
            plain = pa.schema((f.name, pa.string() if f.type == pa.large_string() else f.type) for f in arrow.schema)
            pq.write_table(arrow.cast(plain), path, row_group_size=len(table) if self.one_row_group else None)
        elif self.format.endswith("-parts"):
            path.mkdir()
            for number, part in enumerate(table.iter_slices(len(table) // 1000)):
                suffix = self.format.removesuffix("-parts")
                replace(self, format=suffix)._write(part, path / f"{number:04}.{suffix}")
        elif self.format == "csv.gz":
            path.write_bytes(gzip.compress(table.write_csv().encode(), compresslevel=3))
        elif self.format == "jsonl":
            table.write_ndjson(path)
        elif self.format == "arrow":
            table.write_ipc(path)
        elif self.format == "libsvm":
            table.write_csv(path, include_header=False, separator=" ", quote_style="never")
        else:
            table.write_csv(path)


TABLES = {
    "dense.parquet": Workload(synthetic.dense, 8_000_000, "parquet"),
    "dense.csv": Workload(synthetic.dense, 4_000_000, "csv"),
    "clicks.parquet": Workload(synthetic.clicks, 2_000_000, "parquet"),
    "clicks.csv": Workload(synthetic.clicks, 2_000_000, "csv"),
    "wide.parquet": Workload(synthetic.wide, 200_000, "parquet"),
    "wide.csv": Workload(synthetic.wide, 200_000, "csv"),
    "broad.parquet": Workload(synthetic.broad, 40_000, "parquet"),
    "small.parquet": Workload(synthetic.dense, 1000, "parquet"),
    "small.csv": Workload(synthetic.dense, 1000, "csv"),
}
