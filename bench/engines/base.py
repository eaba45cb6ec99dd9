"""What a workload asks of an engine."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa

Rows = list[tuple[Any, ...]]
ArrowData: TypeAlias = pa.Table | pa.RecordBatchReader


def to_rows(table: pa.Table) -> Rows:
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))


@dataclass(frozen=True)
class Query:
    sql: str
    tables: tuple[str, ...] = ("orders",)
    # For an engine whose SQL cannot join: a query of the first table alone, and one that gives
    # the same answer as `sql` from its result, named `reduced`, and the other tables.
    stages: tuple[str, str] | None = None


class Engine(ABC):
    """One open database. Each write has committed when it returns.

    No peer's published release keeps computed columns or materialized views, so the defaults
    below do what its users do by hand.
    """

    version: str

    @abstractmethod
    def load_parquet(self, table: str, file: Path) -> None: ...

    @abstractmethod
    def load_arrow(self, table: str, data: ArrowData) -> None: ...

    @abstractmethod
    def update(self, table: str, column: str, value: str, where: str | None) -> int: ...

    @abstractmethod
    def delete(self, table: str, where: str) -> int: ...

    @abstractmethod
    def upsert(self, table: str, data: pa.Table, key: str) -> None: ...

    @abstractmethod
    def query(self, table: str, sql: str) -> Rows:
        """Runs `sql`, which reads `table` alone unless this is an `SqlEngine`."""

    @abstractmethod
    def add_computed_column(self, table: str, column: str, expression: str) -> None:
        """Declares a DOUBLE column and fills it."""

    @abstractmethod
    def create_view(self, view: str, query: Query) -> None:
        """Stores the result of `query` under `view`, in place of any earlier one."""

    def refresh_column(self, table: str, column: str, expression: str) -> None:
        self.update(table, column, expression, f"{column} <> {expression}")

    def refresh_view(self, view: str, query: Query) -> None:
        self.create_view(view, query)

    def select_by_id(self, table: str, key: int) -> Rows:
        return self.query(table, f"SELECT * FROM {table} WHERE id = {key}")

    def update_by_uuid(self, table: str, column: str, value: str, uuid: str) -> int:
        return self.update(table, column, value, f"uuid = '{uuid}'")

    def compact(self, table: str) -> None:
        """Rewrites the table in its smallest form, and removes all earlier versions."""
        raise NotImplementedError

    def add_function_column(self, table: str, column: str) -> None:
        """Fills a new column with quantity * price, by a Python function over Arrow batches."""
        raise NotImplementedError

    def tune(self, table: str) -> None:  # noqa: B027 - most engines need nothing
        """Gives a loaded table its best form. This is not timed."""

    def close(self) -> None:  # noqa: B027
        pass


class SqlEngine(Engine):
    """An engine that speaks DuckDB's SQL."""

    @abstractmethod
    def execute(self, sql: str, parameters: list[str] | None = None) -> Rows: ...

    def load_parquet(self, table: str, file: Path) -> None:
        self.execute(f"CREATE TABLE {table} AS FROM read_parquet(?)", [str(file)])

    def update(self, table: str, column: str, value: str, where: str | None) -> int:
        condition = f" WHERE {where}" if where else ""
        return int(self.execute(f"UPDATE {table} SET {column} = {value}{condition}")[0][0])

    def update_by_uuid(self, table: str, column: str, value: str, uuid: str) -> int:
        sql = f"UPDATE {table} SET {column} = {value} WHERE uuid = ?"
        return int(self.execute(sql, [uuid])[0][0])

    def delete(self, table: str, where: str) -> int:
        return int(self.execute(f"DELETE FROM {table} WHERE {where}")[0][0])

    def query(self, table: str, sql: str) -> Rows:
        return self.execute(sql)
