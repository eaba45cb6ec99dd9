"""A process that ends while its Python function is in the middle of a job."""

import os
import signal
import subprocess
import sys
import textwrap

import pytest
from children import PATIENCE_SECONDS
from function_probes import Log, column, is_running, numbers, states, wait_until

import upwell

pytestmark = pytest.mark.filterwarnings("ignore::upwell.Notice")

STARTS = {
    "manual": "db.sql('REFRESH COLUMN y ON t WITH (wait = false)')",
    "scheduled": "db.sql('ALTER SYSTEM SET column_refresh.enabled = true')",
}


@pytest.mark.parametrize(
    ("start", "ending", "status"),
    [
        ("manual", "pass", 0),
        ("scheduled", "sys.excepthook = lambda *_: None; raise KeyError", 1),
        ("manual", "os._exit(3)", 3),
        ("scheduled", "os.kill(os.getpid(), signal.SIGTERM); signal.pause()", -signal.SIGTERM),
    ],
    ids=["return", "exception", "_exit", "SIGTERM"],
)
def test_exit_does_not_wait_for_a_job_and_another_scheduler_finishes_it(
    db, tmp_path, monkeypatch, start, ending, status
):
    stuck = Log(tmp_path / "stuck")

    @upwell.function(batch_size=10, workers=1)
    def f(x: int) -> int:
        if x == 20 and not stuck.read():
            stuck.note(os.getpid())
            signal.pause()
        return x * 2

    t = numbers(db, 40)
    db.create_function(f)
    t.add_columns({"y": "f(x)"})
    program = f"""
        import os, signal, sys, upwell
        db = upwell.connect(sys.argv[1], settings={{"functions.run_stored": True}})
        {STARTS[start]}
        sys.stdin.read()
        {ending}
    """
    monkeypatch.setenv("PYTHONPATH", os.path.dirname(__file__), prepend=os.pathsep)
    command = [sys.executable, "-c", textwrap.dedent(program), db.path]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        try:
            wait_until(lambda: stuck.read() and states(db).get("fresh") == 20)
            process.stdin.close()
            assert process.wait(PATIENCE_SECONDS) == status
        finally:
            process.kill()
    wait_until(lambda: not is_running(stuck.read()[0]))
    assert states(db) == {"fresh": 20, "pending": 20}

    with upwell.connect(db.path, settings={"functions.run_stored": True}):
        wait_until(lambda: states(db) == {"fresh": 40})
        wait_until(lambda: all(column(db, "SELECT finished_at FROM upwell.jobs")))
    assert (t.count_rows("y = x * 2"), db.verify()) == (40, [])
