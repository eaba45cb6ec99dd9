"""Opening and closing, transactions and errors."""

import pickle

import pytest

import upwell


def count(db):
    return db.sql("SELECT count(*) FROM t").fetchone()[0]


def test_data_is_there_after_reopening_read_only(tmp_path):
    with upwell.connect(str(tmp_path / "db")) as db:
        db.create_table("t", {"x": [1]})
    with upwell.connect(tmp_path / "db", read_only=True) as db:
        assert (count(db), db.verify()) == (1, [])
        with pytest.raises(upwell.PermissionDeniedError):
            db.sql("DELETE FROM t")


def test_settings_take_python_values(tmp_path):
    settings = {
        "column_refresh.enabled": True,
        "write.address_budget_bytes": 4096,
        "write.update_mode": "rows",
    }
    with upwell.connect(tmp_path / "db", settings=settings) as db:
        shown = dict(db.cursor().sql("SELECT name, value FROM upwell.settings").fetchall())
    assert [shown[name] for name in settings] == ["true", "4096", "rows"]
    with pytest.raises(upwell.InvalidStatementError, match="no_such"):
        upwell.connect(tmp_path / "db", settings={"no_such": 1})


def test_closing_a_cursor_closes_it_alone(db):
    with db.cursor() as cursor:
        cursor.sql("CREATE TABLE t (x INTEGER); BEGIN; INSERT INTO t VALUES (1)")
    assert (cursor.closed, db.closed, count(db)) == (True, False, 0)
    with pytest.raises(upwell.Error, match="closed"):
        count(cursor)


def test_closing_the_database_closes_its_cursors(db):
    cursor = db.cursor()
    db.close()
    db.close()
    assert cursor.closed
    for use in (db.cursor, lambda: db.sql("SELECT 1"), lambda: cursor.sql("SELECT 1")):
        with pytest.raises(upwell.Error, match="closed"):
            use()


def test_a_cursor_keeps_the_database_open(tmp_path):
    cursor = upwell.connect(tmp_path / "db").cursor()
    assert cursor.sql("SELECT 1").fetchall() == [(1,)]


def test_transaction_commits_once(db):
    table = db.create_table("t", {"x": [1]})
    with db.transaction():
        table.add({"x": [2]})
        table.add({"x": [3]})
        assert (db.in_transaction, count(db), count(db.cursor())) == (True, 3, 1)
    assert (db.in_transaction, count(db.cursor()), table.version) == (False, 3, 2)


@pytest.mark.parametrize(
    ("fail", "error"),
    [(lambda db: 1 / 0, ZeroDivisionError), (lambda db: db.sql("SELECT 'a'::INT"), upwell.Error)],
)
def test_transaction_rolls_back_if_the_block_raises(db, fail, error):
    table = db.create_table("t", {"x": [1]})
    with pytest.raises(error), db.transaction():  # noqa: PT012
        table.add({"x": [2]})
        fail(db)
    assert (db.in_transaction, count(db)) == (False, 1)


def test_transaction_goes_on_after_an_error_that_the_block_handles(db):
    db.sql("CREATE TABLE t (x INTEGER NOT NULL)")
    with db.transaction():
        db.sql("INSERT INTO t VALUES (1)")
        with pytest.raises(upwell.DataError):
            db.sql("INSERT INTO t VALUES (2), (NULL)")
    assert (db.in_transaction, count(db)) == (False, 1)


def test_a_lost_race_is_a_conflict(db):
    table = db.create_table("t", {"x": [1]})
    with pytest.raises(upwell.ConflictError) as raised, db.transaction():  # noqa: PT012
        table.update(values_sql={"x": "x + 1"})
        db.cursor().sql("UPDATE t SET x = 7")
    assert raised.value.sqlstate == "40001"
    assert (db.in_transaction, db.sql("FROM t").fetchall()) == (False, [(7,)])


def test_executemany_is_one_commit(db):
    db.sql("CREATE TABLE t (x INTEGER NOT NULL)")
    assert db.executemany("INSERT INTO t VALUES (?)", ((i,) for i in range(50))) == 50
    assert db.executemany("DELETE FROM t WHERE x < $n", [{"n": 2}, {"n": 5}]) == 5
    assert db.executemany("DELETE FROM t WHERE x = ?", []) == 0
    with pytest.raises(upwell.DataError):
        db.executemany("INSERT INTO t VALUES (?)", [[1], [None]])
    assert (count(db), db.open_table("t").version) == (45, 3)


def test_errors_have_the_class_of_their_remedy(db, tmp_path):
    with pytest.raises(upwell.InvalidStatementError, match="SELEC"):
        db.sql("SELEC 1")
    with pytest.raises(upwell.DataError, match="abc"):
        db.sql("SELECT 'abc'::INTEGER").fetchall()
    (tmp_path / "file").write_text("not a database")
    with pytest.raises(upwell.StorageError):
        upwell.connect(tmp_path / "file")
    with upwell.connect(db.path, settings={"write.address_budget_bytes": 16}) as small:
        small.sql("CREATE TABLE t AS SELECT i FROM range(200000) r(i)")
        with pytest.raises(upwell.LimitError, match="address budget"):
            small.sql("UPDATE t SET i = -i WHERE i % 3 = 0")


def test_every_error_has_an_sqlstate_and_crosses_processes():
    classes = upwell.Error.__subclasses__()
    assert {each.__name__ for each in classes} <= set(upwell.__all__)
    assert len(classes) == 10
    assert upwell.Error.sqlstate not in {each.sqlstate for each in classes}
    for each in classes:
        copy = pickle.loads(pickle.dumps(each("why")))
        assert (type(copy), str(copy), len(copy.sqlstate)) == (each, "why", 5)


def test_an_error_keeps_its_narrower_sqlstate(db):
    with pytest.raises(upwell.InvalidStatementError) as raised:
        db.sql("FROM missing")
    assert raised.value.sqlstate == pickle.loads(pickle.dumps(raised.value)).sqlstate == "42P01"
    assert upwell.InvalidStatementError.sqlstate == "42000"


def test_executemany_converts_each_row_as_a_statement_of_its_own_would(db):
    insert = "INSERT INTO {} (text, n, twice) VALUES ($2, $1, $1 * 2)"
    rows = [(i, [None, i, 0.5, "a'b", True][i % 5]) for i in range(20_000)]
    for table in ("together", "apart"):
        db.sql(f"CREATE TABLE {table} (n INT, text VARCHAR, twice INT, rest INT DEFAULT 7)")
    assert db.executemany(insert.format("together"), rows) == len(rows)
    for row in rows[:10]:
        db.sql(insert.format("apart"), row)
    assert db.sql("FROM together LIMIT 10").fetchall() == db.sql("FROM apart").fetchall()
    assert db.sql("SELECT n FROM together").fetchall() == [row[:1] for row in rows]
    with pytest.raises(upwell.InvalidStatementError, match="parameter"):
        db.executemany(insert.format("together"), [(1, "a"), (2, "b"), (3,)])


def test_executemany_lets_each_row_see_those_before(db):
    db.sql("CREATE TABLE t (n INT, before INT)")
    db.executemany("INSERT INTO t VALUES (?, (SELECT count(*) FROM t))", [[5], [6], [7]])
    assert db.sql("FROM t").fetchall() == [(5, 0), (6, 1), (7, 2)]
