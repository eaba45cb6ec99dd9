"""How soon the scheduler acts, and what it costs when there is nothing to do."""

import statistics
import time
from collections.abc import Iterator

from data import Data
from formatting import format_number
from runs import TOTAL, some_id

import upwell
from checks.figure import Figure

UPDATES = 21
# Between updates, so that each finds the scheduler idle.
PAUSE_SECONDS = 0.2
IDLE_TABLES = 100
IDLE_SECONDS = 5

_AUTOMATIC = "WITH (auto_refresh_enabled = true)"


def _connect(settings: dict[str, str]) -> upwell.Connection:
    return upwell.connect("database", settings=settings | {"column_refresh.enabled": "true"})


def freshness(settings: dict[str, str], data: Data) -> Iterator[Figure]:
    db = _connect(settings)
    db.sql(f"ALTER TABLE orders ADD COLUMN total AS {TOTAL}")
    db.wait_until_fresh("orders")
    query = "SELECT customer_id, sum(total) AS total FROM orders GROUP BY customer_id"
    db.sql(f"CREATE MATERIALIZED VIEW revenue {_AUTOMATIC} AS {query}")
    times: dict[str, list[float]] = {"orders": [], "revenue": []}
    for number in range(UPDATES):
        key = some_id(data, number)
        ((customer,),) = db.sql("SELECT customer_id FROM orders WHERE id = ?", [key]).fetchall()
        reads = {
            "orders": f"SELECT total FROM orders WHERE id = {key}",
            "revenue": f"SELECT total FROM revenue WHERE customer_id = {customer}",
        }
        before = {output: db.sql(sql).fetchall()[0][0] for output, sql in reads.items()}
        time.sleep(PAUSE_SECONDS)
        start = time.perf_counter()
        db.sql("UPDATE orders SET quantity = quantity + 1 WHERE id = ?", [key])
        for output, sql in reads.items():
            db.wait_until_fresh(output)
            # A price is at least 1.
            if db.sql(sql).fetchall()[0][0] < before[output] + 0.5:
                raise RuntimeError(f"{output} is said to be fresh, and does not show the update.")
            times[output].append((time.perf_counter() - start) * 1000)
    db.close()
    for title, output in (("the column", "orders"), ("a view that sums it", "revenue")):
        detail = f"the slowest of {UPDATES} took {format_number(max(times[output]))} ms"
        median = statistics.median(times[output])
        yield Figure(f"From an UPDATE's start to reading it in {title}", median, " ms", 100, detail)


def idle(settings: dict[str, str], data: Data) -> Iterator[Figure]:
    db = _connect(settings)
    for table in (f"t{number}" for number in range(max(round(IDLE_TABLES * data.scale), 1))):
        db.sql(f"CREATE TABLE {table} AS SELECT range AS id FROM range(100)")
        db.open_table(table).add_columns(computed={f"c{n}": f"id + {n}" for n in range(5)})
        db.wait_until_fresh(table)
        for n in range(5):
            query = f"SELECT sum(c{n}) AS total FROM {table}"
            db.sql(f"CREATE MATERIALIZED VIEW {table}_v{n} {_AUTOMATIC} AS {query}")
    ((outputs,),) = db.sql("SELECT count(*) FROM upwell.freshness WHERE is_fresh").fetchall()
    time.sleep(1)
    used = time.process_time()
    time.sleep(IDLE_SECONDS)
    percent = (time.process_time() - used) / IDLE_SECONDS * 100
    db.close()
    yield Figure(f"Share of a core, with {outputs:,} outputs", percent, "%", 1, f"{IDLE_SECONDS} s")
