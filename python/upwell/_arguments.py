"""Turns a column of arguments into the Python values that a parameter's annotation asks for."""

from __future__ import annotations

import typing
from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypeAlias

import pyarrow as pa

from ._signature import Parameter, element_of, fields_of, without_none

Builder: TypeAlias = Callable[[Any], Any]

# What SQL takes a month for when it compares intervals.
_DAYS_PER_MONTH = 30


def to_values(column: pa.Array, parameter: Parameter) -> list[Any]:
    """Return a Python value for each row."""
    values: list[Any] = column.to_pylist(maps_as_pydicts="strict")
    build = _builder(parameter.annotation) if parameter.sql_type else None
    return [_apply(build, value) for value in values] if build else values


def _apply(build: Builder | None, value: Any) -> Any:
    return value if build is None or value is None else build(value)


def _builder(annotation: Any) -> Builder | None:
    """Return None where pyarrow's value is the right one already."""
    annotation = without_none(annotation)
    is_tuple = typing.get_origin(annotation) is tuple
    if annotation is timedelta:
        return _to_timedelta
    if element := element_of(annotation):
        build = _builder(element)
        if is_tuple:
            return lambda items: tuple(_apply(build, item) for item in items)
        return build and (lambda items: [_apply(build, item) for item in items])
    if typing.get_origin(annotation) is dict:
        build = _builder(typing.get_args(annotation)[1])
        return build and (lambda items: {key: _apply(build, items[key]) for key in items})
    if builders := {name: _builder(each) for name, each in fields_of(annotation).items()}:

        def build_record(record: dict[str, Any]) -> Any:
            members = {name: _apply(builders[name], value) for name, value in record.items()}
            return tuple(members.values()) if is_tuple else annotation(**members)

        return build_record
    return None


def _to_timedelta(interval: pa.MonthDayNano) -> timedelta:
    days = interval.months * _DAYS_PER_MONTH + interval.days
    return timedelta(days=days, microseconds=interval.nanoseconds // 1000)
