"""Measures what the PostgreSQL port adds to a single-row statement, and how fast it sends rows.

Each statement runs through the embedded Python API and through psycopg, on twin databases, in
alternating rounds. Exits with 1 if the wire adds more than 0.3 ms to any median.

    .venv/bin/python bench/wire.py
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import upwell

sys.path.append(str(Path(__file__).parents[1] / "tests" / "python"))
from serving import Server
from wire_clients import connect

ALLOWED_MILLISECONDS = 0.3
ROWS = 1_000_000
ROUNDS = 20
RUNS_PER_ROUND = 50
TABLE = f"""CREATE TABLE t AS
    SELECT range AS id, range / 7 AS price, 'item ' || range AS name FROM range({ROWS})"""
STATEMENTS = {
    "SELECT a constant": "SELECT ?",
    "SELECT one row by id": "SELECT * FROM t WHERE id = ?",
    "INSERT one row": "INSERT INTO t VALUES (-?, 1.5, 'new')",
    "UPDATE one row by id": "UPDATE t SET price = price + 1 WHERE id = ?",
    "DELETE one row by id": "DELETE FROM t WHERE id = ?",
}

Run = Callable[[str, int], Any]


def _time(run: Run, sql: str, first: int) -> list[float]:
    milliseconds = []
    for number in range(first, first + RUNS_PER_ROUND):
        start = time.perf_counter()
        run(sql, number * 977 % ROWS)
        milliseconds.append((time.perf_counter() - start) * 1000)
    return milliseconds


def _medians(runs: list[Run], sql: str) -> list[float]:
    times: list[list[float]] = [[] for _ in runs]
    for round_number in range(ROUNDS):
        for run, taken in zip(runs, times, strict=True):
            taken += _time(run, sql, round_number * RUNS_PER_ROUND)
    return [statistics.median(taken) for taken in times]


def main() -> int:
    with (
        tempfile.TemporaryDirectory() as folder,
        upwell.connect(Path(folder, "embedded")) as db,
        Server(Path(folder, "served")) as server,
        connect(server) as client,
    ):
        db.sql(TABLE)
        cursor = client.execute(TABLE)

        def embedded(sql: str, number: int) -> Any:
            return db.sql(sql, [number]).fetchall()

        def over_wire(sql: str, number: int) -> Any:
            cursor.execute(sql.replace("?", "%s"), [number])
            return cursor.fetchall() if sql.startswith("SELECT") else cursor.rowcount

        print("| Statement | Embedded, ms | psycopg, ms | Added, ms |\n|---|--:|--:|--:|")
        added = []
        for name, sql in STATEMENTS.items():
            near, far = _medians([embedded, over_wire], sql)
            added.append(far - near)
            print(f"| {name} | {near:.2f} | {far:.2f} | {far - near:.2f} |")

        for binary in (False, True):
            start = time.perf_counter()
            rate = cursor.execute("FROM t", binary=binary).rowcount / (time.perf_counter() - start)
            print(f"{rate / 1e6:.1f} million rows a second in {'binary' if binary else 'text'}")
    return int(max(added) > ALLOWED_MILLISECONDS)


if __name__ == "__main__":
    sys.exit(main())
