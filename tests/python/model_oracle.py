"""What a table should hold, kept in plain DuckDB tables and recomputed from scratch.

Statements are templates, such as "UPDATE {t} SET {a} = 1". The oracle fills in names that never
change, and Upwell gets the names that the table and its columns have at that moment. The column
`k` is unique and never assigned, so it stands for a row's identity.
"""

import itertools
from dataclasses import dataclass, field, replace

import duckdb


@dataclass(frozen=True)
class Column:
    name: str
    type: str | None = None
    default: str | None = None
    # For a computed column: its definition, and when that raises.
    expression: str | None = None
    fails_when: str = "false"


@dataclass(frozen=True)
class Table:
    """One version of a table. `rows` names a DuckDB table that is never changed."""

    name: str
    rows: str
    columns: dict[str, Column] = field(default_factory=dict)

    @property
    def plain(self):
        return [key for key, column in self.columns.items() if not column.expression]

    @property
    def computed(self):
        return [key for key, column in self.columns.items() if column.expression]

    def inputs(self, key):
        """Every column that `key` reads, directly or not."""
        expression = self.columns[key].expression or ""
        direct = {other for other in self.columns if f"{{{other}}}" in expression}
        return direct.union(*(self.inputs(other) for other in direct))

    def for_upwell(self, template):
        return template.format(t=self.name, **{k: c.name for k, c in self.columns.items()})

    def for_oracle(self, template, rows=None):
        values = {key: self._value(key) for key in self.columns}
        return template.format(t=rows or self.rows, **values)

    def _value(self, key):
        expression = self.columns[key].expression
        if not expression:
            return key
        inputs = {other: self._value(other) for other in self.inputs(key)}
        return f"(CASE WHEN {key}_state = 'fresh' THEN {expression.format(**inputs)} END)"


class Oracle:
    """Each change takes a Table and returns a new one."""

    def __init__(self):
        self.db = duckdb.connect(config={"threads": 1})
        self._names = (f"rows_{number}" for number in itertools.count())

    def create(self, name, columns):
        table = Table(name, self._store("SELECT 0::BIGINT AS k LIMIT 0"), {"k": columns["k"]})
        for key in list(columns)[1:]:
            table = self.add_column(table, key, columns[key])
        return table

    def write(self, table, template):
        """Return the table after a statement, and how many rows that changed."""
        after = self._copy(table)
        for key, column in table.columns.items():
            if column.expression or column.default:
                name, value = (key, column.default) if column.default else self._state(key)
                self.db.execute(f"ALTER TABLE {after.rows} ALTER {name} SET DEFAULT {value}")
        (count,) = self.db.execute(after.for_oracle(template)).fetchone()
        for key in table.computed:
            if inputs := table.inputs(key) & set(table.plain):
                self.db.execute(
                    f"UPDATE {after.rows} new SET {key}_state = 'pending' FROM {table.rows} old"
                    f" WHERE new.k = old.k AND ({differ(inputs)})"
                )
        return after, count

    def refresh(self, table, key, condition="true"):
        after = self._copy(table)
        for each in table.computed:
            if each == key or each in table.inputs(key):
                causes = [table.columns[c].fails_when for c in {each, *table.inputs(each)}]
                state = f"if({' OR '.join(causes)}, 'failed', 'fresh')"
                update = f"UPDATE {{t}} SET {each}_state = {state} WHERE {condition}"
                self.db.execute(after.for_oracle(update))
        return after

    def add_column(self, table, key, column):
        name, value = self._state(key)
        if not column.expression:
            name, value = key, f"CAST({column.default or 'NULL'} AS {column.type})"
        rows = self._store(f"SELECT *, {value} AS {name} FROM {table.rows}")
        return replace(table, rows=rows, columns={**table.columns, key: column})

    def drop_column(self, table, key):
        name = f"{key}_state" if key in table.computed else key
        rows = self._store(f"SELECT * EXCLUDE ({name}) FROM {table.rows}")
        return replace(
            table, rows=rows, columns={k: c for k, c in table.columns.items() if k != key}
        )

    def change_column(self, table, key, **changes):
        after = self._copy(table)
        if "type" in changes:
            self.db.execute(f"ALTER TABLE {after.rows} ALTER {key} TYPE {changes['type']}")
        column = replace(table.columns[key], **changes)
        return replace(after, columns={**table.columns, key: column})

    def keys(self, table, condition):
        query = table.for_oracle(f"SELECT k FROM {{t}} WHERE {condition}")
        return {k for (k,) in self.db.execute(query).fetchall()}

    def changed_keys(self, before, after):
        query = (
            f"SELECT k FROM {before.rows} old FULL JOIN {after.rows} new USING (k)"
            f" WHERE {differ(before.plain)}"
        )
        return {k for (k,) in self.db.execute(query).fetchall()}

    def changes(self, before, after):
        """A query for the net difference between two versions with the same columns."""
        select = "SELECT " + ", ".join(f"{{{key}}} AS {key}" for key in after.columns) + " FROM {t}"
        return f"""
            WITH old AS ({before.for_oracle(select)}), new AS ({after.for_oracle(select)}),
              updated AS (SELECT k FROM old JOIN new USING (k) WHERE {differ(after.columns)})
            SELECT *, 'delete' FROM old ANTI JOIN new USING (k)
            UNION ALL SELECT *, 'insert' FROM new ANTI JOIN old USING (k)
            UNION ALL SELECT *, 'update_before' FROM old SEMI JOIN updated USING (k)
            UNION ALL SELECT *, 'update_after' FROM new SEMI JOIN updated USING (k)"""

    def freeze(self, query):
        """Return a query that keeps giving what `query` gives now."""
        return f"FROM {self._store(query)}"

    def _copy(self, table):
        return replace(table, rows=self._store(f"FROM {table.rows}"))

    def _store(self, query):
        name = next(self._names)
        self.db.execute(f"CREATE TABLE {name} AS {query}")
        return name

    @staticmethod
    def _state(key):
        return f"{key}_state", "'pending'"


def differ(keys):
    return " OR ".join(f"old.{key} IS DISTINCT FROM new.{key}" for key in keys)
