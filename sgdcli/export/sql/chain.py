"""A query as a chain of steps, each of which selects from the one before. That is how SQL gives a value a name."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from sgdcli.errors import UsageError
from sgdcli.export.sql.dialects import Dialect, identifier

MOST_JOINS = 60  # in one step; SQLite takes 64 tables
LONGEST_LIST = 10_000  # rows. Past 32,767, SQLite 3.40 misjudges a list's size and scans it for every row.
NAMES = re.compile(r"""'[^']*'|"[^"]*"|\b(v\d+|sgd_weights_\d+)\b""")  # ours, and not within a user's text


class Chain:
    """Puts each value in the first step that has all it needs, and carries it on until its last use."""

    def __init__(self, dialect: Dialect, table: str) -> None:
        self._dialect, self._table = dialect, ".".join(map(identifier, table.split(".")))
        self._names: dict[str, str] = {}  # by their SQL
        self._steps: dict[str, int] = {}  # of each name; a joined list has that of its key
        self._keys: dict[str, str] = {}  # of each joined list
        self._joins: dict[int, set[str]] = defaultdict(set)  # by step
        self._constants: dict[str, str] = {}  # lists and arrays

    @property
    def lists(self) -> int:
        return len(self._keys)

    def step_of(self, sql: str) -> int:
        return 1 + max((self._steps[name] for name in _names_in(sql)), default=0)

    def named(self, sql: str) -> str:
        """Only SQL that has no other name in it may use the table's own columns."""
        if sql not in self._names and sql not in self._steps:
            step, joined = self.step_of(sql), _names_in(sql) & self._keys.keys()
            while len(self._joins[step] | joined) > MOST_JOINS:
                step += 1
            self._joins[step] |= joined
            self._names[sql] = name = f"v{len(self._names) + 1}"
            self._steps[name] = step
        return self._names.get(sql, sql)

    def joined(self, key: str, rows: Sequence[Sequence[str]]) -> list[str]:
        """The other cells of the row whose first is the key, or NULLs."""
        name, columns = f"sgd_weights_{self.lists + 1}", [f"w{place}" for place in range(1, len(rows[0]))]
        self._keys[name] = key = self.named(key)
        self._steps[name] = self._steps[key]
        lines = [f"({', '.join(row)})" for row in rows]
        lists = (",\n    ".join(lines[start : start + LONGEST_LIST]) for start in range(0, len(lines), LONGEST_LIST))
        body = "\n  UNION ALL ".join(f"SELECT * FROM (VALUES\n    {each}\n  ) AS part" for each in lists)
        self._constants[name] = f"{name} (k, {', '.join(columns)}) AS (\n  {body}\n)"
        return [f"{name}.{column}" for column in columns]

    def constant(self, sql: str) -> str:
        """A long value, which is spelled out only once."""
        name = f"sgd_array_{len(self._constants) - self.lists + 1}"
        self._constants[name] = f"{name} AS (SELECT {sql} AS w)"
        return f"(SELECT w FROM {name})"

    def statement(self, answer: Mapping[str, str]) -> str:
        """`answer` is the last SELECT's columns. They use no joined list."""
        place = [self.named("row_number() OVER ()")] if self._constants else []  # a join may reorder the rows
        wanted = _names_in(" ".join([*answer.values(), *place]))
        last, values = max(map(self._steps.__getitem__, wanted)), {name: sql for sql, name in self._names.items()}
        parts = [self._select([f"{sql} AS {identifier(name)}" for name, sql in answer.items()], last + 1, [])]
        for step in range(last, 0, -1):
            names = sorted(wanted, key=lambda name: int(name[1:]))
            own = {name: values[name] for name in names if self._steps[name] == step}
            wanted = (wanted - own.keys()).union(*map(_names_in, own.values()))
            joined = [name for name in self._keys if name in wanted]
            wanted = wanted.difference(joined).union(self._keys[name] for name in joined)
            columns = [f"{own[name]} AS {name}" if name in own else name for name in names]
            parts.append(f"sgd_step_{step} AS (\n  {self._select(columns, step, joined)}{self._dialect.fence}\n)")
        order = "".join(f"\nORDER BY sgd_step_{last}.{name}" for name in place)
        return "WITH " + ",\n".join([*self._constants.values(), *parts[:0:-1]]) + f"\n{parts[0]}{order};\n"

    def _select(self, columns: Sequence[str], step: int, joined: Sequence[str]) -> str:
        dialect = self._dialect
        if len(columns) > dialect.most_columns:
            raise UsageError(
                f"{dialect.name} takes {dialect.most_columns:,} columns in a SELECT, and this model needs"
                f" {len(columns):,}. Use --dialect duckdb, or --to onnx."
            )
        source = f"sgd_step_{step - 1}" if step > 1 else f"{self._table} AS t"
        joins = "".join(f"\n  LEFT JOIN {name} ON {name}.k = {self._keys[name]}" for name in joined)
        return "SELECT\n    " + ",\n    ".join(columns) + f"\n  FROM {source}{joins}"


def source(column: str) -> str:
    """With the table's alias: without it, SQLite takes the name of a missing column for a string."""
    return f"t.{identifier(column)}"


def _names_in(sql: str) -> set[str]:
    return set(NAMES.findall(sql)) - {""}
