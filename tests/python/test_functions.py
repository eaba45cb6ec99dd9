"""Functions in columns and queries: what is called, and what is not called again."""

import asyncio
import datetime as dt
import decimal
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pytest
from function_probes import Log, column, is_running, numbers, states, wait_until

import upwell

pytestmark = pytest.mark.filterwarnings("ignore::upwell.Notice")


@pytest.fixture
def calls(tmp_path):
    return Log(tmp_path / "calls")


def times(factor, calls):
    @upwell.function(name="f")
    def multiply(x: int) -> int:
        calls.note(x)
        return x * factor

    return multiply


def test_only_changed_inputs_are_ever_called_again(tmp_path, calls):
    with upwell.connect(tmp_path / "db", scheduler=False) as db:
        t = numbers(db, 50)
        db.create_function(times(2, calls))
        t.add_columns({"y": "f(x)"})
        assert calls.take() == []
        assert t.refresh_column("y").rows_done == 50
        assert calls.take() == list(range(50))

        for statement in [
            "UPDATE t SET other = 1",
            "UPDATE t SET x = id",
            "ALTER TABLE t SET update_mode = 'rows'; UPDATE t SET other = 2 WHERE id < 9",
            "MERGE INTO t USING range(50) s(i) ON id = i WHEN MATCHED THEN UPDATE SET x = i",
            "OPTIMIZE TABLE t ORDER BY id DESC",
            "ALTER TABLE t RENAME COLUMN x TO z; ALTER TABLE t RENAME COLUMN z TO x",
        ]:
            db.sql(statement)
            assert (t.refresh_column("y").mode, calls.take()) == ("no_op", []), statement

    with upwell.connect(tmp_path / "db", scheduler=False) as db:
        t = db.open_table("t")
        assert db.create_function(times(2, calls)) == 1
        assert (t.refresh_column("y").mode, calls.take()) == ("no_op", [])
        db.sql("UPDATE t SET x = x + 100 WHERE id IN (3, 4); INSERT INTO t VALUES (50, 50, 0)")
        t.refresh_column("y")
        assert calls.take() == [50, 103, 104]
        assert t.count_rows("y = x * 2") == 51


def test_a_column_keeps_its_version_until_it_is_altered(db, calls):
    t = numbers(db, 3)
    assert [db.create_function(times(2, calls)) for _ in range(2)] == [1, 1]
    t.add_columns({"y": "f(x)"})
    t.refresh_column("y")

    assert db.create_function(times(10, calls)) == 2
    assert states(db) == {"fresh": 3}
    db.sql("UPDATE t SET x = 7 WHERE id = 0")
    t.refresh_column("y")
    assert column(db, "SELECT y FROM t ORDER BY id") == [14, 2, 4]
    assert column(db, "SELECT f(1)") == [10]

    db.sql("ALTER TABLE t ALTER COLUMN y AS f(x)")
    assert states(db) == {"pending": 3}
    t.refresh_column("y")
    assert column(db, "SELECT y FROM t ORDER BY id") == [70, 10, 20]


def test_show_and_drop(db, calls):
    t = numbers(db, 1)
    db.create_function(times(2, calls))
    db.create_function(times(2, calls), name="Odd name")

    def shown():
        names = db.sql("SHOW FUNCTIONS").to_arrow().column(0).to_pylist()
        return {name.rpartition(".")[2] for name in names}

    assert shown() == {"f", "Odd name"}
    t.add_columns({"y": '"odd NAME"(x)'})
    with pytest.raises(upwell.InvalidStatementError, match=r"\by\b"):
        db.sql('DROP FUNCTION "Odd name"')
    db.sql("DROP FUNCTION f")
    assert shown() == {"Odd name"}
    with pytest.raises(upwell.InvalidStatementError, match="does not exist"):
        db.sql("SELECT f(1)")
    db.sql('ALTER TABLE t DROP COLUMN y; DROP FUNCTION "Odd name"; DROP FUNCTION IF EXISTS f')
    assert shown() == set()


def test_inside_expressions_only_the_rows_that_reach_it_are_called(db, calls):
    t = numbers(db, 6)
    db.create_function(times(2, calls))
    t.add_columns({"y": "CASE WHEN x % 2 = 1 THEN f(x + 10) + 1 ELSE -1 END", "z": "f(f(x))"})
    t.refresh_column("y")
    assert column(db, "SELECT y FROM t ORDER BY id") == [-1, 23, -1, 27, -1, 31]
    assert calls.take() == [11, 13, 15]
    t.refresh_column("z")
    assert (t.count_rows("z = x * 4"), len(calls.take())) == (6, 12)


def test_a_select_tries_it_on_a_few_rows(db, calls):
    numbers(db, 5000)
    db.create_function(times(2, calls))
    assert column(db, "SELECT f(x) FROM t WHERE id IN (4, 9) ORDER BY id") == [8, 18]
    assert calls.take() == [4, 9]
    assert column(db, "SELECT f(x) FROM t LIMIT 3") == [0, 2, 4]
    assert calls.take() == [0, 1, 2]
    assert column(db, "SELECT f(21)") == [42]
    assert column(db, "SELECT f(NULL)") == [None]
    db.sql("EXPLAIN SELECT f(5)").fetchall()
    assert calls.take() == [21]
    for wrong in ["f(1, 2)", "f([1])"]:
        with pytest.raises(upwell.InvalidStatementError):
            db.sql(f"SELECT {wrong}")


def test_a_call_may_leave_out_parameters_with_defaults(db):
    def scale(x: int, factor: int = 2) -> int:
        return x * factor

    db.create_function(scale)
    assert db.sql("SELECT scale(5), scale(5, 3)").fetchall() == [(10, 15)]


def test_workers_import_from_where_their_parent_does(tmp_path, run_python):
    (tmp_path / "beside.py").write_text("ANSWER = 42")
    printed = run_python("""
        import upwell

        def answer() -> int:
            import beside
            return beside.ANSWER

        db = upwell.connect("db")
        db.create_function(answer)
        print(db.sql("SELECT answer()").fetchall())
    """)
    assert printed == "[(42,)]"


def test_explain_counts_the_rows_and_calls_nothing(db, calls):
    t = numbers(db, 437)
    db.create_function(times(2, calls))
    t.add_columns({"y": "f(x)"})

    def explain(rest=""):
        return str(db.sql(f"EXPLAIN REFRESH COLUMN y ON t {rest}").fetchall())

    assert "437" in explain()
    assert "123" in explain("WHERE id < 123")
    assert (calls.take(), db.list_jobs()) == ([], [])
    t.refresh_column("y", where="id < 100")
    assert "337" in explain()
    assert "437" in explain("WITH (force = true)")


class Parts(NamedTuple):
    half: int
    label: str


def splitter(calls):
    def split(x: int) -> Parts:
        calls.note(x)
        return Parts(x // 2, f"#{x}")

    return split


def test_one_call_fills_all_its_outputs(db, calls):
    t = numbers(db, 4)
    db.create_function(splitter(calls))
    db.sql("ALTER TABLE t ADD COLUMN (a, b) AS split(x)")
    t.refresh_column("a")
    assert t.refresh_column("b").mode == "no_op"
    assert db.sql("SELECT a, b FROM t WHERE id = 3").fetchall() == [(1, "#3")]
    assert calls.take() == [0, 1, 2, 3]

    db.sql("UPDATE t SET x = 8 WHERE id = 3")
    assert states(db, "a") == states(db, "b") == {"fresh": 3, "pending": 1}
    t.refresh_column("b")
    assert db.sql("SELECT a, b FROM t WHERE id = 3").fetchall() == [(4, "#8")]
    assert calls.take() == [8]
    with pytest.raises(upwell.InvalidStatementError):
        db.sql("ALTER TABLE t ADD COLUMN (c, d, e) AS split(x)")


def test_outputs_keep_their_own_settings_and_are_filled_when_any_is_due(db, calls):
    t = numbers(db, 2)
    db.sql("ALTER SYSTEM SET column_refresh.enabled = true")
    db.create_function(splitter(calls))
    db.sql("ALTER TABLE t ADD COLUMN (a, b) AS split(x)")
    t.alter_column("a", auto_refresh_enabled=False)
    t.alter_column("b", auto_refresh_interval_seconds=3600)
    settings = "SELECT auto_refresh_enabled, auto_refresh_interval_seconds FROM upwell.freshness"
    assert db.sql(f"{settings} ORDER BY column_name").fetchall() == [(False, None), (True, 3600)]

    db.sql("CALL run_due()")
    assert (calls.take(), states(db, "a")) == ([0, 1], {"fresh": 2})
    db.sql("UPDATE t SET x = 5 WHERE id = 0; CALL run_due()")
    assert calls.take() == []
    t.alter_column("a", auto_refresh_enabled=True)
    db.sql("CALL run_due()")
    assert (calls.take(), states(db, "b")) == ([5], {"fresh": 2})


def test_values_of_every_kind_cross_both_ways(db):
    values = {
        "BOOLEAN": True,
        "TINYINT": -3,
        "HUGEINT": 2**100,
        "DECIMAL(9, 2)": decimal.Decimal("1.25"),
        "VARCHAR": "é\0",
        "BLOB": b"\xff",
        "DATE": dt.date(2026, 1, 2),
        "TIME": dt.time(1, 2, 3),
        "TIMESTAMP": dt.datetime(2026, 1, 2, 3, 4, 5, 6),
        "TIMESTAMPTZ": dt.datetime(2026, 1, 2, tzinfo=dt.UTC),
        "INTERVAL": dt.timedelta(1, 2),
        "ENUM('a', 'b')": "b",
        "VARCHAR[]": ["a", None],
        "FLOAT[2]": [1.0, 2.5],
        "MAP(VARCHAR, INTEGER)": {"k": 1},
    }
    record = {f"m{i}": value for i, value in enumerate(values.values())}
    sql_type = f"STRUCT({', '.join(f'm{i} {each}' for i, each in enumerate(values))})"
    db.sql(f"CREATE TABLE t (x {sql_type})")
    db.sql("INSERT INTO t VALUES (?), (NULL)", [record])
    db.create_function(upwell.function(lambda x: x, returns=sql_type), "same")
    db.sql("ALTER TABLE t ADD COLUMN y AS same(x); REFRESH COLUMN y ON t")
    assert column(db, "SELECT message FROM upwell.errors") == []
    assert column(db, "SELECT y FROM t ORDER BY x NULLS LAST") == [record, None]


def test_a_class_loads_once_in_a_worker_that_stays_warm_and_ends_on_close(db, tmp_path):
    loads, sizes = Log(tmp_path / "loads"), Log(tmp_path / "sizes")

    @upwell.function(batched=True, returns="FLOAT[2]", batch_size=32, workers=1)
    class embed:
        def __init__(self):
            loads.note(os.getpid())
            self.weights = np.array([1.0, 0.5])

        def __call__(self, xs):
            sizes.note(len(xs))
            return np.outer(xs.to_numpy(), self.weights)

    t = numbers(db, 100)
    db.create_function(embed)
    t.add_columns({"y": "embed(x)"})
    t.refresh_column("y")
    assert sizes.take() == [4, 32, 32, 32]
    db.sql("UPDATE t SET x = -2 WHERE id = 0; REFRESH COLUMN y ON t")
    assert column(db, "SELECT y FROM t WHERE id < 2 ORDER BY id") == [[-2, -1], [1, 0.5]]
    [worker] = loads.take()
    assert worker != os.getpid()
    assert is_running(worker)
    db.close()
    wait_until(lambda: not is_running(worker))


def test_batches_grow_for_a_quick_function(db, calls):
    @upwell.function(batched=True, returns="BIGINT")
    def same(xs):
        calls.note(len(xs))
        return xs

    t = numbers(db, 500_000)
    db.create_function(same)
    t.add_columns({"y": "same(x)"})
    t.refresh_column("y")
    sizes = calls.take()
    assert t.count_rows("y = x") == sum(sizes) == 500_000
    assert sizes[0] < 1000 < sizes[-1]


def test_async_calls_overlap_up_to_their_limit(db):
    @upwell.function(concurrency=5)
    class overlap:
        def __init__(self):
            self.in_flight = 0
            self.loop = asyncio.get_running_loop()

        async def __call__(self, x: int) -> int:
            assert asyncio.get_running_loop() is self.loop
            self.in_flight = seen = self.in_flight + 1
            await asyncio.sleep(0.001)
            self.in_flight -= 1
            return seen

    t = numbers(db, 100)
    db.create_function(overlap)
    t.add_columns({"y": "overlap(x)"})
    t.refresh_column("y")
    assert db.sql("SELECT count(y), max(y) FROM t").fetchall() == [(100, 5)]


@pytest.mark.parametrize("place", ["notebook", "module"])
def test_the_command_runs_a_function_whose_source_is_gone(tmp_path, run_python, place):
    (tmp_path / "helpers.py").write_text("def exclaim(text): return text + '!'")
    definition = (
        "import functools, helpers, upwell\n"
        "@functools.cache\n"
        "def marks(): return 2\n"
        "@upwell.function\n"
        "def shout(body: str) -> str:\n"
        "    print('noise')\n"
        "    return helpers.exclaim(body.upper()) * marks()\n"
    )
    (tmp_path / "mine.py").write_text(definition)
    run_python(
        (definition if place == "notebook" else "import upwell; from mine import shout\n")
        + "db = upwell.connect('db'); db.create_function(shout)\n"
        + "db.create_table('t', {'body': ['a']})"
    )
    for source in tmp_path.glob("*.py"):
        source.unlink()

    def command(statement):
        program = Path(sys.executable).parent / "upwell"
        return subprocess.check_output(
            [program, "sql", tmp_path / "db", statement, "--format", "csv"], text=True
        )

    command("ALTER TABLE t ADD COLUMN y AS shout(body); REFRESH COLUMN y ON t")
    assert command("SELECT y, shout('b') AS z FROM t") == "y,z\nA!A!,B!B!\n"


class Tripwire:
    """Notes a call as soon as it is unpickled."""

    def __init__(self, log):
        self.log = log

    def __reduce__(self):
        return Log.note, (self.log, -1)


def test_stored_code_runs_only_where_it_is_asked_for(tmp_path, calls, run_python):
    tripwire = Tripwire(calls)

    def f(x: int) -> int:
        return x if tripwire is None else 0

    with upwell.connect(tmp_path / "db", scheduler=False) as db:
        db.sql("ALTER SYSTEM SET column_refresh.enabled = true")
        db.create_function(f)
        numbers(db, 3).add_columns({"y": "f(x)"})
        with pytest.raises(upwell.InvalidStatementError, match="run_stored"):
            db.sql("ALTER SYSTEM SET functions.run_stored = true")

    waiting_for = run_python("""
        import warnings, upwell
        warnings.simplefilter("ignore")
        db = upwell.connect("db")
        db.sql("CREATE TABLE u AS SELECT 1 AS x; ALTER TABLE u ADD COLUMN y AS x + 1")
        db.wait_until_fresh("u", timeout=30)
        for statement in ["FROM t", "SHOW FUNCTIONS", "DESCRIBE t", "SHOW FRESHNESS"]:
            db.sql(statement).fetchall()
        db.verify()
        try:
            db.wait_until_fresh("t", timeout=0.3)
        except upwell.Error as error:
            print(error)
    """)
    assert "functions.run_stored" in waiting_for
    assert calls.take() == []

    with upwell.connect(tmp_path / "db", settings={"functions.run_stored": True}) as db:
        db.wait_until_fresh("t", timeout=30)
        assert column(db, "SELECT y FROM t ORDER BY id") == [0, 1, 2]
    assert set(calls.take()) == {-1}


def test_a_scheduler_runs_what_its_own_process_registered(tmp_path, calls):
    with upwell.connect(tmp_path / "db", scheduler=False) as db:
        db.create_function(times(2, calls))
        numbers(db, 3).add_columns({"y": "f(x)"})
    with upwell.connect(tmp_path / "db", settings={"column_refresh.enabled": True}) as db:
        # Once this is done, the scheduler has passed over t and gone to rest.
        db.sql("CREATE TABLE u AS SELECT 1 AS x; ALTER TABLE u ADD COLUMN y AS x + 1")
        db.wait_until_fresh("u", timeout=30)
        assert calls.take() == []
        assert db.create_function(times(2, calls)) == 1
        db.wait_until_fresh("t", timeout=10)
    assert calls.take() == [0, 1, 2]


def test_arguments_that_a_function_keeps_stay_as_they_were(db):
    @upwell.function(batched=True, returns="BIGINT")
    class keeper:
        def __init__(self):
            self.calls, self.kept = 0, []

        def __call__(self, x: pa.Array):
            assert all(held.to_pylist() == values for held, values in self.kept)
            self.calls += 1
            if self.calls == 2:
                self.kept.append((x, x.to_pylist()))
            return x

    db.create_function(keeper)
    db.sql("CREATE TABLE t AS FROM range(300000) r(x); ALTER TABLE t ADD COLUMN y AS keeper(x)")
    db.sql("REFRESH COLUMN y ON t")
    assert db.sql("SELECT count(*) FROM t WHERE x = y").fetchall() == [(300000,)]
