"""Hosts and servers that die, or stop for a while, on PostgreSQL with S3."""

import concurrent.futures
import itertools
import os
import signal
import subprocess
import threading
import time
from pathlib import Path

import pytest
from backends import Relay
from function_probes import column
from serving import PROGRAM, eventually

import upwell

ROWS = "SELECT {batch} AS batch, hash(i) AS x FROM range({count}) r(i)"


@pytest.fixture
def lake(catalog, storage):
    with upwell.connect(catalog, scheduler=False, storage=storage) as db:
        db.sql(f"CREATE TABLE t AS {ROWS.format(batch=0, count=0)}")
        yield db


@pytest.fixture
def start_host():
    """Starts a shell, which runs a scheduler, with a short lease."""
    hosts = []

    def start(catalog, *flags):
        command = [PROGRAM, f"{catalog}&lease_seconds=3", "--format", "csv", *flags]
        pipe = subprocess.PIPE
        host = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True, bufsize=1)
        hosts.append(host)
        tell(host, "SELECT 1;")
        return host

    yield start
    for host in hosts:
        with host:
            host.kill()


def tell(host, statements):
    """Returns once the shell has run them."""
    host.stdin.write(f"{statements}\nSELECT 'over' AS word;\n")
    while (line := host.stdout.readline()) != "over\n":
        assert line, host.stderr.read()


def test_three_schedulers_publish_each_refresh_once(lake, catalog, start_host, tmp_path):
    folder = str(tmp_path)

    @upwell.function(batched=True, returns="UBIGINT")
    def gated(xs):
        Path(folder, f"{os.getppid()}.host").touch()
        while not Path(folder, "open").exists():
            time.sleep(0.01)
        return xs

    def next_worker(*known):
        others = [host for host in hosts if host not in known]
        return eventually(
            lambda: [h for h in others if Path(folder, f"{h.pid}.host").exists()], 90
        )[0]

    lake.create_function(gated)
    lake.sql("""
        ALTER SYSTEM SET column_refresh.enabled = true;
        ALTER TABLE t ADD COLUMN y AS gated(x);
        CREATE MATERIALIZED VIEW v WITH (auto_refresh_enabled = true) AS SELECT count(y) FROM t;
    """)
    hosts = [start_host(catalog, "--set", "functions.run_stored=true") for _ in range(3)]
    lake.sql(f"INSERT INTO t {ROWS.format(batch=1, count=100)}")

    killed = next_worker()
    killed.kill()
    paused = next_worker(killed)
    paused.send_signal(signal.SIGSTOP)
    survivor = next_worker(killed, paused)
    (tmp_path / "open").touch()
    eventually(lambda: column(lake, "FROM v") == [100], 90)
    # It wakes with results in hand, and a job that is no longer its own.
    paused.send_signal(signal.SIGCONT)
    tell(paused, "SELECT 1;")
    for batch in (2, 3, 4):
        lake.sql(f"INSERT INTO t {ROWS.format(batch=batch, count=100)}")
        eventually(lambda batch=batch: column(lake, "FROM v") == [100 * batch], 90)
    for host in (paused, survivor):
        assert (host.communicate("")[1], host.returncode) == ("", 0)

    published = "FROM upwell.versions WHERE operation = 'refresh' AND table_name = 'home.main.t'"
    assert column(lake, f"SELECT sum(rows_updated) {published}") == [400]
    jobs = "FROM upwell.jobs WHERE kind = 'column_refresh'"
    assert column(lake, f"SELECT state {jobs} ORDER BY job_id LIMIT 2") == ["timed_out"] * 2
    assert column(lake, f"SELECT sum(rows_done) {jobs}") == [400]
    assert (lake.open_table("t").count_rows("y = x"), lake.verify()) == (400, [])


def test_a_writer_paused_past_its_lease_cannot_commit_vacuumed_files(
    lake, catalog, storage, s3, start_host
):
    insert = f"INSERT INTO t {ROWS.format(batch=1, count=20000)};"
    host = start_host(catalog)
    tell(host, f"BEGIN; {insert}")
    host.send_signal(signal.SIGSTOP)
    assert len(s3.files(storage)) == 1
    eventually(lambda: lake.sql("VACUUM") and not s3.files(storage))
    host.send_signal(signal.SIGCONT)
    assert "longer than its lease" in host.communicate(f"COMMIT;\n{insert}\n")[1]
    assert (lake.open_table("t").count_rows(), lake.verify()) == (20000, [])


def test_a_host_paused_in_a_commit_holds_the_others_up_for_one_lease(
    lake, catalog, postgres, start_host
):
    with Relay(postgres) as relay:
        host = start_host(
            f"{catalog}&sslmode=disable".replace(postgres.url(), postgres.url(relay.port))
        )
        has_lock = threading.Event()

        def pause(data):
            if b"pg_advisory_xact_lock" in data and not has_lock.is_set():
                host.send_signal(signal.SIGSTOP)
                has_lock.set()

        relay.on_request = pause
        host.stdin.write("INSERT INTO t VALUES (1, 1);\n")
        eventually(lambda: postgres.sql("SELECT 1 FROM pg_locks WHERE locktype = 'advisory'"))
        lake.sql("INSERT INTO t VALUES (2, 2)")
        host.send_signal(signal.SIGCONT)
        assert "Nothing was written" in host.communicate("INSERT INTO t VALUES (3, 3);\n")[1]
    assert column(lake, "SELECT batch FROM t ORDER BY 1") == [2, 3]


def test_crashes_of_both_servers_in_mid_write_lose_nothing(lake, catalog, postgres, s3):
    lake.sql(
        "CREATE MATERIALIZED VIEW v WITH (auto_refresh_enabled = true) AS SELECT count(*) FROM t"
    )
    batches = itertools.count(1)
    acknowledged, unknown = {}, {}
    stop = threading.Event()

    def write(count):
        with upwell.connect(catalog) as db:
            while not stop.wait(0.01):
                batch = next(batches)
                try:
                    db.sql(f"INSERT INTO t {ROWS.format(batch=batch, count=count)}")
                    acknowledged[batch] = count
                except upwell.CommitUnknownError:
                    unknown[batch] = count
                except (upwell.StorageError, upwell.ConflictError):
                    continue

    def await_progress():
        seen = len(acknowledged)
        eventually(lambda: set(list(acknowledged.values())[seen + 2 :]) == {1, 5000}, 90)

    with concurrent.futures.ThreadPoolExecutor() as pool:
        writers = [pool.submit(write, count) for count in (1, 5000)]
        try:
            for server in (postgres, s3, postgres, s3):
                await_progress()
                server.crash()
                server.start()
            await_progress()
            lake.wait_until_fresh("v", timeout=90)
        finally:
            stop.set()
        for writer in writers:
            writer.result()

    stored = dict(lake.sql("SELECT batch, count(*) FROM t GROUP BY batch").fetchall())
    assert acknowledged.items() <= stored.items() <= (acknowledged | unknown).items()
    lake.sql("VACUUM; REFRESH MATERIALIZED VIEW v")
    assert (column(lake, "FROM v"), lake.verify()) == ([sum(stored.values())], [])
