"""A wall clock that jumps under a running process. libfaketime moves it for that process alone."""

import os
import random
import threading
import time
from pathlib import Path

import bank
import pytest
from children import PATIENCE_SECONDS, SOAK
from function_probes import column, wait_until

import upwell

HOUR = 3600
YEAR = 365 * 24 * HOUR


def set_clock(offset_seconds):
    Path("next-offset").write_text(f"{offset_seconds:+d}")
    os.replace("next-offset", "offset")


@pytest.fixture
def with_a_movable_clock(run_python, tmp_path, monkeypatch):
    """Runs one of this module's functions in a process whose clock obeys `set_clock`."""
    libraries = sorted(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))
    assert libraries, "Install libfaketime, as .ci/run does."
    (tmp_path / "offset").write_text("+0")
    monkeypatch.setenv("LD_PRELOAD", str(libraries[0]), prepend=" ")
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
    monkeypatch.setenv("FAKETIME_TIMESTAMP_FILE", str(tmp_path / "offset"))
    monkeypatch.setenv("FAKETIME_NO_CACHE", "1")
    monkeypatch.setenv("FAKETIME_DONT_FAKE_MONOTONIC", "1")
    monkeypatch.setenv("FAKETIME_FORCE_MONOTONIC_FIX", "0")

    def run(function, *arguments):
        return run_python(f"""
            import select, time, warnings, upwell, {__name__} as module
            # libfaketime 0.9.10 makes Python's own sleep fail with EINVAL.
            time.sleep = lambda seconds: select.select([], [], [], seconds)
            warnings.simplefilter("ignore", upwell.Notice)
            print(module.{function.__name__}(*{arguments!r}))
        """)

    return run


def transfer_while_the_clock_jumps(jumps):
    bank.create("db")
    choose = random.Random(9)
    # Two schedulers, so that one can take a job whose lease a jump has ended.
    with upwell.connect("db") as db, upwell.connect("db"):
        for entry in range(jumps):
            assert bank.transfer(db, entry, choose)
            time.sleep(choose.uniform(0, 0.02))
            set_clock(choose.choice([-1, 1]) * choose.choice([2, 60, HOUR, 10 * YEAR]))
            if entry % 4 == 0:
                db.sql("VACUUM")
                bank.check_snapshot(db)
        for entry, offset in enumerate([10 * YEAR, -10 * YEAR], jumps):
            set_clock(offset)
            assert bank.transfer(db, entry, choose)
            bank.catch_up(db, PATIENCE_SECONDS / 3)
        failures = column(db, "SELECT error FROM upwell.jobs WHERE state = 'failed'")
    bank.audit("db", set(range(jumps + 2)), set())
    return failures


def test_commits_and_refreshes_carry_on_through_jumps(with_a_movable_clock):
    assert with_a_movable_clock(transfer_while_the_clock_jumps, 300 if SOAK else 16) == "[]"


def refresh_across_a_jump(offset):
    with upwell.connect("db") as db:
        db.sql("""
            CREATE TABLE t AS SELECT 1 AS n;
            CREATE MATERIALIZED VIEW v
              WITH (auto_refresh_enabled = true, auto_refresh_interval_seconds = 3600) AS FROM t;
            UPDATE t SET n = 2""")
        assert "interval" in column(db, "SELECT waiting_for FROM upwell.freshness")[0]
        set_clock(offset)
        wait_until(lambda: column(db, "FROM v") == [2])
        return column(db, "SELECT lag_seconds FROM upwell.freshness")


@pytest.mark.parametrize("offset", [2 * HOUR, -YEAR], ids=["forwards", "backwards"])
def test_a_sleeping_scheduler_notices_a_jump(with_a_movable_clock, offset):
    assert with_a_movable_clock(refresh_across_a_jump, offset) == "[0.0]"


def wait_across_jumps():
    with upwell.connect("db", scheduler=False) as db:
        db.sql("CREATE TABLE t (n BIGINT)")
        view = db.create_materialized_view(
            "v", "SELECT sum(hash(i)) FROM range(1e15::BIGINT) r(i), t"
        )
        db.sql("INSERT INTO t VALUES (1)")
        job = view.refresh_async()
        for offset in YEAR, -YEAR:
            jump = threading.Timer(0.1, set_clock, [offset])
            jump.start()
            started = time.monotonic()
            with pytest.raises(upwell.TimedOutError):
                job.wait(timeout=0.4)
            assert time.monotonic() - started >= 0.4
            jump.join()
        return job.state


def test_a_jump_changes_no_timeout_and_ends_no_job_of_its_own_process(with_a_movable_clock):
    assert with_a_movable_clock(wait_across_jumps) == "in_progress"


def travel_after_the_clock_was_set_back():
    with upwell.connect("db", scheduler=False) as db:
        set_clock(HOUR)
        db.sql("CREATE TABLE t AS SELECT 1 AS n")
        set_clock(-HOUR)
        db.sql("UPDATE t SET n = 2")
        created, updated = column(db, "SELECT committed_at FROM upwell.versions ORDER BY version")
        assert updated < created, "The engine did not see the jump."
        return column(db, "FROM t AT (TIMESTAMP => now())")


def test_the_version_of_now_is_the_newest_after_the_clock_was_set_back(with_a_movable_clock):
    assert with_a_movable_clock(travel_after_the_clock_was_set_back) == "[2]"


def vacuum_after_one_commit_under_a_slow_clock():
    with upwell.connect("db", scheduler=False) as db:
        db.sql("CREATE TABLE t AS SELECT 1 AS n; UPDATE t SET n = 2")
        set_clock(-YEAR)
        db.sql("UPDATE t SET n = 3")
        set_clock(0)
        db.sql("VACUUM")
        return column(db, "SELECT version FROM upwell.versions ORDER BY version")


def test_a_clock_that_was_briefly_behind_expires_no_recent_version(with_a_movable_clock):
    assert with_a_movable_clock(vacuum_after_one_commit_under_a_slow_clock) == "[1, 2, 3]"


def refresh_after_a_job_that_spanned_a_jump():
    with upwell.connect("db", settings={"column_refresh.enabled": True}) as db:
        offset_file = Path("offset").absolute()

        def jump(x: int) -> int:
            offset_file.with_name("next-offset").write_text(f"+{YEAR}")
            offset_file.with_name("next-offset").replace(offset_file)
            return x

        db.create_function(jump)
        db.sql("CREATE TABLE t AS SELECT 1 AS x; ALTER TABLE t ADD COLUMN y AS jump(x)")
        wait_until(
            lambda: column(db, "SELECT state FROM upwell.jobs WHERE job_id = 1") == ["succeeded"]
        )
        db.sql("UPDATE t SET x = 2")
        db.wait_until_fresh("t", timeout=PATIENCE_SECONDS / 2)
        return column(db, "SELECT y FROM t")


def test_a_jump_during_a_job_does_not_count_as_work_to_rest_from(with_a_movable_clock):
    assert with_a_movable_clock(refresh_after_a_job_that_spanned_a_jump) == "[2]"


def maintain_after_the_clock_was_set_back():
    set_clock(YEAR)
    with upwell.connect("db") as db:
        db.sql("CREATE TABLE t AS FROM range(20000) r(n); OPTIMIZE TABLE t ORDER BY n DESC")
        db.sql("DELETE FROM t WHERE n % 2 = 0")
        set_clock(0)
        wait_until(lambda: column(db, "SELECT sum(deleted_rows) FROM upwell.files") == [0])
        return column(db, "SELECT started_by FROM upwell.jobs WHERE kind = 'optimize' ORDER BY 1")


def test_maintenance_carries_on_after_the_clock_was_set_back(with_a_movable_clock):
    assert with_a_movable_clock(maintain_after_the_clock_was_set_back) == "['auto', 'manual']"
