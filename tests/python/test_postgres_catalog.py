"""A catalog on a real PostgreSQL server."""

import concurrent.futures
import os
import subprocess
import time
from pathlib import Path

import pytest
from backends import PASSWORD, Relay, free_port
from function_probes import column
from serving import PROGRAM, Server, eventually

import upwell

pytestmark = pytest.mark.filterwarnings("ignore::upwell.Notice")

ROOT = Path(__file__).parents[2]
WRITE_FILE = "INSERT INTO t SELECT hash(i) >> 1 FROM range(20000) r(i)"


@pytest.fixture
def lake(catalog, tmp_path):
    with upwell.connect(catalog, scheduler=False, storage=tmp_path / "files") as db:
        db.sql("CREATE TABLE t (x BIGINT)")
        yield db


@pytest.fixture
def relay(postgres):
    with Relay(postgres) as relay:
        yield relay


@pytest.fixture
def relayed(lake, catalog, postgres, relay):
    url = catalog.replace(postgres.url(), postgres.url(relay.port))
    with upwell.connect(f"{url}&sslmode=disable&reconnect_seconds=3", scheduler=False) as db:
        yield db


def count(db):
    return db.open_table("t").count_rows()


def files(tmp_path):
    return list(tmp_path.glob("files/*/*/*.parquet"))


@pytest.mark.parametrize("topic", sorted(p.name for p in ROOT.glob("tests/sql/*/")))
def test_the_sql_cases_pass_on_postgres_with_s3(topic, postgres, storage):
    servers = {"UPWELL_TEST_CATALOG": f"{postgres.url()}?", "UPWELL_TEST_STORAGE": storage}
    finished = subprocess.run(
        [ROOT / "build/tests/sqllogic", "--gtest_brief=1", "--gtest_filter=*.auto", topic],
        cwd=ROOT / "tests/sql",
        env=os.environ | servers,
        capture_output=True,
        text=True,
    )
    assert finished.returncode == 0, finished.stdout + finished.stderr


def test_an_embedded_database_loads_neither_client_library(run_python):
    assert not run_python("""
        import upwell
        upwell.connect("db").sql("CREATE TABLE t AS FROM range(100000); FROM t").fetchall()
        print(*[line for line in open("/proc/self/maps") if "libpq" in line or "arrow_s3" in line])
    """)


def test_storage_is_needed_once_and_cannot_change(catalog, tmp_path):
    with pytest.raises(upwell.StorageError, match="no Upwell database"):
        upwell.connect(catalog, read_only=True)
    with pytest.raises(upwell.InvalidStatementError, match="give its storage"):
        upwell.connect(catalog)
    with upwell.connect(catalog, storage=tmp_path / "files") as db:
        db.sql(f"CREATE TABLE t (x BIGINT); {WRITE_FILE}")
    for spelling in (None, f"file://{tmp_path}/./files/"):
        with upwell.connect(catalog, read_only=True, storage=spelling) as db:
            assert (count(db), db.verify()) == (20000, [])
    with pytest.raises(upwell.InvalidStatementError, match="upwell copy"):
        upwell.connect(catalog, storage=tmp_path / "files2")

    # As on a host that lacks the mount.
    (tmp_path / "files").rename(tmp_path / "away")
    with pytest.raises(upwell.StorageError, match="No such file"):
        upwell.connect(catalog)


def test_processes_that_create_it_at_once_get_one_database(catalog, tmp_path):
    def create(n):
        with upwell.connect(catalog, scheduler=False, storage=tmp_path) as db:
            db.sql(f"CREATE TABLE t{n} (x INTEGER)")

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(create, range(4)))
    with upwell.connect(catalog) as db:
        assert column(db, "SHOW TABLES") == ["t0", "t1", "t2", "t3"]


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("postgresql://upwell:hunter2@127.0.0.1:{port}/postgres", "authentication failed"),
        ("postgresql://upwell@127.0.0.1:{port}/postgres?password=hunter2", "authentication failed"),
        ("postgresql://upwell:hunter2@127.0.0.1:{closed}/postgres", "refused"),
        ("postgresql://upwell:hunter2%@127.0.0.1:{port}/postgres", "not valid"),
        ("postgresql://upwell:a@hunter2@127.0.0.1:{port}/postgres", "%40"),
        ("postgresql://upwell:hunter2/a@127.0.0.1:{port}/postgres", "%2F"),
        ("postgresql://upwell:hunter2@127.0.0.1:{port}/postgres?schema=a;b", "schema must"),
        ("postgresql://upwell:hunter2@127.0.0.1:{port}/postgres?lease_seconds=0", "lease_seconds"),
        ("postgresql:/upwell:hunter2@127.0.0.1:{port}/postgres", "two slashes"),
        ("mysql://upwell:hunter2@127.0.0.1:{closed}/db", "not mysql://"),
    ],
)
def test_a_bad_url_is_refused_without_its_password(url, words, postgres, tmp_path):
    with pytest.raises(upwell.Error, match=words) as refusal:
        upwell.connect(url.format(port=postgres.port, closed=free_port()), storage=tmp_path)
    assert "hunter2" not in str(refusal.value)


def test_the_command_and_the_server_show_no_password(catalog, tmp_path):
    shell = subprocess.run(
        [PROGRAM, catalog, "--storage", tmp_path], input="", capture_output=True, text=True
    )
    assert "Created a new database in postgresql://upwell@127.0.0.1" in shell.stderr
    with Server(catalog) as server, upwell.connect(catalog) as db:
        assert server.request("/healthz").status == 200
        assert PASSWORD not in shell.stderr + server.log_text() + repr(db)


def test_any_text_can_be_a_row_error(lake):
    def f(x: int) -> int:
        raise ValueError(f"é{chr(0)}{x}")

    lake.create_function(f)
    lake.sql("ALTER TABLE t ADD COLUMN y AS f(x)")
    lake.sql("INSERT INTO t VALUES (7); REFRESH COLUMN y ON t")
    assert "é\x007" in column(lake, "SELECT message FROM upwell.errors")[0]


def test_many_threads_lose_no_update_and_share_a_few_connections(lake, catalog, postgres):
    lake.sql("INSERT INTO t VALUES (0)")

    def add_five(db):
        for _ in range(5):
            while True:
                try:
                    db.sql("UPDATE t SET x = x + 1")
                    break
                except upwell.ConflictError:
                    continue

    with (
        upwell.connect(f"{catalog}&application_name=counted", scheduler=False) as other,
        concurrent.futures.ThreadPoolExecutor(16) as pool,
    ):
        list(pool.map(add_five, [db.cursor() for db in [lake, other] * 8]))
        sessions = "SELECT 1 FROM pg_stat_activity WHERE application_name = 'counted'"
        eventually(lambda: len(postgres.sql(sessions)) <= 5)
    assert column(lake, "FROM t") == [80]


def test_a_commit_wakes_another_host(lake, catalog, postgres):
    lake.sql("CREATE MATERIALIZED VIEW v WITH (auto_refresh_enabled = true) AS FROM t")
    listeners = "SELECT pid FROM pg_stat_activity WHERE query LIKE 'LISTEN %'"
    with upwell.connect(catalog):
        ((first,),) = eventually(lambda: postgres.sql(listeners))
        postgres.sql(f"SELECT pg_terminate_backend({first})")
        eventually(lambda: set(postgres.sql(listeners)) - {(first,)})
        # Its polls alone, one in five seconds, would need longer than the deadline.
        deadline = time.monotonic() + 45
        for _ in range(12):
            lake.sql("INSERT INTO t VALUES (1)")
            lake.wait_until_fresh("v", timeout=deadline - time.monotonic())
        assert column(lake, "SELECT count(*) FROM v") == [12]


def test_queries_do_not_each_write_a_pin(lake, catalog, postgres):
    def transactions():
        return int(postgres.sql("SELECT txid_current()")[0][0])

    before = transactions()
    for _ in range(500):
        lake.sql("FROM t").fetchall()
    assert transactions() - before < 100


def test_vacuum_spares_what_another_host_is_reading(lake, catalog, tmp_path):
    lake.sql(WRITE_FILE)
    with upwell.connect(catalog, read_only=True, settings={"cache_bytes": 1}) as reader:
        reader.sql("BEGIN")
        total = column(reader, "SELECT sum(x) FROM t")
        lake.sql("CREATE OR REPLACE TABLE t (x BIGINT)")
        with pytest.warns(upwell.Notice, match="open reader"):
            lake.sql("VACUUM RETAIN 0 SECONDS")
        assert column(reader, "SELECT sum(x) FROM t") == total
        reader.sql("COMMIT")
        eventually(lambda: lake.sql("VACUUM RETAIN 0.001 SECONDS") and not files(tmp_path))


def test_a_lost_connection_is_made_again(lake, postgres):
    for expected in (1, 2):
        postgres.sql(
            "SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity "
            "WHERE application_name = 'upwell'"
        )
        lake.sql("INSERT INTO t VALUES (1)")
        assert count(lake) == expected


class TestAConnectionThatDropsDuringACommit:
    @staticmethod
    def break_commit(relay, verdict, afterwards=None):
        def on_request(data):
            if b"COMMIT" in data:
                relay.on_request = lambda data: afterwards
                return verdict
            return None

        relay.on_request = on_request

    def test_succeeds_if_it_landed(self, relayed, relay, lake):
        self.break_commit(relay, "cut")
        assert relayed.sql(WRITE_FILE).rowcount == 20000
        assert relay.on_request(b"COMMIT") is None
        assert (count(relayed), count(lake), lake.verify()) == (20000, 20000, [])

    def test_says_so_and_tidies_up_if_it_did_not(self, relayed, relay, lake, tmp_path):
        relayed.sql("INSERT INTO t VALUES (1)")
        self.break_commit(relay, "drop")
        with pytest.raises(upwell.StorageError, match="Nothing was written"):
            relayed.sql(WRITE_FILE)
        assert (count(lake), files(tmp_path)) == (1, [])
        relayed.sql(WRITE_FILE)
        assert count(lake) == 20001

    def test_is_unknown_and_keeps_its_files_if_the_server_stays_away(self, relayed, relay, lake):
        self.break_commit(relay, "cut", afterwards="drop")
        with pytest.raises(upwell.CommitUnknownError):
            relayed.sql(WRITE_FILE)
        relay.on_request = lambda data: None
        assert (count(relayed), count(lake), lake.verify()) == (20000, 20000, [])

    def test_leaves_no_job_held_for_ever(self, relayed, relay):
        relayed.sql("ALTER TABLE t ADD COLUMN y AS x + 1; INSERT INTO t VALUES (1)")
        self.break_commit(relay, "cut", afterwards="drop")
        with pytest.raises(upwell.CommitUnknownError):
            relayed.sql("REFRESH COLUMN y ON t")
        relay.on_request = lambda data: None
        relayed.sql("REFRESH COLUMN y ON t")
        assert column(relayed, "SELECT y FROM t") == [2]
        assert column(relayed, "SELECT state FROM upwell.jobs WHERE job_id = 1") == ["timed_out"]
