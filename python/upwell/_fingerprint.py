"""Digests what a function does, and nothing of where or when it was defined.

Its pickle will not serve: that holds paths, line numbers, random ids and the order of sets.
"""

from __future__ import annotations

import dis
import functools
import hashlib
import inspect
import os
import sys
import typing
from collections.abc import Collection, Iterable, Iterator
from types import BuiltinMethodType, CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import cloudpickle

_ATOMS = (type(None), type(...), type(NotImplemented), bool, float, complex, str)
# The last protocol that keeps every buffer inside the pickle.
_PICKLE_PROTOCOL = 4
# What the interpreter notes on a module or a class, some of it only once that has been used.
_BOOKKEEPING = frozenset(
    {
        *("__builtins__", "__cached__", "__file__", "__loader__", "__path__", "__spec__"),
        *("__annotations__", "__dict__", "__doc__", "__firstlineno__", "__module__"),
        *("__slotnames__", "__warningregistry__", "__weakref__", "_abc_impl"),
    }
)


def fingerprint(value: object, carried_modules: Collection[str]) -> str:
    """Code from __main__ and `carried_modules` counts by its contents, and the rest by its name."""
    return _Digester(carried_modules).digest((sys.implementation.cache_tag, value)).hex()


def process_state_name(value: object) -> str | None:
    """Name a value that each process has its own of, and that a pickle would freeze."""
    if value is os.environ:
        return "os:environ"
    if isinstance(value, MethodType | BuiltinMethodType):
        module_name = type(value.__self__).__module__
        is_library = module_name.partition(".")[0] in ("random", "numpy")
        name = value.__name__
        # Such as random.randint, a method of the module's own generator.
        if is_library and getattr(sys.modules[module_name], name, None) is value:
            return f"{module_name}:{name}"
    return None


class _Digester:
    def __init__(self, carried_modules: Collection[str]) -> None:
        self._carried_modules = {"__main__", *carried_modules}
        # Holds each value, so that its id is not used again.
        self._seen: dict[int, tuple[object, bytes]] = {}
        self._depth = 0

    def digest(self, value: Any) -> bytes:
        kind = type(value)
        if kind in _ATOMS:
            return _hash(kind.__name__, [repr(value).encode()])
        if kind is int:
            return _hash("int", [hex(value).encode()])
        if kind in (bytes, bytearray):
            return _hash(kind.__name__, [value])
        if id(value) not in self._seen:
            # What a value that contains itself finds there.
            self._seen[id(value)] = (value, _hash("cycle", [str(self._depth).encode()]))
            self._depth += 1
            label, parts = self._take_apart(value)
            digests = map(self.digest, parts)
            self._seen[id(value)] = (value, _hash(label, digests))
            self._depth -= 1
        return self._seen[id(value)][1]

    def _take_apart(self, value: Any) -> tuple[str, Iterable[object]]:
        kind = type(value)
        if kind in (list, tuple):
            return kind.__name__, value
        if kind is dict:
            return "dict", value.items()
        if isinstance(value, set | frozenset):
            return kind.__name__, sorted(map(self.digest, value))
        if kind is CodeType:
            return "code", _parts_of_code(value)
        if kind is CellType:
            return "cell", _contents_of(value)
        if kind is functools.cached_property:
            return "property", [value.func]
        if kind is typing.TypeVar:
            return "variable", [value.__name__]
        if name := process_state_name(value):
            return "process", [name]
        if kind is typing.ForwardRef:
            return "forward", [value.__forward_arg__]
        if isinstance(value, ModuleType):
            is_carried = self._is_carried(value.__name__)
            return "module", _members_of(value) if is_carried else [value.__name__]
        if isinstance(value, FunctionType | type | functools._lru_cache_wrapper):
            return self._take_definition_apart(value)
        return "object", _parts_of_object(value)

    def _take_definition_apart(self, value: Any) -> tuple[str, Iterable[object]]:
        if self._is_imported_by_name(value):
            return "import", [value.__module__, value.__qualname__]
        if isinstance(value, type):
            return "class", [
                value.__name__,
                value.__bases__,
                *_members_of(value),
                *_notes_of(value),
            ]
        if isinstance(value, FunctionType):
            names = sorted(value.__globals__.keys() & _global_names(value.__code__))
            used = [(name, value.__globals__[name]) for name in names]
            defaults = [value.__defaults__, value.__kwdefaults__]
            state = [defaults, value.__closure__, used, vars(value)]
            return "function", [value.__name__, value.__code__, *state]
        return "cached", [value.__wrapped__, value.cache_parameters()]

    def _is_imported_by_name(self, value: Any) -> bool:
        if value.__module__ == "builtins":
            return isinstance(value, type)
        if self._is_carried(value.__module__ or "__main__"):
            return False
        found = sys.modules[value.__module__]
        for name in value.__qualname__.split("."):
            found = getattr(found, name, None)  # type: ignore[assignment]
        return found is value

    def _is_carried(self, module_name: str) -> bool:
        package = module_name.partition(".")[0]
        is_listed = not self._carried_modules.isdisjoint([module_name, package])
        return is_listed or module_name not in sys.modules


def _hash(label: str, parts: Iterable[bytes]) -> bytes:
    digest = hashlib.sha256(label.encode() + b"\0")
    for part in parts:
        digest.update(part)
    return digest.digest()


def _parts_of_code(code: CodeType) -> list[object]:
    counts = [code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount]
    names = [code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars]
    # The other flags tell where it was compiled: nested, or under which __future__ imports.
    flags = [
        name
        for flag, name in dis.COMPILER_FLAG_NAMES.items()
        if code.co_flags & flag and name != "NESTED"
    ]
    return [code.co_code, code.co_exceptiontable, code.co_consts, counts, names, flags]


def _global_names(code: CodeType) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield instruction.argval
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _global_names(constant)


def _contents_of(cell: CellType) -> list[object]:
    try:
        return [cell.cell_contents]
    except ValueError:  # Not assigned.
        return []


def _members_of(owner: object) -> list[object]:
    members = vars(owner)
    return [(name, members[name]) for name in sorted(members.keys() - _BOOKKEEPING)]


def _notes_of(cls: type) -> list[object]:
    """Give a class's docstring and annotations, which may serve as a prompt or a schema."""
    doc = vars(cls).get("__doc__")
    # A dataclass with none is given its signature, which can show addresses.
    is_made_up = isinstance(doc, str) and doc.startswith(f"{cls.__name__}(")
    return [None if is_made_up else doc, inspect.get_annotations(cls)]


def _parts_of_object(value: Any) -> list[object]:
    reducer = cloudpickle.Pickler.dispatch_table.get(type(value))
    reduced = reducer(value) if reducer else value.__reduce_ex__(_PICKLE_PROTOCOL)
    if isinstance(reduced, str):
        return [getattr(value, "__module__", None), reduced]
    return [list(part) if isinstance(part, Iterator) else part for part in reduced]
