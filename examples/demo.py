"""Update a table, and watch a computed column and a materialized view follow by themselves."""

import contextlib
import tempfile
import textwrap
import time
import warnings
from collections.abc import Iterator

import upwell

ROWS = 2_000_000

CREATE_ORDERS = f"""
    CREATE TABLE orders AS
    SELECT i AS id,
           ['north', 'south', 'east', 'west'][i % 4 + 1] AS region,
           (i % 9 + 1)::INTEGER AS quantity,
           (i % 997 / 4 + 1)::DECIMAL(9, 2) AS price
    FROM range({ROWS}) r(i)
"""
CELL_STATES = """
    SELECT cell_state(total) AS state, count(*) AS cells FROM orders GROUP BY ALL ORDER BY ALL
"""
SAMPLE = "SELECT * FROM orders WHERE id BETWEEN 99 AND 101 ORDER BY id"
REVENUE = "SELECT * FROM revenue ORDER BY region"
REVENUE_FROM_SCRATCH = """
    SELECT region, count(*), sum(quantity * price) FROM orders GROUP BY region ORDER BY region
"""
JOBS = """
    SELECT job_id, kind, table_name, column_name, started_by, state, rows_done,
           date_diff('millisecond', started_at, finished_at) AS ms
    FROM upwell.jobs ORDER BY job_id
"""


def heading(text: str) -> None:
    print(f"\n== {text}")


@contextlib.contextmanager
def timed(label: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    print(f"-- {label}: {(time.perf_counter() - start) * 1000:,.1f} ms")


def run(db: upwell.Connection, statement: str) -> None:
    print(f"\n{textwrap.dedent(statement).strip()};")
    with timed("took"), warnings.catch_warnings(action="ignore", category=upwell.Notice):
        result = db.sql(statement)
        if result.rowcount >= 0:
            print(f"{result.rowcount:,} rows written")
        elif result.columns:
            print(result)
        for notice in result.notices:
            print(f"Notice: {notice}")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, upwell.connect(folder) as db:
        heading(f"A table of {ROWS:,} rows, a computed column, and a view over that column")
        run(db, "ALTER SYSTEM SET column_refresh.enabled = true")
        run(db, CREATE_ORDERS)
        run(db, "ALTER TABLE orders ADD COLUMN total AS quantity * price")
        with timed("waited for the column to be filled"):
            db.wait_until_fresh("orders", timeout=60)
        run(
            db,
            """
            CREATE MATERIALIZED VIEW revenue WITH (auto_refresh_enabled = true) AS
            SELECT region, count(*) AS orders, sum(total) AS revenue FROM orders GROUP BY region
            """,
        )
        run(db, REVENUE)

        # The transaction gives us time to look: after the commit the cells are soon filled.
        heading("An UPDATE leaves pending just the cells that it made wrong, and they read NULL")
        run(db, "BEGIN")
        run(db, "UPDATE orders SET quantity = quantity + 10 WHERE id % 100 = 0")
        run(db, CELL_STATES)
        run(db, SAMPLE)
        run(db, "COMMIT")

        heading("Nobody asks for a refresh")
        with timed("waited for the column and the view to be fresh"):
            db.wait_until_fresh("revenue", timeout=60)
        run(db, CELL_STATES)
        run(db, SAMPLE)
        run(db, REVENUE)

        heading("The jobs that did it")
        run(db, JOBS)

        if db.sql(REVENUE).fetchall() != db.sql(REVENUE_FROM_SCRATCH).fetchall():
            raise SystemExit("The view differs from its query.")
        print("\nThe view equals its query, computed from scratch.")


if __name__ == "__main__":
    main()
