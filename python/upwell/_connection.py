"""Opening a database, and everything that is done through a connection to it."""

from __future__ import annotations

import atexit
import contextlib
import os
import sys
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Self, TypeVarTuple

from . import _native
from ._data import Data, open_stream
from ._function import describe
from ._job import Job
from ._native import InvalidStatementError
from ._options import OptionValue, literal, with_clause
from ._parameters import Parameters
from ._ray_session import init_arguments
from ._result import Result
from ._table import MaterializedView, Table

Arguments = TypeVarTuple("Arguments")

_open_databases: weakref.WeakSet[_native.Database] = weakref.WeakSet()
# They stay the parent's to close.
os.register_at_fork(after_in_child=_open_databases.clear)


@atexit.register
def _close_open_databases() -> None:
    """Stop the engine's threads while they can still take the GIL."""
    for database in list(_open_databases):
        database.close()


def connect(
    path: str | os.PathLike[str],
    scheduler: bool = True,
    read_only: bool = False,
    settings: Mapping[str, bool | float | str] | None = None,
    *,
    storage: str | os.PathLike[str] | None = None,
) -> Connection:
    """Open the database at `path`, a directory or a postgresql:// URL, creating it if it is absent.

    `storage`, an s3:// URI or a directory, is where a new database keeps its data files.
    With `scheduler`, a background thread runs due refreshes and maintenance until `close()`.
    `settings` override the stored ones, for this connection and its cursors.
    """
    spelled = {
        name: value if isinstance(value, str) else literal(value)
        for name, value in (settings or {}).items()
    }
    python_path = [os.path.abspath(folder) for folder in sys.path]
    database = _native.open_database(
        path,
        os.fspath(storage or ""),
        scheduler,
        read_only,
        spelled,
        sys.executable,
        python_path,
        init_arguments,
    )
    _open_databases.add(database)
    return Connection(database, _native.shown_location(os.fspath(path)), owns_database=True)


class Connection:
    """One session: a transaction, a current collection and registered data.

    Threads that share a connection take turns. To work at once, give each a `cursor()`.
    """

    def __init__(self, database: _native.Database, path: str, *, owns_database: bool) -> None:
        self.path = path
        self._database = database
        self._owns_database = owns_database
        self._native = database.connect()
        self._closed = False
        # Held for a whole transaction() block, to keep other threads' statements out of it.
        self._turn = threading.RLock()

    def sql(self, query: str, parameters: Parameters | None = None) -> Result:
        """Run a statement now, or several in turn, and return the result of the last.

        `parameters` is a sequence for `?` and `$1`, or a mapping for `$name`.
        """
        return self._run(self._native.execute, query, parameters)

    execute = sql

    def executemany(self, query: str, parameter_sets: Iterable[Parameters]) -> int:
        """Run a statement for each set of parameters, in one transaction. Return rows changed."""
        with self._turn:
            return self._native.execute_many(query, parameter_sets)

    @contextlib.contextmanager
    def transaction(self) -> Iterator[Self]:
        """Commit the block's statements together, or none of them if it raises."""
        with self._turn:
            self.sql("BEGIN")
            try:
                yield self
                self.sql("COMMIT")
            finally:
                if not self.closed and self.in_transaction:
                    self.sql("ROLLBACK")

    @property
    def in_transaction(self) -> bool:
        """Whether a transaction is open."""
        return self._native.in_transaction()

    def cursor(self) -> Connection:
        """Open another connection, which shares this one's cache, scheduler and settings."""
        return Connection(self._database, self.path, owns_database=False)

    def interrupt(self) -> None:
        """Make the statement that another thread is running here raise InterruptedError."""
        self._native.interrupt()

    def register(self, name: str, data: Data) -> None:
        """Let this connection's queries read `data` as `name`."""
        with open_stream(data) as stream, self._turn:
            self._native.register(name, stream)

    def unregister(self, name: str) -> None:
        """Forget data that was registered."""
        self._native.unregister(name)

    def create_table(self, name: str, data: Data, *, replace: bool = False) -> Table:
        """Create a table with the columns and rows of `data`."""
        with open_stream(data) as stream:
            self._run(self._native.create_table, name, stream, replace)
        return self.open_table(name)

    def open_table(self, name: str) -> Table:
        """Find a table by its name, which is read as SQL reads it."""
        return Table(self, self._describe(name))

    def import_files(self, table: str, *files: str | os.PathLike[str], options: str = "") -> Result:
        """Read CSV, JSON, JSON Lines or Parquet files into a table, creating it if it is absent.

        `options` are those of DuckDB's reader, as in "delim = ';', skip = 1".
        """
        paths = [os.fspath(file) for file in files]
        return self._run(self._native.import_files, table, paths, options)

    def create_materialized_view(
        self,
        name: str,
        query: str,
        *,
        replace: bool = False,
        auto_refresh_enabled: bool | None = None,
        auto_refresh_interval_seconds: float | None = None,
        **options: OptionValue,
    ) -> MaterializedView:
        """Create a materialized view and populate it."""
        options["auto_refresh_enabled"] = auto_refresh_enabled
        options["auto_refresh_interval_seconds"] = auto_refresh_interval_seconds
        create = "CREATE OR REPLACE" if replace else "CREATE"
        view = _native.quote_table_name(name)
        self._sql_one(f"{create} MATERIALIZED VIEW {view}{with_clause(options)} AS {query}")
        return self.open_materialized_view(name)

    def open_materialized_view(self, name: str) -> MaterializedView:
        """Find a materialized view by its name, which is read as SQL reads it."""
        info = self._describe(name)
        if not info.is_view:
            raise InvalidStatementError(f"{info.name} is not a materialized view.")
        return MaterializedView(self, info)

    def create_function(self, function: Callable[..., object], name: str | None = None) -> int:
        """Store a function, as `upwell.function` describes it, for SQL to call. Return its version.

        Unchanged code keeps its version. A column keeps the version that it was declared with.
        """
        spec = describe(function, name)
        with self._turn:
            return self._native.create_function(spec)

    def list_jobs(self) -> list[Job]:
        """Return the jobs that have not been archived, oldest first."""
        rows = self.sql("SELECT job_id FROM upwell.jobs ORDER BY job_id").fetchall()
        return [Job(self, job_id) for (job_id,) in rows]

    def open_job(self, job_id: int) -> Job:
        """Find a job, archived or not."""
        return Job(self, job_id)

    def wait_until_fresh(self, name: str, timeout: float | None = None) -> None:
        """Wait until a view, or a table's computed columns, reflect every write made so far.

        Raises TimedOutError after `timeout` seconds.
        """
        self._native.wait_until_fresh(name, timeout)

    def verify(self) -> list[str]:
        """Check every file and invariant, and return one message for each fault."""
        return self._database.verify()

    def copy_to(
        self, path: str | os.PathLike[str], *, storage: str | os.PathLike[str] | None = None
    ) -> None:
        """Make a new database with all that this one holds, while others write, and verify it."""
        self._database.copy_to(path, os.fspath(storage or ""))

    @property
    def closed(self) -> bool:
        """Whether this connection, or the database under it, has been closed."""
        return self._closed or self._database not in _open_databases

    def close(self) -> None:
        """Roll back any transaction and close. The one from `connect()` closes its cursors too."""
        if self._owns_database:
            self._database.close()
            _open_databases.discard(self._database)
        else:
            self._native.close()
        self._closed = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<upwell.Connection to {self.path!r}{', closed' if self.closed else ''}>"

    def _run(self, call: Callable[[*Arguments], _native.Result], *arguments: *Arguments) -> Result:
        with self._turn:
            return Result(call(*arguments), self)

    def _describe(self, name: str) -> _native.TableInfo:
        with self._turn:
            return self._native.describe_table(name)

    def _sql_one(self, statement: str, parameters: Parameters | None = None) -> Result:
        """Run a statement that was built around the caller's SQL."""
        if _native.count_statements(statement) > 1:
            raise InvalidStatementError(
                "A condition, expression or query cannot go on to a second statement."
            )
        return self.sql(statement, parameters)

    @contextlib.contextmanager
    def _atomic(self) -> Iterator[None]:
        """Join the open transaction, or else make one."""
        with self._turn, contextlib.nullcontext() if self.in_transaction else self.transaction():
            yield
