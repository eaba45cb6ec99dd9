"""What a function's annotations and options declare, and what makes it a new version."""

import dataclasses
import datetime as dt
import os
import subprocess
import sys
import threading
from typing import NamedTuple, Optional, TypedDict

import pyarrow as pa
import pytest

import upwell
from upwell._function import describe


class Named(NamedTuple):
    n: int
    tags: list[str]


class Keyed(TypedDict):
    n: int


@dataclasses.dataclass
class Nested:
    inner: Keyed | None


@pytest.mark.parametrize(
    ("annotation", "sql_type"),
    [
        (int, "BIGINT"),
        (float, "DOUBLE"),
        (str, "VARCHAR"),
        (bytes, "BLOB"),
        (bool, "BOOLEAN"),
        (dt.date, "DATE"),
        ("dt.datetime", "TIMESTAMP"),
        (Optional[int], "BIGINT"),  # noqa: UP045
        (list[list[float | None]] | None, "DOUBLE[][]"),
        (tuple[int, ...], "BIGINT[]"),
        (dict[str, int], "MAP(VARCHAR, BIGINT)"),
        (tuple[int, str], 'STRUCT("_0" BIGINT, "_1" VARCHAR)'),
        (Named, 'STRUCT("n" BIGINT, "tags" VARCHAR[])'),
        (Nested, 'STRUCT("inner" STRUCT("n" BIGINT))'),
    ],
)
def test_types_come_from_annotations(annotation, sql_type):
    def f(x: annotation, unannotated, arrow: pa.Array, unknown: "Absent") -> annotation: ...  # noqa: F821

    spec = describe(f, None)
    assert (spec.parameter_types, spec.return_type) == ([sql_type, "", "", ""], sql_type)


def test_what_is_decorated_stays_callable():
    @upwell.function
    def shout(body: str) -> str:
        """Louder."""
        return body.upper()

    @upwell.function(workers=1)
    class Scale:
        FACTOR = 3

        def __call__(self, x: int) -> int:
            return x * Scale.FACTOR

    assert (shout("a"), shout.__name__, shout.__doc__) == ("A", "shout", "Louder.")
    assert Scale()(2) == 6
    assert describe(Scale, None).parameter_types == ["BIGINT"]


def test_options_set_the_limits():
    def plain(x: int) -> int: ...

    async def later(x: int) -> int: ...

    def limits(target, **options):
        spec = describe(upwell.function(target, **options), None)
        return spec.min_batch_rows, spec.max_batch_rows, spec.max_workers

    assert limits(plain) == (0, 0, 0)
    assert limits(plain, batch_size=32, workers=2) == (32, 32, 2)
    assert limits(later, concurrency=5) == (20, 0, 1)
    assert limits(later, concurrency=5, batch_size=10, batched=True) == (50, 50, 1)


class NeedsArguments:
    def __init__(self, path): ...
    def __call__(self, x: int) -> int: ...


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        (lambda x: x, {}, "returns="),
        (lambda *xs: 1, {"returns": "INT"}, "positional"),
        (lambda: 1, {"returns": "INT", "batched": True}, "needs an argument"),
        (lambda x: x, {"returns": int}, "SQL type"),
        (lambda x: x, {"returns": "INT", "batch_size": 0}, "positive"),
        (lambda x: x, {"returns": "INT", "concurrency": 2}, "async"),
        (lambda x: x, {"returns": "INT"}, "name="),
        (Nested, {}, "__call__"),
        (NeedsArguments, {}, "no arguments"),
        ("FLOAT[3]", {}, "keyword"),
    ],
)
def test_what_could_never_run_is_refused_at_once(target, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        describe(upwell.function(target, **options), None)


def test_a_value_that_cannot_be_stored_is_refused_with_the_remedy():
    lock = threading.Lock()

    def locked(x: int) -> bool:
        return lock.locked()

    with pytest.raises(TypeError, match=r"_thread\.lock.*__init__"):
        describe(locked, None)


def test_the_environment_is_not_stored(monkeypatch):
    monkeypatch.setenv("KEY", "top secret")
    environ = os.environ

    def key() -> str:
        return environ["KEY"]

    assert b"top secret" not in describe(key, None).code


PROGRAM = """
import abc, dataclasses, enum, functools, logging, re, typing
from os import environ
from random import random
import numpy as np
import upwell

LIMIT = 10
UNUSED = 1
WORDS = {"alpha", "beta", "gamma", "delta"}
PATTERN = re.compile("a+")
WEIGHTS = np.array([1.0, 2.0])
log = logging.getLogger("scores")

class Mood(enum.Enum):
    "Be brief"
    CALM = 5

class Span(typing.NamedTuple):
    start: int

@dataclasses.dataclass
class Score:
    value: float
    span: Span | None = None

@functools.lru_cache
def depth(n):
    return 0 if n < 1 else depth(n - 1) + 7

def adder(amount):
    return lambda x: x + amount

add = adder(20)

class Base(abc.ABC, typing.Generic[typing.TypeVar("T")]):
    weight: float

    @functools.cached_property
    def bias(self):
        return 0.25

@upwell.function(batch_size=8)
class score(Base):
    def __call__(self, text: str, *, scale=30) -> Score:
        log.debug(text, random, environ.get("KEY"))
        known = text in WORDS or text in {"one", "two", "three"} or PATTERN.match(text)
        total = sum(add(LIMIT) * scale for _ in WEIGHTS) + depth(2) + Mood.CALM.value
        return Score(total - self.bias if known else 0.0)
"""


def fingerprint_of(program):
    namespace = {"__name__": "__main__"}
    exec(program, namespace)
    return describe(namespace["score"], None).fingerprint


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("total - self", "total + self"),
        ("else 0.0", "else -0.0"),
        ("scale=30", "scale=31"),
        ("adder(20)", "adder(21)"),
        ("LIMIT = 10", "LIMIT = 10.0"),
        ('"delta"', '"omega"'),
        ("a+", "b+"),
        ("2.0]", "3.0]"),
        ("CALM = 5", "CALM = 6"),
        ("+ 7", "+ 8"),
        ("0.25", "0.5"),
        ("Be brief", "Be long"),
        ("weight: float", "weight: int"),
        ("add = adder(20)", "add = adder(20); add.__name__ = 'plus'"),
        ("start: int", "start: str"),
        ("text: str", "text: str | None"),
        ("batch_size=8", "batch_size=9"),
    ],
)
def test_a_change_in_what_it_does_changes_the_fingerprint(old, new):
    assert fingerprint_of(PROGRAM.replace(old, new)) != fingerprint_of(PROGRAM)


def test_comments_and_unrelated_code_leave_the_fingerprint():
    edited = PROGRAM.replace("UNUSED = 1", "UNUSED = 2").replace(
        "  log.d", "  # Why.\n        log.d"
    )
    assert fingerprint_of(edited) == fingerprint_of(PROGRAM)


def test_the_fingerprint_is_the_same_in_any_process_file_or_line_and_after_use(tmp_path):
    report = "\nprint(upwell._function.describe(score, None).fingerprint)"
    (tmp_path / "first.py").write_text(PROGRAM + report + "\nscore()('alpha')" + report)
    (tmp_path / "second.py").write_text("\n" * 9 + PROGRAM + report)
    printed = []
    for seed, arguments in enumerate([["first.py"], ["-c", "import second"]]):
        environment = os.environ | {"PYTHONHASHSEED": str(seed)}
        command = [sys.executable, *arguments]
        printed += subprocess.check_output(command, cwd=tmp_path, env=environment).decode().split()
    assert printed == [fingerprint_of(PROGRAM)] * 3
