"""Arrow data that is stored without conversion gives the same table as any other."""

import random

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import upwell

ROWS = 200_000
TEXT = [None if n % 7 == 0 else "é" * (n % 20) + str(n) for n in range(ROWS)]
NUMBERS = [None if n % 5 == 0 else n % 100 for n in range(ROWS)]
TEXT_TYPES = [pa.string(), pa.large_string(), pa.string_view()]


def values_of(kind):
    if kind in (*TEXT_TYPES, pa.binary(), pa.large_binary(), pa.binary_view()):
        return pa.array(TEXT, kind)
    return pa.array(NUMBERS, pa.int32() if kind == pa.date32() else pa.int64()).cast(kind)


@pytest.mark.parametrize(
    "kind",
    [
        *TEXT_TYPES,
        pa.binary(),
        pa.binary_view(),
        pa.bool_(),
        pa.int8(),
        pa.uint64(),
        pa.float32(),
        pa.date32(),
        pa.time64("us"),
        pa.duration("us"),
        *(pa.timestamp(unit) for unit in ("s", "ms", "us", "ns")),
        *(pa.timestamp(unit, "UTC") for unit in ("ms", "us", "ns")),
    ],
    ids=str,
)
@pytest.mark.parametrize("length", [5, ROWS - 10])
def test_a_slice_is_stored_as_a_query_reads_it(db, kind, length):
    data = pa.table({"k": range(ROWS), "v": values_of(kind)}).slice(3, length)
    db.register("frame", data)
    table = db.create_table("t", data)
    assert table.add(data.select(["v", "k"])).rowcount == length
    twice = db.sql("FROM frame UNION ALL FROM frame").to_arrow()
    assert table.to_arrow().sort_by("k") == twice.sort_by("k")
    assert table.to_arrow()["k"].to_pylist() == [*range(3, 3 + length)] * 2
    assert db.verify() == []


def test_a_query_of_a_frame_may_reorder_repeat_and_filter(db):
    db.register("frame", pa.table({"a": [1, 2], "b": [10, 20]}))
    db.sql("CREATE TABLE t AS SELECT b, a, b AS c FROM frame")
    db.sql("INSERT INTO t (c, a) FROM frame")
    db.sql("INSERT INTO t SELECT a, b, a FROM frame WHERE a = 2")
    expected = [(10, 1, 10), (20, 2, 20), (None, 10, 1), (None, 20, 2), (2, 20, 2)]
    assert db.sql("FROM t").fetchall() == expected


def test_a_null_is_refused_where_the_column_allows_none(db):
    db.sql("CREATE TABLE t (a BIGINT NOT NULL)")
    with pytest.raises(upwell.DataError, match="NOT NULL"):
        db.open_table("t").add(pa.table({"a": [1, None]}))


@pytest.mark.parametrize(
    "wrap",
    [
        lambda text: text,
        lambda text: text.dictionary_encode(),
        lambda text: pa.ListArray.from_arrays([0, 0, 2], text),
        lambda text: pa.StructArray.from_arrays([text], ["member"]),
    ],
    ids=["plain", "dictionary", "list", "struct"],
)
def test_text_that_is_not_utf8_is_refused(db, wrap):
    # Side by side, the two halves of a character would pass for valid.
    halves = pa.array([b"caf\xc3", b"\xa9"]).view(pa.string())
    with pytest.raises(upwell.DataError, match='"note" was given text that is not valid UTF-8'):
        db.create_table("t", pa.table({"note": wrap(halves)}))
    assert db.sql("FROM upwell.tables").fetchall() == []


def nested_values(chance, depth):
    """A random type, and a function that makes a value of it."""
    shape = chance.choice(["struct", "struct", "list", "fixed", "map"] if depth else ["n", "text"])
    if shape == "n":
        kind, make = pa.int64(), lambda: chance.randrange(10**9)
    elif shape == "text":
        kind, make = pa.string(), lambda: str(chance.random())
    else:
        inner, part = nested_values(chance, depth - 1)
        kind, make = {
            "struct": (pa.struct([("a", inner)]), lambda: {"a": part()}),
            "list": (pa.list_(inner), lambda: [part() for _ in range(chance.randrange(3))]),
            "fixed": (pa.list_(inner, 2), lambda: [part(), part()]),
            "map": (pa.map_(pa.string(), inner), lambda: [("key", part())]),
        }[shape]
    return kind, lambda: None if chance.random() < 0.1 else make()


@pytest.mark.parametrize("seed", range(60))
def test_slices_of_nested_values_come_back_as_they_went(db, seed):
    chance = random.Random(seed)
    kind, make = nested_values(chance, 1 + seed % 3)
    whole = pa.table({"v": pa.array([make() for _ in range(6000)], kind)})
    data = pa.concat_tables([whole.slice(3, 5), whole.slice(chance.randrange(100))])
    assert db.create_table("t", data).to_arrow().to_pylist() == data.to_pylist()


@pytest.mark.parametrize("is_extension", [False, True])
def test_a_struct_in_a_struct_is_right_past_the_first_slice(db, is_extension):
    ids = pa.array(range(ROWS))
    inner = pa.StructArray.from_arrays([ids], ["x"])
    outer = pa.StructArray.from_arrays([inner], ["t"])
    if is_extension:
        outer = pa.ExtensionArray.from_storage(pa.opaque(outer.type, "kind", "maker"), outer)
    db.register("frame", pa.table({"id": ids, "c": outer}))
    assert db.sql("SELECT count(*) FROM frame WHERE c.t.x = id").fetchone() == (ROWS,)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda v: v,
        lambda v: pa.ListArray.from_arrays([0, 1], v),
        lambda v: pa.DictionaryArray.from_arrays([0], v),
    ],
)
@pytest.mark.parametrize(
    "make",
    [
        lambda n: pa.array([n], pa.duration("ns")),
        lambda n: pa.array([(0, 0, n)], pa.month_day_nano_interval()),
    ],
)
def test_nanoseconds_are_not_cut_off_a_duration(db, wrap, make):
    table = db.create_table("t", pa.table({"wait": wrap(make(2000))}))
    with pytest.raises(upwell.Error, match=r'"wait".*would lose data: 1005'):
        table.add(pa.table({"wait": wrap(make(1005))}))
    assert "00:00:00.000002" in db.sql("SELECT string_agg(wait::TEXT) FROM t").fetchone()[0]


def test_half_floats_are_widened_and_periods_refused(db):
    db.create_table("t", {"v": np.array([[0.5, 2]], np.float16), "x": np.array([3], np.float16)})
    assert db.sql("FROM t").fetchall() == [([0.5, 2], 3)]
    with pytest.raises(upwell.DataError, match="'month' holds periods"):
        db.create_table(
            "u", pd.DataFrame({"month": pd.period_range("2020-01", periods=2, freq="M")})
        )
