"""Values that Arrow has no plain type for, and ways by which stored code could run unasked."""

import pytest
from function_probes import Log, column, numbers

import upwell

pytestmark = pytest.mark.filterwarnings("ignore::upwell.Notice")


@pytest.mark.parametrize(
    ("sql_type", "text"),
    [
        ("UHUGEINT", str(2**128 - 1)),
        ("BIGNUM", "123"),
        ("BIT", "101"),
        ("TIMETZ", "01:02:03+04"),
    ],
)
def test_a_value_passes_whole_as_text(db, sql_type, text):
    db.create_function(upwell.function(returns="VARCHAR")(lambda x: repr(x)), "shown")
    db.create_function(upwell.function(returns=sql_type)(lambda x: x), "same")
    value = f"'{text}'::{sql_type}"
    assert db.sql(f"SELECT shown({value}), same({value})::VARCHAR").fetchall() == [
        (repr(text), text)
    ]


def test_a_map_with_a_repeated_key_fails_its_own_row(db):
    @upwell.function(returns="MAP(INTEGER, INTEGER)")
    def pairs(x: int):
        return [(1, 1), (1, 2)] if x == 3000 else [(1, x)]

    t = numbers(db, 9000)
    db.create_function(pairs)
    t.add_columns({"m": "pairs(x)"})
    assert t.refresh_column("m").rows_failed == 1
    assert column(db, "SELECT x FROM t WHERE m[1] IS DISTINCT FROM x") == [3000]
    assert "duplicate key" in column(db, "SELECT message FROM upwell.errors")[0]


def test_try_catches_what_a_function_raises(db):
    db.create_function(upwell.function(returns="BIGINT")(lambda x: 6 // x), "f")
    assert column(db, "SELECT TRY(f(range)) FROM range(3) ORDER BY range") == [None, 6, 3]


def test_nothing_but_a_call_by_name_runs_an_unregistered_function(tmp_path):
    calls = Log(tmp_path / "calls")

    def f(x: int) -> int:
        calls.note(x)
        return x

    with upwell.connect(tmp_path / "db", scheduler=False) as db:
        db.create_function(f)
        db.create_function(f, "abs")
        db.sql("CREATE VIEW v AS SELECT range AS f FROM range(f(1))")
        db.sql("CREATE MACRO m(x) AS f(x)")
    calls.take()

    with upwell.connect(tmp_path / "db", scheduler=False) as db:
        db.sql("FROM information_schema.columns").fetchall()
        for query in ["SELECT f FROM v", "SELECT m(2)", "SELECT abs(3)"]:
            with pytest.raises(upwell.PermissionDeniedError, match="run_stored"):
                db.sql(query).fetchall()
        assert calls.take() == []
        assert column(db, "SELECT f(4)") == [4]


@pytest.mark.parametrize(
    "resources",
    [{"num_cpus": 0}, {"num_cpus": -1}, {"num_gpus": float("nan")}, {"num_gpus": 1.5}],
)
def test_resources_that_no_worker_could_have_are_refused(db, resources):
    with pytest.raises(upwell.InvalidStatementError, match="must ask for"):
        db.create_function(upwell.function(returns="BIGINT", **resources)(lambda x: x), "f")


def test_the_local_executor_ignores_resources_and_never_imports_ray(run_python):
    printed = run_python("""
        import sys, upwell

        @upwell.function(num_cpus=500, num_gpus=8)
        def f(x: int) -> bool:
            import sys
            return "ray" in sys.modules

        db = upwell.connect("db", scheduler=False, settings={"column_refresh.enabled": True})
        db.create_function(f)
        db.sql("CREATE TABLE t AS SELECT 1 AS x; ALTER TABLE t ADD COLUMN y AS f(x)")
        print(db.sql("REFRESH COLUMN y ON t; SELECT y FROM t").fetchall(), "ray" in sys.modules)
    """)
    assert printed == "[(False,)] False"


def test_without_ray_its_executor_names_the_extra_and_sql_columns_still_refresh(
    tmp_path, run_python, monkeypatch
):
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "sitecustomize.py").write_text("import sys; sys.modules['ray'] = None")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    printed = run_python("""
        import upwell

        db = upwell.connect("db", scheduler=False, settings={"executor": "ray"})
        db.sql("ALTER SYSTEM SET column_refresh.enabled = true")
        db.create_function(upwell.function(returns="BIGINT")(lambda x: x), "f")
        t = db.create_table("t", {"x": [1]})
        t.add_columns({"y": "f(x)", "z": "x + 1"})
        assert t.refresh_column("z").rows_done == 1
        for attempt in [lambda: t.refresh_column("y"), t.to_ray]:
            try:
                attempt()
            except (upwell.JobFailedError, ImportError) as error:
                print(error)
    """)
    assert printed.count("upwell[ray]") == 2


def test_an_error_that_only_reads_like_a_failure_to_load_still_backs_off(db):
    @upwell.function
    def f(x: int) -> int:
        if x > 0:
            raise ValueError("Function f could not be loaded by anyone")
        return x

    numbers(db, 1)
    db.create_function(f)
    db.create_materialized_view(
        "v", "SELECT f(x) FROM t", auto_refresh_enabled=True, auto_refresh_interval_seconds=1e-6
    )
    db.sql("UPDATE t SET x = 1")
    for _ in range(8):
        with pytest.raises(upwell.JobFailedError):
            db.sql("REFRESH MATERIALIZED VIEW v")
    assert "back-off" in column(db, "SELECT waiting_for FROM upwell.freshness")[0]
