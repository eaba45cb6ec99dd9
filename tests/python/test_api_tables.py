"""Tables, the data that goes into them, computed columns, views and jobs."""

from datetime import UTC, datetime
from decimal import Decimal
from uuid import uuid4

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import upwell

pytestmark = pytest.mark.filterwarnings("ignore::upwell.Notice")

COLUMNS = {"id": [1, 2, 3], "name": ["a", "b", None]}
ROWS = [(1, "a"), (2, "b"), (3, None)]
SOURCES = {
    "arrow table": lambda: pa.table(COLUMNS),
    "arrow batch": lambda: pa.record_batch(COLUMNS),
    "arrow reader": lambda: pa.table(COLUMNS).to_reader(max_chunksize=1),
    "pandas": lambda: pd.DataFrame(COLUMNS),
    "pandas with a leftover index": lambda: pd.DataFrame(COLUMNS, index=[7, 3, 9]),
    "pandas with a named index": lambda: pd.DataFrame(COLUMNS).set_index("name"),
    "polars": lambda: pl.DataFrame(COLUMNS),
    "lazy polars": lambda: pl.LazyFrame(COLUMNS),
    "columns": lambda: COLUMNS,
    "series": lambda: {"id": pl.Series(COLUMNS["id"]), "name": pd.Series(COLUMNS["name"])},
    "arrays": lambda: {"id": np.array(COLUMNS["id"]), "name": pa.array(COLUMNS["name"])},
    "rows": lambda: [{"id": 3}, {"name": "a", "id": 1}, {"id": 2, "name": "b"}],
}


def rows(db, table="t"):
    return db.sql(f"FROM {table} ORDER BY ALL").fetchall()


def column_options(db):
    return db.sql(
        "SELECT column_name, auto_refresh_enabled, auto_refresh_interval_seconds "
        "FROM upwell.freshness ORDER BY ALL"
    ).fetchall()


@pytest.fixture
def t(db):
    return db.create_table("t", {"id": [1, 2, 3], "x": [10, 20, 30]})


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
def test_every_kind_of_data_goes_everywhere(db, source):
    table = db.create_table("t", source())
    assert rows(db) == ROWS
    assert table.add(source()).rowcount == 3
    assert rows(db) == sorted(ROWS * 2)
    db.register("frame", source())
    assert rows(db, "frame") == rows(db, "frame") == ROWS


def test_registered_data_is_read_only_and_private(db):
    db.register("frame", COLUMNS)
    with pytest.raises(upwell.InvalidStatementError, match="catalog"):
        db.sql("UPDATE frame SET id = 0")
    with pytest.raises(upwell.InvalidStatementError, match="frame"):
        db.cursor().sql("FROM frame")
    db.unregister("frame")
    with pytest.raises(upwell.InvalidStatementError, match="frame"):
        db.sql("FROM frame")


def test_rich_values_in_rows(db):
    row = {
        "id": uuid4(),
        "price": Decimal("1.25"),
        "seen": datetime(2020, 1, 1, tzinfo=UTC),
        "tags": ["a"],
        "place": {"x": 1.5},
    }
    db.create_table("t", [row]).add([row])
    assert db.sql("FROM t").fetchall() == [tuple(row.values())] * 2


def test_a_matrix_is_a_column_of_arrays(db):
    db.create_table("t", {"v": np.arange(6, dtype=np.float32).reshape(2, 3)})
    assert db.sql("FROM t").types == ["FLOAT[3]"]
    assert rows(db) == [([0, 1, 2],), ([3, 4, 5],)]


def test_a_result_of_the_same_connection_is_data(db):
    table = db.create_table("t", db.sql("SELECT i FROM range(100000) r(i)"))
    table.add(table)
    assert db.sql("SELECT count(*), count(DISTINCT i) FROM t").fetchone() == (200_000, 100_000)


def test_adding_no_rows_makes_no_version(t):
    assert t.add([]).rowcount == t.upsert([], on="ID").rowcount == 0
    assert t.add(t.to_arrow().slice(0, 0)).rowcount == 0
    assert t.version == 1


@pytest.mark.parametrize(
    ("data", "error", "cause"),
    [
        ("rows.csv", TypeError, "not str"),
        ([(1, 2)], TypeError, "list of dicts"),
        ({"id": "12"}, upwell.DataError, "'id' must be a list"),
        ({"id": [1, "a"]}, upwell.DataError, "'id'"),
        ({"id": [1], "x": [1, 2]}, upwell.DataError, "length"),
        (pd.DataFrame({"id": [1, "a"]}), upwell.DataError, "column id"),
        (pl.DataFrame({"x": [1]}, {"x": pl.Int128}), upwell.DataError, "'x' holds 128-bit"),
        (pl.LazyFrame({"x": [[1]]}, {"x": pl.List(pl.Int128)}), upwell.DataError, "'x' holds 128"),
        ({"id": [1.5]}, upwell.Error, "id"),
        ({"nope": [1]}, upwell.Error, "nope"),
    ],
)
def test_bad_data_names_its_cause_and_writes_nothing(t, data, error, cause):
    with pytest.raises(error, match=cause):
        t.add(data)
    assert t.version == 1


def test_a_stream_that_fails_writes_nothing(t):
    def batches():
        yield pa.record_batch({"id": [4], "x": [40]})
        raise OSError("the source went away")

    with pytest.raises(upwell.Error, match="the source went away"):
        t.add(pa.RecordBatchReader.from_batches(t.schema, batches()))
    assert (t.version, t.count_rows()) == (1, 3)


def test_create_open_and_replace(db, t):
    assert (db.open_table("HOME.main.T").name, t.version) == ("home.main.t", 1)
    with pytest.raises(upwell.InvalidStatementError, match="exists"):
        db.create_table("t", COLUMNS)
    with pytest.raises(upwell.InvalidStatementError, match="missing"):
        db.open_table("missing")
    db.create_table("t", COLUMNS, replace=True)
    assert (t.version, t.schema.names) == (2, ["id", "name"])
    assert t.to_pandas().shape == t.to_polars().shape == t.to_arrow().shape == (3, 2)


def test_a_table_is_the_same_one_after_use(db, t):
    db.sql("CREATE TABLE other.t AS SELECT 1 AS id; USE home.other")
    assert t.count_rows() == 3


def test_update_delete_and_upsert(db, t):
    assert t.update(where="id = 2", values={"id": 5}, values_sql={"x": "x + id"}).rowcount == 1
    assert t.delete("id = 3").rowcount == 1
    assert t.upsert([{"id": 1, "x": 11}, {"id": 7, "x": 70}], on="id").rowcount == 2
    assert (rows(db), t.version) == ([(1, 11), (5, 22), (7, 70)], 4)
    t.upsert({"x": [11, 0], "id": [1, 1]}, on=["id", "x"])
    assert t.count_rows("id = 1") == 2
    assert t.update(values={"x": None}).rowcount == 4


def test_names_and_values_stay_text(db):
    column = 'a"; DROP TABLE t; --'
    table = db.create_table('"odd.na""me"', {column: ["x"]})
    table.update(values={column: "'; --"})
    table.add_columns({"?": f"upper({upwell.quote_identifier(column)})"})
    table.refresh_column("?")
    view = db.create_materialized_view('reports."a b"', f"FROM {table.sql_name}")
    assert view.to_arrow().to_pylist() == [{column: "'; --", "?": "'; --"}]


def test_a_trailing_comment_hides_nothing(db, t):
    assert t.update("id = 1", values_sql={"x": "0 -- reset"}).rowcount == 1
    t.add_columns({"y": "x + 1 -- next"}, auto_refresh_enabled=False)
    assert column_options(db) == [("y", False, None)]


def test_a_condition_that_is_missing_or_goes_on_is_refused(t):
    with pytest.raises(TypeError, match="condition"):
        t.delete(None)
    with pytest.raises(upwell.InvalidStatementError):
        t.delete("")
    with pytest.raises(upwell.InvalidStatementError, match="second statement"):
        t.delete("id = 1; DROP TABLE t")
    with pytest.raises(upwell.InvalidStatementError, match="values"):
        t.update("id = 1")
    assert t.version == 1


def test_import_and_export(db, t, tmp_path):
    t.export(tmp_path / "it's.parquet")
    (tmp_path / "more.csv").write_text("A title\nid|x\n4|40\n")
    assert db.import_files("u", tmp_path / "it's.parquet").rowcount == 3
    db.import_files("u", tmp_path / "more.csv", options="delim = '|', skip = 1")
    assert rows(db, "u") == [*rows(db), (4, 40)]


def test_add_columns_is_one_commit_with_options_for_each(db, t):
    t.add_columns(
        computed={"a": "x * 2", "b": "a + 1", "c": "b + 1"},
        auto_refresh_enabled=[True, np.False_, True],
        auto_refresh_interval_seconds={"a": 60, "b": np.float32(0.5)},
        max_failed_fraction=0.5,
    )
    assert t.version == 2
    assert column_options(db) == [("a", True, 60), ("b", False, 0.5), ("c", True, None)]
    t.alter_column("a", auto_refresh_enabled=False, auto_refresh_interval_seconds=None)
    assert column_options(db)[0] == ("a", False, None)


@pytest.mark.parametrize(
    ("second", "options", "cause"),
    [
        ("nope + 1", {}, "nope"),
        ("x", {"auto_refresh_interval_seconds": {"b": -1}}, "positive"),
        ("x", {"auto_refresh_interval_seconds": {"z": 1}}, "'z'"),
        ("x", {"auto_refresh_interval_seconds": [1]}, "each of the 2"),
        ("x", {"colour": "red"}, "colour"),
    ],
)
def test_add_columns_adds_all_or_none(db, t, second, options, cause):
    with pytest.raises(upwell.InvalidStatementError, match=cause):
        t.add_columns({"a": "x * 2", "b": second}, **options)
    assert (t.version, t.schema.names, db.in_transaction) == (1, ["id", "x"], False)


def test_add_columns_joins_an_open_transaction(db, t):
    db.sql("BEGIN")
    t.add_columns({"a": "x * 2", "b": "a + 1"})
    db.sql("ROLLBACK")
    assert t.schema.names == ["id", "x"]


def test_refresh_column(db, t):
    t.add_columns({"a": "x * 2"})
    assert t.refresh_column("a", where="id = 1").rows_done == 1
    assert rows(db) == [(1, 10, 20), (2, 20, None), (3, 30, None)]
    refresh = t.refresh_column("a")
    assert (refresh.rows_done, refresh.rows_failed, refresh.version) == (2, 0, t.version)
    assert t.refresh_column("a").mode == "no_op"
    assert t.refresh_column("a", force=True).rows_done == 3


@pytest.mark.parametrize(
    ("clauses", "parameters"),
    [
        ("WHERE id IN (?,?) WITH (force = ?)", [0, 2, True]),
        ("WHERE id = $2 WITH (force = $1)", [True, 2]),
        ("WHERE id = 2 WITH (force = ?)", [True]),
        ("WHERE id = 2 AND $1 WITH (force = $1)", [True]),
    ],
)
def test_a_refresh_takes_parameters_in_its_condition_and_options(db, t, clauses, parameters):
    t.add_columns({"a": "x * 2"})
    t.refresh_column("a")
    explained = db.sql(f"EXPLAIN REFRESH COLUMN a ON t {clauses}", parameters)
    assert explained.fetchall() == [("a", 1, 3)]
    db.sql(f"REFRESH COLUMN a ON t {clauses}", parameters)
    assert db.sql("SELECT rows_done FROM upwell.jobs ORDER BY job_id DESC").fetchone() == (1,)
    with pytest.raises(upwell.InvalidStatementError):
        db.sql(f"REFRESH COLUMN a ON t {clauses}", [*parameters, 0])


def test_upwells_own_statements_take_named_parameters(db, t):
    t.add_columns({"a": "x * 2"})
    t.refresh_column("a")
    refresh = "REFRESH COLUMN a ON t WHERE id = $id WITH (force = $again)"
    db.sql(refresh, {"again": True, "id": 2})
    assert db.sql("SELECT rows_done FROM upwell.jobs ORDER BY job_id DESC").fetchone() == (1,)
    with pytest.raises(upwell.InvalidStatementError, match=r"\$again has no value"):
        db.sql(refresh, {"id": 2})
    with pytest.raises(upwell.InvalidStatementError, match="force"):
        db.sql(refresh, {"again": True, "id": 2, "force": True})


def test_a_job_can_be_waited_for_and_found_again(db, t):
    t.add_columns({"a": "x * 2"})
    job = t.refresh_column_async("a")
    assert job.wait(timeout=60).state == "succeeded"
    assert [each.job_id for each in db.list_jobs()] == [job.job_id]
    found = db.open_job(job.job_id)
    assert (found.kind, found.table_name, found.column_name) == ("column_refresh", t.name, "a")
    assert (found.started_by, found.rows_done) == ("manual", 3)
    assert found.created_at <= found.started_at <= found.finished_at <= datetime.now(UTC)
    assert "succeeded" in repr(found)
    with pytest.raises(upwell.InvalidStatementError, match="999"):
        db.open_job(999)


def test_a_failed_job_raises(db):
    table = db.create_table("t", {"text": ["not a number"] * 100})
    table.add_columns({"n": "text::INTEGER"})
    job = table.refresh_column_async("n")
    with pytest.raises(upwell.JobFailedError):
        job.wait(timeout=60)
    assert (job.state, job.rows_failed) == ("failed", 100)


def test_a_wait_times_out_and_the_job_can_be_canceled(db):
    db.sql("CREATE TABLE t (n BIGINT)")
    view = db.create_materialized_view(
        "v", "SELECT sum(hash(i, n)) AS s FROM t, range(1e13::BIGINT) r(i)"
    )
    db.sql("INSERT INTO t VALUES (1)")
    job = view.refresh_async()
    with pytest.raises(TimeoutError) as raised:
        job.wait(timeout=0.05)
    assert isinstance(raised.value, upwell.TimedOutError)
    job.cancel()
    with pytest.raises(upwell.JobFailedError):
        job.wait(timeout=60)
    assert (job.state, view.version) == ("canceled", 1)


def test_materialized_view(db, t):
    view = db.create_materialized_view("v", "SELECT sum(x) AS s FROM t;")
    t.delete("id = 1")
    assert rows(db, "v") == [(60,)]
    assert view.refresh().version == view.version == 2
    assert rows(db, "v") == [(50,)]
    assert (view.refresh().mode, view.refresh(full=True).mode) == ("no_op", "full")
    db.open_materialized_view("v").alter(auto_refresh_enabled=True, auto_refresh_interval_seconds=5)
    assert column_options(db) == [(None, True, 5)]
    with pytest.raises(upwell.InvalidStatementError, match="not a materialized view"):
        db.open_materialized_view("t")


def test_a_refresh_can_cascade(db, t):
    t.add_columns({"y": "x * 2"})
    t.refresh_column("y")
    db.create_materialized_view("inner_view", "SELECT y FROM t")
    view = db.create_materialized_view("v", "SELECT sum(y) AS s FROM inner_view")
    t.update("id = 1", {"x": 11})
    assert view.refresh(cascade=True).mode == "incremental"
    assert rows(db, "v") == [(122,)]
    t.update("id = 1", {"x": 12})
    assert view.refresh_async(cascade=True).wait(timeout=60).mode == "incremental"
    assert rows(db, "v") == [(124,)]


def test_refresh_mode(db, t):
    query = "SELECT id FROM t EXCEPT SELECT x FROM t"
    with pytest.raises(upwell.InvalidStatementError, match="EXCEPT"):
        db.create_materialized_view("v", query, refresh_mode="incremental")
    view = db.create_materialized_view("v", "SELECT id FROM t", refresh_mode="full")
    t.delete("id = 1")
    assert db.open_job(view.refresh().job_id).reason == "refresh_mode is 'full'"


def test_the_scheduler_keeps_a_column_and_a_view_fresh(tmp_path):
    with upwell.connect(tmp_path / "db", settings={"column_refresh.enabled": True}) as db:
        table = db.create_table("t", {"x": [1, 2]})
        table.add_columns({"y": "x * 10"})
        db.create_materialized_view("v", "SELECT sum(y) AS s FROM t", auto_refresh_enabled=True)
        table.update("x = 2", {"x": 5})
        db.wait_until_fresh("v", timeout=60)
        assert rows(db, "v") == [(60,)]
        assert {job.started_by for job in db.list_jobs()} == {"create", "auto"}


def test_waiting_for_what_is_switched_off_raises_at_once(db, t):
    t.add_columns({"a": "x * 2"})
    with pytest.raises(upwell.Error, match=r"column_refresh\.enabled"):
        db.wait_until_fresh("t", timeout=60)
