"""The rows of one statement."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, TypeAlias

import pyarrow as pa

from . import _native, _notice
from ._frames import for_data_frame
from ._preview import MAX_ROWS, Preview

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl

Row: TypeAlias = tuple[Any, ...]


class Result:
    """Rows that are produced as they are read, and read once, through any mix of these methods."""

    def __init__(self, native: _native.Result, connection: object) -> None:
        self._native = native
        # If the connection were collected, the unread rows would all be brought into memory.
        self._connection = connection
        self._notices_issued = 0
        self._issue_notices()

    @property
    def columns(self) -> list[str]:
        """The names of the columns."""
        return [column.name for column in self._native.columns()]

    @property
    def types(self) -> list[str]:
        """The SQL types of the columns."""
        return [column.type for column in self._native.columns()]

    @property
    def description(self) -> list[tuple[str, str, None, None, None, None, None]]:
        """The columns as DB-API gives them, which is where `polars.read_database` finds names."""
        columns = self._native.columns()
        return [(column.name, column.type, None, None, None, None, None) for column in columns]

    @property
    def rowcount(self) -> int:
        """How many rows the statement changed, or -1 if it is not one that writes rows."""
        count = self._native.rows_changed()
        return -1 if count is None else count

    @property
    def notices(self) -> list[str]:
        """The statement's notices, complete once its rows have been read."""
        return self._native.notices()

    def fetchone(self) -> Row | None:
        """Return the next row, or None at the end."""
        rows = self._native.next_rows(1)
        self._issue_notices()
        return rows[0] if rows else None

    def fetchmany(self, size: int = 1) -> list[Row]:
        """Return the next `size` rows, or fewer at the end."""
        if size < 0:
            raise ValueError(f"size must not be negative, but is {size}.")
        rows: list[Row] = []
        while len(rows) < size and (more := self._native.next_rows(size - len(rows))):
            rows += more
        self._issue_notices()
        return rows

    def fetchall(self) -> list[Row]:
        """Return the remaining rows."""
        return self.fetchmany(sys.maxsize)

    def __iter__(self) -> Iterator[Row]:
        return iter(self.fetchone, None)

    def to_reader(self) -> pa.RecordBatchReader:
        """Stream the remaining rows as Arrow batches."""
        return pa.RecordBatchReader.from_batches(pa.schema(self._native), self._batches())

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.to_reader().__arrow_c_stream__(requested_schema)

    def to_arrow(self) -> pa.Table:
        """Return the remaining rows as an Arrow table."""
        schema = pa.schema(self._native)
        return pa.Table.from_batches(list(self._batches()), schema)

    def to_pandas(self, **options: Any) -> pd.DataFrame:
        """Return the remaining rows as a pandas frame, given `pyarrow.Table.to_pandas` options."""
        return for_data_frame(self.to_arrow(), self.types).to_pandas(**options)

    def to_polars(self) -> pl.DataFrame:
        """Return the remaining rows as a Polars frame."""
        import polars as pl

        return pl.DataFrame(for_data_frame(self.to_arrow(), self.types))

    def __repr__(self) -> str:
        return self._preview().to_text() if self.columns else "<upwell.Result with no columns>"

    def _repr_html_(self) -> str | None:
        return self._preview().to_html() if self.columns else None

    def _preview(self) -> Preview:
        rows = self._native.peek_text_rows(MAX_ROWS + 1)
        self._issue_notices()
        return Preview(self.columns, self.types, rows)

    def _batches(self) -> Iterator[pa.RecordBatch]:
        while (batch := self._native.next_batch()) is not None:
            yield pa.record_batch(batch)
        self._issue_notices()

    def _issue_notices(self) -> None:
        for message in self._native.notices()[self._notices_issued :]:
            self._notices_issued += 1
            _notice.warn(message)
