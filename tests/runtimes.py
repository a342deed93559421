"""Where exports run. Each `answer` gives the columns of `predict --scores`, with probabilities if there are any.

A database's `run` makes a table of a data frame, with the SQL `types` that are given, and queries it.
"""

import io
import json
import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path

import duckdb
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pyarrow as pa
import pytest
import scorer

import sgdcli


def identifier(name):
    return '"' + name.replace('"', '""') + '"'


class Runtime:
    @classmethod
    def started(cls):
        return nullcontext(cls())

    def check(self, model, table, **options):
        out = self.answer(model, table, **options)
        np.testing.assert_allclose(out.filter(regex="^score"), model.scores(table), rtol=1e-9, atol=1e-8)
        expected = model.predict(table).tolist()
        assert out["prediction"].tolist() == (
            expected if model.classes else pytest.approx(expected, abs=1e-8, rel=1e-8)
        )
        if model.link.gives_probabilities:
            np.testing.assert_allclose(out.filter(regex="^proba_"), model.predict_proba(table), atol=1e-8)


def as_columns(model, predictions, probabilities, scores):
    probabilities = pd.DataFrame(list(probabilities)).rename(columns=lambda at: f"proba_{model.classes[at]}")
    return pd.DataFrame(list(scores)).add_prefix("score_").join(probabilities).assign(prediction=list(predictions))


class Json(Runtime):
    def answer(self, model, table, **flags):
        description = json.loads(sgdcli.to_json(model, **flags))
        rows = table.astype(object).where(table.notna(), None).to_dict("records")
        return as_columns(model, *zip(*(scorer.answer(description, row) for row in rows), strict=True))


class Onnx(Runtime):
    def answer(self, model, table, **flags):
        out = self.run(sgdcli.to_onnx(model, scores=True, **flags), table)
        return as_columns(model, out["prediction"].tolist(), out.get("probabilities", ()), out["scores"])

    def run(self, content, table):
        onnx.checker.check_model(content, full_check=True)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        inputs = {each.name: self._input(table[each.name], each.type) for each in session.get_inputs()}
        return dict(zip([each.name for each in session.get_outputs()], session.run(None, inputs), strict=True))

    @staticmethod
    def _input(cells, stored):
        if stored == "tensor(string)":
            return cells.astype("string").fillna("").to_numpy(object)
        if cells.dtype.kind == "M":
            cells = (cells - pd.Timestamp(0, tz=cells.dt.tz)).dt.total_seconds()
        return cells.to_numpy(float)


class Database(Runtime):
    def answer(self, model, table, types=None, **flags):
        sql = sgdcli.to_sql(model, dialect=self.dialect, scores=True, proba=model.link.gives_probabilities, **flags)
        return self.run(sql, table, types=types)


class SQLite(Database):
    dialect = "sqlite"

    def run(self, sql, table, name="data", types=None):
        with closing(sqlite3.connect(":memory:")) as database:
            table.to_sql(name, database, index=False, dtype=types)
            return pd.read_sql(sql, database)


class DuckDB(Database):
    dialect = "duckdb"

    def run(self, sql, table, name="data", types=None):
        columns = {key: pa.array(cells, from_pandas=cells.dtype != float) for key, cells in table.items()}  # NaN stays
        with duckdb.connect(config={"threads": 1}) as database:
            database.from_arrow(pa.table(columns)).create("given")
            for column, stored in (types or {}).items():
                database.execute(f"ALTER TABLE given ALTER {identifier(column)} TYPE {stored}")
            database.execute(f"ALTER TABLE given RENAME TO {identifier(name)}")
            return database.sql(sql).df()


class Postgres(Database):
    """A server of the tests' own. It listens only on a socket in a private folder."""

    dialect = "postgres"

    def __init__(self, programs, folder):
        self._psql = [programs / "psql", "-XqAt", "-v", "ON_ERROR_STOP=1", "-h", folder, "-U", "tests", "postgres"]
        self._env = {"PGCLIENTENCODING": "UTF8"}  # and none of the user's own settings

    @classmethod
    @contextmanager
    def started(cls):
        found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
        if not found:
            pytest.skip("PostgreSQL is not installed")
        programs, user = Path(found).resolve().parent, "nobody" if os.geteuid() == 0 else None  # it refuses root
        with tempfile.TemporaryDirectory(prefix="sgd-postgres-") as folder:

            def call(program, *words):
                subprocess.run([programs / program, "-D", "data", *words], cwd=folder, user=user, env={}, check=True)

            if user:
                shutil.chown(folder, user)
            call("initdb", "--username=tests", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
            # A zone and a style of dates that would show if the query depended on them.
            options = f"-k {folder} -c listen_addresses= -c fsync=off -c timezone=Asia/Kolkata -c datestyle=German"
            call("pg_ctl", "start", "--wait", "--log=log", "-o", options)
            try:
                yield cls(programs, folder)
            finally:
                call("pg_ctl", "stop", "--mode=immediate")

    def run(self, sql, table, name="data", types=None):
        types = {column: self._type(cells) for column, cells in table.items()} | (types or {})
        columns = ", ".join(f"{identifier(column)} {stored}" for column, stored in types.items())
        rows = table.to_csv(index=False, header=False, na_rep="(null)")
        script = (
            f"CREATE TEMP TABLE {identifier(name)} ({columns});\n"
            f"COPY {identifier(name)} FROM STDIN (FORMAT csv, NULL '(null)');\n{rows}\\.\n"
            f"SELECT row_to_json(answer) FROM ({sql.rstrip().removesuffix(';')}) AS answer;"
        )
        done = subprocess.run(self._psql, input=script.encode(), capture_output=True, env=self._env, timeout=120)
        assert done.returncode == 0, done.stderr.decode()
        return pd.DataFrame([json.loads(line) for line in io.BytesIO(done.stdout)])

    @staticmethod
    def _type(cells):
        if cells.dtype.kind == "M":
            return "TIMESTAMPTZ" if cells.dt.tz else "TIMESTAMP"
        return {"b": "BOOLEAN", "i": "BIGINT", "f": "DOUBLE PRECISION"}.get(cells.dtype.kind, "TEXT")


DATABASES = [SQLite, DuckDB, pytest.param(Postgres, marks=pytest.mark.slow)]
