"""Reading results: rows, Arrow, data frames, previews and notices."""

import html
import re
import warnings
from datetime import timedelta
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import upwell

FAILS_LATE = (
    "SELECT CASE WHEN i < 9000000 THEN i ELSE error('too far') END FROM range(1e7::INT) r(i)"
)


def test_each_row_is_read_once_whichever_way_it_is_read(db):
    result = db.sql("SELECT i FROM range(10000) r(i)")
    assert result.fetchone() == (0,)
    assert result.fetchmany(0) == []
    assert result.fetchmany(3000) == [(i,) for i in range(1, 3001)]
    assert next(iter(result)) == (3001,)
    assert result.to_arrow()["i"].to_pylist() == list(range(3002, 10000))
    assert result.fetchone() is None
    assert result.fetchall() == list(result) == []
    assert result.to_pandas().columns.tolist() == ["i"]


def test_columns_and_rowcount(db):
    assert db.sql("CREATE TABLE t (a INTEGER, b VARCHAR)").fetchall() == []
    written = db.sql("INSERT INTO t VALUES (1, 'x'), (2, 'y')")
    assert (written.rowcount, written.fetchall()) == (2, [(2,)])
    assert db.sql("DELETE FROM t WHERE a = 9").rowcount == 0
    query = db.sql("FROM t")
    assert (query.columns, query.types, query.rowcount) == (["a", "b"], ["INTEGER", "VARCHAR"], -1)
    dropped = db.sql("DROP TABLE t")
    assert (dropped.columns, dropped.to_arrow().num_rows) == ([], 0)
    assert "no columns" in repr(dropped)


def test_a_result_too_large_for_memory_streams(run_python):
    program = """
        import pyarrow as pa, upwell
        db = upwell.connect("db")
        result = db.sql("SELECT i FROM range(1e13::BIGINT) r(i)")
        print(pa.RecordBatchReader.from_stream(result).read_next_batch()["i"][5])
    """
    assert run_python(program) == "5"


def test_a_result_outlives_later_statements_and_its_database(db):
    db.sql("CREATE TABLE t AS SELECT i FROM range(5000) r(i)")
    before_delete = db.sql("FROM t")
    db.sql("DELETE FROM t WHERE i >= 10")
    before_close = db.sql("FROM t")
    db.close()
    assert len(before_delete.fetchall()) == 5000
    assert before_close.to_arrow().num_rows == 10


@pytest.mark.parametrize("read", ["to_arrow", "to_pandas"])
def test_an_error_late_in_a_result_keeps_its_class(db, read):
    with pytest.raises(upwell.Error, match="too far"):
        getattr(db.sql(FAILS_LATE), read)()


def test_an_error_late_in_a_stream_reaches_its_reader(db):
    with pytest.raises((upwell.Error, pa.ArrowException), match="too far"):
        pa.table(db.sql(FAILS_LATE))


def test_sums_are_plain_integers_in_frames_when_they_fit(db):
    query = "SELECT sum(i) AS small, sum(i) << 70 AS big, 3::DECIMAL(38) AS d FROM range(3) r(i)"
    frame = db.sql(query).to_pandas()
    assert frame["small"].dtype == "int64"
    assert frame.iloc[0].tolist() == [3, Decimal(3 << 70), Decimal(3)]
    assert db.sql(query).to_polars().dtypes == [pl.Int64, pl.Decimal(38, 0), pl.Decimal(38, 0)]


def test_intervals_are_durations_in_frames(db):
    query = "SELECT unnest([INTERVAL 1 DAY, INTERVAL '1 month -1 microsecond', NULL]) AS span"
    expected = [timedelta(days=1), timedelta(days=30, microseconds=-1)]
    assert db.sql(query).to_polars()["span"].to_list() == [*expected, None]
    assert db.sql(query).to_pandas()["span"].tolist() == [*expected, pd.NaT]


def test_to_pandas_passes_options_on(db):
    frame = db.sql("SELECT unnest([1, NULL]) AS n").to_pandas(types_mapper=pd.ArrowDtype)
    assert frame["n"].tolist() == [1, pd.NA]


def test_repr_is_a_table(db):
    result = db.sql("FROM (VALUES (1, '日本'), (20, NULL), (3, 'a' || chr(10))) v(n, word)")
    assert repr(result).splitlines() == [
        "n        word",
        "INTEGER  VARCHAR",
        "-------  -------",
        "1        日本",
        "20       NULL",
        "3        a\\n",
        "(3 rows)",
    ]


def test_previews_consume_nothing(db):
    result = db.sql("SELECT i FROM range(5000) r(i)")
    assert repr(result).endswith("9\n(first 10 rows)")
    assert result._repr_html_().count("<tr>") == 12
    assert result.fetchone() == (0,)
    assert repr(result).endswith("10\n(first 10 rows)")
    assert result.to_arrow()["i"].to_pylist() == list(range(1, 5000))


def test_a_plan_is_shown_whole(db):
    result = db.sql("EXPLAIN SELECT i FROM range(9) r(i) WHERE i < 3")
    shown, page = repr(result), result._repr_html_()
    assert shown == result.fetchall()[0][1]
    assert page == f"<pre>{html.escape(shown)}</pre>"


def test_html_is_escaped(db):
    page = db.sql("""SELECT '<b>&' AS "<i>" """)._repr_html_()
    assert "<th>&lt;i&gt;</th>" in page
    assert "<td>&lt;b&gt;&amp;</td>" in page
    page = db.sql("SELECT {'<u>': 1} AS s, NULL::TEXT AS missing, 'NULL' AS word")._repr_html_()
    assert "<u>" not in page
    assert "<td><i>NULL</i></td><td>NULL</td>" in page


def test_a_long_value_is_cut_in_the_middle(db):
    result = db.sql("SELECT 'Traceback' || repeat('.', 1000) || 'ValueError: why' AS message")
    line = repr(result).splitlines()[3]
    assert len(line) == 80
    for shown in line, result._repr_html_():
        assert re.search(r"Traceback\.+…\.+ValueError: why", shown)


def test_a_notebook_shows_the_first_rows_of_a_table_or_view(db):
    table = db.create_table("t", {"<x>": range(100)})
    view = db.create_materialized_view("v", "SELECT count(*) AS n FROM t")
    assert table._repr_html_() == db.sql("FROM t")._repr_html_()
    assert "<td>100</td>" in view._repr_html_()
    db.close()
    assert table._repr_html_() is None


def test_polars_read_database_gets_names_and_values(db):
    query = "SELECT 1 AS n, 1.25 AS d, [0.5::DOUBLE] AS v, {'k': 'x'} AS s, 'a' AS w"
    frame = pl.read_database(query, db)
    assert frame.columns == ["n", "d", "v", "s", "w"]
    assert frame.rows() == db.sql(query).fetchall()


@pytest.mark.parametrize("read", ["fetchall", "fetchone", "to_arrow", "to_polars"])
def test_a_notice_is_one_warning_at_the_callers_line(db, read):
    db.sql("CREATE TABLE t AS SELECT 1 AS x")
    db.sql("ALTER TABLE t ADD COLUMN y AS x + 1 WITH (auto_refresh_enabled = false)")
    with warnings.catch_warnings(record=True, action="always") as caught:
        result = db.sql("SELECT y FROM t")
        getattr(result, read)()
        getattr(result, read)()
    [warning] = caught
    assert (warning.category, warning.filename) == (upwell.Notice, __file__)
    assert result.notices == [str(warning.message)]
    assert "pending" in result.notices[0]
