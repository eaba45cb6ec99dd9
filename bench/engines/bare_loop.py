"""A model called in a loop over batches in memory, with nothing stored."""

from importlib.metadata import version

import duckdb
import model
import pyarrow as pa

from engines.base import ArrowData, Rows


class BareLoop:
    """Has just what the embed workload asks of an engine. DuckDB sums up the results, untimed."""

    def __init__(self, settings: dict[str, str]) -> None:
        self.version = f"onnxruntime {version('onnxruntime')}"
        self._embed = model.embed()
        self._tables: dict[str, pa.Table] = {}

    def load_arrow(self, table: str, data: ArrowData) -> None:
        self._tables[table] = pa.table(data).combine_chunks()

    def add_embedding_column(self, table: str, column: str) -> None:
        rows = self._tables[table]
        vectors = [self._embed(batch["body"]) for batch in rows.to_batches(model.BATCH_ROWS)]
        self._tables[table] = rows.append_column(column, pa.chunked_array(vectors))

    def query(self, table: str, sql: str) -> Rows:
        return duckdb.from_arrow(self._tables[table]).query(table, sql).fetchall()

    def close(self) -> None:
        pass
