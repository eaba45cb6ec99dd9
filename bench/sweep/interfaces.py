"""Cases that try the ways in and out: Python, C++, scripts, the command line and files."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from pathlib import Path

from data import orders_sql

from sweep.clients import Client, UpwellClient
from sweep.steps import Flat, Step, numbered

SCRIPT_REPEATS = 20

# What both engines can do, on `orders`. A run's number keeps it off the rows of earlier runs.
_STATEMENTS = [
    Flat("SELECT 1", "SELECT 1"),
    Flat("SELECT one row", "FROM orders WHERE id = $n"),
    Flat("INSERT one row", "INSERT INTO orders (id, quantity, price) VALUES (-1 - $n, 1, 2)"),
    Flat("UPDATE one row", "UPDATE orders SET quantity = quantity + 1 WHERE id = $n"),
    Flat(
        "MERGE one row",
        "MERGE INTO orders USING (SELECT $n AS id) s USING (id)"
        " WHEN MATCHED THEN UPDATE SET price = 1 WHEN NOT MATCHED THEN INSERT (id) VALUES (s.id)",
    ),
    Flat("DELETE one row", "DELETE FROM orders WHERE id = 200 + $n"),
    Flat("CREATE and DROP a table", "CREATE TABLE other (id INT); DROP TABLE other"),
    Step("Sum by status", "SELECT status, sum(quantity * price) FROM orders GROUP BY status"),
]
_CHANGE = "UPDATE orders SET quantity = quantity + 1 WHERE id = $n"
_REFRESHES = [
    Flat("UPDATE and refresh a column", f"{_CHANGE}; REFRESH COLUMN total ON orders"),
    Flat("UPDATE and refresh a view", f"{_CHANGE}; REFRESH MATERIALIZED VIEW totals"),
]


def _main_statements(
    db: Client, size: int, send: Callable[[str], object] | None = None, repeats: int = 1
) -> Iterator[Step]:
    """Runs each on the client, or else sends `repeats` of it at once to another process."""
    numbers = count()

    def sending(step: Step) -> Step:
        def action() -> None:
            send(";\n".join(numbered(str(step.action), next(numbers)) for _ in range(repeats)))

        return type(step)(step.title + (f", {repeats} times" if repeats > 1 else ""), action)

    def sent(steps: list[Step]) -> Iterator[Step]:
        if send is None:
            yield from steps
            return
        db.close()
        yield from map(sending, steps)
        db.open()

    db.run(f"CREATE TABLE orders AS {orders_sql(size)}")
    yield from sent(_STATEMENTS)
    if isinstance(db, UpwellClient):
        db.run(
            "ALTER TABLE orders ADD COLUMN total AS quantity * price;"
            "REFRESH COLUMN total ON orders;"
            "CREATE MATERIALIZED VIEW totals AS SELECT sku, sum(quantity) FROM orders GROUP BY sku"
        )
        yield from sent(_REFRESHES)


def python(db: Client, size: int) -> Iterator[Step]:
    return _main_statements(db, size)


def python_start(db: Client, size: int) -> Iterator[Step]:
    return _main_statements(db, size, db.run_in_new_python)


def command_start(db: UpwellClient, size: int) -> Iterator[Step]:
    return _main_statements(db, size, partial(db.command, "sql"))


def cpp_start(db: UpwellClient, size: int) -> Iterator[Step]:
    db.build_cpp_client()
    return _main_statements(db, size, db.run_in_cpp_client)


def _run_file(db: UpwellClient, script: str) -> None:
    Path("script.sql").write_text(script)
    db.command("sql", "-f", "script.sql")


def command_script(db: UpwellClient, size: int) -> Iterator[Step]:
    return _main_statements(db, size, partial(_run_file, db), SCRIPT_REPEATS)


def long_script(db: Client, size: int) -> Iterator[Step]:
    forms = [
        "INSERT INTO t VALUES ($n, 0, 'a')",
        "INSERT INTO t VALUES (-1 - $n, 0, 'b')",
        "UPDATE t SET n = n + 1 WHERE id = $n",
        "SELECT n FROM t WHERE id = $n",
        "DELETE FROM t WHERE id = -1 - $n",
    ]
    body = "".join(f"{numbered(form, n)};\n" for n in range(size // len(forms)) for form in forms)
    script = f"CREATE OR REPLACE TABLE t (id INT, n INT, name VARCHAR);\n{body}"
    yield Step("From Python, a commit each", script)
    yield Step("From Python, one transaction", f"BEGIN; {script} COMMIT")
    if isinstance(db, UpwellClient):
        db.close()
        yield Step("By the command, a commit each", partial(_run_file, db, script))


def execute_many(db: Client, size: int) -> Iterator[Step]:
    db.run("CREATE TABLE t (id INT, n INT, name VARCHAR)")
    rows = [(number, 0, f"name {number}") for number in range(size)]
    keys = [row[:1] for row in rows[::10]]
    for title, sql, parameter_sets in [
        ("INSERT", "INSERT INTO t VALUES (?, ?, ?)", rows),
        ("UPDATE a tenth", "UPDATE t SET n = n + 1 WHERE id = ?", keys),
        ("DELETE a tenth", "DELETE FROM t WHERE id = ?", keys),
    ]:
        yield Step(title, partial(db.execute_many, sql, parameter_sets))


def long_statement(db: Client, size: int) -> Iterator[Step]:
    db.run("CREATE TABLE t (id INT, n INT, name VARCHAR)")
    values = ", ".join(f"({number}, 0, 'name {number}')" for number in range(size))
    keys = list(range(0, 2 * size, 2))
    update = "UPDATE t SET n = n + 1 WHERE id IN"
    yield Step("INSERT with VALUES", f"INSERT INTO t VALUES {values}")
    yield Step("UPDATE with IN", f"{update} ({', '.join(map(str, keys))})")
    yield Step("UPDATE with a list", partial(db.run, f"{update} (SELECT unnest(?))", [keys]))


def fetch(db: Client, size: int) -> Iterator[Step]:
    db.run(f"CREATE TABLE t AS SELECT id, status, quantity, price FROM ({orders_sql(size)})")
    for convert in (db.to_pandas, db.to_polars):
        convert("FROM t LIMIT 1")  # Imports the library.
    yield Step("As Arrow", partial(db.to_arrow, "FROM t"))
    yield Step("As pandas", partial(db.to_pandas, "FROM t"))
    yield Step("As Polars", partial(db.to_polars, "FROM t"))
    yield Step("As tuples", "FROM t")
    yield Flat("The first row alone", lambda: db.connection.cursor().execute("FROM t").fetchone())
    if isinstance(db, UpwellClient):
        for form in ("csv", "json", "table"):
            yield Step(
                f"By the command, as {form}", partial(db.command, "sql", "FROM t", "--format", form)
            )


def files(db: Client, size: int) -> Iterator[Step]:
    db.run(f"CREATE TABLE t AS {orders_sql(size)}")
    for form in ("csv", "json", "parquet"):
        yield Step(f"COPY to {form}", f"COPY t TO 't.{form}'")
        yield Step(f"Load from {form}", f"CREATE TABLE from_{form} AS FROM 't.{form}'")
    db.connection.register("frame", db.to_pandas("FROM t"))
    yield Step("Load from pandas", "CREATE TABLE from_pandas AS FROM frame")
    if isinstance(db, UpwellClient):
        yield Step("upwell export, csv", partial(db.command, "export", "t", "exported.csv"))
        yield Step("upwell import, csv", partial(db.command, "import", "imported", "exported.csv"))
        yield Step("upwell verify", partial(db.command, "verify"))
