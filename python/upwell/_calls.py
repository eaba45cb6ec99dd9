"""Calls a function on a batch, so that a failure costs only the rows that caused it."""

from __future__ import annotations

import os
import traceback
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from ._arguments import to_values
from ._function import Function
from ._returns import detach, takes_mutable_values, to_array

# A traceback is stored for every failed row.
_MAX_TRACEBACK_CHARACTERS = 8000


class Outcome(NamedTuple):
    values: pa.Array
    # The traceback of each row that failed, by its position.
    failures: dict[int, str]

    def detached(self) -> Outcome:
        """Give one that outlasts the next call, which may write to the same memory."""
        return Outcome(detach(self.values), self.failures)


class Caller:
    """A loaded function. An ImportError is no row's fault, and is the one that passes through."""

    def __init__(self, function: Function[..., Any], result_type: pa.DataType) -> None:
        self._signature = function._signature
        self._batch_size = function._batch_size
        self._concurrency = function._concurrency
        self._result_type = result_type
        self._detaches = takes_mutable_values(result_type)
        if not self._signature.is_batched or any(p.is_list for p in self._signature.parameters):
            # pyarrow imports pandas at its first list, which must not count against a time limit.
            pa.array([0])
        if self._signature.is_async:
            # Slow to import.
            import asyncio

            # One loop for the worker's life, since clients that a class creates are tied to it.
            self._loop = asyncio.Runner()
            self._call = self._loop.run(_construct_in_loop(function._target))
        else:
            self._call = _construct(function._target)

    def run(self, batch: pa.RecordBatch) -> Outcome:
        if not self._signature.is_batched:
            return self._run_by_row(batch)
        if self._signature.is_async:
            return self._loop.run(self._await_batches(batch))
        return self._call_batch(batch)

    def _run_by_row(self, batch: pa.RecordBatch) -> Outcome:
        results: list[Any] = [None] * batch.num_rows
        failures: dict[int, str] = {}
        rows = self._rows_to_call(batch, 0, failures)
        if self._signature.is_async:
            self._loop.run(self._await_rows(rows, results, failures))
        else:
            call, detaches = self._call, self._detaches
            for position, arguments in rows:
                try:
                    result = call(*arguments)
                    results[position] = detach(result) if detaches else result
                except BaseException as error:
                    failures[position] = _blame_row(error)
        converted = self._convert(results)
        return Outcome(converted.values, failures | converted.failures)

    async def _await_rows(
        self, rows: Iterator[tuple[int, Any]], results: list[Any], failures: dict[int, str]
    ) -> None:
        import asyncio

        async def take_rows() -> None:
            for position, arguments in rows:
                try:
                    result = await self._call(*arguments)
                    results[position] = detach(result) if self._detaches else result
                except BaseException as error:
                    failures[position] = _blame_row(error)

        await asyncio.gather(*(take_rows() for _ in range(min(self._concurrency, len(results)))))

    def _rows_to_call(
        self, batch: pa.RecordBatch, first: int, failures: dict[int, str]
    ) -> Iterator[tuple[int, Sequence[Any]]]:
        """Give each row's position and arguments, but for those whose result is NULL anyway."""
        pairs = list(zip(batch.columns, self._signature.parameters, strict=False))
        try:
            columns = [to_values(column, parameter) for column, parameter in pairs]
        except Exception as error:  # Such as a date that Python cannot hold.
            if batch.num_rows == 1:
                failures[first] = _blame_row(error)
                return
            half = batch.num_rows // 2
            yield from self._rows_to_call(batch[:half], first, failures)
            yield from self._rows_to_call(batch[half:], first + half, failures)
            return
        rows = enumerate(zip(*columns, strict=True) if columns else [()] * batch.num_rows, first)
        required = [
            i
            for i, (column, each) in enumerate(pairs)
            if column.null_count and not each.accepts_none
        ]
        if required:
            yield from (row for row in rows if all(row[1][i] is not None for i in required))
        else:
            yield from rows

    def _call_batch(self, batch: pa.RecordBatch) -> Outcome:
        try:
            return self._accept(self._call(*self._arrays_of(batch)), batch.num_rows)
        except BaseException as error:
            failure = _blame_row(error)
        if batch.num_rows <= 1:
            return self._failed(failure, batch.num_rows)
        return _join([self._call_batch(half).detached() for half in _halves(batch)])

    async def _await_batches(self, whole: pa.RecordBatch) -> Outcome:
        import asyncio

        in_flight = asyncio.Semaphore(self._concurrency)

        async def call_batch(batch: pa.RecordBatch) -> Outcome:
            try:
                async with in_flight:
                    returned = await self._call(*self._arrays_of(batch))
                    return self._accept(returned, batch.num_rows).detached()
            except BaseException as error:
                failure = _blame_row(error)
            if batch.num_rows <= 1:
                return self._failed(failure, batch.num_rows)
            return _join(await asyncio.gather(*map(call_batch, _halves(batch))))

        size = self._batch_size or -(-whole.num_rows // self._concurrency) or 1
        parts = [whole.slice(start, size) for start in range(0, whole.num_rows or 1, size)]
        return _join(await asyncio.gather(*map(call_batch, parts)))

    def _arrays_of(self, batch: pa.RecordBatch) -> list[Any]:
        pairs = zip(batch.columns, self._signature.parameters, strict=False)
        return [to_values(column, each) if each.is_list else column for column, each in pairs]

    def _accept(self, returned: Any, rows: int) -> Outcome:
        if isinstance(returned, list):
            outcome = self._convert(returned)
        else:
            outcome = Outcome(to_array(returned, self._result_type), {})
        if len(outcome.values) != rows:
            raise ValueError(f"The function returned {len(outcome.values)} values for {rows} rows.")
        return outcome

    def _convert(self, results: list[Any]) -> Outcome:
        """Find the results of the wrong type without calling the function again."""
        try:
            return Outcome(to_array(results, self._result_type), {})
        except Exception as error:
            if len(results) <= 1:
                return self._failed(_blame_row(error), len(results))
        return _join([self._convert(half) for half in _halves(results)])

    def _failed(self, failure: str, rows: int) -> Outcome:
        return Outcome(pa.nulls(rows, self._result_type), dict.fromkeys(range(rows), failure))


def format_traceback(error: BaseException) -> str:
    """Describe an error as Python does, less the worker's own frames."""
    described = traceback.TracebackException.from_exception(error)
    package = os.path.dirname(__file__)
    described.stack[:] = [
        frame for frame in described.stack if os.path.dirname(frame.filename) != package
    ]
    text = "".join(described.format()).rstrip()
    if len(text) > _MAX_TRACEBACK_CHARACTERS:
        half = _MAX_TRACEBACK_CHARACTERS // 2
        text = f"{text[:half]}\n...\n{text[-half:]}"
    return text.encode(errors="backslashreplace").decode()


def _blame_row(error: BaseException) -> str:
    if isinstance(error, ImportError):
        raise error
    return format_traceback(error)


def _construct(target: Callable[..., Any]) -> Any:
    return target() if isinstance(target, type) else target


async def _construct_in_loop(target: Callable[..., Any]) -> Any:
    return _construct(target)


def _halves(rows: Any) -> tuple[Any, Any]:
    return rows[: len(rows) // 2], rows[len(rows) // 2 :]


def _join(outcomes: Sequence[Outcome]) -> Outcome:
    failures: dict[int, str] = {}
    first = 0
    for outcome in outcomes:
        failures |= {first + position: text for position, text in outcome.failures.items()}
        first += len(outcome.values)
    return Outcome(pa.concat_arrays([outcome.values for outcome in outcomes]), failures)
