"""A view calls a Python function only for rows that are new or have changed."""

from collections import Counter

import pytest
from function_probes import Log, numbers

import upwell


@pytest.fixture
def calls(tmp_path):
    return Log(tmp_path / "calls")


def create_functions(db, calls, factor=2):
    @upwell.function
    def f(x: int) -> int:
        calls.note(x)
        if x < 0:
            raise ValueError("negative")
        return x * factor

    @upwell.function
    def pieces(x: int) -> list[int]:
        calls.note(x)
        return [x] * (x % 3)

    @upwell.function(batched=True)
    def batched(xs: list[int]) -> list[int]:
        calls.note(*xs)
        return [x * factor for x in xs]

    for function in (f, pieces, batched):
        db.create_function(function)


def refresh(db, calls):
    """Returns the mode of a refresh of `v`, and the arguments of the calls that it made."""
    [(_, mode, *_)] = db.sql("REFRESH MATERIALIZED VIEW v").fetchall()
    return mode, calls.take()


def assert_equals_query(db, calls, query):
    assert Counter(db.sql("FROM v").fetchall()) == Counter(db.sql(query).fetchall())
    calls.take()


@pytest.mark.parametrize(
    "query",
    [
        "SELECT id, f(x) AS y FROM t",
        "SELECT f(x) % 3 AS y FROM t",
        "SELECT id, batched(x) AS y FROM t",
        "SELECT id, unnest(pieces(x)) AS y FROM t",
        "SELECT id, y FROM t, unnest(pieces(x)) p(y)",
        "SELECT name, f(x) AS y FROM t JOIN names ON id % 2 = parity",
        "SELECT name, f(x) AS y FROM t LEFT JOIN names ON id = parity",
        "SELECT id, y + 1 AS z FROM (SELECT id, f(x) AS y FROM t)",
        "SELECT id, y FROM (SELECT id, f(x) AS y FROM t) WHERE y % 4 = 0",
        "SELECT name, y FROM (SELECT id, f(x) AS y FROM t) JOIN names ON id % 2 = parity",
        "WITH called AS (SELECT id, f(x) AS y FROM t) SELECT sum(y) AS s, max(y) AS m FROM called",
        "SELECT id, f(x) AS y FROM t WHERE id % 2 IN (SELECT parity FROM names)",
        "SELECT f(x) AS y FROM t UNION ALL SELECT parity FROM names",
        "SELECT id, f(x) AS y FROM t ORDER BY id DESC",
    ],
)
def test_only_new_and_changed_rows_are_called(db, calls, query):
    numbers(db, 20)
    db.sql("CREATE TABLE names AS FROM (VALUES (0, 'even'), (1, 'odd')) r(parity, name)")
    create_functions(db, calls)
    db.sql(f"CREATE MATERIALIZED VIEW v AS {query}")
    assert calls.take() == list(range(20))

    for statement, expected in [
        ("INSERT INTO t VALUES (20, 20, 0)", [20]),
        ("UPDATE t SET x = x + 100 WHERE id IN (4, 5)", [104, 105]),
        ("DELETE FROM t WHERE id IN (5, 7)", []),
        ("UPDATE t SET x = 50 WHERE id = 8; UPDATE t SET x = 52, other = 1 WHERE id = 8", [52]),
        ("UPDATE t SET x = CASE id WHEN 2 THEN 62 ELSE x END", [62]),
    ]:
        db.sql(statement)
        assert refresh(db, calls) == ("incremental", expected), statement
        assert_equals_query(db, calls, query)


def test_a_change_to_the_other_side_of_a_join_calls_only_for_its_matches(db, calls):
    numbers(db, 20)
    db.sql("CREATE TABLE wanted AS SELECT 1 AS id")
    create_functions(db, calls)
    db.sql("CREATE MATERIALIZED VIEW v AS SELECT f(x) AS y FROM t JOIN wanted USING (id)")
    assert calls.take() == [1]
    db.sql("INSERT INTO wanted VALUES (7)")
    assert refresh(db, calls) == ("incremental", [7])
    db.sql("DELETE FROM wanted WHERE id = 1")
    assert refresh(db, calls) == ("incremental", [])
    assert db.sql("FROM v").fetchall() == [(14,)]


def test_a_function_of_an_aggregate_is_called_for_the_groups_that_changed(db, calls):
    numbers(db, 20)
    create_functions(db, calls)
    db.sql("CREATE MATERIALIZED VIEW v AS SELECT f(max(x)) AS y FROM t GROUP BY id // 5")
    assert calls.take() == [4, 9, 14, 19]
    db.sql("DELETE FROM t WHERE id IN (0, 9)")
    assert refresh(db, calls) == ("incremental", [8])
    assert db.sql("FROM v ORDER BY y").fetchall() == [(8,), (16,), (28,), (38,)]


def test_results_outlast_compaction_and_a_restart(tmp_path, calls):
    query = "SELECT id, f(x) AS y FROM t"
    with upwell.connect(tmp_path / "db", scheduler=False) as db:
        numbers(db, 20)
        create_functions(db, calls)
        db.sql(f"CREATE MATERIALIZED VIEW v AS {query}")
        calls.take()
        for statement in [
            "UPDATE t SET other = 1",
            "ALTER TABLE t SET update_mode = 'rows'; UPDATE t SET other = 2 WHERE id < 9",
            "OPTIMIZE TABLE t ORDER BY id DESC",
            "OPTIMIZE TABLE v ORDER BY y DESC; VACUUM",
        ]:
            db.sql(statement)
            assert refresh(db, calls) == ("no_op", []), statement
        db.sql("UPDATE t SET x = 103 WHERE id = 3; OPTIMIZE TABLE t")

    with upwell.connect(tmp_path / "db", scheduler=False) as db:
        create_functions(db, calls)
        assert refresh(db, calls) == ("incremental", [103])
        assert_equals_query(db, calls, query)


def test_a_large_change_does_not_call_for_the_other_rows(db, calls):
    numbers(db, 120_000)
    create_functions(db, calls)
    db.sql("CREATE MATERIALIZED VIEW v AS SELECT id, batched(x) AS y FROM t")
    calls.take()
    db.sql("UPDATE t SET x = x + 1000000 WHERE id >= 10000")
    assert refresh(db, calls) == ("incremental", list(range(1_010_000, 1_120_000)))
    matching = "SELECT count(*) FROM v JOIN t USING (id) WHERE y = x * 2"
    assert db.sql(matching).fetchall() == [(120_000,)]


def test_a_failed_call_keeps_the_old_rows(db, calls):
    numbers(db, 3)
    create_functions(db, calls)
    db.sql("CREATE MATERIALIZED VIEW v AS SELECT f(x) AS y FROM t")
    db.sql("UPDATE t SET x = -1 WHERE id = 1")
    with pytest.raises(upwell.Error, match="negative"):
        refresh(db, calls)
    assert db.sql("FROM v ORDER BY y").fetchall() == [(0,), (2,), (4,)]

    calls.take()
    db.sql("UPDATE t SET x = 5 WHERE id = 1")
    assert refresh(db, calls) == ("incremental", [5])
    assert db.sql("FROM v ORDER BY y").fetchall() == [(0,), (4,), (10,)]


def test_two_versions_of_a_function_never_mix(db, calls):
    numbers(db, 3)
    create_functions(db, calls)
    db.sql("CREATE MATERIALIZED VIEW v AS SELECT f(x) AS y FROM t")
    create_functions(db, calls, factor=10)
    db.sql("INSERT INTO t VALUES (3, 3, 0)")
    refresh(db, calls)
    assert db.sql("FROM v ORDER BY y").fetchall() == [(0,), (10,), (20,), (30,)]
