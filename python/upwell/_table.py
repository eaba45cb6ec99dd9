"""Tables and materialized views. Each method builds one of Upwell's statements.

SQL that the caller wrote is followed by a new line, so that a comment at its end hides nothing.
"""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from ._data import Data, open_stream
from ._job import Job, Refresh
from ._native import InvalidStatementError, TableInfo, quote_identifier
from ._options import OptionValue, assignment, with_clause
from ._preview import MAX_ROWS
from ._ray_session import require_ray
from ._result import Result

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    import pyarrow as pa
    import ray.data

    from ._connection import Connection

# One value for all outputs, or a value for each, by name or in order.
ColumnOption: TypeAlias = OptionValue | Mapping[str, OptionValue] | Sequence[OptionValue]


class _Relation:
    """What tables and materialized views share. It always means the current version."""

    def __init__(self, connection: Connection, info: TableInfo) -> None:
        self._connection = connection
        self.name = info.name
        """The full name, as the system views show it."""
        self.sql_name = info.sql_name
        """The full name, quoted for use in a statement."""

    @property
    def version(self) -> int:
        """The version that a query would read now."""
        return self._connection._describe(self.sql_name).version

    @property
    def schema(self) -> pa.Schema:
        """The Arrow schema of the rows."""
        return self._connection.sql(f"FROM {self.sql_name} LIMIT 0").to_reader().schema

    def count_rows(self, where: str | None = None) -> int:
        """Count the rows that meet the SQL condition `where`, or all rows."""
        query = f"SELECT count(*) FROM {self.sql_name}{_where_clause(where)}"
        return int(self._connection._sql_one(query).fetchall()[0][0])

    def to_arrow(self) -> pa.Table:
        """Return every row as an Arrow table."""
        return self._scan().to_arrow()

    def to_pandas(self, **options: Any) -> pd.DataFrame:
        """Return every row as a pandas frame, given `pyarrow.Table.to_pandas` options."""
        return self._scan().to_pandas(**options)

    def to_polars(self) -> pl.DataFrame:
        """Return every row as a Polars frame."""
        return self._scan().to_polars()

    def to_ray(self, columns: Sequence[str] | None = None) -> ray.data.Dataset:
        """Return the current version as a Ray Dataset, whose tasks read the files in parallel."""
        require_ray()
        from ._ray_dataset import read_table

        return read_table(self._connection, self.sql_name, columns)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._scan().__arrow_c_stream__(requested_schema)

    def export(self, file: str | os.PathLike[str]) -> Result:
        """Write every row to a file, in the format that its ending names."""
        connection = self._connection
        return connection._run(connection._native.export, self.sql_name, os.fspath(file))

    def __repr__(self) -> str:
        return f"<upwell.{type(self).__name__} {self.name}>"

    def _repr_html_(self) -> str | None:
        if self._connection.closed:
            return None
        return self._connection.sql(f"FROM {self.sql_name} LIMIT {MAX_ROWS + 1}")._repr_html_()

    def _scan(self) -> Result:
        return self._connection.sql(f"FROM {self.sql_name}")

    def _refresh(self, target: str, **options: OptionValue) -> Refresh:
        result = self._connection._sql_one(f"REFRESH {target}{with_clause(options)}")
        return Refresh(*result.fetchall()[0])


class Table(_Relation):
    """A versioned table. Each write is one commit, unless a transaction is open."""

    def add(self, data: Data) -> Result:
        """Append rows, matching columns by name."""
        connection = self._connection
        with open_stream(self._with_columns(data, [])) as stream:
            return connection._run(connection._native.append, self.sql_name, stream)

    def upsert(self, data: Data, on: str | Sequence[str]) -> Result:
        """Update the rows whose `on` columns match a row of `data`, and insert the rest."""
        connection = self._connection
        keys = [on] if isinstance(on, str) else list(on)
        with open_stream(self._with_columns(data, keys)) as stream:
            return connection._run(connection._native.upsert, self.sql_name, stream, keys)

    def update(
        self,
        where: str | None = None,
        values: Mapping[str, Any] | None = None,
        *,
        values_sql: Mapping[str, str] | None = None,
    ) -> Result:
        """Set columns to `values`, and to the SQL expressions `values_sql`, where `where` holds."""
        values = values or {}
        expressions = [*((name, "?") for name in values), *(values_sql or {}).items()]
        if not expressions:
            raise InvalidStatementError("update() needs values or values_sql.")
        assignments = ", ".join(f"{quote_identifier(name)} = {sql}\n" for name, sql in expressions)
        statement = f"UPDATE {self.sql_name} SET {assignments}{_where_clause(where)}"
        return self._connection._sql_one(statement, list(values.values()))

    def delete(self, where: str) -> Result:
        """Delete the rows that meet the SQL condition `where`; "true" deletes all."""
        if not isinstance(where, str):
            raise TypeError('delete() needs an SQL condition. To delete every row, pass "true".')
        return self._connection._sql_one(f"DELETE FROM {self.sql_name}{_where_clause(where)}")

    def add_columns(
        self,
        computed: Mapping[str, str],
        *,
        auto_refresh_enabled: ColumnOption = None,
        auto_refresh_interval_seconds: ColumnOption = None,
        **options: ColumnOption,
    ) -> None:
        """Declare computed columns from SQL expressions, all or none. Their cells start pending.

        Each option is one value for all the columns, or a dict or list with a value for each.
        """
        options["auto_refresh_enabled"] = auto_refresh_enabled
        options["auto_refresh_interval_seconds"] = auto_refresh_interval_seconds
        by_column = {name: _each(name, value, list(computed)) for name, value in options.items()}
        with self._connection._atomic():
            for column, expression in computed.items():
                own_options = {name: values.get(column) for name, values in by_column.items()}
                self._connection._sql_one(
                    f"ALTER TABLE {self.sql_name} ADD COLUMN {quote_identifier(column)} "
                    f"AS {expression}\n{with_clause(own_options)}"
                )

    def alter_column(self, column: str, **options: OptionValue) -> None:
        """Change options of a computed column, such as `auto_refresh_enabled`."""
        target = f"TABLE {self.sql_name} ALTER COLUMN {quote_identifier(column)}"
        _set_options(self._connection, target, options)

    def refresh_column(
        self,
        column: str,
        where: str | None = None,
        *,
        force: bool = False,
        retry_failed: bool = False,
    ) -> Refresh:
        """Compute the pending cells of a column, and wait for that."""
        return self._refresh(self._cells(column, where), force=force, retry_failed=retry_failed)

    def refresh_column_async(
        self,
        column: str,
        where: str | None = None,
        *,
        force: bool = False,
        retry_failed: bool = False,
    ) -> Job:
        """Start `refresh_column` in the background of this process."""
        cells = self._cells(column, where)
        started = self._refresh(cells, force=force, retry_failed=retry_failed, wait=False)
        return Job(self._connection, started.job_id)

    def _with_columns(self, data: Data, keys: list[str]) -> Data:
        if isinstance(data, list | tuple) and not data:
            # An empty list has no columns to match, so it borrows the fewest that will do.
            columns = ", ".join(map(quote_identifier, keys)) or "#1"
            return self._connection.sql(f"SELECT {columns} FROM {self.sql_name} LIMIT 0")
        return data

    def _cells(self, column: str, where: str | None) -> str:
        return f"COLUMN {quote_identifier(column)} ON {self.sql_name}{_where_clause(where)}"


class MaterializedView(_Relation):
    """The stored result of a query."""

    def alter(self, **options: OptionValue) -> None:
        """Change options, such as `auto_refresh_enabled`."""
        _set_options(self._connection, f"MATERIALIZED VIEW {self.sql_name}", options)

    def refresh(self, full: bool = False, *, cascade: bool = False) -> Refresh:
        """Bring the view up to date, and wait for that.

        `cascade` first refreshes the computed columns and the views that it reads.
        """
        return self._refresh(f"MATERIALIZED VIEW {self.sql_name}", full=full, cascade=cascade)

    def refresh_async(self, full: bool = False, *, cascade: bool = False) -> Job:
        """Start `refresh` in the background of this process."""
        target = f"MATERIALIZED VIEW {self.sql_name}"
        started = self._refresh(target, full=full, cascade=cascade, wait=False)
        return Job(self._connection, started.job_id)


def _where_clause(where: str | None) -> str:
    return "" if where is None else f" WHERE {where}\n"


def _set_options(connection: Connection, target: str, options: Mapping[str, OptionValue]) -> None:
    with connection._atomic():
        for name, value in options.items():
            connection.sql(f"ALTER {target} SET {assignment(name, value)}")


def _each(option: str, value: ColumnOption, columns: list[str]) -> Mapping[str, OptionValue]:
    if isinstance(value, Mapping):
        for column in value:
            if column not in columns:
                raise InvalidStatementError(f"{option} names {column!r}, which is not being added.")
        return value
    if isinstance(value, Sequence) and not isinstance(value, str):
        if len(value) != len(columns):
            raise InvalidStatementError(
                f"{option} needs one value, or one for each of the {len(columns)} columns, "
                f"but has {len(value)}."
            )
        return dict(zip(columns, value, strict=True))
    return dict.fromkeys(columns, value)
