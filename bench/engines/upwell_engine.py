"""Upwell through its Python API, at its defaults unless settings are given."""

from importlib.metadata import version

import pyarrow as pa
import pyarrow.compute as pc

import upwell
from engines.base import ArrowData, Query, Rows, SqlEngine


@upwell.function(batched=True, returns="DOUBLE")
def line_total(quantity: pa.Array, price: pa.Array) -> pa.Array:
    return pc.multiply(quantity, price)


class Upwell(SqlEngine):
    def __init__(self, settings: dict[str, str]) -> None:
        self.version = f"upwell {version('upwell')}"
        self._db = upwell.connect("database", settings=settings)

    def execute(self, sql: str, parameters: list[str] | None = None) -> Rows:
        return self._db.sql(sql, parameters or []).fetchall()

    def load_arrow(self, table: str, data: ArrowData) -> None:
        self._db.create_table(table, data)

    def upsert(self, table: str, data: pa.Table, key: str) -> None:
        self._db.open_table(table).upsert(data, on=key)

    def add_computed_column(self, table: str, column: str, expression: str) -> None:
        manual = "WITH (auto_refresh_enabled = false)"
        self.execute(f"ALTER TABLE {table} ADD COLUMN {column} AS {expression} {manual}")
        self.refresh_column(table, column, expression)

    def add_function_column(self, table: str, column: str) -> None:
        self._db.create_function(line_total)
        self.add_computed_column(table, column, "line_total(quantity, price)")

    def refresh_column(self, table: str, column: str, expression: str) -> None:
        self.execute(f"REFRESH COLUMN {column} ON {table}")

    def create_view(self, view: str, query: Query) -> None:
        self.execute(f"CREATE OR REPLACE MATERIALIZED VIEW {view} AS {query.sql}")

    def refresh_view(self, view: str, query: Query) -> None:
        self.execute(f"REFRESH MATERIALIZED VIEW {view}")

    def compact(self, table: str) -> None:
        self.execute(f"OPTIMIZE TABLE {table}")
        self.execute(f"VACUUM {table} RETAIN 0 SECONDS")

    def close(self) -> None:
        self._db.close()
