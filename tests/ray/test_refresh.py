"""What is particular to a refresh on Ray."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from function_probes import Log, column, is_running, states, wait_until
from test_functions_jobs import declare, errors, failed

import upwell

pytestmark = pytest.mark.filterwarnings("ignore::upwell.Notice")


def node():
    """In a function, the process id of the node that it runs on."""
    return int(os.environ["RAY_RAYLET_PID"])


def meet(log, count):
    """In a function, waits until this many workers have called it."""
    log.note(os.getpid())
    wait_until(lambda: len(set(log.read())) >= count)


def bytes_moved():
    """What this process has read and written through files and pipes."""
    counts = dict(line.split(": ") for line in Path("/proc/self/io").read_text().splitlines())
    return int(counts["rchar"]) + int(counts["wchar"])


def test_both_nodes_read_write_and_merge_while_this_process_only_commits(db, calls, tmp_path):
    workers, nodes = Log(tmp_path / "workers"), Log(tmp_path / "nodes")
    rows, width = 16_000, 512

    @upwell.function(batched=True, returns=f"FLOAT[{width}]", batch_size=100)
    def f(xs, texts):
        meet(workers, 4)
        nodes.note(node())
        calls.note(*xs.to_pylist())
        noise = np.random.default_rng().random((len(xs), width))
        noise[:, 0] = xs.to_numpy() + np.array([len(text) for text in texts.to_pylist()])
        return noise

    db.sql(
        "CREATE TABLE t AS SELECT i AS x, list_reduce([md5((i * 32 + j)::VARCHAR) FOR j IN "
        f"range(32)], lambda a, b: a || b) AS body FROM range({rows}) r(i)"
    )
    db.create_function(f)
    db.sql("ALTER TABLE t ADD COLUMN y AS f(x, body)")
    db.close()
    with upwell.connect(tmp_path / "db", scheduler=False) as db:
        before = bytes_moved()
        db.sql("REFRESH COLUMN y ON t")
        assert bytes_moved() - before < rows * width * 4 / 5
        assert (calls.take(), len(set(nodes.read()))) == (list(range(rows)), 2)
        assert column(db, "SELECT count(*) FROM t WHERE y[1] = x + 1024") == [rows]
        assert column(db, "SELECT count(*) FROM upwell.files WHERE kind = 'overlay'")[0] < 24
        db.sql("VACUUM t RETAIN 0 SECONDS")
        assert db.verify() == []


def test_writes_vacuum_and_schema_changes_beside_a_refresh_leave_no_wrong_cell(db, calls):
    @upwell.function(batch_size=20, workers=2)
    def f(x: int) -> str:
        calls.note(x)
        time.sleep(0.001)
        return str(x) * 1000

    t = declare(db, f, 3000)
    job = t.refresh_column_async("y")
    wait_until(calls.read)
    others = ["OPTIMIZE TABLE t", "VACUUM t RETAIN 0 SECONDS", "DELETE FROM t WHERE id % 997 = 0"]
    others += [f"ALTER TABLE t SET update_mode = '{mode}'" for mode in ("rows", "cells")]
    others += ["ALTER TABLE t RENAME COLUMN y TO z; ALTER TABLE t RENAME COLUMN z TO y"]
    others += ["ALTER TABLE t RENAME COLUMN other TO b; ALTER TABLE t RENAME COLUMN b TO other"]
    step = 0
    while job.state in ("queued", "in_progress"):
        step += 1
        db.sql("UPDATE t SET x = ? WHERE id = ?", [-step, step * 37 % 3000])
        db.sql(others[step % len(others)])
        assert t.count_rows("y <> repeat(x::VARCHAR, 1000)") == 0
        time.sleep(0.05)
    job.wait()
    assert t.count_rows("cell_state(y) <> 'fresh' AND x >= 0") == 0
    t.refresh_column("y")
    assert t.count_rows("y IS DISTINCT FROM repeat(x::VARCHAR, 1000)") == 0
    assert (max(Counter(calls.take()).values()), db.verify()) == (1, [])


def test_a_killed_worker_costs_only_its_batch_and_a_stuck_one_holds_up_no_other(
    db, calls, tmp_path
):
    held = Log(tmp_path / "held")

    @upwell.function(batch_size=10, workers=2)
    def f(x: int) -> int:
        calls.note(x)
        if x == 25 and not held.read():
            held.note(os.getppid())
            time.sleep(600)
        return x * 2

    t = declare(db, f, 200)
    job = t.refresh_column_async("y")
    wait_until(lambda: states(db) == {"fresh": 190, "pending": 10})
    os.kill(held.read()[0], signal.SIGKILL)
    job.wait(timeout=60)
    assert (t.count_rows("y = x * 2"), job.rows_done, job.rows_failed) == (200, 200, 0)
    assert Counter(calls.take()) - Counter(range(200)) == Counter(range(20, 26))


def test_a_row_that_keeps_killing_its_ray_worker_fails_alone(db, tmp_path):
    kills = Log(tmp_path / "kills")

    @upwell.function(batch_size=2, workers=1)
    def f(x: int) -> int:
        if x == 1:
            kills.note(x)
            if len(kills.read()) > 3:
                raise ValueError("Spares the test the workers that retries would cost.")
            os.kill(os.getppid(), signal.SIGKILL)
            time.sleep(600)
        return x

    t = declare(db, f, 4)
    t.refresh_column("y")
    # Twice in its batch, once alone, and in the job's two retries.
    assert (failed(db), t.count_rows("y = x"), len(kills.read())) == ([1], 3, 5)


@contextlib.contextmanager
def extra_node(prefix):
    """A node with two GPUs, which no other has. Yields a function that kills it."""
    start = [Path(sys.executable).parent / "ray", "start", "--address", os.environ["RAY_ADDRESS"]]
    start += ["--num-cpus=0", "--num-gpus=2", "--object-store-memory=80000000", "--block"]
    start += ["--min-worker-port=0", "--max-worker-port=0", "--dashboard-agent-listen-port=0"]
    start += ["--node-ip-address=127.0.0.2"]
    # The command joins a cluster only with this on. The address above keeps it on loopback.
    options = {"env": os.environ | {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1"}}
    options |= {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*prefix, *start], start_new_session=True, **options) as process:
        try:
            yield lambda: os.killpg(process.pid, signal.SIGKILL)
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def test_gpus_are_reserved_and_a_need_that_no_node_meets_fails_at_once(db, connect_to_ray):
    ray = connect_to_ray({"FROM_RUNTIME_ENV": "7"})

    def seen(x: int) -> str:
        return f"{os.environ['CUDA_VISIBLE_DEVICES']} {os.environ['FROM_RUNTIME_ENV']}"

    t = declare(db, upwell.function(seen, num_cpus=2, num_gpus=0.5), 50)
    db.sql("ALTER SYSTEM SET ray.idle_seconds = 600")
    t.refresh_column("y")
    assert column(db, "SELECT DISTINCT y FROM t") == ["0 7"]
    wait_until(lambda: ray.available_resources().get("GPU") == 0.5)
    db.sql("ALTER SYSTEM SET ray.idle_seconds = 0")
    t.refresh_column("y", force=True)
    wait_until(lambda: ray.available_resources().get("GPU") == 1)

    db.create_function(upwell.function(seen, num_gpus=8), "f")
    db.sql("ALTER TABLE t ALTER COLUMN y AS f(x)")
    with pytest.raises(upwell.JobFailedError, match="8 GPUs, and no node"):
        t.refresh_column("y")
    assert (states(db), errors(db)) == ({"pending": 50}, [])


def test_a_second_job_gets_its_share_of_a_cluster_that_the_first_has_filled(db, tmp_path):
    workers = Log(tmp_path / "workers")

    @upwell.function(batch_size=1, num_cpus=2)
    def slow(x: int) -> int:
        meet(workers, 2)
        time.sleep(0.05)
        return x

    t = declare(db, slow, 100_000)
    db.sql("ALTER SYSTEM SET ray.idle_seconds = 600")
    job = t.refresh_column_async("y")
    wait_until(lambda: job.rows_done > 0)
    db.sql("CREATE WORKSPACE w; CREATE COLLECTION w.c; USE w.c")
    db.create_function(upwell.function(returns="BIGINT", workers=1)(lambda x: 6 // x), "g")
    db.sql("USE home.main; CREATE MACRO m(x) AS TRY(w.c.g(x)); CREATE TABLE u AS FROM range(3)")
    db.sql("ALTER TABLE u ADD COLUMN y AS m(range)")
    db.open_table("u").refresh_column_async("y").wait(timeout=60)
    assert (column(db, "SELECT y FROM u"), job.state) == ([None, 6, 3], "in_progress")


def test_a_scheduler_sends_to_ray_only_the_code_that_it_may_run(db, calls, tmp_path):
    def f(x: int) -> int:
        calls.note(x)
        return node()

    declare(db, upwell.function(f, workers=1), 3)
    db.sql("ALTER SYSTEM SET column_refresh.enabled = true")
    with upwell.connect(tmp_path / "db") as other:
        other.sql("CREATE TABLE u AS SELECT 1 AS x; ALTER TABLE u ADD COLUMN y AS x + 1")
        other.wait_until_fresh("u", timeout=30)
        with pytest.raises(upwell.Error, match="run_stored"):
            other.wait_until_fresh("t", timeout=0.1)
    assert calls.take() == []
    with upwell.connect(tmp_path / "db", settings={"functions.run_stored": True}) as other:
        other.wait_until_fresh("t", timeout=60)
    assert (calls.take(), states(db)) == ([0, 1, 2], {"fresh": 3})


def test_the_command_fails_clearly_without_a_cluster_and_holds_back_no_other_process(db, tmp_path):
    declare(db, upwell.function(returns="BIGINT")(lambda x: x), 3)
    command = [Path(sys.executable).parent / "upwell", "sql", db.path, "REFRESH COLUMN y ON t"]
    nowhere = os.environ | {"RAY_ADDRESS": "nowhere://"}
    finished = subprocess.run(command, env=nowhere, capture_output=True, text=True, timeout=90)
    assert (finished.returncode, states(db)) == (1, {"pending": 3})
    assert "Ray could not be used" in finished.stderr
    settings = {"executor": "local", "functions.run_stored": True, "column_refresh.enabled": True}
    with upwell.connect(tmp_path / "db", scheduler=False, settings=settings) as other:
        assert "back-off" not in column(other, "SELECT waiting_for FROM upwell.freshness")[0]


def test_with_no_cluster_one_starts_and_ends_with_the_database(db, monkeypatch):
    monkeypatch.delenv("RAY_ADDRESS")
    monkeypatch.setenv("RAY_TMPDIR", os.path.join(os.environ["RAY_TMPDIR"], "own"))
    t = declare(db, upwell.function(returns="BIGINT")(lambda x: node()), 1)
    t.refresh_column("y")
    [own_node] = column(db, "SELECT y FROM t")
    assert is_running(own_node)
    db.close()
    wait_until(lambda: not is_running(own_node))


def test_a_node_that_comes_late_lacks_the_storage_or_dies_loses_nothing(db, calls, tmp_path):
    @upwell.function(batch_size=10, num_cpus=0, num_gpus=2)
    def large(x: int) -> str:
        return "x" * 10_000

    t = declare(db, large, 30)
    db.sql("ALTER SYSTEM SET ray.node_wait_seconds = 600; ALTER SYSTEM SET ray.idle_seconds = 0")
    job = t.refresh_column_async("y")
    hidden = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', db.path]
    with extra_node(hidden) as kill_node:
        with pytest.raises(upwell.JobFailedError, match="must see the same storage"):
            job.wait(timeout=90)
        assert (states(db), db.verify()) == ({"pending": 30}, [])

        workers, stuck = Log(tmp_path / "workers"), Log(tmp_path / "stuck")

        @upwell.function(batch_size=10, num_cpus=0, num_gpus=1)
        def small(x: int) -> int:
            meet(workers, 3)
            calls.note(x)
            if not os.path.exists(os.path.join(tmp_path, "db", "locks")):
                stuck.note(x)
                time.sleep(600)
            return x

        db.create_function(small, "f")
        db.sql("ALTER TABLE t ALTER COLUMN y AS f(x)")
        job = t.refresh_column_async("y")
        wait_until(lambda: len(stuck.read()) == 2)
        kill_node()
        job.wait(timeout=90)
    assert t.count_rows("y = x") == 30
    assert Counter(calls.take()) - Counter(range(30)) == Counter(stuck.read())
