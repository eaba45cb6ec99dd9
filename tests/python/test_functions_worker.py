"""The worker, spoken to as the engine does."""

import asyncio
import dataclasses
import datetime as dt
import decimal
import fcntl
import os
import signal
import socket
import struct
import subprocess
import sys
import time
from typing import NamedTuple, TypedDict

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import upwell
from upwell._calls import Caller
from upwell._function import describe

INT, TEXT, FLOAT = pa.int64(), pa.large_string(), pa.float32()
PAIR = pa.struct([("a", INT), ("b", TEXT)])
VECTOR = pa.list_(FLOAT, 2)
NOON = dt.datetime(2026, 1, 2, 12)


class Pair(NamedTuple):
    a: int
    b: str


class PairDict(TypedDict):
    a: int
    b: str


@dataclasses.dataclass
class PairClass:
    a: int
    b: str | None


def batch_of(*columns):
    return pa.record_batch(list(columns), names=[f"c{i}" for i in range(len(columns))])


def call(function, result_type, *columns):
    """Runs one batch in this process, and returns its values and the last line of each failure."""
    outcome = Caller(function, result_type).run(batch_of(*columns))
    outcome.values.validate(full=True)
    assert outcome.values.type == result_type
    failures = {row: text.splitlines()[-1] for row, text in outcome.failures.items()}
    return outcome.values.to_pylist(), failures


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(
    ("kept", "wrap", "result_type", "expected"),
    [
        (np.zeros(2), lambda v: v, VECTOR, lambda x: [x, 0]),
        (np.zeros(2, "f4"), pa.array, VECTOR, lambda x: [x, 0]),
        (np.zeros(2), pl.Series, VECTOR, lambda x: [x, 0]),
        (np.zeros(1, "i8,"), lambda v: v[0], pa.struct([("a", INT)]), lambda x: {"a": x}),
        ([0, 0], lambda v: v, VECTOR, lambda x: [x, 0]),
        ([0, 0], lambda v: [v], pa.list_(VECTOR), lambda x: [[x, 0]]),
        ([0, 0], lambda v: {"a": v}, pa.struct([("a", VECTOR)]), lambda x: {"a": [x, 0]}),
        (
            [0, 0],
            lambda v: PairClass(v, None),
            pa.struct([("a", VECTOR), ("b", TEXT)]),
            lambda x: {"a": [x, 0], "b": None},
        ),
        ({}, lambda v: v, pa.map_(INT, INT), lambda x: [(0, x)]),
        (bytearray(1), lambda v: v, pa.large_binary(), lambda x: bytes([x])),
    ],
)
def test_a_function_may_reuse_what_it_returns(kept, wrap, result_type, expected, is_async):
    def fill(x: int):
        kept[0] = x
        return wrap(kept)

    async def fill_later(x: int):
        return fill(x)

    function = upwell.function(fill_later if is_async else fill, returns="VARCHAR")
    assert call(function, result_type, [1, 2, 3]) == ([expected(x) for x in (1, 2, 3)], {})


@pytest.mark.parametrize(
    ("returned", "result_type", "stored"),
    [
        (pd.DataFrame({"a": [1], "b": ["x"]}, index=[7.5]), PAIR, {"a": 1, "b": "x"}),
        (np.array(["2026-01-02T12:00:00.0000001"], "M8[ns]"), pa.timestamp("us"), NOON),
    ],
)
def test_an_index_and_nanoseconds_are_dropped(returned, result_type, stored):
    function = upwell.function(lambda xs: returned, batched=True, returns="any")
    assert call(function, result_type, [1]) == ([stored], {})


@pytest.mark.parametrize("is_async", [False, True])
def test_the_parts_of_a_batch_may_reuse_one_buffer(is_async):
    kept = np.zeros(4, "i8")

    def fill(xs):
        if 4 in xs.to_pylist():
            raise ValueError("four")
        kept[: len(xs)] = xs
        return kept[: len(xs)]

    async def fill_later(xs):
        return fill(xs)

    function = upwell.function(fill_later if is_async else fill, batched=True, returns="BIGINT")
    assert call(function, INT, [1, 2, 3, 4]) == ([1, 2, 3, None], {3: "ValueError: four"})


@pytest.mark.parametrize(
    ("result_type", "returned", "stored"),
    [
        (INT, np.int16(3), 3),
        (pa.float64(), 3, 3.0),
        (FLOAT, 0.1, float(np.float32(0.1))),
        (FLOAT, float("inf"), float("inf")),
        (pa.bool_(), np.True_, True),
        (pa.large_binary(), bytearray(b"x"), b"x"),
        (pa.decimal128(5, 2), decimal.Decimal("1.5"), decimal.Decimal("1.50")),
        (pa.timestamp("us"), NOON, NOON),
        (pa.timestamp("us", "UTC"), NOON.replace(tzinfo=dt.UTC), NOON.replace(tzinfo=dt.UTC)),
        (pa.month_day_nano_interval(), dt.timedelta(2, 1), (0, 2, 10**9)),
        (pa.dictionary(pa.uint8(), pa.string()), "x", "x"),
        (VECTOR, np.array([1.0, 2.0]), [1.0, 2.0]),
        (VECTOR, (1, None), [1.0, None]),
        (pa.large_list(pa.list_(INT)), [[1], None, []], [[1], None, []]),
        (pa.map_(TEXT, INT), {"k": 1}, [("k", 1)]),
        (PAIR, (1, "x"), {"a": 1, "b": "x"}),
        (PAIR, {"b": "x", "a": 1}, {"a": 1, "b": "x"}),
        (PAIR, Pair(1, "x"), {"a": 1, "b": "x"}),
        (PAIR, PairClass(1, None), {"a": 1, "b": None}),
    ],
)
def test_a_value_of_the_declared_kind_is_stored(result_type, returned, stored):
    function = upwell.function(lambda x: returned if x else None, returns="any")
    assert call(function, result_type, [1, 0, 1]) == ([stored, None, stored], {})


@pytest.mark.parametrize(
    ("result_type", "good", "bad"),
    [
        (INT, 1, 1.5),
        (INT, 1, 2.0),
        (INT, 1, "1"),
        (INT, 1, True),
        (INT, 1, 2**63),
        (pa.int8(), 1, 300),
        (pa.float64(), 1.0, 2**53 + 1),
        (FLOAT, 1.0, 1e300),
        (pa.bool_(), True, 1),
        (TEXT, "x", b"x"),
        (TEXT, "x", 1),
        (TEXT, "x", "\ud800"),
        (pa.large_binary(), b"x", "x"),
        (pa.decimal128(5, 2), decimal.Decimal(1), decimal.Decimal("1.234")),
        (pa.date32(), NOON.date(), NOON),
        (pa.date32(), NOON.date(), 7),
        (pa.timestamp("us"), NOON, NOON.replace(tzinfo=dt.UTC)),
        (pa.list_(TEXT), ["x"], "text"),
        (pa.list_(INT), [1], [1.5]),
        (pa.list_(INT), [1], np.array([1.5])),
        (VECTOR, [1.0, 2.0], [1.0]),
        (VECTOR, [1.0, 2.0], np.zeros((1, 2))),
        (PAIR, {"a": 1, "b": "x"}, {"a": 1}),
        (PAIR, {"a": 1, "b": "x"}, {"a": 1, "b": "x", "c": 2}),
        (PAIR, {"a": 1, "b": "x"}, ("x", 1)),
    ],
)
@pytest.mark.parametrize("batched", [False, True])
def test_a_value_of_another_kind_fails_its_row_with_no_second_call(result_type, good, bad, batched):
    seen = []

    def by_row(x):
        seen.append(x)
        return bad if x == 2 else good

    def by_batch(xs):
        return [by_row(x) for x in xs.to_pylist()]

    function = upwell.function(by_batch if batched else by_row, returns="any", batched=batched)
    values, failures = call(function, result_type, range(4))
    assert (values, list(failures), seen) == ([good, good, None, good], [2], [0, 1, 2, 3])


@pytest.mark.parametrize(
    ("result_type", "returned", "stored"),
    [
        (INT, pa.array([1, None], pa.int8()), [1, None]),
        (INT, pa.chunked_array([[1], [2]]), [1, 2]),
        (INT, np.arange(4)[::2], [0, 2]),
        (INT, np.ma.array([1, 2], mask=[False, True]), [1, None]),
        (INT, pa.nulls(2), [None, None]),
        (TEXT, pa.array(["x", "x"]).dictionary_encode(), ["x", "x"]),
        (TEXT, np.array(["x", "y"]), ["x", "y"]),
        (pa.decimal128(5, 2), pa.array([1, 2]), [1, 2]),
        (VECTOR, np.array([[1, 2], [3, 4]], np.float64).T, [[1, 3], [2, 4]]),
        (VECTOR, pa.array([[0.0], None, [1.0, 2.0]])[1:], [None, [1, 2]]),
        (pa.large_list(FLOAT), np.ones((2, 1), np.float32), [[1], [1]]),
        (PAIR, (np.array([1, 2]), ["x", "y"]), [{"a": 1, "b": "x"}, {"a": 2, "b": "y"}]),
        (PAIR, pa.table({"b": ["x", "y"], "a": [1, 2]}), [{"a": 1, "b": "x"}, {"a": 2, "b": "y"}]),
        (PAIR, pa.array([{"b": "x", "a": 1}, None]), [{"a": 1, "b": "x"}, None]),
    ],
)
def test_the_forms_that_a_batch_may_take(result_type, returned, stored):
    function = upwell.function(lambda xs: returned, returns="any", batched=True)
    assert call(function, result_type, [1, 2]) == (stored, {})


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        (lambda n: pa.array([1.0] * n), "returned double"),
        (lambda n: np.zeros((n, 2), np.int64), "shape"),
        (lambda n: [1] * (n + 1), "2 values for 1 rows"),
        (lambda n: None, "not NoneType"),
    ],
)
def test_a_batch_of_the_wrong_type_or_length_fails(returned, message):
    function = upwell.function(lambda xs: returned(len(xs)), returns="BIGINT", batched=True)
    values, failures = call(function, INT, [1, 2, 3])
    assert values == [None] * 3
    assert [message in failures[row] for row in range(3)] == [True] * 3


@pytest.mark.parametrize("is_async", [False, True])
def test_a_batch_is_split_down_to_the_rows_that_raise(is_async):
    def invert(xs: list[int]) -> list[float]:
        return [1 / (x % 50) for x in xs]

    async def invert_later(xs: list[int]) -> list[float]:
        return invert(xs)

    function = upwell.function(invert_later if is_async else invert, batched=True)
    values, failures = call(function, pa.float64(), range(1, 120))
    assert values == [1 / (x % 50) if x % 50 else None for x in range(1, 120)]
    assert failures == dict.fromkeys([49, 99], "ZeroDivisionError: division by zero")


def test_null_is_passed_only_where_the_annotation_allows_it():
    @upwell.function
    def join(a: str, b: str | None, c) -> str:
        return f"{a}{b}{c}"

    columns = ["a", None, "a", "a"], ["b", "b", None, "b"], [1, 1, 1, None]
    assert call(join, TEXT, *columns) == (["ab1", None, "aNone1", None], {})


def test_arguments_arrive_as_their_annotations_say():
    @upwell.function
    def show(one: PairClass, many: list[Pair], plain: PairDict, counts: dict[str, int]) -> str:
        return repr([one, many, plain, counts])

    pair = {"a": 1, "b": "x"}
    values, _ = call(show, TEXT, [pair], [[pair]], [pair], pa.array([{"k": 1}], pa.map_(TEXT, INT)))
    assert values == [repr([PairClass(1, "x"), [Pair(1, "x")], pair, {"k": 1}])]


def test_an_argument_that_python_cannot_hold_fails_its_row():
    @upwell.function
    def year(day: dt.date) -> int:
        return day.year

    values, failures = call(year, INT, pa.array([0, 2**31 - 1, 365], pa.date32()))
    assert (values, list(failures)) == ([1970, None, 1971], [1])


@pytest.mark.parametrize("batched", [False, True])
def test_async_calls_in_flight_reach_the_limit_and_no_further(batched):
    in_flight = []

    async def count(x):
        in_flight.append(x)
        seen = len(in_flight)
        await asyncio.sleep(0)
        in_flight.pop()
        return [seen] * len(x) if batched else seen

    function = upwell.function(
        count, returns="BIGINT", concurrency=3, batched=batched, batch_size=2
    )
    assert max(call(function, INT, range(20))[0]) == 3


class Worker:
    def __init__(self, code, result_type):
        self.socket, theirs = socket.socketpair()
        read_end, self.lifeline = os.pipe()
        # Too small for any reply, so all come through the socket.
        mailbox = os.memfd_create("mailbox")
        os.ftruncate(mailbox, 2)
        # Above 3 to 5, so that moving one there cannot overwrite another.
        passed = [fcntl.fcntl(fd, fcntl.F_DUPFD_CLOEXEC, 10) for fd in (theirs, read_end, mailbox)]
        self.pid = os.posix_spawn(
            sys.executable,
            [sys.executable, "-P", "-m", "upwell._worker"],
            os.environ,
            file_actions=[(os.POSIX_SPAWN_DUP2, old, new) for new, old in enumerate(passed, 3)],
            setpgroup=0,
        )
        for descriptor in (theirs.detach(), read_end, mailbox, *passed):
            os.close(descriptor)
        self.socket.settimeout(60)
        self.send(b"L", code)
        self.send(b"T", pa.schema([("result", result_type)]).serialize())

    def send(self, kind, payload):
        self.socket.sendall(struct.pack("<cQ", kind, len(payload)) + bytes(payload))

    def send_batch(self, batch):
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, batch.schema) as stream:
            stream.write_batch(batch)
        self.send(b"C", sink.getvalue())

    def receive(self):
        with self.socket.makefile("rb") as stream:
            kind, size = struct.unpack("<cQ", stream.read(9))
            return kind, stream.read(size)

    def call(self, batch):
        self.send_batch(batch)
        kind, payload = self.receive()
        assert kind == b"V", payload
        return [each.to_pylist() for each in pa.ipc.open_stream(payload).read_next_batch().columns]

    def exit_code(self):
        return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])


def start(function, result_type=INT):
    worker = Worker(describe(function, "f").code, result_type)
    assert worker.receive() == (b"R", b"")
    return worker


def test_the_first_call_imports_nothing():
    def modules(x: int) -> int:
        return len(sys.modules)

    worker = start(modules)
    assert worker.call(batch_of([1])) == worker.call(batch_of([1]))
    worker.socket.close()
    assert worker.exit_code() == 0


def test_tracebacks_are_sent_only_when_rows_failed_and_the_end_of_input_ends_the_worker():
    def halve(x: int) -> int:
        if x % 2:
            sys.exit("odd")
        return x // 2

    worker = start(halve)
    assert worker.call(batch_of([2, None])) == [[1, None]]
    values, tracebacks = worker.call(batch_of([3, 4]))
    assert (values, tracebacks[1]) == ([None, 2], None)
    assert tracebacks[0].endswith('in halve\n    sys.exit("odd")\nSystemExit: odd')
    assert tracebacks[0].count("File ") == 1
    worker.socket.close()
    assert worker.exit_code() == 0


def test_children_inherit_neither_descriptor():
    def inherited() -> str:
        probe = "for n in 3 4; do readlink /proc/$$/fd/$n; done; true"
        if (child := os.fork()) == 0:
            os._exit(sum(os.path.exists(f"/proc/self/fd/{n}") for n in (3, 4)))
        spawned = subprocess.check_output(probe, shell=True, close_fds=False, text=True)
        return f"{os.waitpid(child, 0)[1]}{spawned}"

    worker = start(inherited, TEXT)
    assert worker.call(batch_of([1, 2]).select([])) == [["0", "0"]]
    worker.socket.close()
    worker.exit_code()


def test_the_worker_ends_with_its_parent_even_while_it_holds_the_gil(tmp_path):
    def spin(x: int) -> int:
        (tmp_path / "spinning").touch()
        return sum(range(10**15))

    worker = start(spin)
    worker.send_batch(batch_of([1]))
    while not (tmp_path / "spinning").exists():
        time.sleep(0.01)
    os.close(worker.lifeline)
    assert worker.exit_code() == -signal.SIGIO


def test_code_from_another_version_of_python_is_refused_unread():
    worker = Worker(b"cpython-27\nnot a pickle", INT)
    kind, message = worker.receive()
    assert (kind, worker.exit_code()) == (b"F", 1)
    assert b"stored by cpython-27" in message
