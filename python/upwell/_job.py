"""Refreshes and maintenance, running or finished."""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Self, TypeVar, cast

if TYPE_CHECKING:
    from . import _native
    from ._connection import Connection

T = TypeVar("T")


class Refresh(NamedTuple):
    """The row that REFRESH returns."""

    job_id: int
    mode: str
    rows_done: int
    rows_failed: int
    version: int


class _Current(Generic[T]):
    """An attribute that is read from the job's current record."""

    def __set_name__(self, owner: type[Job], name: str) -> None:
        self._name = name

    def __get__(self, job: Job | None, owner: Any = None) -> T:
        return cast(T, self if job is None else getattr(job._current(), self._name))


class Job:
    """A row of `upwell.jobs`. Its attributes follow the job until it has finished."""

    kind = _Current[str]()
    table_name = _Current[str]()
    column_name = _Current[str | None]()
    started_by = _Current[str]()
    state = _Current[str]()
    mode = _Current[str]()
    reason = _Current[str]()
    rows_done = _Current[int]()
    rows_failed = _Current[int]()
    rows_total = _Current[int]()
    rows_per_second = _Current[float | None]()
    seconds_left = _Current[float | None]()
    error = _Current[str]()
    version = _Current[int | None]()
    created_at = _Current[datetime]()
    started_at = _Current[datetime | None]()
    finished_at = _Current[datetime | None]()

    def __init__(self, connection: Connection, job_id: int) -> None:
        self._connection = connection
        self._record = connection._native.get_job(job_id)
        self.job_id = self._record.id

    @property
    def progress(self) -> float | None:
        """The share of its rows that the job has published, from 0 to 1, if that is known."""
        record = self._current()
        if record.state == "succeeded":
            return 1.0
        if record.rows_total == 0:
            return None
        return (record.rows_done + record.rows_failed) / record.rows_total

    def wait(self, timeout: float | None = None) -> Self:
        """Wait until the job has succeeded.

        Raises JobFailedError if it ends otherwise, and TimedOutError after `timeout` seconds.
        """
        self._record = self._connection._native.wait_for_job(self.job_id, timeout)
        return self

    def cancel(self) -> None:
        """Stop the job, which keeps what it has published."""
        # The connection may be busy, for one with a thread that waits for this job.
        with self._connection.cursor() as cursor:
            cursor.sql(f"CANCEL JOB {self.job_id}")

    def __repr__(self) -> str:
        record = self._record if self._connection.closed else self._current()
        target = ".".join(filter(None, [record.table_name, record.column_name]))
        return f"<upwell.Job {record.id}: {record.kind} of {target}, {record.state}>"

    def _current(self) -> _native.Job:
        if self._record.state in ("queued", "in_progress"):
            with self._connection.cursor() as cursor:
                self._record = cursor._native.get_job(self.job_id)
        return self._record
