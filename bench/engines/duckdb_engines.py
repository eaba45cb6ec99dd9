"""DuckLake, and DuckDB's own file format as a yardstick."""

from importlib.resources import files
from pathlib import Path

import duckdb
import pyarrow as pa

from engines.base import ArrowData, Query, Rows, SqlEngine


class DuckDB(SqlEngine):
    def __init__(self, file: str) -> None:
        self.version = f"duckdb {duckdb.__version__}"
        self._db = duckdb.connect(file, config={"autoinstall_known_extensions": False})
        self._db.execute("SET enable_progress_bar = false")

    def execute(self, sql: str, parameters: list[str] | None = None) -> Rows:
        return self._db.execute(sql, parameters).fetchall()

    def load_arrow(self, table: str, data: ArrowData) -> None:
        self._db.register("incoming", data)
        self.execute(f"CREATE TABLE {table} AS FROM incoming")

    def upsert(self, table: str, data: pa.Table, key: str) -> None:
        self._db.register("incoming", data)
        self.execute(
            f"MERGE INTO {table} USING incoming USING ({key})"
            " WHEN MATCHED THEN UPDATE WHEN NOT MATCHED THEN INSERT"
        )

    def add_computed_column(self, table: str, column: str, expression: str) -> None:
        self.execute(f"ALTER TABLE {table} ADD COLUMN {column} DOUBLE")
        self.update(table, column, expression, None)

    def create_view(self, view: str, query: Query) -> None:
        self.execute(f"CREATE OR REPLACE TABLE {view} AS {query.sql}")

    def close(self) -> None:
        self._db.close()


class DuckDBFile(DuckDB):
    """Committing to its log alone: a checkpoint would add seconds to whichever run it fell in."""

    def __init__(self, settings: dict[str, str]) -> None:
        super().__init__("database.duckdb")
        self.execute("SET checkpoint_threshold = '1TB'")
        self.execute("PRAGMA disable_checkpoint_on_shutdown")

    def tune(self, table: str) -> None:
        self.execute("CHECKPOINT")

    def compact(self, table: str) -> None:
        self.execute("CHECKPOINT")


class DuckLake(DuckDB):
    """With small changes inlined in a DuckDB catalog, and Parquet footers cached."""

    def __init__(self, settings: dict[str, str]) -> None:
        super().__init__(":memory:")
        self.version = f"ducklake on {self.version}"
        extensions = files("duckdb_extension_ducklake") / "extensions" / f"v{duckdb.__version__}"
        self._db.load_extension(str(extensions / "ducklake.duckdb_extension"))
        self.execute("SET parquet_metadata_cache = true")
        self.execute(
            "ATTACH 'ducklake:catalog.ducklake' AS lake"
            " (DATA_PATH 'data/', DATA_INLINING_ROW_LIMIT 10)"
        )
        self.execute("USE lake")

    def load_arrow(self, table: str, data: ArrowData) -> None:
        # DuckLake has no fixed-size arrays.
        columns = ", ".join(
            f"{field.name}::FLOAT[] AS {field.name}"
            if pa.types.is_fixed_size_list(field.type)
            else field.name
            for field in data.schema
        )
        self._db.register("incoming", data)
        self.execute(f"CREATE TABLE {table} AS SELECT {columns} FROM incoming")

    def add_computed_column(self, table: str, column: str, expression: str) -> None:
        # Faster than ADD COLUMN and UPDATE, which also rewrite every row.
        sql = f"SELECT *, {expression} AS {column} FROM {table}"
        self.create_view(table, Query(sql, (table,)))

    def compact(self, table: str) -> None:
        for call in (
            "flush_inlined_data('lake')",
            f"rewrite_data_files('lake', '{table}', delete_threshold => 0)",
            "merge_adjacent_files('lake')",
            "expire_snapshots('lake', older_than => now())",
            "cleanup_old_files('lake', cleanup_all => true)",
        ):
            # As Arrow, since Python's values for its timestamps would need pytz.
            self._db.execute(f"CALL ducklake_{call}").to_arrow_table()


class TunedDuckLake(DuckLake):
    """Trading space for speed: no compression, and a file for each thread."""

    def __init__(self, settings: dict[str, str]) -> None:
        is_new = not Path("catalog.ducklake").exists()
        super().__init__(settings)
        if is_new:
            self.execute("CALL lake.set_option('parquet_compression', 'uncompressed')")
            self.execute("CALL lake.set_option('per_thread_output', true)")
