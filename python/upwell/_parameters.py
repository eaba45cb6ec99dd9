"""Parameter values of other libraries. The extension converts Python's own types itself."""

import enum
import os
import sys
from collections.abc import Mapping, Sequence
from datetime import date, datetime, timedelta
from typing import Any, TypeAlias

from ._native import DataError

Parameters: TypeAlias = Sequence[Any] | Mapping[str, Any]


def to_builtin(value: Any) -> object:
    """Return the same value in a type that the extension knows, or in one closer to that."""
    # A library that has not been imported cannot have made the value.
    pandas = sys.modules.get("pandas")
    numpy = sys.modules.get("numpy")
    if pandas and (value is pandas.NA or value is pandas.NaT):
        return None
    if isinstance(value, datetime):
        return datetime.combine(value.date(), value.timetz())
    if isinstance(value, date):
        return date(value.year, value.month, value.day)
    if isinstance(value, timedelta):
        return timedelta(value.days, value.seconds, value.microseconds)
    if isinstance(value, bytearray | memoryview):
        return bytes(value)
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Sequence):
        return list(value)
    if numpy and isinstance(value, numpy.generic | numpy.ndarray):
        # In a finer unit, numpy gives times as bare integers.
        if value.dtype.kind in "mM" and numpy.datetime_data(value.dtype)[0] != "D":
            value = value.astype(f"{value.dtype.kind}8[us]")
        return (value.astype(float) if value.dtype.kind == "f" else value).tolist()
    # Scalars and arrays of Arrow, and series of pandas and Polars.
    for method in ("as_py", "to_pylist", "to_list"):
        if hasattr(value, method):
            return getattr(value, method)()
    raise DataError(f"A parameter of type {type(value).__name__} has no SQL type.")
