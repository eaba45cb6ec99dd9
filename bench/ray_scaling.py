"""Measures how a refresh speeds up with Ray's workers, and what a unit costs.

    .venv/bin/python scripts/with_ray.py .venv/bin/python bench/ray_scaling.py

The function sleeps, so that four workers need no more cores than one. Exits with 1 if four warm
workers are less than 3.5 times as fast as one.
"""

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

from formatting import format_number, format_table

import upwell

TARGET = 3.5
SLEEP_SECONDS = 0.01
RUNS = 3
UNITS = 2000


def _refresh(table: upwell.Table) -> float:
    start = time.perf_counter()
    table.refresh_column("y", force=True)
    seconds = time.perf_counter() - start
    if table.count_rows("y IS DISTINCT FROM x + 1"):
        raise RuntimeError("The refresh left wrong values.")
    return seconds


def _declare(db: upwell.Connection, function: upwell.Function, rows: int) -> upwell.Table:
    db.sql(f"CREATE TABLE t AS SELECT range AS x FROM range({rows})")
    db.create_function(function, "f")
    db.sql("ALTER TABLE t ADD COLUMN y AS f(x) WITH (auto_refresh_enabled = false)")
    return db.open_table("t")


def _connect(folder: Path) -> upwell.Connection:
    return upwell.connect(folder, scheduler=False, settings={"executor": "ray"})


def sleeping(folder: Path, workers: int, rows: int) -> tuple[float, float]:
    """Return the seconds of the first refresh, which starts the workers, and of a later one."""

    @upwell.function(workers=workers)
    def nap(x: int) -> int:
        time.sleep(SLEEP_SECONDS)
        return x + 1

    with _connect(folder) as db:
        table = _declare(db, nap, rows)
        return _refresh(table), statistics.median(_refresh(table) for _ in range(RUNS))


def unit_cost(folder: Path) -> tuple[float, float]:
    """Return the milliseconds that a unit of one row takes: in all, and of this process's CPU."""

    @upwell.function(workers=1, batch_size=1)
    def add_one(x: int) -> int:
        return x + 1

    with _connect(folder) as db:
        table = _declare(db, add_one, UNITS)
        table.refresh_column("y", where="x = 0")
        used = time.process_time()
        seconds = _refresh(table)
        return seconds / UNITS * 1000, (time.process_time() - used) / UNITS * 1000


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2000, help="each sleeps for 10 ms")
    rows = parser.parse_args().rows
    with tempfile.TemporaryDirectory() as folder:
        one, four = (sleeping(Path(folder, str(count)), count, rows) for count in (1, 4))
        whole, coordinator = unit_cost(Path(folder, "units"))
    titles = ["First refresh, which starts the workers", f"Later ones, median of {RUNS}"]
    table = [
        [title, f"{slow:.2f} s", f"{quick:.2f} s", f"{slow / quick:.2f}x"]
        for title, slow, quick in zip(titles, one, four, strict=True)
    ]
    print(format_table([f"{rows:,} rows", "1 worker", "4 workers", "Speed-up"], table))
    print(
        f"\nA unit of one row takes {format_number(whole)} ms, and"
        f" {format_number(coordinator)} ms of the coordinator's CPU."
    )
    return 0 if one[1] / four[1] >= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
