"""Reads a function's SQL types from its annotations."""

from __future__ import annotations

import collections.abc
import dataclasses
import functools
import inspect
import re
import types
import typing
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from typing import Any, NamedTuple

from ._native import quote_identifier

_SCALAR_TYPES: dict[object, str] = {
    bool: "BOOLEAN",
    int: "BIGINT",
    float: "DOUBLE",
    str: "VARCHAR",
    bytes: "BLOB",
    date: "DATE",
    time: "TIME",
    datetime: "TIMESTAMP",
    timedelta: "INTERVAL",
}
_UNANNOTATED = inspect.Parameter.empty


class Parameter(NamedTuple):
    # Empty if any will do.
    sql_type: str
    # Of one row's value, without `| None`.
    annotation: Any
    accepts_none: bool
    is_optional: bool
    # Whether a batched function asks for a list in place of an Arrow array.
    is_list: bool


class Signature(NamedTuple):
    parameters: tuple[Parameter, ...]
    return_type: str
    is_batched: bool
    is_async: bool


def read_signature(target: Callable[..., object], returns: str | None, batched: bool) -> Signature:
    """Raises TypeError if SQL could not call `target`, or its result has no known type."""
    if not callable(target):
        raise TypeError(f"Expected a function or a class, not {target!r}. Options go by keyword.")
    if returns is not None and not isinstance(returns, str):
        raise TypeError(f'returns must be an SQL type, such as "FLOAT[384]", not {returns!r}.')
    name = getattr(target, "__name__", "The function")
    call = _call_of_instances(target) if isinstance(target, type) else target
    declared = inspect.signature(call)
    body = _body_of(call)

    parameters = []
    for each in declared.parameters.values():
        if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD):
            parameters.append(_read_parameter(each, body, batched))
        elif each.kind is not each.VAR_KEYWORD and each.default is each.empty:
            raise TypeError(f"{name} must take a fixed list of positional arguments, not {each}.")
    if batched and not parameters:
        raise TypeError(f"{name} is batched, so it needs an argument to tell it the batch's size.")

    if returns is None:
        annotation = _resolve(declared.return_annotation, body)
        returns = _sql_type((batched and element_of(annotation)) or annotation)
        if not returns:
            raise TypeError(
                f"The SQL type that {name} returns cannot be told from its annotations. "
                'Annotate the result, as in `-> str`, or pass one such as returns="FLOAT[384]".'
            )
    return Signature(tuple(parameters), returns, batched, inspect.iscoroutinefunction(body))


def without_none(annotation: Any) -> Any:
    """Turn `X | None` into X."""
    if typing.get_origin(annotation) in (typing.Union, types.UnionType):
        others = [each for each in typing.get_args(annotation) if each is not types.NoneType]
        if len(others) == 1:
            return others[0]
    return annotation


def element_of(annotation: Any) -> Any:
    """Return X for `list[X]`, `Sequence[X]` and `tuple[X, ...]`, and None for the rest."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    is_list = origin in (list, collections.abc.Sequence) and len(arguments) == 1
    return arguments[0] if is_list or (origin is tuple and arguments[1:] == (...,)) else None


def fields_of(annotation: Any) -> dict[str, Any]:
    """Return the names and annotations of a record's fields. Other types have none."""
    if typing.get_origin(annotation) is tuple and not element_of(annotation):
        return {f"_{position}": each for position, each in enumerate(typing.get_args(annotation))}
    if dataclasses.is_dataclass(annotation):
        hints = typing.get_type_hints(annotation)
        return {field.name: hints[field.name] for field in dataclasses.fields(annotation)}
    if isinstance(annotation, type) and issubclass(annotation, tuple | dict):
        return typing.get_type_hints(annotation)
    return {}


def _sql_type(annotation: Any, enclosing: tuple[Any, ...] = ()) -> str:
    """Empty if the annotation names no one SQL type."""
    annotation = without_none(annotation)
    if annotation in enclosing:
        return ""
    part_type = functools.partial(_sql_type, enclosing=(*enclosing, annotation))
    if element := element_of(annotation):
        return (element_type := part_type(element)) and f"{element_type}[]"
    if typing.get_origin(annotation) in (dict, collections.abc.Mapping):
        parts = [part_type(each) for each in typing.get_args(annotation)]
        return f"MAP({', '.join(parts)})" if parts and all(parts) else ""
    if fields := {name: part_type(each) for name, each in fields_of(annotation).items()}:
        spelled = ", ".join(f"{quote_identifier(name)} {each}" for name, each in fields.items())
        return f"STRUCT({spelled})" if all(fields.values()) else ""
    return _SCALAR_TYPES.get(annotation, "")


def _read_parameter(parameter: inspect.Parameter, body: Any, batched: bool) -> Parameter:
    annotation = _resolve(parameter.annotation, body)
    is_list = batched and (annotation is list or element_of(annotation) is not None)
    if is_list:
        annotation = element_of(annotation) or Any
    is_optional = parameter.default is not parameter.empty
    value = without_none(annotation)
    return Parameter(_sql_type(value), value, _accepts_none(annotation), is_optional, is_list)


def _accepts_none(annotation: Any) -> bool:
    if isinstance(annotation, str):
        return re.search(r"^(None\s*\||(\w+\.)?Optional\[)|\|\s*None$", annotation) is not None
    is_union = typing.get_origin(annotation) in (typing.Union, types.UnionType)
    return annotation in (Any, object) or (is_union and types.NoneType in annotation.__args__)


def _resolve(annotation: Any, body: Any) -> Any:
    """Evaluate an annotation. One that names what only a type checker imports is left as text."""
    if annotation is _UNANNOTATED:
        return annotation
    body = inspect.unwrap(body)
    holder = types.SimpleNamespace(__annotations__={"value": annotation})
    try:
        enclosed = inspect.getclosurevars(body).nonlocals if inspect.isfunction(body) else {}
    except ValueError:  # A variable of the enclosing function is not assigned yet.
        enclosed = {}
    try:
        return typing.get_type_hints(holder, getattr(body, "__globals__", {}), enclosed)["value"]
    except NameError:
        return annotation


def _call_of_instances(cls: type) -> Callable[..., object]:
    if not any("__call__" in vars(base) for base in cls.__mro__):
        raise TypeError(f"Class {cls.__name__} needs a __call__ method.")
    try:
        inspect.signature(cls).bind()
    except TypeError as error:
        raise TypeError(f"Class {cls.__name__} is constructed with no arguments: {error}") from None
    if isinstance(inspect.getattr_static(cls, "__call__"), staticmethod | classmethod):
        return cls.__call__
    # Bound to anything, so that `self` is not taken for an argument.
    return types.MethodType(cls.__call__, cls)


def _body_of(call: Any) -> Any:
    """Find the function that runs when `call` is called."""
    if isinstance(call, functools.partial):
        return _body_of(call.func)
    if inspect.ismethod(call):
        return call.__func__
    return call if inspect.isroutine(call) or hasattr(call, "__wrapped__") else type(call).__call__
