"""Cases whose rows have an awkward shape."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa

from sweep.clients import Client, UpwellClient
from sweep.steps import Flat, Step


def _life_of_a_table(db: Client, rows: str, column: str, value: str) -> Iterator[Step]:
    """`rows` has id, n and `column`, which `value` changes."""
    db.connection.register("source", db.to_arrow(rows))
    yield Step("Load from Arrow", "CREATE TABLE t AS FROM source")
    yield Step("Fetch as Arrow", partial(db.to_arrow, "FROM t"))
    yield Flat("SELECT one row", "FROM t WHERE id = $n")
    yield Flat("UPDATE one row's number", "UPDATE t SET n = n + 1 WHERE id = $n")
    yield Flat("UPDATE one row's value", f"UPDATE t SET {column} = {value} WHERE id = $n")
    yield Step("UPDATE every value", f"UPDATE t SET {column} = {value}")
    yield Step(
        "MERGE a tenth",
        "MERGE INTO t USING (FROM source WHERE id % 10 = 0) s USING (id) WHEN MATCHED THEN UPDATE",
    )
    yield Step("DELETE a tenth", "DELETE FROM t WHERE id % 10 = 7")
    yield Step("Fetch as Arrow after changes", partial(db.to_arrow, "FROM t"))
    if isinstance(db, UpwellClient):
        yield Step("OPTIMIZE", "OPTIMIZE TABLE t")
    db.close()
    db.open()
    yield Step("SELECT one row, first touch", "FROM t WHERE id = 1")


def columns(db: Client, size: int) -> Iterator[Step]:
    names = [f"c{number}" for number in range(size)]
    values = ", ".join(f"(hash(range, {i}) % 1000)::INT AS {name}" for i, name in enumerate(names))
    everything = ", ".join(f"{name} = {name} + 1" for name in names)
    yield Step(
        "Create 10,000 rows", f"CREATE TABLE t AS SELECT range AS id, {values} FROM range(10000)"
    )
    yield Step("Fetch as Arrow", partial(db.to_arrow, "FROM t"))
    yield Step("SELECT one row", "FROM t WHERE id = 5")
    yield Flat("Sum one column", "SELECT sum(c0) FROM t")
    yield Flat("UPDATE one cell", "UPDATE t SET c0 = c0 + 1 WHERE id = $n")
    yield Step("UPDATE one whole row", f"UPDATE t SET {everything} WHERE id = 9")
    yield Step("UPDATE every cell", f"UPDATE t SET {everything}")
    yield Step("INSERT one row", f"INSERT INTO t VALUES (-1{', 0' * size})")
    yield Step(
        "MERGE a tenth",
        "MERGE INTO t USING (FROM t WHERE id % 10 = 0) s USING (id) WHEN MATCHED THEN UPDATE",
    )
    yield Flat("ADD COLUMN", "ALTER TABLE t ADD COLUMN added$n INT")
    if isinstance(db, UpwellClient):
        yield Step("OPTIMIZE", "OPTIMIZE TABLE t")
    db.close()
    yield Flat("New process sums a column", partial(db.run_in_new_python, "SELECT sum(c0) FROM t"))


def blobs(db: Client, size: int) -> Iterator[Step]:
    random = np.random.default_rng(0)
    bodies = [random.bytes(1 << 20) for _ in range(size)]
    db.connection.register("blobs", pa.table({"id": np.arange(size), "body": bodies}))
    yield from _life_of_a_table(db, "SELECT *, 0 AS n FROM blobs", "body", "body || 'x'::BLOB")
    yield Flat(
        "INSERT one as a parameter", partial(db.run, "INSERT INTO t VALUES (-1, ?, 0)", bodies[:1])
    )


def strings(db: Client, size: int) -> Iterator[Step]:
    # Alike at the start, so that bounds on a prefix tell nothing.
    body = "repeat('a', 80) || repeat(md5(range::VARCHAR), 310)"
    rows = f"SELECT range AS id, 0 AS n, {body} AS body FROM range({size})"
    yield from _life_of_a_table(db, rows, "body", "body || 'x'")
    yield Step("Search the text", "SELECT count(*) FROM t WHERE body LIKE '%abcde%'")


def one_string(db: Client, size: int) -> Iterator[Step]:
    text = np.random.default_rng(0).bytes(size * 500).hex()
    db.run("CREATE TABLE t (id INT, body VARCHAR)")
    yield Step("INSERT as a parameter", partial(db.run, "INSERT INTO t VALUES (1, ?)", [text]))
    yield Step("INSERT as a literal", f"INSERT INTO t VALUES (2, '{text}')")
    yield Step("UPDATE it", "UPDATE t SET body = body || 'x' WHERE id = 1")
    yield Step("Fetch it", "SELECT body FROM t WHERE id = 1")
    if isinstance(db, UpwellClient):
        script = f"INSERT INTO t VALUES (3, '{text}')"
        yield Step("INSERT by the command", partial(db.command, "sql", "-", standard_input=script))


def nested(db: Client, size: int) -> Iterator[Step]:
    rows = f"""
        SELECT range AS id, 0 AS n,
            {{name: 'n' || range, point: {{x: range / 3, y: range / 7}}}} AS place,
            [{{sku: range % 999, tags: ['a', 'b' || range % 9]}}, {{sku: 1, tags: []}}] AS items,
            MAP {{'width': range % 50, 'height': range % 70}} AS sizes
        FROM range({size})"""
    yield from _life_of_a_table(db, rows, "items", "list_reverse(items)")
    yield Step("Sum a field", "SELECT sum(place.point.x) FROM t")
    yield Step("UNNEST", "SELECT sum(item.sku) FROM (SELECT unnest(items) AS item FROM t)")
    yield Step("Fetch a tenth as tuples", "FROM t WHERE id % 10 = 0")
