"""LanceDB, embedded, with and without scalar indexes."""

from pathlib import Path

import duckdb
import lance
import lancedb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset
from lancedb.index import Bitmap, BTree
from lancedb.table import Table

from engines.base import ArrowData, Engine, Query, Rows, to_rows

# The fastest of the sizes tried, from the default up to a million rows.
FUNCTION_BATCH_ROWS = 1 << 17


class LanceDB(Engine):
    def __init__(self, settings: dict[str, str]) -> None:
        self.version = f"lancedb {lancedb.__version__}"
        self._db = lancedb.connect("database")
        self._tables: dict[str, Table] = {}

    def _open(self, table: str) -> Table:
        # An open table holds the caches.
        if table not in self._tables:
            self._tables[table] = self._db.open_table(table)
        return self._tables[table]

    def _select(self, table: str, sql: str) -> pa.Table:
        query = self._open(table).to_lance().sql(sql).table_name(table).build()
        return query.to_stream_reader().read_all()

    def _answer(self, query: Query) -> pa.Table:
        first, *others = query.tables
        if not query.stages:
            return self._select(first, query.sql)
        # Lance's SQL reads one table. Reducing it there is over twice as fast as DuckDB's scan.
        reduce, join = query.stages
        duckdb.register("reduced", self._select(first, reduce))
        for table in others:
            duckdb.register(table, self._open(table).to_lance())
        return duckdb.sql(join).to_arrow_table()

    def load_parquet(self, table: str, file: Path) -> None:
        self._db.create_table(table, pyarrow.dataset.dataset(file))

    def load_arrow(self, table: str, data: ArrowData) -> None:
        self._db.create_table(table, data)

    def update(self, table: str, column: str, value: str, where: str | None) -> int:
        return int(self._open(table).update(where, values_sql={column: value}).rows_updated)

    def delete(self, table: str, where: str) -> int:
        return int(self._open(table).delete(where).num_deleted_rows)

    def upsert(self, table: str, data: pa.Table, key: str) -> None:
        merge = self._open(table).merge_insert(key)
        merge.when_matched_update_all().when_not_matched_insert_all().execute(data)

    def query(self, table: str, sql: str) -> Rows:
        return to_rows(self._select(table, sql))

    def select_by_id(self, table: str, key: int) -> Rows:
        return to_rows(self._open(table).search().where(f"id = {key}").limit(1).to_arrow())

    def add_computed_column(self, table: str, column: str, expression: str) -> None:
        self._open(table).add_columns({column: expression})

    def add_function_column(self, table: str, column: str) -> None:
        schema = pa.schema([(column, pa.float64())])

        @lance.batch_udf(output_schema=schema)
        def total(batch: pa.RecordBatch) -> pa.RecordBatch:
            return pa.record_batch([pc.multiply(batch["quantity"], batch["price"])], schema=schema)

        self._open(table).to_lance().add_columns(
            total, read_columns=["quantity", "price"], batch_size=FUNCTION_BATCH_ROWS
        )
        self._open(table).checkout_latest()

    def create_view(self, view: str, query: Query) -> None:
        rows = self._answer(query)
        self._tables[view] = self._db.create_table(view, rows, mode="overwrite")


class Indexed(LanceDB):
    """With an index on every column that the workloads choose rows by."""

    def tune(self, table: str) -> None:
        indexes = {
            "orders": {"id": BTree(), "customer_id": BTree()},
            "keyed_orders": {"uuid": BTree()},
            "docs": {"batch": Bitmap()},
        }
        for column, index in indexes[table].items():
            self._open(table).create_index(column, config=index)
