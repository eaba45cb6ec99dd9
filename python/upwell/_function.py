"""Python functions that SQL can call."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar, overload

from . import _native
from ._signature import Signature, read_signature

P = ParamSpec("P")
R = TypeVar("R")

_DEFAULT_CONCURRENCY = 16
# A batch ends with its slowest call, so it holds several rounds of them.
_ROUNDS_PER_BATCH = 4


class Function(Generic[P, R]):
    """What `upwell.function` returns. Calling it calls the function or class as it was written."""

    def __init__(
        self,
        target: Callable[P, R],
        signature: Signature,
        name: str | None,
        batch_size: int | None,
        concurrency: int,
        workers: int | None,
        num_cpus: float,
        num_gpus: float,
    ) -> None:
        functools.update_wrapper(self, target, updated=())
        self._target = target
        self._signature = signature
        self._name = name
        self._batch_size = batch_size
        self._concurrency = concurrency
        self._workers = workers
        self._num_cpus = num_cpus
        self._num_gpus = num_gpus

    def __call__(self, *arguments: P.args, **keywords: P.kwargs) -> R:
        return self._target(*arguments, **keywords)

    def __getattr__(self, name: str) -> Any:
        # A class's methods may reach its attributes through its name, which now means this object.
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(self._target, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return Function, (self._target, self._signature, self._name, *self._options())

    def _options(self) -> tuple[int | None, int, int | None, float, float]:
        return self._batch_size, self._concurrency, self._workers, self._num_cpus, self._num_gpus

    def __repr__(self) -> str:
        return f"<upwell.Function {self._name} returning {self._signature.return_type}>"


@overload
def function(
    target: Callable[P, R],
    /,
    *,
    returns: str | None = None,
    batched: bool = False,
    batch_size: int | None = None,
    concurrency: int | None = None,
    workers: int | None = None,
    num_cpus: float = 1,
    num_gpus: float = 0,
    name: str | None = None,
) -> Function[P, R]: ...


@overload
def function(
    *,
    returns: str | None = None,
    batched: bool = False,
    batch_size: int | None = None,
    concurrency: int | None = None,
    workers: int | None = None,
    num_cpus: float = 1,
    num_gpus: float = 0,
    name: str | None = None,
) -> Callable[[Callable[P, R]], Function[P, R]]: ...


def function(
    target: Callable[P, R] | None = None,
    /,
    *,
    returns: str | None = None,
    batched: bool = False,
    batch_size: int | None = None,
    concurrency: int | None = None,
    workers: int | None = None,
    num_cpus: float = 1,
    num_gpus: float = 0,
    name: str | None = None,
) -> Function[P, R] | Callable[[Callable[P, R]], Function[P, R]]:
    """Describe a function for `Connection.create_function`. It may be async, or a class, which is
    constructed once for each worker and then called.

    Types come from annotations, or from `returns`, which is an SQL type. A `batched` function takes
    and returns Arrow arrays. `batch_size` fixes the rows in a batch, `concurrency` limits the async
    calls in flight, and `workers` limits the processes. On Ray, each worker reserves `num_cpus` and
    `num_gpus`.
    """
    counts = {"batch_size": batch_size, "concurrency": concurrency, "workers": workers}
    for option, count in counts.items():
        if count is not None and (type(count) is not int or count < 1):
            raise ValueError(f"{option} must be a positive integer, not {count!r}.")

    def decorate(target: Callable[P, R]) -> Function[P, R]:
        if isinstance(target, Function):
            target = target._target
        signature = read_signature(target, returns, batched)
        if concurrency and not signature.is_async:
            raise ValueError("concurrency limits an async function's calls. Use workers instead.")
        if signature.is_async and workers not in (None, 1):
            raise ValueError("An async function runs in one worker. Use concurrency instead.")
        return Function(
            target,
            signature,
            name or getattr(target, "__name__", None),
            batch_size,
            concurrency or _DEFAULT_CONCURRENCY,
            workers,
            float(num_cpus),
            float(num_gpus),
        )

    return decorate if target is None else decorate(target)


def describe(given: Callable[..., object], name: str | None) -> _native.FunctionSpec:
    """Capture the function, with the values that it refers to as they are now."""
    # Slow to import, and needed only here.
    from ._capture import capture

    described = given if isinstance(given, Function) else function(given)
    signature = described._signature
    name = name or described._name
    if name in (None, "<lambda>"):
        raise TypeError("This function has no name of its own. Pass name=.")

    spec = _native.FunctionSpec()
    spec.name = str(name)
    spec.parameter_types = [each.sql_type for each in signature.parameters]
    spec.optional_parameters = sum(each.is_optional for each in signature.parameters)
    spec.return_type = signature.return_type
    spec.max_workers = 1 if signature.is_async else described._workers or 0
    spec.cpus, spec.gpus = described._num_cpus, described._num_gpus
    if described._batch_size:
        calls = described._concurrency if signature.is_async and signature.is_batched else 1
        spec.min_batch_rows = spec.max_batch_rows = described._batch_size * calls
    elif signature.is_async:
        spec.min_batch_rows = described._concurrency * _ROUNDS_PER_BATCH
    spec.code, spec.fingerprint = capture(described)
    return spec
