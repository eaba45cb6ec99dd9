"""Turns the data that users hand over into Arrow streams."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import pyarrow as pa

from ._native import DataError
from ._result import Result

if TYPE_CHECKING:
    import polars as pl


class ArrowStream(Protocol):
    """Tables and readers of pyarrow, frames of pandas and Polars, results, and many more."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Data: TypeAlias = "ArrowStream | pl.LazyFrame | Sequence[Mapping[str, Any]] | Mapping[str, Any]"


@contextlib.contextmanager
def open_stream(data: Data) -> Iterator[object]:
    """Give a capsule that holds `data` as an Arrow C stream, to be read inside the block."""
    # A C stream turns whatever a Python reader raises into text, Ctrl-C included.
    stops: list[BaseException] = []

    def batches(reader: pa.RecordBatchReader) -> Iterator[pa.RecordBatch]:
        try:
            yield from reader
        except (KeyboardInterrupt, SystemExit) as stop:
            stops.append(stop)
            raise

    source = _to_arrow(data)
    if isinstance(source, pa.RecordBatchReader):
        source = pa.RecordBatchReader.from_batches(source.schema, batches(source))
    try:
        yield source.__arrow_c_stream__()
    finally:
        if stops:
            raise stops[0] from None


def _to_arrow(data: Data) -> Any:
    try:
        return _convert(data)
    except (pa.ArrowException, OverflowError, ValueError) as error:
        causes = "; ".join(map(str, error.args))
        raise DataError(f"The data cannot be read as a table: {causes}") from error


def _convert(data: Any) -> Any:
    # A library that has not been imported cannot have made the data.
    pandas = sys.modules.get("pandas")
    polars = sys.modules.get("polars")
    if pandas and isinstance(data, pandas.DataFrame):
        for name, kind in data.dtypes.items():
            if isinstance(kind, pandas.PeriodDtype):
                raise ValueError(f"Column {name!r} holds periods. Use its dt.to_timestamp().")
        # An index without a name is only what filtering or sorting left behind.
        is_named = any(name is not None for name in data.index.names)
        return pa.Table.from_pandas(data, preserve_index=is_named)
    if polars and isinstance(data, polars.LazyFrame):
        data = data.collect()
    if polars and isinstance(data, polars.DataFrame):
        for name, kind in data.schema.items():
            # Arrow has no such types, and its refusal names no column.
            if {"Int128", "UInt128"} & set(map(str, polars.datatypes.unpack_dtypes(kind))):
                raise ValueError(f"Column {name!r} holds 128-bit integers. Cast them to Decimal.")
    if isinstance(data, Result):
        return data.to_reader()
    if hasattr(data, "__arrow_c_stream__"):
        return data
    if isinstance(data, Mapping):
        return _from_columns(data)
    if isinstance(data, list | tuple) and all(isinstance(row, Mapping) for row in data):
        # From every row: Table.from_pylist drops the keys that the first row lacks.
        names = {name: None for row in data for name in row}
        return _from_columns({name: [row.get(name) for row in data] for name in names})
    raise TypeError(
        "Data must be an Arrow stream, a pandas or Polars frame, a list of dicts or a dict of "
        f"columns, not {type(data).__name__}."
    )


def _from_columns(columns: Mapping[str, Any]) -> pa.Table:
    return pa.table({name: _to_column(name, values) for name, values in columns.items()})


def _to_column(name: str, values: Any) -> pa.Array | pa.ChunkedArray:
    # pyarrow would take a string for a column of its characters.
    if isinstance(values, str | bytes | Mapping) or not hasattr(values, "__iter__"):
        raise DataError(f"Column {name!r} must be a list of values. For one row, pass [row].")
    try:
        if hasattr(values, "__arrow_c_stream__"):
            return pa.chunked_array(values)
        if getattr(values, "ndim", 1) == 2:
            return pa.FixedSizeListArray.from_arrays(values.reshape(-1), values.shape[1])
        return pa.array(values)
    except (pa.ArrowException, OverflowError) as error:
        raise DataError(f"The values of column {name!r} fit no one type: {error}") from error
