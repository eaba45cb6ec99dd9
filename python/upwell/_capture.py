"""Pickles a function together with the user's own code that it refers to."""

from __future__ import annotations

import contextlib
import functools
import inspect
import io
import linecache
import marshal
import pickle
import pkgutil
import site
import sys
import sysconfig
import threading
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import cloudpickle

from ._fingerprint import fingerprint, process_state_name
from ._function import Function
from ._restore import restore_cached, restore_code

# cloudpickle keeps one list of the modules to pickle by value for the whole process.
_registry_lock = threading.Lock()


def capture(function: Function[..., object]) -> tuple[bytes, str]:
    """Return the code that a worker loads, and its fingerprint."""
    # The name is left out, since it is no part of a version.
    unnamed = Function(function._target, function._signature, None, *function._options())
    code = io.BytesIO()
    code.write(f"{sys.implementation.cache_tag}\n".encode())
    with _by_value(_own_modules(function._target)):
        try:
            _Pickler(code).dump(unnamed)
        except (TypeError, ValueError, pickle.PicklingError) as error:
            raise TypeError(
                f"{function._name} refers to a value that cannot be stored ({error}). Make it a "
                "class, and create connections, files, locks and models in its __init__."
            ) from error
        return code.getvalue(), fingerprint(unnamed, cloudpickle.list_registry_pickle_by_value())


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        # These pickle themselves by name, which means nothing where their module is absent.
        if isinstance(value, functools._lru_cache_wrapper) and _is_carried(value.__module__):
            return restore_cached, (value.__wrapped__, value.cache_parameters())
        # Before Python 3.12, this holds a lock.
        if type(value) is functools.cached_property:
            return functools.cached_property, (value.func,), {"attrname": value.attrname}
        if isinstance(value, CodeType):
            return restore_code, (marshal.dumps(value), _source_of(value))
        if name := process_state_name(value):
            return pkgutil.resolve_name, (name,)
        return super().reducer_override(value)


def _source_of(code: CodeType) -> list[str]:
    last = max((line or 0 for _, _, line in code.co_lines()), default=0)
    return linecache.getlines(code.co_filename)[code.co_firstlineno - 1 : last]


def _is_carried(module_name: str) -> bool:
    return module_name == "__main__" or module_name in cloudpickle.list_registry_pickle_by_value()


@contextlib.contextmanager
def _by_value(modules: list[ModuleType]) -> Iterator[None]:
    with _registry_lock, contextlib.ExitStack() as registrations:
        for module in modules:
            if not _is_carried(module.__name__):
                cloudpickle.register_pickle_by_value(module)
                registrations.callback(cloudpickle.unregister_pickle_by_value, module)
        yield


def _own_modules(target: Any) -> list[ModuleType]:
    """Find the modules imported from the same folder as `target`, unless it is installed."""
    while isinstance(target, functools.partial):
        target = target.func
    # A notebook has no file, and imports from the working directory.
    root = _import_root(inspect.getmodule(target)) or Path.cwd()
    installations = [sysconfig.get_path("stdlib"), site.getusersitepackages()]
    if root in map(Path, installations + site.getsitepackages()) or any(root.glob("*.dist-info")):
        return []
    return [
        module
        for name, module in sys.modules.copy().items()
        if _import_root(module) == root
        and module.__name__ == name
        and name.partition(".")[0] != __package__
    ]


def _import_root(module: ModuleType | None) -> Path | None:
    """Return the entry of sys.path under which a module's source was found."""
    # Not getattr, which would make a lazy module load.
    file = inspect.getattr_static(module, "__file__", None)
    if not isinstance(file, str) or not file.endswith(".py"):
        return None
    spec = inspect.getattr_static(module, "__spec__", None)
    depth = (spec.name.count(".") if spec else 0) + file.endswith("/__init__.py")
    folders = Path(file).absolute().parents
    return folders[depth] if depth < len(folders) else None
