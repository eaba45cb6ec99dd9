"""A table after very many single-row commits, with only the scheduler to maintain it."""

import random
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator

from data import Data
from engines.upwell_engine import Upwell
from sweep.clients import UpwellClient
from worker import measure
from workloads import WORKLOADS

from checks.figure import Figure, slowdown

COMMITS = 100_000
STARTS = 5

_FIRST_ANSWER = """
import sys, time, upwell
start = time.perf_counter()
db = upwell.connect("database", settings={settings!r})
db.sql(sys.argv[1]).fetchall()
print((time.perf_counter() - start) * 1000)
"""


def _commit(engine: Upwell, data: Data, commits: int) -> Iterator[float]:
    """Yields the time of each: eight updates to an insert and a delete, all over the table."""
    keys = random.Random(0).sample(range(data.orders_rows), commits)
    for number, key in enumerate(keys):
        sql = f"UPDATE orders SET quantity = quantity + 1 WHERE id = {key}"
        if number % 10 == 0:
            sql = f"INSERT INTO orders VALUES ({data.orders_rows + number}, 1, 'SKU-00001',"
            sql += " 'new', 1, 9.5, '2025-01-01', 'note')"
        elif number % 10 == 5:
            sql = f"DELETE FROM orders WHERE id = {key}"
        start = time.perf_counter()
        engine.execute(sql)
        yield (time.perf_counter() - start) * 1000


def _first_answers(settings: dict[str, str], sql: str) -> Iterator[Figure]:
    python = [sys.executable, "-c", _FIRST_ANSWER.format(settings=settings), sql]
    opened, whole = [], []
    for _ in range(STARTS):
        opened.append(float(subprocess.check_output(python)))
        start = time.perf_counter()
        UpwellClient(settings).command("sql", sql)
        whole.append((time.perf_counter() - start) * 1000)
    title = "A new process finds a row"
    yield Figure(f"{title}, in Python", statistics.median(opened), " ms", 100, "after its imports")
    yield Figure(f"{title}, by the command", statistics.median(whole), " ms", 100, "start to exit")


def age(settings: dict[str, str], data: Data) -> Iterator[Figure]:
    engine = Upwell(settings)
    workloads = [WORKLOADS["scan"], WORKLOADS["update_one"]]
    first = [measure(engine, workload, data, with_checks=False) for workload in workloads]
    times = list(_commit(engine, data, max(round(COMMITS * data.scale), 10)))
    tenth = len(times) // 10
    yield slowdown(
        f"The mean of the first and last tenth of {len(times):,} commits",
        statistics.mean(times[:tenth]),
        statistics.mean(times[-tenth:]),
        None,
    )
    for workload, before in zip(workloads, first, strict=True):
        after = measure(engine, workload, data, with_checks=False)
        yield slowdown(workload.title, before.repeated, after.repeated, 1.25)
    engine.close()
    yield from _first_answers(settings, f"FROM orders WHERE id = {data.orders_rows // 2}")
