"""Values on their way in as parameters and out as rows."""

import math
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import upwell

AN_ID = UUID("0190a5c2-7f3e-7b1a-8c55-0123456789ab")


def value_of(db, expression, parameters=None):
    [(value,)] = db.sql(f"SELECT {expression}", parameters).fetchall()
    return value


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("NULL", None),
        (f"'{10**45}'::BIGNUM", 10**45),
        ("'-7'::BIGNUM", -7),
        (
            "TIMESTAMP_NS '1960-12-31 23:59:59.999999999'",
            datetime(1960, 12, 31, 23, 59, 59, 999999),
        ),
        ("'-infinity'::TIMESTAMP_NS", datetime.min),
        ("true", True),
        ("-128::INTEGER", -128),
        ("18446744073709551615::UBIGINT", 2**64 - 1),
        ("sum(3)", 3),
        (f"'{-(2**127)}'::HUGEINT", -(2**127)),
        ("0.5::FLOAT", 0.5),
        ("1.50::DECIMAL(9, 2)", Decimal("1.50")),
        ("'naïve ' || chr(0) || '字'", "naïve \0字"),
        (r"'\x00\xFF'::BLOB", b"\x00\xff"),
        (f"'{AN_ID}'::UUID", AN_ID),
        ("DATE '1969-12-31'", date(1969, 12, 31)),
        ("'infinity'::DATE", date.max),
        ("'-infinity'::TIMESTAMP", datetime.min),
        ("TIME '23:59:59.000001'", time(23, 59, 59, 1)),
        ("TIMESTAMP '1969-12-31 23:59:59.5'", datetime(1969, 12, 31, 23, 59, 59, 500_000)),
        ("'2020-01-02 03:04:05'::TIMESTAMP_S", datetime(2020, 1, 2, 3, 4, 5)),
        ("TIMESTAMPTZ '2020-01-01 02:00:00+02'", datetime(2020, 1, 1, tzinfo=UTC)),
        ("INTERVAL '1 month 2 days -3 seconds'", timedelta(days=32, seconds=-3)),
        ("'b'::ENUM('a', 'b')", "b"),
        ("'[1]'::JSON", "[1]"),
        ("[1, NULL]", [1, None]),
        ("[1, 2]::FLOAT[2]", [1.0, 2.0]),
        ("{'a': [sum(1)], 'b': NULL}", {"a": [1], "b": None}),
        ("row(1, 'x')", [1, "x"]),
        ("MAP {1: 'x'}", {1: "x"}),
        ("MAP {[1]: 'x'}", [([1], "x")]),
    ],
)
def test_rows_hold_natural_values(db, expression, expected):
    assert repr(value_of(db, expression)) == repr(expected)


@pytest.mark.parametrize(
    "expression",
    ["DATE '12000-01-01'", "TIMESTAMP '12000-01-01'", "TIME '24:00:00'", "INTERVAL 9000000 YEAR"],
)
def test_a_value_that_python_cannot_hold_names_the_remedy(db, expression):
    with pytest.raises(upwell.DataError, match="VARCHAR"):
        value_of(db, expression)


OFFSETS = st.integers(-1439, 1439).map(lambda minutes: timezone(timedelta(minutes=minutes)))
SCALARS = [
    st.booleans(),
    st.integers(-(2**127) + 1, 2**127 - 1),
    st.floats(allow_nan=False),
    st.text(),
    st.binary(),
    st.decimals(-(10**20), 10**20, places=6),
    st.uuids(),
    st.dates(),
    st.times(),
    st.datetimes(),
    st.datetimes(datetime(2, 1, 1), datetime(9998, 1, 1), timezones=OFFSETS),
    st.timedeltas(timedelta(days=-(10**7)), timedelta(days=10**7)),
]


@settings(
    derandomize=True,
    deadline=None,
    max_examples=300,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
@given(
    st.one_of(
        *SCALARS,
        *(st.lists(st.none() | scalar, max_size=3) for scalar in SCALARS),
        st.fixed_dictionaries({"a": st.one_of(SCALARS), "b c": st.none()}),
        st.dictionaries(st.integers(0, 9), st.text()),
    )
)
def test_a_parameter_comes_back_as_it_went(db, value):
    assert value_of(db, "?", [value]) == value


@pytest.mark.parametrize(
    ("parameter", "expected"),
    [
        (np.int8(3), 3),
        (np.uint64(2**64 - 1), 2**64 - 1),
        (np.float32(0.5), 0.5),
        (np.bool_(True), True),
        (np.str_("x"), "x"),
        (np.array([[1, 2], [3, 4]]), [[1, 2], [3, 4]]),
        (np.datetime64("2020-01-02"), date(2020, 1, 2)),
        (np.datetime64("2020-01-02T03:04:05", "ns"), datetime(2020, 1, 2, 3, 4, 5)),
        (np.array(["2020-01-02", "NaT"], "datetime64[ns]"), [datetime(2020, 1, 2), None]),
        (np.timedelta64(2000, "ns"), timedelta(microseconds=2)),
        (pd.Timestamp("2020-01-01 09:00", tz="Asia/Tokyo"), datetime(2020, 1, 1, tzinfo=UTC)),
        (pd.Timedelta(hours=-1), timedelta(hours=-1)),
        (pd.NaT, None),
        (pd.NA, None),
        (pd.Series([1, 2]), [1, 2]),
        (pl.Series(["a"]), ["a"]),
        (pa.scalar(7), 7),
        (pa.array([1.5]), [1.5]),
        (bytearray(b"ab"), b"ab"),
        (range(2), [0, 1]),
        (Decimal("1E+3"), Decimal(1000)),
        (Decimal("Infinity"), math.inf),
    ],
    ids=repr,
)
def test_parameters_from_other_libraries(db, parameter, expected):
    assert repr(value_of(db, "?", [parameter])) == repr(expected)


@pytest.mark.parametrize("wrap", ["{}", "[{}]", "{{'a': array_value({})}}", "MAP {{1: {}}}"])
@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ("to_hours(2000000)", "to_hours(3000000)"),
        ("1::UHUGEINT", "(2 ** 127)::UHUGEINT"),
        ("TIMETZ '10:00:00+00'", "TIMETZ '10:00:00+03'"),
        ("TIME '23:59:59'", "TIME '24:00:00'"),
    ],
)
def test_a_value_that_arrow_cannot_hold_is_refused(db, wrap, good, bad):
    good, bad = wrap.format(good), wrap.format(bad)
    db.sql(f"CREATE TABLE t AS FROM (VALUES (1, {good}), (2, {bad}), (3, NULL)) v(id, x)")
    assert db.sql("SELECT x FROM t WHERE id <> 2").to_arrow()["x"].null_count == 1
    with pytest.raises(upwell.DataError, match="Arrow cannot hold"):
        db.sql("SELECT x FROM t").to_arrow()


def test_parameters_by_position_and_by_name(db):
    assert value_of(db, "$2 - $1", (1, 10)) == 9
    assert value_of(db, "? - ?", np.array([10, 1])) == 9
    assert value_of(db, "$a - $b", {"b": 1, "a": 10}) == 9


def test_parameters_take_the_type_of_their_column(db):
    db.sql("CREATE TABLE t (v FLOAT[2], m MAP(VARCHAR, INTEGER), z TIMETZ)")
    noon = time(12, tzinfo=timezone(timedelta(hours=2)))
    db.sql("INSERT INTO t VALUES (?, ?, ?)", [np.array([1, 2], np.float32), {"a": 1}, noon])
    assert db.sql("FROM t").fetchall() == [([1.0, 2.0], {"a": 1}, "12:00:00+02")]


@pytest.mark.parametrize("parameters", ["a", b"a", 1, {1}])
def test_a_bare_value_is_not_a_set_of_parameters(db, parameters):
    with pytest.raises(TypeError, match="sequence or a mapping"):
        db.sql("SELECT ?", parameters)


def test_bad_parameters_are_refused(db):
    endless = []
    endless.append(endless)
    with pytest.raises(upwell.DataError, match="contains itself"):
        db.sql("SELECT ?", [endless])
    with pytest.raises(upwell.DataError, match="object has no SQL type"):
        db.sql("SELECT ?", [object()])
    with pytest.raises(upwell.InvalidStatementError):
        db.sql("SELECT ?, ?", [1])
