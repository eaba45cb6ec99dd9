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
