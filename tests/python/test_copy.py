"""`upwell copy`, between every kind of place."""

import concurrent.futures
import subprocess
import threading

import pytest
from backends import PASSWORD
from function_probes import Log, column, wait_until
from serving import PROGRAM

import upwell

PORTRAIT = [
    "FROM t ORDER BY id",
    "SELECT id, cell_state(y) FROM t ORDER BY id",
    "FROM t AT (VERSION => 'first') ORDER BY id",
    "FROM changes('t', 5, 6) ORDER BY ALL",
    "FROM v ORDER BY ALL",
    "SHOW FUNCTIONS",
    "FROM upwell.versions",
    "FROM upwell.jobs",
    "FROM upwell.errors",
    "FROM upwell.settings",
    "SELECT * EXCLUDE (path) FROM upwell.files",
    "SELECT table_name, is_fresh, pending_rows, failed_rows, last_success_at FROM upwell.freshness",
]


def portrait(db):
    return [db.sql(query).to_arrow() for query in PORTRAIT]


def copy(*arguments, status=0):
    finished = subprocess.run([PROGRAM, "copy", *arguments], capture_output=True, text=True)
    assert finished.returncode == status, finished.stderr
    return finished.stdout + finished.stderr


@pytest.mark.filterwarnings("ignore::upwell.Notice")
def test_moving_up_and_back_keeps_everything(db, tmp_path, catalog, storage, s3):
    calls = Log(tmp_path / "calls")
    path = str(calls.path)

    def f(x: int) -> int:
        with open(path, "a") as log:
            print(x, file=log)
        return 10 // x

    db.create_function(f)
    db.sql("""
        CREATE TABLE t AS SELECT i AS id, i AS x, repeat(md5(i::TEXT), 99) AS s FROM range(99) r(i);
        ALTER TABLE t CREATE TAG first;
        UPDATE t SET s = upper(s);
        UPDATE t SET s = s || '!';
        VACUUM RETAIN 0 SECONDS;
        ALTER TABLE t ADD COLUMN y AS f(x);
        REFRESH COLUMN y ON t;
        CREATE MATERIALIZED VIEW v AS SELECT id % 3 AS k, max(x) AS m FROM t GROUP BY k;
        UPDATE t SET x = 500 WHERE id = 5;
        ALTER SYSTEM SET history.retain_seconds = 12345;
    """)
    expected = portrait(db)
    calls.take()

    assert PASSWORD not in copy(db.path, catalog, "--storage", storage)
    assert len(s3.files(storage)) == len(list(tmp_path.glob("db/data/*/*"))) > 1
    copy(catalog, tmp_path / "back")
    for place in (catalog, tmp_path / "back"):
        with upwell.connect(place, scheduler=False) as moved:
            assert portrait(moved) == expected
            moved.sql("REFRESH COLUMN y ON t")
            assert calls.take() == [500]
            view = moved.open_materialized_view("v")
            view.alter(refresh_mode="incremental")
            assert view.refresh().mode == "incremental"
            assert column(moved, "SELECT max(m) FROM v") == [500]
    assert portrait(db) == expected


@pytest.mark.filterwarnings("ignore::upwell.Notice")
def test_a_backup_is_consistent_while_writers_and_vacuum_run(db, tmp_path):
    db.sql("CREATE TABLE a AS SELECT hash(i) >> 9 AS x FROM range(20000) r(i)")
    db.sql("CREATE TABLE b AS FROM a")
    stop = threading.Event()

    def write(writer):
        while not stop.is_set():
            writer.sql("BEGIN; UPDATE a SET x = x + 1; UPDATE b SET x = x + 1; COMMIT")
            writer.sql("VACUUM RETAIN 0 SECONDS")

    with concurrent.futures.ThreadPoolExecutor() as pool:
        writing = pool.submit(write, db.cursor())
        try:
            for n in range(4):
                seen = db.open_table("a").version
                wait_until(lambda seen=seen: db.open_table("a").version > seen)
                copy(db.path, tmp_path / str(n))
                with upwell.connect(tmp_path / str(n), scheduler=False) as backup:
                    assert backup.open_table("a").version > seen
                    assert column(backup, "FROM a EXCEPT FROM b") == []
                    backup.sql("VACUUM")
        finally:
            stop.set()
        writing.result()


def test_a_database_is_never_overwritten_and_none_is_made_of_nothing(db, tmp_path):
    db.sql("CREATE TABLE t AS SELECT 1")
    assert "already" in copy(db.path, db.path, status=1)
    assert "no Upwell database" in copy(tmp_path / "absent", tmp_path / "copy", status=1)
    assert [path.name for path in tmp_path.iterdir()] == ["db"]
    assert column(db, "FROM t") == [1]


def test_a_copy_to_postgresql_asks_for_its_storage(db, catalog):
    message = copy(db.path, catalog, status=1)
    assert "--storage" in message
    assert PASSWORD not in message
    with pytest.raises(upwell.InvalidStatementError, match="storage argument"):
        db.copy_to(catalog)
    with pytest.raises(upwell.StorageError, match="no Upwell database"):
        upwell.connect(catalog, read_only=True)


def test_a_failed_copy_leaves_no_database_and_can_be_run_again(db, tmp_path):
    for name in "abc":
        db.sql(f"CREATE TABLE {name} AS SELECT hash(i) FROM range(20000) r(i)")
    file = max(tmp_path.glob("db/data/*/*"))
    whole = file.read_bytes()
    file.write_bytes(whole[:-1])
    with pytest.raises(upwell.StorageError, match=file.name):
        db.copy_to(tmp_path / "copy")
    with pytest.raises(upwell.StorageError, match="no Upwell database"):
        upwell.connect(tmp_path / "copy", read_only=True)
    file.write_bytes(whole)
    db.copy_to(tmp_path / "copy")

    file.write_bytes(whole[:100] + bytes([whole[100] ^ 1]) + whole[101:])
    with pytest.raises(upwell.StorageError, match=f"damaged.*{file.name}"):
        db.copy_to(tmp_path / "another")
