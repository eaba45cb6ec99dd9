"""Functions that fail, and jobs that are long."""

import os
import re
import select
import signal
import subprocess
import sys
import termios
import time
from collections import Counter
from pathlib import Path

import pytest
from function_probes import Log, column, is_running, numbers, states, wait_until

import upwell

pytestmark = pytest.mark.filterwarnings("ignore::upwell.Notice")


@pytest.fixture
def calls(tmp_path):
    return Log(tmp_path / "calls")


def declare(db, function, rows, **options):
    t = numbers(db, rows)
    db.create_function(function, "f")
    t.add_columns({"y": "f(x)"}, **options)
    return t


def failed(db):
    return column(db, "SELECT id FROM t WHERE cell_state(y) = 'failed' ORDER BY id")


def errors(db):
    return column(db, "SELECT message FROM upwell.errors ORDER BY row_id")


@pytest.mark.parametrize("argument", ["to_hours(x * 1500000)", "[to_hours(x * 1500000)]"])
def test_an_argument_that_arrow_cannot_hold_fails_its_row(db, argument):
    t = numbers(db, 3)
    db.create_function(upwell.function(lambda span: 1, returns="INT"), "f")
    t.add_columns({"y": f"f({argument})"})
    t.refresh_column("y")
    assert (failed(db), t.count_rows("y = 1")) == ([2], 2)
    assert "Arrow cannot hold" in errors(db)[0]


def test_a_failed_row_is_retried_twice_and_then_waits(db, calls, tmp_path):
    def f(x: int) -> int:
        calls.note(x)
        if x == 2 and calls.read().count(2) < 2:
            raise ConnectionError("only once")
        if x in (5, 6) and not (tmp_path / "mended").exists():
            raise ValueError(f"no {x}")
        return "seven" if x == 7 else x

    t = declare(db, f, 10)
    refresh = t.refresh_column("y")
    assert (refresh.rows_done, refresh.rows_failed, failed(db)) == (7, 3, [5, 6, 7])
    assert Counter(calls.take()) - Counter(range(10)) == {2: 1, 5: 2, 6: 2, 7: 2}
    five, _, seven = errors(db)
    assert 'raise ValueError(f"no {x}")' in five
    assert "ValueError: no 5" in five
    assert "type str" in seven

    (tmp_path / "mended").touch()
    t.refresh_column("y")
    assert calls.take() == []
    db.sql("UPDATE t SET x = 70 WHERE id = 7; REFRESH COLUMN y ON t")
    assert (calls.take(), failed(db)) == ([70], [5, 6])
    t.refresh_column("y", retry_failed=True)
    assert (calls.take(), failed(db), errors(db)) == ([5, 6], [], [])

    with pytest.raises(upwell.DataError, match="type str"):
        db.sql("SELECT f(7)").fetchall()


def test_an_error_inside_an_expression_fails_its_row_and_repeats_no_other_call(db, calls):
    def f(x: int) -> str:
        calls.note(x)
        return "four" if x == 4 else str(x)

    t = numbers(db, 20)
    db.create_function(f)
    t.add_columns({"y": "f(x)::INTEGER"})
    t.refresh_column("y")
    assert (failed(db), t.count_rows("y = x")) == ([4], 19)
    assert [x for x in calls.take() if x != 4] == [x for x in range(20) if x != 4]


def test_a_crash_fails_only_its_row(db):
    @upwell.function(batched=True, returns="BIGINT")
    def f(xs):
        if 5 in xs.to_pylist():
            os.kill(os.getpid(), signal.SIGKILL)
        return xs

    t = declare(db, f, 8)
    t.refresh_column("y")
    assert (failed(db), t.count_rows("y = x")) == ([5], 7)
    assert "signal" in errors(db)[0].lower()


def test_a_hang_fails_only_its_row_and_its_worker_is_ended(db, calls):
    @upwell.function(batched=True, returns="BIGINT")
    def f(xs):
        if 1 in xs.to_pylist():
            calls.note(os.getpid())
            time.sleep(600)
        return xs

    t = declare(db, f, 3, row_timeout_seconds=0.5)
    t.refresh_column("y")
    assert (failed(db), t.count_rows("y = x")) == ([1], 2)
    assert "row_timeout_seconds" in errors(db)[0]
    wait_until(lambda: not any(map(is_running, calls.read())))


def test_a_missing_import_marks_no_row_and_holds_back_no_other_process(
    db, calls, tmp_path, run_python, monkeypatch
):
    def f(x: int) -> int:
        calls.note(x)
        import only_elsewhere

        return x * only_elsewhere.FACTOR

    t = declare(db, upwell.function(f, workers=1), 30)
    with pytest.raises(upwell.JobFailedError, match="No module named 'only_elsewhere'"):
        t.refresh_column("y")
    assert (states(db), errors(db), len(calls.take())) == ({"pending": 30}, [], 1)

    (tmp_path / "libraries").mkdir()
    (tmp_path / "libraries" / "only_elsewhere.py").write_text("FACTOR = 3")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "libraries"))
    run_python("""
        import upwell
        settings = {"column_refresh.enabled": True, "functions.run_stored": True}
        upwell.connect("db", settings=settings).wait_until_fresh("t", timeout=30)
    """)
    assert t.count_rows("y = x * 3") == 30


@pytest.mark.parametrize("crashes", [False, True])
def test_a_model_that_does_not_load_fails_the_job_and_marks_no_row(db, tmp_path, crashes):
    model = tmp_path / "model"

    class f:
        def __init__(self):
            if crashes and not model.exists():
                os._exit(3)
            self.factor = int(model.read_text())

        def __call__(self, x: int) -> int:
            return x * self.factor

    t = declare(db, f, 30)
    with pytest.raises(upwell.JobFailedError, match="3" if crashes else "FileNotFoundError"):
        t.refresh_column("y")
    assert (states(db), errors(db)) == ({"pending": 30}, [])
    model.write_text("4")
    t.refresh_column("y")
    assert t.count_rows("y = x * 4") == 30


def test_a_job_in_which_everything_fails_stops_early(db, calls):
    def f(x: int) -> int:
        calls.note(x)
        raise PermissionError("wrong key")

    t = declare(db, f, 100_000)
    with pytest.raises(upwell.JobFailedError, match="wrong key"):
        t.refresh_column("y")
    assert len(calls.take()) < 5000
    assert states(db)["pending"] > 95_000


class Gate:
    """A function over 100 rows that stops in its 61st call until the test lets it go on."""

    def __init__(self, folder):
        self.calls, self.workers = Log(folder / "calls"), Log(folder / "workers")
        self.held = Log(folder / "held")
        self.opened = folder / "opened"

    def declare(self, db):
        @upwell.function(batch_size=10, workers=1)
        def f(x: int) -> int:
            self.calls.note(x)
            if len(self.calls.read()) == 61:
                self.held.note(x)
                self.workers.note(os.getpid())
                wait_until(self.opened.exists)
            return x * 2

        return declare(db, f, 100)

    def wait_for_finished_rows(self, db):
        wait_until(lambda: self.workers.read() and states(db).get("fresh") == 60)

    def check_that_only_pending_rows_are_called(self, db):
        pending = column(db, "SELECT x FROM t WHERE cell_state(y) = 'pending' ORDER BY x")
        assert (len(self.calls.take()), len(pending)) == (61, 40)
        db.sql("REFRESH COLUMN y ON t")
        assert self.calls.take() == pending
        assert column(db, "SELECT count(*) FROM t WHERE y = x * 2") == [100]


@pytest.fixture
def gate(tmp_path):
    return Gate(tmp_path)


def test_a_long_job_shows_progress_and_canceling_keeps_its_work(db, gate):
    t = gate.declare(db)
    job = t.refresh_column_async("y")
    gate.wait_for_finished_rows(db)
    assert (job.state, job.rows_done, job.rows_total, job.progress) == ("in_progress", 60, 100, 0.6)
    assert job.rows_per_second > 0
    assert job.seconds_left > 0
    shown = "SELECT rows_done / rows_total, rows_per_second > 0, seconds_left > 0 FROM upwell.jobs"
    assert db.sql(shown).fetchall() == [(0.6, True, True)]

    db.sql(f"CANCEL JOB {job.job_id}")
    with pytest.raises(upwell.JobFailedError, match="cancel"):
        job.wait(timeout=30)
    assert (job.state, job.seconds_left) == ("canceled", None)
    assert states(db) == {"fresh": 60, "pending": 40}
    wait_until(lambda: not is_running(gate.workers.read()[0]))
    gate.check_that_only_pending_rows_are_called(db)


@pytest.mark.parametrize("mode", ["cells", "rows"])
def test_writers_and_optimize_carry_on_and_cost_only_the_edited_rows(db, gate, mode):
    t = gate.declare(db)
    db.sql(f"ALTER TABLE t SET update_mode = '{mode}'")
    job = t.refresh_column_async("y")
    wait_until(gate.workers.read)
    [held] = gate.held.read()
    db.sql("UPDATE t SET x = x + 1000 WHERE id IN (5, ?)", [held])
    db.sql("UPDATE t SET other = 1 WHERE id % 2 = 1; DELETE FROM t WHERE id = 7")
    db.sql("OPTIMIZE TABLE t ORDER BY id DESC")
    gate.opened.touch()
    job.wait(timeout=30)
    assert column(db, "SELECT id FROM t WHERE cell_state(y) <> 'fresh' ORDER BY id") == [5, held]
    assert max(Counter(gate.calls.take()).values()) == 1
    t.refresh_column("y")
    assert (gate.calls.take(), t.count_rows("y = x * 2")) == ([1005, 1000 + held], 99)


def test_after_kill_9_the_worker_is_gone_and_only_the_batch_in_flight_is_redone(db, gate):
    gate.declare(db)
    program = "import sys, upwell; upwell.connect(sys.argv[1]).sql('REFRESH COLUMN y ON t')"
    with subprocess.Popen([sys.executable, "-c", program, db.path]) as parent:
        try:
            gate.wait_for_finished_rows(db)
        finally:
            parent.kill()
    wait_until(lambda: not is_running(gate.workers.read()[0]))
    gate.check_that_only_pending_rows_are_called(db)


def test_the_command_shows_the_rate_and_time_left(db, gate):
    gate.declare(db)
    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 160))
    program = Path(sys.executable).parent / "upwell"
    command = [program, "sql", db.path, "REFRESH COLUMN y ON t"]
    shown = bytearray()

    def shows_progress():
        if select.select([screen], [], [], 0)[0]:
            shown.extend(os.read(screen, 4096))
        return re.search(rb"\d+ s left, [\d,]+ rows/s, 60 of 100 rows", shown)

    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=terminal) as process:
        try:
            wait_until(shows_progress)
        finally:
            process.kill()
            os.close(terminal)
            os.close(screen)


def test_a_manual_refresh_earns_no_rest(db):
    def slow(x: int) -> int:
        time.sleep(0.5)
        return x

    db.create_function(slow)
    db.sql("""
        ALTER SYSTEM SET column_refresh.enabled = true;
        CREATE TABLE t AS SELECT 1 AS x; ALTER TABLE t ADD COLUMN y AS slow(x);
        REFRESH COLUMN y ON t; INSERT INTO t VALUES (2)""")
    assert column(db, "SELECT waiting_for FROM upwell.freshness") == [
        "a scheduler or CALL run_due()"
    ]
