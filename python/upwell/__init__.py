"""Versioned tables whose computed columns and materialized views keep themselves fresh."""

# First, so that the extension uses the Arrow libraries that pyarrow has loaded.
import pyarrow  # noqa: F401

from . import _native
from ._connection import Connection, connect
from ._function import Function, function
from ._job import Job, Refresh
from ._native import (
    CommitUnknownError,
    ConflictError,
    DataError,
    Error,
    InterruptedError,
    InvalidStatementError,
    JobFailedError,
    LimitError,
    PermissionDeniedError,
    StorageError,
    TimedOutError,
    quote_identifier,
    quote_text,
)
from ._notice import Notice
from ._result import Result
from ._table import MaterializedView, Table

__version__ = _native.version()

__all__ = [
    "CommitUnknownError",
    "ConflictError",
    "Connection",
    "DataError",
    "Error",
    "Function",
    "InterruptedError",
    "InvalidStatementError",
    "Job",
    "JobFailedError",
    "LimitError",
    "MaterializedView",
    "Notice",
    "PermissionDeniedError",
    "Refresh",
    "Result",
    "StorageError",
    "Table",
    "TimedOutError",
    "connect",
    "function",
    "quote_identifier",
    "quote_text",
]
