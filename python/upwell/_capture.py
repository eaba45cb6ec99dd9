"""Pickles a function together with the user's own code that it refers to."""

from __future__ import annotations

import contextlib
import functools
import inspect
import io
import pickle
import site
import sys
import sysconfig
import threading
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from ._fingerprint import fingerprint
from ._function import Function

# cloudpickle keeps one list of the modules to pickle by value for the whole process.
_registry_lock = threading.Lock()


def capture(function: Function[..., object]) -> tuple[bytes, str]:
    """Return the code that a worker loads, and its fingerprint."""
    # The name is left out, since it is no part of a version.
    options = (function._batch_size, function._concurrency, function._workers)
    unnamed = Function(function._target, function._signature, None, *options)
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
            return _cached, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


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
    if root in map(Path, installations + site.getsitepackages()):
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
