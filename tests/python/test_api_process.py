"""Living in someone else's process: imports, threads, the GIL, signals and exit."""

import ast
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path

import pytest

import upwell

ENDLESS = "SELECT sum(hash(i)) FROM range(1e15::BIGINT) r(i)"
# It has rows at once, and then never another.
STALLS = "SELECT i FROM range(1e15::BIGINT) r(i) WHERE i < 5000000 OR hash(i) = 1"


def test_import_leaves_data_frame_libraries_alone(run_python):
    program = """
        import sys, upwell
        upwell.connect("db").sql("SELECT ?", [1]).fetchall()
        print(upwell.__version__, {"pandas", "polars", "duckdb"} & set(sys.modules))
    """
    assert run_python(program) == f"{version('upwell')} set()"


def test_the_command_is_installed_and_imports_no_package():
    command = Path(sys.executable).with_name("upwell")
    finished = subprocess.run(
        [sys.executable, "-X", "importtime", command, "--version"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert upwell.__version__ in finished.stdout
    imported = {line.split("|")[-1].strip() for line in finished.stderr.splitlines()}
    assert imported & {"_upwell_command", "upwell", "pyarrow"} == {"_upwell_command"}


def test_the_stub_matches_the_extension():
    native = upwell._native
    stub = ast.parse(Path(upwell.__file__).with_name("_native.pyi").read_text())

    def declared(body):
        names = {getattr(getattr(node, "target", None), "id", None) for node in body}
        return {name for name in names | {getattr(node, "name", None) for node in body} if name}

    def public(names):
        return {name for name in names if not name.startswith("_")}

    assert declared(stub.body) == public(vars(native))
    for node in stub.body:
        if isinstance(node, ast.ClassDef) and not node.bases:
            assert public(declared(node.body)) == public(vars(getattr(native, node.name)))


@pytest.mark.parametrize("imports", ["duckdb, upwell", "upwell, duckdb"])
def test_duckdb_works_in_the_same_process(run_python, imports):
    program = f"""
        import {imports}
        db = upwell.connect("db")
        table = db.create_table("t", duckdb.sql("SELECT i FROM range(100000) r(i)"))
        table.update("i < 10", values_sql={{"i": "-1"}})
        negative = db.sql("FROM t WHERE i < 0").to_reader()
        print(duckdb.sql("SELECT sum(i) FROM negative").fetchall(), table.count_rows())
    """
    assert run_python(program) == "[(-10,)] 100000"


def test_a_column_of_nothing_but_none(run_python):
    program = """
        import upwell
        db = upwell.connect("db")
        row = {"a": None, "b": []}
        db.create_table("t", [row]).add([row])
        print(db.sql("FROM t").fetchall())
    """
    assert run_python(program) == "[(None, []), (None, [])]"


def test_threads_with_cursors_lose_no_update(db):
    db.sql("CREATE TABLE t AS SELECT 0 AS n")

    def increment(_):
        with db.cursor() as cursor:
            while True:
                try:
                    return cursor.sql("UPDATE t SET n = n + 1").rowcount
                except upwell.ConflictError:
                    continue

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(increment, range(40))) == 40
    assert db.sql("FROM t").fetchall() == [(40,)]


def test_threads_that_share_a_connection_keep_out_of_each_others_transactions(db):
    db.sql("CREATE TABLE t (n INTEGER)")

    def write(n):
        if n % 2 == 0:
            return db.sql("INSERT INTO t VALUES (?)", [n])
        with pytest.raises(KeyError), db.transaction():  # noqa: PT012
            db.sql("INSERT INTO t VALUES (?)", [n])
            raise KeyError
        return None

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(60)))
    assert db.sql("FROM t ORDER BY n").fetchall() == [(n,) for n in range(0, 60, 2)]


def test_threads_that_share_a_result_get_each_row_once(db):
    result = db.sql("FROM range(20000)")
    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(list, [result] * 4))
    assert sorted(row for part in parts for row in part) == [(i,) for i in range(20000)]


# Were the GIL held, the main thread could never stop the statement.
@pytest.mark.parametrize("stop", ["db.interrupt()", "db.close()"])
@pytest.mark.parametrize(
    "call",
    [
        f"db.sql({ENDLESS!r}).fetchall()",
        f"db.sql({STALLS!r}).to_arrow()",
        f"db.executemany({ENDLESS!r}, [[]])",
    ],
    ids=["statement", "reading", "executemany"],
)
def test_python_runs_while_a_statement_does(run_python, call, stop):
    program = f"""
        import concurrent.futures, upwell
        db = upwell.connect("db")
        running = concurrent.futures.ThreadPoolExecutor().submit(lambda: {call})
        while not concurrent.futures.wait([running], timeout=0.5).done:
            {stop}
        print(type(running.exception()).__name__)
    """
    assert run_python(program) == "InterruptedError"


def test_a_job_can_be_canceled_while_another_thread_waits_for_it(run_python):
    program = f"""
        import threading, upwell
        db = upwell.connect("db")
        db.sql("CREATE TABLE t (n BIGINT)")
        view = db.create_materialized_view("v", "{ENDLESS}, t")
        db.sql("INSERT INTO t VALUES (1)")
        job = view.refresh_async()
        threading.Timer(0.3, job.cancel).start()
        try:
            job.wait()
        except upwell.JobFailedError:
            print(job.state)
    """
    assert run_python(program) == "canceled"


@pytest.mark.parametrize(
    "call",
    [
        f"db.sql({ENDLESS!r}).fetchall()",
        f"db.sql({STALLS!r}).to_arrow()",
        f"db.sql('INSERT INTO t {STALLS}')",
        f"table.update(values_sql={{'n': '({ENDLESS}) % 2'}})",
        "table.add(db.cursor().sql('FROM range(1e15::BIGINT) r(n) WHERE hash(n) % 100 = 0'))",
        "table.add(pa.RecordBatchReader.from_batches(table.schema, slow_batches()))",
        "view.refresh()",
        "view.refresh_async().wait()",
    ],
    ids=["query", "reading", "insert", "update", "add", "generator", "refresh", "wait"],
)
def test_ctrl_c_stops_a_statement_and_changes_nothing(run_python, call):
    program = f"""
        import os, signal, threading, time, pyarrow as pa, upwell

        def slow_batches():
            while True:
                time.sleep(0.01)
                yield pa.record_batch({{"n": [1]}})

        signal.signal(signal.SIGINT, signal.default_int_handler)
        db = upwell.connect("db", scheduler=False)
        db.sql("CREATE TABLE t (n BIGINT)")
        view = db.create_materialized_view("v", "{ENDLESS}, t")
        table = db.open_table("t")
        table.add({{"n": [7]}})
        threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            {call}
        except KeyboardInterrupt:
            print(db.sql("FROM t").fetchall(), table.version, view.version, db.verify())
    """
    assert run_python(program) == "[(7,)] 2 1 []"


def test_a_signal_handler_that_uses_the_connection_gets_an_error_and_no_deadlock(run_python):
    program = f"""
        import signal, upwell
        db = upwell.connect("db")
        signal.signal(signal.SIGALRM, lambda *_: db.close())
        signal.setitimer(signal.ITIMER_REAL, 0.5)
        try:
            db.sql({ENDLESS!r}).fetchall()
        except upwell.InvalidStatementError as error:
            print("signal handler" in str(error), db.sql("SELECT 1").fetchall())
    """
    assert run_python(program) == "True [(1,)]"


def test_exit_closes_what_is_open(run_python, tmp_path):
    run_python(f"""
        import contextlib, threading, time, numpy, upwell
        db = upwell.connect("db")
        db.sql("CREATE TABLE t (n BIGINT)")
        view = db.create_materialized_view("v", "{ENDLESS}, t")
        db.sql("INSERT INTO t VALUES (1)")
        view.refresh_async()
        db.register("frame", {{"n": numpy.arange(100000)}})
        unread = db.sql("FROM frame")

        def keep_running(cursor, statement):
            while True:
                with contextlib.suppress(upwell.Error):
                    cursor.sql(statement).fetchall()

        for sql in ({ENDLESS!r}, "SELECT 1"):
            threading.Thread(target=keep_running, args=[db.cursor(), sql], daemon=True).start()
        uncommitted = db.cursor()
        uncommitted.sql("BEGIN; INSERT INTO t VALUES (2)")
        time.sleep(0.3)
    """)
    with upwell.connect(tmp_path / "db", scheduler=False) as db:
        assert db.sql("FROM t").fetchall() == [(1,)]
        assert db.list_jobs()[-1].state == "queued"


def test_a_forked_child_leaves_the_database_to_its_parent(run_python):
    program = """
        import os, sys, warnings, upwell
        warnings.simplefilter("ignore", DeprecationWarning)
        db = upwell.connect("db")
        table = db.create_table("t", {"n": [1]})
        if os.fork() == 0:
            sys.exit()
        print(os.wait()[1], table.add({"n": [2]}).rowcount, db.verify())
    """
    assert run_python(program) == "0 1 []"
