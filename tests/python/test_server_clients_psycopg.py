"""psycopg 3, with values in text and in binary."""

import math
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from uuid import UUID

import psycopg
import pytest
from psycopg import errors
from psycopg.types.json import Json, Jsonb
from wire_clients import connect, one

VALUES = {
    "BOOLEAN": [True, False],
    "TINYINT": [-128],
    "SMALLINT": [-32768, 32767],
    "INTEGER": [0, -(2**31)],
    "BIGINT": [1, 2**63 - 1, -(2**63)],
    "UBIGINT": [2**64 - 1],
    "HUGEINT": [10**30, -1],
    "FLOAT": [0.5, -math.inf],
    "DOUBLE": [0.1, 1e300, -5e-324, 100000.0, math.inf],
    "DECIMAL(38,10)": [Decimal(n) for n in ("0", "-0.0000000001", "10000", "12345678.90123")],
    "DECIMAL(3,3)": [Decimal("-0.5")],
    "VARCHAR": ["", "NULL", 'it\'s {a}, "b" \\x00 é🙂\n'],
    "BLOB": [b"", bytes(range(256))],
    "DATE": [date(1, 1, 1), date(1969, 12, 31), date(2024, 2, 29), date(9999, 12, 31)],
    "TIME": [time(0), time(23, 59, 59, 999999), time(1, 2, 3, 400)],
    "TIMESTAMP": [datetime(1969, 12, 31, 23, 59, 59, 500000), datetime(2024, 1, 2, 3, 4)],
    "TIMESTAMPTZ": [datetime(2024, 6, 1, 12, 0, 0, 1, UTC)],
    "INTERVAL": [timedelta(0), timedelta(days=-1, seconds=5), timedelta(400, 86399, 10)],
    "UUID": [UUID("f0e1d2c3-b4a5-4687-8879-0a1b2c3d4e5f")],
}


@pytest.fixture
def db(server):
    with connect(server) as connection:
        connection.execute("CREATE OR REPLACE TABLE t (id INTEGER, name VARCHAR)")
        yield connection


@pytest.mark.parametrize("sql_type", VALUES)
def test_values_and_arrays_of_them_round_trip_in_both_formats(db, sql_type):
    values = [*VALUES[sql_type], None]
    db.execute(f"CREATE OR REPLACE TABLE typed (n INT, one {sql_type}, many {sql_type}[])")
    rows = [(n, value, values if n else []) for n, value in enumerate(values)]
    for mark in ("%t", "%b"):
        db.cursor().executemany(f"INSERT INTO typed VALUES (%s, {mark}, {mark})", rows)
        for binary in (False, True):
            assert db.execute("FROM typed ORDER BY n", binary=binary).fetchall() == rows
        assert db.execute(f"UPDATE typed SET one = {mark} WHERE n = 0", values[:1]).rowcount == 1
        assert (
            db.execute(f"DELETE FROM typed WHERE one = ANY({mark})", [values]).rowcount
            == len(rows) - 1
        )
        db.execute("TRUNCATE typed")


@pytest.mark.parametrize("binary", [False, True])
def test_json_is_json_and_other_types_are_text(db, binary):
    for wrapper in (Json, Jsonb):
        sql = "SELECT %b" if binary else "SELECT %t"
        assert one(db, sql, [wrapper({"a": [1, "é"]})], binary=binary) == {"a": [1, "é"]}
    others = (
        "{'a': 1}, MAP {'k': 2}, [[1], [2, 3]], 'x'::ENUM('x'), '101'::BIT, NULL, [1, 2]::FLOAT[2]"
    )
    assert db.execute(f"SELECT {others}", binary=binary).fetchall() == [
        ("{'a': 1}", "{k=2}", "[[1], [2, 3]]", "x", "101", None, [1.0, 2.0])
    ]
    assert math.isnan(one(db, "SELECT %s", [math.nan], binary=binary))


@pytest.mark.parametrize(
    ("sql", "spelled"),
    [
        ("DATE 'infinity'", "infinity"),
        ("TIMESTAMP '-infinity'", "-infinity"),
        ("DATE '0044-03-15 (BC)'", "0044-03-15 BC"),
        ("DATE '123456-07-08'", "123456-07-08"),
        ("INTERVAL '-14 months 3 days -04:05:06.5'", "-1 years -2 mons +3 days -04:05:06.5"),
        ("0.1::FLOAT", "0.1"),
        ("1e15::DOUBLE", "1e+15"),
        ("'\\x00ff'::bytea", "\\x00ff"),
    ],
)
def test_values_are_spelled_as_postgres_spells_them(db, sql, spelled):
    assert db.execute(f"SELECT {sql}").pgresult.get_value(0, 0).decode() == spelled


def test_columns_tell_their_precision(db):
    (column,) = db.execute("SELECT 1::DECIMAL(10,2) AS price").description
    assert (column.name, column.precision, column.scale) == ("price", 10, 2)


def test_instants_are_shown_in_the_time_zone_of_the_session(server):
    with connect(server, options="-c TimeZone=Asia/Tokyo") as db:
        sql = "SELECT TIMESTAMPTZ '2024-01-01 00:00:00+00'"
        assert [one(db, sql, binary=binary).hour for binary in (False, True)] == [9, 9]
        db.execute("SET TIME ZONE 'Europe/Paris'")
        assert [one(db, sql, binary=binary).hour for binary in (False, True)] == [1, 1]
        assert db.execute(sql).pgresult.get_value(0, 0) == b"2024-01-01 01:00:00+01"


def test_executemany_is_one_commit_and_a_failed_pipeline_none(db):
    version = "SELECT max(version) FROM upwell.versions WHERE table_name = 'home.main.t'"
    before = one(db, version)
    cursor = db.cursor()
    cursor.executemany("INSERT INTO t VALUES (%s, %s)", [(n, f"'; --{n}") for n in range(300)])
    assert (cursor.rowcount, one(db, version)) == (300, before + 1)
    with db.pipeline():
        cursors = [db.execute("SELECT name FROM t WHERE id = %s", [n]) for n in range(10)]
    assert [cursor.fetchone() for cursor in cursors] == [(f"'; --{n}",) for n in range(10)]

    def delete_and_fail():
        with db.pipeline():
            db.execute("DELETE FROM t")
            db.execute("SELECT nothing FROM t")

    with pytest.raises(errors.UndefinedColumn):
        delete_and_fail()
    assert one(db, "SELECT count(*) FROM t") == 300


def test_transactions_are_isolated_nest_and_conflict(server, db):
    with connect(server, autocommit=False) as other:
        other.execute("INSERT INTO t VALUES (1, 'kept')")
        with other.transaction(force_rollback=True):
            other.execute("INSERT INTO t VALUES (2, 'undone')")
        assert db.execute("FROM t").fetchall() == []
        other.commit()
        assert db.execute("FROM t").fetchall() == [(1, "kept")]
        other.execute("UPDATE t SET name = 'second'")
        db.execute("UPDATE t SET name = 'first'")
        with pytest.raises(errors.SerializationFailure):
            other.commit()
        other.read_only = True
        other.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        with pytest.raises(errors.ReadOnlySqlTransaction):
            other.execute("DELETE FROM t")
        other.rollback()
    assert db.execute("FROM t").fetchall() == [(1, "first")]


def test_a_named_cursor_reads_on_past_other_statements(db):
    with db.transaction(), db.cursor("Numbers") as cursor:
        cursor.execute("FROM range(%s)", [5000])
        assert cursor.fetchmany(2) == [(0,), (1,)]
        db.execute("INSERT INTO t VALUES (1, 'a')")
        cursor.scroll(4990)
        assert list(cursor) == [(n,) for n in range(4992, 5000)]
    with db.cursor("held", withhold=True) as cursor:
        assert cursor.execute("SELECT id FROM t").fetchall() == [(1,)]


def test_an_error_can_follow_streamed_rows(db):
    # DuckDB runs up to 10 MB ahead of the reader, and an error overtakes the rows that wait.
    sql = "SELECT if(range < 3e6, range, error('late')) FROM range(4000000)"
    rows = db.cursor().stream(sql, size=10_000)
    assert next(rows) == (0,)
    with pytest.raises(errors.DataError, match="late"):
        list(rows)


def test_upwells_own_statements_give_rows_and_notices(db):
    notices = []
    db.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    db.execute("CREATE TABLE derived AS SELECT 1 a")
    db.execute("ALTER TABLE derived ADD COLUMN b AS a + 1 WITH (auto_refresh_enabled = false)")
    assert (one(db, "SELECT b FROM derived"), len(notices)) == (None, 1)
    assert "REFRESH COLUMN" in notices[0]
    db.execute("SET client_min_messages TO warning")
    assert (one(db, "SELECT b FROM derived"), len(notices)) == (None, 1)
    refresh = db.execute("REFRESH COLUMN b ON derived WITH (force = %s)", [True])
    assert (refresh.statusmessage, refresh.fetchone()[2]) == ("REFRESH COLUMN", 1)
    assert one(db, "SELECT b FROM derived", prepare=True) == 2


def test_settings_are_set_shown_and_reset(server):
    with connect(server, application_name="first") as db:
        db.execute("SET application_name = 'it''s'")
        with db.transaction():
            db.execute("SET LOCAL application_name TO local")
            assert one(db, "SHOW application_name") == "local"
        assert db.info.parameter_status("application_name") == "it's"
        db.execute("CREATE TEMP TABLE scratch (a INT)")
        db.execute("DISCARD ALL")
        assert one(db, "SHOW application_name") == "first"
        assert one(db, "SELECT to_regclass('scratch')") is None
        assert one(db, "SELECT current_setting('server_version_num')") == "150000"
        assert one(db, "SELECT version()").startswith("PostgreSQL 15.0 (Upwell ")


def test_emptying_the_search_path_keeps_the_workspace(server):
    with connect(server) as admin:
        admin.execute("CREATE WORKSPACE chosen")
        with connect(server, dbname="chosen") as db:
            for sql in ("RESET search_path", "SET search_path TO pg_catalog"):
                db.execute(sql)
                assert one(db, "SELECT current_database()") == "chosen"
            db.execute("USE home")
            db.execute("SET TimeZone = 'UTC'")
            assert one(db, "SELECT current_database()") == "home"
        admin.execute("DROP WORKSPACE chosen CASCADE")


@pytest.mark.parametrize(
    ("sql", "error"),
    [
        ("SELEC 1", errors.SyntaxError),
        ("SELECT 'x'::INT", errors.DataError),
        ("CREATE TABLE t (a INT)", errors.DuplicateTable),
        ("BEGIN ISOLATION LEVEL SERIALIZABLE", errors.FeatureNotSupported),
        ("SET TRANSACTION READ ONLY", errors.FeatureNotSupported),
        ("SET default_transaction_read_only = on", errors.InvalidParameterValue),
        ("SET client_encoding = 'LATIN1'", errors.InvalidParameterValue),
        ("SET server_version = '9'", errors.CantChangeRuntimeParam),
        ("COPY t FROM STDIN", errors.FeatureNotSupported),
        ("COPY (FROM t) TO STDOUT", errors.FeatureNotSupported),
        ("DECLARE c CURSOR FOR FROM t", errors.NoActiveSqlTransaction),
        ("DECLARE c CURSOR WITH HOLD FOR DELETE FROM t", errors.SyntaxError),
        (f"SELECT {'quote_ident(' * 40}'a'{')' * 40}", errors.ProgramLimitExceeded),
    ],
    ids=lambda value: str(value)[:40],
)
def test_refusals_have_their_sqlstates(db, sql, error):
    with pytest.raises(error):
        db.execute(sql)
    assert one(db, "SELECT 1") == 1
