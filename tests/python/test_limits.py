"""Each stated limit: what is at it works, and what is past it is refused in little memory."""

import pytest

import upwell

# Threads' stacks and allocators' reserves take much of this address space.
CAPPED = """
    import resource, upwell
    db = upwell.connect("db", scheduler=False, settings={{"threads": 2}})
    db.sql("CREATE TABLE t AS SELECT 1 AS n")
    resource.setrlimit(resource.RLIMIT_AS, (12 << 30, 12 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
    try:
        db.sql({statement})
    except upwell.Error as error:
        print(type(error).__name__, str(error)[:300])
    assert db.sql("SHOW TABLES").fetchall() == [("t",)] and db.verify() == []
"""


def columns(count):
    return ", ".join(f"c{number} INT" for number in range(count))


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ('"SELECT 1" + " " * (256 << 20)', "bytes long at most"),
        ('"SELECT " + "(" * 200000 + "1" + ")" * 200000', "nesting"),
        ('"FROM " + "(FROM " * 50000 + "t" + ")" * 50000', "nesting"),
        ('"ALTER TABLE t ADD COLUMN c AS " + "abs(" * 50000 + "n" + ")" * 50000', "nesting"),
        ('"SELECT 1" + " + 1" * 50000', "depth"),
        ('"SELECT " + "NOT " * 50000 + "true"', "depth"),
        ('"SELECT 1" + " UNION ALL SELECT 1" * 10001', "set operations"),
        ('"CREATE TABLE u (x INT" + "[]" * 31 + ")"', "nesting of a type"),
        ('"CREATE TABLE u (x INT" + "[]" * 50000 + ")"', "depth"),
        ('"CREATE TABLE u (" + ", ".join(f"c{i} INT" for i in range(10001)) + ")"', "columns"),
        ('"CREATE TABLE " + "u" * 1025 + " (x INT)"', "bytes of a name"),
        ('"ALTER TABLE t RENAME n TO " + "x" * 1025', "bytes of a name"),
        ('"ALTER TABLE t CREATE TAG " + "x" * 1025', "bytes of a name"),
        ("\"CREATE TABLE u AS SELECT repeat('x', (1 << 30) + 99) AS s\"", "bytes of one value"),
    ],
)
def test_input_past_a_limit_is_refused(run_python, statement, cause):
    refusal = run_python(CAPPED.format(statement=statement))
    assert cause in refusal


def test_input_at_the_limits_is_stored_and_read_back(tmp_path):
    name = "n" * 1024
    with upwell.connect(tmp_path, scheduler=False) as db:
        db.sql(f"CREATE TABLE {name} ({name} INT, {columns(9999)})")
        db.sql(f"INSERT INTO {name} ({name}) VALUES (7)")
        db.sql(f"CREATE TABLE deep (x INT{'[]' * 30})")
        deep = "[" * 30 + "1" + "]" * 30
        for rows in (1, 5000):
            db.sql(f"INSERT INTO deep SELECT '{deep}' FROM range({rows})")
    with upwell.connect(tmp_path, scheduler=False) as db:
        assert db.sql(f"SELECT {name}, c9998 FROM {name}").fetchall() == [(7, None)]
        assert db.sql("SELECT x::VARCHAR, count(*) FROM deep GROUP BY 1").fetchall() == [
            (deep, 5001)
        ]
