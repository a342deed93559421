"""Real databases. Each `run` makes a table of a data frame, with the SQL `types` that are given, and queries it."""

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
import pandas as pd
import pyarrow as pa
import pytest


def identifier(name):
    return '"' + name.replace('"', '""') + '"'


class Embedded:
    @classmethod
    def started(cls):
        return nullcontext(cls())


class SQLite(Embedded):
    dialect = "sqlite"

    def run(self, sql, table, name="data", types=None):
        with closing(sqlite3.connect(":memory:")) as database:
            table.to_sql(name, database, index=False, dtype=types)
            return pd.read_sql(sql, database)


class DuckDB(Embedded):
    dialect = "duckdb"

    def run(self, sql, table, name="data", types=None):
        columns = {key: pa.array(cells, from_pandas=cells.dtype != float) for key, cells in table.items()}  # NaN stays
        with duckdb.connect(config={"threads": 1}) as database:
            database.from_arrow(pa.table(columns)).create("given")
            for column, stored in (types or {}).items():
                database.execute(f"ALTER TABLE given ALTER {identifier(column)} TYPE {stored}")
            database.execute(f"ALTER TABLE given RENAME TO {identifier(name)}")
            return database.sql(sql).df()


class Postgres:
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
