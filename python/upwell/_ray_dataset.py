"""One version of a table as a Ray Dataset."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import ray
from ray.data import Dataset, Datasource, ReadTask
from ray.data.block import BlockMetadata

from . import _native, _notice

if TYPE_CHECKING:
    from ._connection import Connection

# Enough for a quick worker to take over from a slow one.
_PARTS_PER_CPU = 4


def read_table(connection: Connection, table: str, columns: Sequence[str] | None) -> Dataset:
    """Fix the version now. Nothing is read until the Dataset is used."""
    if isinstance(columns, str) or (columns is not None and not columns):
        raise ValueError("columns must be a list of at least one name.")
    if not ray.is_initialized():
        ray.init()
    wanted_parts = int(_PARTS_PER_CPU * ray.cluster_resources().get("CPU", 1))
    selected = ", ".join(map(_native.quote_identifier, columns)) if columns else "*"
    with connection._atomic():
        split = connection._native.split_table(table, list(columns or []), wanted_parts)
        schema = connection.sql(f"SELECT {selected} FROM {table} LIMIT 0").to_arrow().schema
    for notice in split.notices():
        _notice.warn(notice)
    source = UpwellDatasource(split, schema)
    dataset: Dataset = ray.data.read_datasource(source, override_num_blocks=len(source.parts))
    return dataset


class UpwellDatasource(Datasource):
    """Holds the version against VACUUM, while some Dataset in this process refers to it."""

    def __init__(self, split: _native.TableParts, schema: pa.Schema) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        parts = [(part.description, part.rows, part.size_bytes) for part in split.take_parts()]
        # An empty table has a task too, which gives the schema.
        self.parts = parts or [(b"", 0, 0)]
        self._schema = schema
        self._pin = _Pin(split)

    def estimate_inmemory_data_size(self) -> int:
        return sum(size_bytes for _, _, size_bytes in self.parts)

    def get_read_tasks(self, *arguments: Any, **options: Any) -> list[ReadTask]:
        return [
            ReadTask(
                functools.partial(_read, description, self._schema),
                BlockMetadata(num_rows=rows, size_bytes=size, input_files=None, exec_stats=None),
                self._schema,
            )
            for description, rows, size in self.parts
        ]


class _Pin:
    """Is shared by copies within this process, and is left out of those for other processes."""

    def __init__(self, held: object = None) -> None:
        self._held = held

    def __deepcopy__(self, memo: object) -> _Pin:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _Pin, ()


def _read(description: bytes, schema: pa.Schema) -> Iterator[pa.Table]:
    batches = _native.read_table_part(description) if description else []
    yield pa.Table.from_batches(map(pa.record_batch, batches), schema)
