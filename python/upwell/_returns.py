"""Turns what a function returned into an Arrow array of its declared type.

pyarrow would take 1.5 for an integer, 7 for a date and text for a list of characters. Here a value
must be of the declared kind, and fit. Rounding is only to FLOAT, or to a coarser unit of time.
"""

from __future__ import annotations

import copy
import dataclasses
import itertools
import sys
from collections.abc import Mapping, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from types import NoneType
from typing import Any
from uuid import UUID

import pyarrow as pa

# By the first word of an Arrow type's name, less `large_`, `fixed_size_` and digits.
_ARROW_KINDS = {
    "uint": "int",
    "halffloat": "float",
    "double": "float",
    "string_view": "string",
    "binary_view": "binary",
    "list_view": "list",
    "month_day_nano_interval": "duration",
}
# A subclass comes before its base.
_PYTHON_KINDS: dict[type, str] = {
    NoneType: "null",
    bool: "bool",
    int: "int",
    float: "float",
    Decimal: "decimal",
    str: "string",
    bytes: "binary",
    bytearray: "binary",
    memoryview: "binary",
    datetime: "timestamp",
    date: "date",
    time: "time",
    timedelta: "duration",
    pa.MonthDayNano: "duration",
}
_IMMUTABLE = frozenset(_PYTHON_KINDS) - {bytearray, memoryview}


def takes_mutable_values(target: pa.DataType) -> bool:
    return _kind_of(target) in ("list", "struct", "map", "binary")


def detach(value: Any) -> Any:
    """Copy what a function could change after returning it, such as a buffer that it reuses."""
    if type(value) in _IMMUTABLE:
        return value
    value = _unwrap(value)
    cls = type(value)
    if isinstance(value, list | tuple) and _IMMUTABLE.issuperset(map(type, value)):
        return value if isinstance(value, tuple) else list(value)
    if cls in (list, tuple):
        return cls(map(detach, value))
    if isinstance(value, Mapping):
        return {key: detach(item) for key, item in value.items()}
    if isinstance(value, bytearray | memoryview):
        return bytes(value)
    if isinstance(value, pa.Array):  # It may wrap NumPy's memory, and so may a series.
        return pa.concat_arrays([value])
    if hasattr(cls, "__arrow_c_stream__"):
        return detach(pa.chunked_array(value).combine_chunks())
    if (
        isinstance(value, list | tuple)
        or hasattr(cls, "__array__")
        or dataclasses.is_dataclass(cls)
    ):
        return copy.deepcopy(value)
    return value


def to_array(returned: Any, target: pa.DataType) -> pa.Array:
    """Convert a sequence of values, in any of the forms that a batched function may return."""
    if isinstance(returned, pa.Array):
        return returned if returned.type == target else _from_arrow(returned, target)
    if isinstance(returned, list):
        return _from_values(returned, target)
    if pa.types.is_struct(target) and isinstance(returned, tuple | Mapping):
        columns = zip(_members_of(returned, target), target, strict=True)
        return _struct([to_array(column, field.type) for column, field in columns], target, None)
    if hasattr(returned, "__arrow_c_stream__"):
        return to_array(pa.chunked_array(returned).combine_chunks(), target)
    if hasattr(returned, "__arrow_c_array__"):
        return to_array(pa.array(returned), target)
    if hasattr(returned, "__array__") and getattr(returned, "ndim", 1) > 0:
        return _from_numpy(returned, target)
    if isinstance(returned, tuple | range):
        return _from_values(list(returned), target)
    raise TypeError(f"Expected an array with a value for each row, not {type(returned).__name__}.")


def _kind_of(arrow_type: pa.DataType) -> str:
    name = str(arrow_type).removeprefix("large_").removeprefix("fixed_size_")
    word = "".join(itertools.takewhile(lambda each: each.isalpha() or each == "_", name))
    return _ARROW_KINDS.get(word, word)


def _fits(kind: str | None, target_kind: str) -> bool:
    return kind in (target_kind, "null") or (kind == "int" and target_kind in ("float", "decimal"))


def _wrong_type(found: object, target: pa.DataType) -> TypeError:
    return TypeError(f"The function returned {found} where its return type needs {target}.")


def _from_arrow(array: pa.Array, target: pa.DataType) -> pa.Array:
    if pa.types.is_dictionary(array.type):
        return to_array(array.dictionary_decode(), target)
    if isinstance(array, pa.ExtensionArray):
        return to_array(array.storage, target)
    if array.null_count == len(array):
        return pa.nulls(len(array), target)
    kind = _kind_of(target)
    if kind in ("dictionary", "extension", "duration", "map"):
        return _from_values(array.to_pylist(), target)
    if not _fits(_kind_of(array.type), kind):
        raise _wrong_type(array.type, target)
    if kind == "timestamp" and (array.type.tz is None) != (target.tz is None):
        raise _wrong_type(array.type, target)
    if kind == "struct":
        given = dict(zip(array.type.names, array.flatten(), strict=True))
        given.pop("__index_level_0__", None)  # The unnamed index of a pandas frame.
        members = _members_of(given, target)
        columns = [to_array(each, field.type) for each, field in zip(members, target, strict=True)]
        return _struct(columns, target, array.is_null())
    if kind == "list":
        return _list(to_array(array.flatten(), target.value_type), _lengths_of(array), target)
    if kind == "decimal" and pa.types.is_integer(array.type):
        # Arrow would refuse by the integer type's range, whatever the values.
        array = array.cast(pa.decimal128(38))
    if kind in ("timestamp", "time"):
        import pyarrow.compute as pc

        return array.cast(options=pc.CastOptions(target, allow_time_truncate=True))
    converted = array.cast(target)
    if target == pa.float32() and array.type == pa.float64():
        _refuse_overflow(array, converted)
    return converted


def _lengths_of(lists: pa.Array) -> list[int | None]:
    # Slow to import, and not needed for a result that has its type already.
    import pyarrow.compute as pc

    lengths: list[int | None] = pc.list_value_length(lists).to_pylist()
    return lengths


def _refuse_overflow(doubles: pa.Array, floats: pa.Array) -> None:
    import pyarrow.compute as pc

    if pc.is_inf(floats).true_count != pc.is_inf(doubles).true_count:
        raise OverflowError("The function returned a number that is too large for FLOAT.")


def _from_numpy(returned: Any, target: pa.DataType) -> pa.Array:
    import numpy as np

    values = np.asanyarray(returned)
    if values.ndim > 1:
        if _kind_of(target) != "list":
            raise _wrong_type(f"an array of shape {values.shape}", target)
        rows, width, *rest = values.shape
        elements = _from_numpy(values.reshape(rows * width, *rest), target.value_type)
        return _list(elements, [width] * rows, target)
    if values.dtype.kind in "OUS":
        return _from_values(values.tolist(), target)
    if type(values) is np.ndarray and values.dtype.kind in "iuf" and values.dtype.isnative:
        # pa.array would import pandas, which takes longer than millions of rows do.
        buffers = [None, pa.py_buffer(np.ascontiguousarray(values))]
        array = pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)
        return to_array(array, target)
    return to_array(pa.array(values), target)


def _from_values(values: list[Any], target: pa.DataType) -> pa.Array:
    kind = _kind_of(target)
    if kind == "dictionary":
        return _from_values(values, target.value_type).dictionary_encode().cast(target)
    if kind == "extension":
        return pa.ExtensionArray.from_storage(target, _from_values(values, target.storage_type))
    classes = set(map(type, values))
    if any(map(_is_wrapper, classes)):
        values = [_unwrap(value) for value in values]
        classes = set(map(type, values))
    if kind == "struct":
        return _from_records(values, target)
    if kind == "list":
        return _from_lists(values, target)
    if kind == "map":
        return _from_mappings(values, target)
    for cls in classes:
        found = next((each for base, each in _PYTHON_KINDS.items() if issubclass(cls, base)), None)
        if not _fits(found, kind):
            raise _wrong_type(f"a value of type {cls.__name__}", target)
    if kind in ("timestamp", "time"):
        _check_time_zones(values, target)
    if target == pa.float32():
        return _from_arrow(pa.array(values, pa.float64()), target)
    if pa.types.is_interval(target):
        values = [_to_interval(each) if isinstance(each, timedelta) else each for each in values]
    return pa.array(values, target)


def _is_wrapper(cls: type) -> bool:
    numpy = sys.modules.get("numpy")
    return issubclass(cls, pa.Scalar | UUID) or bool(numpy and issubclass(cls, numpy.generic))


def _unwrap(value: Any) -> Any:
    if not _is_wrapper(type(value)):
        return value
    if isinstance(value, UUID):
        return str(value)
    if isinstance(value, pa.Scalar):
        return value.as_py()
    # item() would make an integer of a time in nanoseconds.
    return pa.scalar(value).as_py() if value.dtype.kind in "mM" else value.item()


def _check_time_zones(values: list[Any], target: pa.DataType) -> None:
    needs_zone = getattr(target, "tz", None) is not None
    for value in values:
        if value is not None and (value.tzinfo is not None) != needs_zone:
            raise _wrong_type(f"a time {'without' if needs_zone else 'with'} a time zone", target)


def _to_interval(delta: timedelta) -> tuple[int, int, int]:
    return 0, delta.days, (delta.seconds * 1_000_000 + delta.microseconds) * 1000


def _from_records(records: list[Any], target: pa.StructType) -> pa.Array:
    missing = [None] * target.num_fields
    rows = [missing if record is None else _members_of(record, target) for record in records]
    columns = [_from_values([row[i] for row in rows], field.type) for i, field in enumerate(target)]
    return _struct(columns, target, _null_mask(records))


def _members_of(record: Any, target: pa.StructType) -> Sequence[Any]:
    """Put a record's values in the order of the target's fields."""
    names = target.names
    if dataclasses.is_dataclass(record):
        record = {field.name: getattr(record, field.name) for field in dataclasses.fields(record)}
    elif set(getattr(record, "_fields", ())) == set(names):
        record = record._asdict()
    if isinstance(record, Mapping):
        if record.keys() != set(names):
            raise _wrong_type(f"the fields {list(record)}", target)
        return [record[name] for name in names]
    if not isinstance(record, tuple):
        raise _wrong_type(f"a value of type {type(record).__name__}", target)
    if len(record) != len(names):
        raise _wrong_type(f"a tuple of {len(record)}", target)
    return record


def _from_lists(lists: list[Any], target: pa.DataType) -> pa.Array:
    present = [each for each in lists if each is not None]
    for cls in set(map(type, present)):
        if not issubclass(cls, list | tuple | range) and not hasattr(cls, "__array__"):
            raise _wrong_type(f"a value of type {cls.__name__}", target)
    if present and all(hasattr(each, "__array__") for each in present):
        elements = pa.concat_arrays([to_array(each, target.value_type) for each in present])
    else:
        elements = _from_values(list(itertools.chain.from_iterable(present)), target.value_type)
    return _list(elements, [None if each is None else len(each) for each in lists], target)


def _from_mappings(mappings: list[Any], target: pa.MapType) -> pa.Array:
    entries = [list(each.items()) if isinstance(each, Mapping) else each for each in mappings]
    entry_type = pa.struct([target.key_field, target.item_field])
    lists = _from_lists(entries, pa.list_(entry_type))
    keys, items = lists.values.flatten()
    return pa.MapArray.from_arrays(lists.offsets, keys, items, target, mask=_null_mask(entries))


def _null_mask(values: Sequence[Any]) -> pa.Array | None:
    mask = [value is None for value in values]
    return pa.array(mask, pa.bool_()) if any(mask) else None


def _struct(columns: list[pa.Array], target: pa.StructType, mask: pa.Array | None) -> pa.Array:
    return pa.StructArray.from_arrays(columns, fields=list(target), mask=mask)


def _list(elements: pa.Array, lengths: Sequence[int | None], target: pa.DataType) -> pa.Array:
    """Cut `elements` into lists. A length of None is a NULL."""
    if pa.types.is_fixed_size_list(target):
        distinct = set(lengths)
        if wrong := distinct - {target.list_size, None}:
            raise _wrong_type(f"a list of {wrong.pop()}", target)
        whole = pa.FixedSizeListArray.from_arrays(elements, type=target)
        if None not in distinct:
            return whole
        positions = itertools.count()
        taken = [None if length is None else next(positions) for length in lengths]
        return whole.take(pa.array(taken, pa.int64()))
    offsets = pa.array([0, *itertools.accumulate(length or 0 for length in lengths)], pa.int64())
    cls = pa.LargeListArray if pa.types.is_large_list(target) else pa.ListArray
    return cls.from_arrays(offsets, elements, type=target, mask=_null_mask(lengths))
