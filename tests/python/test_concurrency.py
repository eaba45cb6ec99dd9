"""Writers, readers and maintenance at once, in threads and in processes."""

import multiprocessing
import random
import shutil
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import concurrency_workers as workers
import pytest

import upwell

pytestmark = pytest.mark.filterwarnings("ignore::upwell.Notice")

ROWS = 50_000
PATIENCE_SECONDS = 60
SPAWN = multiprocessing.get_context("spawn")


class Crew:
    def __init__(self, executor, barrier_class):
        self.executor = executor
        self.barrier_class = barrier_class

    def barrier(self, parties):
        return self.barrier_class(parties, timeout=PATIENCE_SECONDS)

    def run(self, work, path, keys, *arguments):
        """Run `work` once for each key, all at the same time."""
        barrier = self.barrier(len(keys))
        running = [self.executor.submit(work, path, barrier, key, *arguments) for key in keys]
        return [each.result(PATIENCE_SECONDS) for each in running]


@pytest.fixture(scope="module")
def processes():
    with SPAWN.Manager() as manager, ProcessPoolExecutor(8, SPAWN) as executor:
        yield Crew(executor, manager.Barrier)


@pytest.fixture(params=["threads", "processes"])
def crew(request, processes):
    with ThreadPoolExecutor(8) as executor:
        yield Crew(executor, threading.Barrier) if request.param == "threads" else processes


@pytest.fixture
def db(db):
    db.sql(f"CREATE TABLE t AS SELECT i AS k, 0 AS x FROM range({ROWS}) r(i)")
    return db


def one(db, query):
    (row,) = db.sql(query).fetchall()
    return row


def data_files(db):
    return {file for file in Path(db.path, "data").rglob("*") if file.is_file()}


def test_of_writers_on_one_snapshot_exactly_one_commits(db, crew):
    refusals = crew.run(workers.increment_from_one_snapshot, db.path, range(4))
    assert refusals.count(None) == 1
    for refusal in filter(None, refusals):
        assert "Another writer committed to home.main.t" in refusal
        assert "Nothing was written" in refusal
    assert db.sql("SELECT k FROM t WHERE x > 0").fetchall() == [(refusals.index(None),)]


@pytest.mark.parametrize("scope", ["table", "rows"])
def test_no_increment_is_lost(db, crew, scope):
    db.sql(f"ALTER TABLE t SET conflict_scope = '{scope}'")
    crew.run(workers.increment, db.path, [5] * 4, 15)
    assert one(db, "SELECT sum(x) FROM t") == (60,)
    assert db.open_table("t").version == 61


def test_plain_inserts_are_never_refused(db, crew):
    crew.run(workers.append, db.path, range(4), 25)
    query = "SELECT count(DISTINCT (k, x)), count(DISTINCT _row_id) FROM changes('t', 1, 101)"
    assert one(db, query) == (100, 100)


def test_eight_processes_on_their_own_keys_see_no_refusal(db, processes):
    db.sql("ALTER TABLE t SET conflict_scope = 'rows'")
    assert processes.run(workers.increment, db.path, range(8), 40) == [0] * 8
    assert one(db, "SELECT count(*), min(x), max(x) FROM t WHERE x > 0") == (8, 40, 40)
    assert db.verify() == []


def test_racing_upserts_leave_one_row_for_each_key(db, processes):
    db.sql("ALTER TABLE t SET conflict_scope = 'rows'")
    processes.run(workers.upsert_shared_keys, db.path, range(4), range(-15, 0))
    assert one(db, "SELECT count(*), min(x), max(x) FROM t WHERE k < 0") == (15, 4, 4)


def test_transfers_keep_the_total_in_every_snapshot(db, processes):
    db.sql("ALTER TABLE t SET conflict_scope = 'rows'")
    assert processes.run(workers.transfer, db.path, range(4), 15) == [{0}] * 4
    assert db.open_table("t").version == 61


def test_a_database_can_be_created_by_many_at_once(tmp_path, crew):
    crew.run(workers.create_own_table, tmp_path / "new", range(6))
    with upwell.connect(tmp_path / "new", scheduler=False) as db:
        assert one(db, "SELECT count(*) FROM upwell.versions") == (6,)


def test_many_schedulers_compute_each_cell_once(db, processes):
    db.sql("ALTER SYSTEM SET column_refresh.enabled = true")
    for n in range(5):
        db.sql(f"ALTER TABLE t ADD COLUMN c{n} AS hash(k + {n})")
    processes.run(workers.run_due, db.path, range(4))
    query = "SELECT count(*), sum(rows_done) FROM upwell.jobs WHERE kind = 'column_refresh'"
    assert one(db, query) == (5, 5 * ROWS)
    assert one(db, "SELECT bool_and(is_fresh) FROM upwell.freshness") == (True,)


def test_vacuum_spares_a_reader_in_another_process(db, processes):
    files = data_files(db)
    barrier = processes.barrier(2)
    reader = processes.executor.submit(workers.read_across_a_pause, db.path, barrier)
    barrier.wait()
    db.sql("TRUNCATE t; VACUUM RETAIN 0 SECONDS")
    barrier.wait()
    assert reader.result(PATIENCE_SECONDS) == [(ROWS, sum(range(ROWS)))]
    db.sql("VACUUM RETAIN 0 SECONDS")
    assert files
    assert not files & data_files(db)


def test_vacuum_spares_a_write_in_another_process_until_that_dies(db, processes):
    before = data_files(db)
    barrier = processes.barrier(2)
    writer = SPAWN.Process(target=workers.hold_an_uncommitted_insert, args=(db.path, barrier))
    writer.start()
    try:
        barrier.wait()
        in_flight = data_files(db) - before
        db.sql("VACUUM RETAIN 0 SECONDS")
        assert in_flight
        assert in_flight <= data_files(db)
    finally:
        writer.kill()
        writer.join()
    db.sql("VACUUM RETAIN 0 SECONDS")
    assert data_files(db) == before
    assert one(db, "SELECT count(*) FROM t") == (ROWS,)


@pytest.mark.parametrize("mode", ["rows", "cells"])
def test_a_writer_races_the_scheduler_and_maintenance(db, mode):
    db.sql(f"""
        ALTER SYSTEM SET column_refresh.enabled = true;
        ALTER TABLE t SET update_mode = '{mode}';
        ALTER TABLE t ADD COLUMN y AS x * 2 + k;
        ALTER TABLE t ADD COLUMN z AS y + 1;
        CREATE MATERIALIZED VIEW v WITH (auto_refresh_enabled = true) AS
          SELECT count(*) AS n, sum(x) AS x, sum(z) AS z FROM t""")
    expected = dict.fromkeys(range(ROWS), 0)
    choose = random.Random(1)
    done = threading.Event()

    def repeat(statement):
        results = []
        with upwell.connect(db.path, scheduler=False) as own:
            while not done.wait(0.01):
                results += own.sql(statement).fetchall()
        return results

    wrong_cells = "SELECT count(*) FROM t WHERE y <> x * 2 + k OR z <> x * 2 + k + 1"
    maintenance = "OPTIMIZE TABLE t ORDER BY x, k DESC; VACUUM t RETAIN 0 SECONDS"
    with upwell.connect(db.path) as scheduling, ThreadPoolExecutor(2) as executor:
        reader, maintainer = (executor.submit(repeat, each) for each in (wrong_cells, maintenance))
        try:
            # The only writer, so any refusal is a fault.
            for step in range(80):
                keys = range(choose.randrange(ROWS), ROWS, choose.choice([3, 997, ROWS]))
                where = f"k >= {keys.start} AND (k - {keys.start}) % {keys.step} = 0"
                live = [key for key in keys if key in expected]
                if step % 5 == 0 and keys.step > 3:
                    assert db.sql(f"DELETE FROM t WHERE {where}").rowcount == len(live)
                    for key in live:
                        del expected[key]
                else:
                    assert db.sql(f"UPDATE t SET x = x + 1 WHERE {where}").rowcount == len(live)
                    expected.update((key, expected[key] + 1) for key in live)
        finally:
            done.set()
        assert set(reader.result()) == {(0,)}
        maintainer.result()
        scheduling.wait_until_fresh("v", timeout=PATIENCE_SECONDS)

    assert dict(db.sql("SELECT k, x FROM t").fetchall()) == expected
    total = sum(x * 2 + k + 1 for k, x in expected.items())
    assert one(db, "FROM v") == (len(expected), sum(expected.values()), total)
    assert db.sql("SELECT error FROM upwell.jobs WHERE state = 'failed'").fetchall() == []
    assert db.verify() == []


def test_steady_writes_do_not_starve_a_view_or_a_wait(db):
    db.sql("""
        ALTER SYSTEM SET column_refresh.enabled = true;
        ALTER TABLE t ADD COLUMN y AS x + 1;
        CREATE MATERIALIZED VIEW v WITH (auto_refresh_enabled = true) AS
          SELECT max(y) FILTER (k = 0) AS y FROM t""")
    done = threading.Event()

    def keep_writing():
        with db.cursor() as own:
            while not done.is_set():
                own.sql("INSERT INTO t VALUES (-1, 0)")

    db.sql("UPDATE t SET x = 41 WHERE k = 0")
    with ThreadPoolExecutor(1) as executor:
        writer = executor.submit(keep_writing)
        try:
            with upwell.connect(db.path) as scheduling:
                scheduling.wait_until_fresh("v", timeout=PATIENCE_SECONDS)
                assert one(scheduling, "FROM v") == (42,)
        finally:
            done.set()
        writer.result()


@pytest.mark.parametrize("relocate", [shutil.move, shutil.copytree])
def test_a_moved_or_copied_directory_stands_alone(db, tmp_path, relocate):
    db.sql("""
        ALTER TABLE t ADD COLUMN y AS k + x; REFRESH COLUMN y ON t; ALTER TABLE t CREATE TAG kept;
        UPDATE t SET x = 1 WHERE k % 2 = 0;
        CREATE MATERIALIZED VIEW v AS SELECT sum(y) AS y FROM t""")
    db.close()
    elsewhere = tmp_path / "it's a new plâce?x=1#%20"
    relocate(db.path, elsewhere)
    shutil.rmtree(db.path, ignore_errors=True)
    with upwell.connect(elsewhere, scheduler=False) as moved:
        assert moved.verify() == []
        moved.sql("REFRESH COLUMN y ON t; REFRESH MATERIALIZED VIEW v; VACUUM RETAIN 0 SECONDS")
        assert one(moved, "FROM v") == (sum(range(ROWS)) + ROWS // 2,)
        assert one(moved, "SELECT sum(y) FROM t AT (VERSION => 'kept')") == (sum(range(ROWS)),)
    assert list(tmp_path.iterdir()) == [elsewhere]
