"""delta-rs, with its built-in DataFusion for queries."""

from collections.abc import Sequence
from pathlib import Path

import deltalake
import pyarrow as pa
import pyarrow.dataset
from deltalake import DeltaTable, Field, QueryBuilder, write_deltalake
from deltalake.schema import PrimitiveType

from engines.base import ArrowData, Engine, Query, Rows, to_rows

# A write rewrites each file that it touches, so files smaller than the default suit it.
TABLE_PROPERTIES = {"delta.targetFileSize": str(8 << 20)}


class Delta(Engine):
    def __init__(self, settings: dict[str, str]) -> None:
        self.version = f"deltalake {deltalake.__version__}"
        self._tables: dict[str, DeltaTable] = {}

    def _open(self, table: str) -> DeltaTable:
        if table not in self._tables:
            self._tables[table] = DeltaTable(table)
        return self._tables[table]

    def _select(self, tables: Sequence[str], sql: str) -> pa.Table:
        query = QueryBuilder()
        for table in tables:
            query.register(table, self._open(table))
        return pa.table(query.execute(sql).read_all())

    def load_parquet(self, table: str, file: Path) -> None:
        self.load_arrow(table, pyarrow.dataset.dataset(file).scanner().to_reader())

    def load_arrow(self, table: str, data: ArrowData) -> None:
        write_deltalake(table, data, configuration=TABLE_PROPERTIES)

    def update(self, table: str, column: str, value: str, where: str | None) -> int:
        return int(self._open(table).update({column: value}, predicate=where)["num_updated_rows"])

    def delete(self, table: str, where: str) -> int:
        return int(self._open(table).delete(where)["num_deleted_rows"])

    def upsert(self, table: str, data: pa.Table, key: str) -> None:
        condition = f"t.{key} = s.{key}"
        merge = self._open(table).merge(data, condition, source_alias="s", target_alias="t")
        merge.when_matched_update_all().when_not_matched_insert_all().execute()

    def query(self, table: str, sql: str) -> Rows:
        return to_rows(self._select([table], sql))

    def add_computed_column(self, table: str, column: str, expression: str) -> None:
        self._open(table).alter.add_columns(Field(column, PrimitiveType("double")))
        self.update(table, column, expression, None)

    def create_view(self, view: str, query: Query) -> None:
        write_deltalake(view, self._select(query.tables, query.sql), mode="overwrite")
        self._tables.pop(view, None)
