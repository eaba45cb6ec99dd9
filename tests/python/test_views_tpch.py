"""The 22 queries of TPC-H (tpc.org) as views, through rounds of changes to all eight tables."""

import runpy
from collections import Counter
from pathlib import Path

import upwell

TPCH = Path(__file__).parents[2] / "bench" / "tpch"
DATA = runpy.run_path(TPCH / "data.py")
QUERIES = runpy.run_path(TPCH / "queries.py")["QUERIES"]

# At 0.01, query 17 finds no rows.
SCALE = 0.02
INCREMENTAL = set(range(1, 23))

# For each table: its key, what a copy of a row changes to be a new one, and an update.
CHANGES = {
    "region": ("r_regionkey", "r_regionkey + 5 AS r_regionkey", "r_name = lower(r_name)"),
    "nation": ("n_nationkey", "n_nationkey + 25 AS n_nationkey", "n_regionkey = 3"),
    "supplier": (
        "s_suppkey",
        "s_suppkey + 1000000 AS s_suppkey",
        "s_nationkey = (s_nationkey + 3) % 25, s_acctbal = s_acctbal + 1",
    ),
    "customer": (
        "c_custkey",
        "c_custkey + 1000000 AS c_custkey",
        "c_mktsegment = 'BUILDING', c_acctbal = c_acctbal + 500, c_nationkey = 7",
    ),
    "part": (
        "p_partkey",
        "p_partkey + 1000000 AS p_partkey",
        "p_brand = 'Brand#23', p_container = 'MED BOX', p_name = 'forest green',"
        " p_size = 9 + 6 * (p_partkey % 2), p_type = 'PROMO BRUSHED BRASS'",
    ),
    "partsupp": (
        "ps_partkey + ps_suppkey",
        "ps_suppkey % 200 + 1 AS ps_suppkey",
        "ps_supplycost = ps_supplycost * 0.5, ps_availqty = ps_availqty + 100",
    ),
    "orders": (
        "o_orderkey",
        "o_orderkey + 1000000 AS o_orderkey",
        "o_orderdate = o_orderdate - 100, o_orderstatus = 'F', o_orderpriority = '1-URGENT'",
    ),
    "lineitem": (
        "l_orderkey + l_linenumber",
        "l_linenumber + 10 AS l_linenumber",
        "l_quantity = l_quantity + 40, l_discount = 0.06, l_shipdate = l_shipdate - 30",
    ),
}


def change(db, table, round_number):
    """Inserts, updates and deletes about one row in 50 each, and at least one."""
    key, copy, update = CHANGES[table]
    count = max(1, db.open_table(table).count_rows() // 50)

    def picked(salt):
        order = f"md5(concat({key}, ' {salt} {round_number}')), _row_id"
        return f"_row_id IN (SELECT _row_id FROM {table} ORDER BY {order} LIMIT {count})"

    for statement in [
        f"INSERT INTO {table} SELECT * REPLACE ({copy}) FROM {table} WHERE {picked('insert')}",
        f"UPDATE {table} SET {update} WHERE {picked('update')}",
        f"DELETE FROM {table} WHERE {picked('delete')}",
    ]:
        assert db.sql(statement).rowcount == count


def create_view(db, number):
    """Returns whether the view can be maintained."""
    create = f"CREATE MATERIALIZED VIEW q{number}"
    try:
        db.sql(f"{create} WITH (refresh_mode = 'incremental') AS {QUERIES[number]}")
    except upwell.InvalidStatementError:
        db.sql(f"{create} AS {QUERIES[number]}")
        return False
    return True


def test_views_equal_their_queries(db, tmp_path):
    DATA["generate"](tmp_path, SCALE)
    for table in DATA["TABLES"]:
        db.sql(f"CREATE TABLE {table} AS FROM read_parquet(?)", [f"{tmp_path}/{table}.parquet"])
    assert {number for number in QUERIES if create_view(db, number)} == INCREMENTAL

    answers = {number: [db.sql(f"FROM q{number}").fetchall()] for number in QUERIES}
    for round_number in range(3):
        # Changes to the two smallest tables can empty a view, so they come last.
        for table in DATA["TABLES"][0 if round_number == 2 else 2 :]:
            change(db, table, round_number)
        for number, query in QUERIES.items():
            mode = db.open_materialized_view(f"q{number}").refresh().mode
            assert mode == ("incremental" if number in INCREMENTAL else "full"), number
            rows = db.sql(f"FROM q{number}").fetchall()
            assert Counter(rows) == Counter(db.sql(query).fetchall()), (number, round_number)
            answers[number].append(rows)

    # The changes must have reached every query, or the comparisons above prove little.
    assert [number for number, rows in answers.items() if rows[0] == rows[1] == rows[2]] == []
    assert db.verify() == []
