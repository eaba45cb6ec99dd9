"""A process that forks while it has a database open."""

import textwrap

import pytest
from function_probes import is_running, wait_until

import upwell

pytestmark = pytest.mark.filterwarnings("ignore::upwell.Notice")

# The child's alarm turns a hang into an exit status.
PRELUDE = """
    import os, signal, sys, warnings, upwell
    warnings.simplefilter("ignore", DeprecationWarning)
    warnings.simplefilter("ignore", upwell.Notice)

    def is_child():
        sys.stdout.flush()
        if os.fork() == 0:
            signal.alarm(20)
            return True
        return False

    def connect_unless_refused():
        try:
            return upwell.connect("db", scheduler=False)
        except upwell.Error as error:
            assert "fork" in str(error), error
            os._exit(0)

    db = upwell.connect("db")
    table = db.create_table("t", {"n": [1]})
"""


@pytest.fixture
def run(run_python):
    return lambda program: run_python(textwrap.dedent(PRELUDE) + textwrap.dedent(program))


def test_a_child_cannot_use_what_it_inherited(run):
    program = """
        unread = db.cursor().sql("FROM range(1000000)")
        if is_child():
            for call in (
                'db.sql("FROM t").fetchall()',
                'db.sql("INSERT INTO t VALUES (2)")',
                'table.add({"n": [2]})',
                'db.cursor().sql("FROM t")',
                "db.verify()",
                "unread.fetchall()",
            ):
                try:
                    eval(call)
                    print("ran", call)
                except upwell.Error as error:
                    assert "fork" in str(error), error
            sys.exit()
        print(os.wait()[1], db.sql("FROM t").fetchall(), len(unread.fetchall()), db.verify())
    """
    assert run(program) == "0 [(1,)] 1000000 []"


def test_a_child_that_closes_what_it_inherited_leaves_its_parent_at_work(run):
    program = """
        view = db.create_materialized_view("v", "SELECT count(*) FROM t", auto_refresh_enabled=True)
        writer = db.cursor()
        writer.sql("BEGIN; INSERT INTO t SELECT hash(i) // 2 FROM range(300000) r(i)")
        if is_child():
            writer.close()
            db.close()
            sys.exit()
        print(os.wait()[1])
        with upwell.connect("db", scheduler=False) as other:
            other.sql("VACUUM RETAIN 0 SECONDS")
        writer.sql("COMMIT")
        db.wait_until_fresh("v", timeout=60)
        print(db.sql("FROM v").fetchall(), db.verify())
    """
    assert run(program).splitlines() == ["0", "[(300001,)] []"]


def test_a_child_with_its_own_connection_loses_no_commit_when_its_parent_closes(run):
    program = """
        import contextlib
        from multiprocessing import Pipe
        to_child, to_parent = Pipe()
        if is_child():
            own = connect_unless_refused()
            own.sql("INSERT INTO t VALUES (2)")
            to_parent.send("open")
            to_parent.recv()
            own.sql("INSERT INTO t VALUES (3)")
            own.close()
            print("committed")
            sys.exit()
        to_parent.close()
        with contextlib.suppress(EOFError):
            to_child.recv()
            db.close()
            to_child.send("closed")
        print(os.wait()[1], upwell.connect("db").sql("FROM t ORDER BY n").fetchall())
    """
    assert run(program) in ("committed\n0 [(1,), (2,), (3,)]", "0 [(1,)]")


def test_children_of_a_busy_parent_commit_or_are_refused_and_never_hang(run):
    program = """
        import threading
        db.create_materialized_view("v", "SELECT sum(n) FROM t", auto_refresh_enabled=True)
        done = threading.Event()

        def keep_writing(cursor):
            while not done.is_set():
                cursor.sql("INSERT INTO t VALUES (0)")

        writer = threading.Thread(target=keep_writing, args=[db.cursor()])
        writer.start()
        statuses = []
        while len(statuses) < 100 and set(statuses) <= {0, 10}:
            if is_child():
                with connect_unless_refused() as own:
                    own.sql("INSERT INTO t VALUES (10)")
                os._exit(10)
            statuses.append(os.waitstatus_to_exitcode(os.wait()[1]))
        done.set()
        writer.join()
        db.wait_until_fresh("v", timeout=60)
        print(set(statuses) - {0, 10}, db.sql("FROM v").fetchone()[0] - sum(statuses), db.verify())
    """
    assert run(program) == "set() 1 []"


def test_a_child_forked_after_close_opens_the_database_again(run):
    program = """
        db.close()
        if is_child():
            upwell.connect("db").sql("INSERT INTO t SELECT hash(i) // 2 FROM range(300000) r(i)")
            sys.exit()
        print(os.wait()[1], upwell.connect("db").open_table("t").count_rows())
    """
    assert run(program) == "0 300001"


def test_a_child_that_outlives_its_parent_does_not_keep_its_pins(run, tmp_path):
    done = tmp_path / "done"
    child = run("""
        import time
        db.sql("BEGIN; FROM t").fetchall()
        if (child := os.fork()) == 0:
            os.closerange(0, 3)
            signal.alarm(600)
            while not os.path.exists("done"):
                time.sleep(0.02)
        else:
            print(child, flush=True)
        os._exit(0)
    """)
    try:
        with upwell.connect(tmp_path / "db", scheduler=False) as db:
            db.sql("DELETE FROM t")
            wait_until(lambda: db.sql("VACUUM t RETAIN 0 SECONDS").fetchone()[-1] is None)
        assert is_running(child)
    finally:
        done.touch()
