"""TPC-H as a workload. Each run is one pass over the 22 queries."""

import hashlib
import sys
import time
from collections.abc import Iterator

from data import Data
from engines.base import Engine, Rows
from runs import Run
from tpch.queries import QUERIES


def _summary(number: int, rows: Rows) -> tuple[object, ...]:
    """Floats stay as they are, since they are compared with a tolerance."""
    cells = [cell for row in rows for cell in row]
    exact = "|".join(str(cell) for cell in cells if not isinstance(cell, float))
    floats = [cell for cell in cells if isinstance(cell, float)]
    return (f"Q{number}", len(rows), hashlib.md5(exact.encode()).hexdigest(), floats)


def passes(engine: Engine, data: Data) -> Iterator[Run]:
    answers: dict[int, Rows] = {}
    seconds: dict[int, float] = {}

    def ask() -> None:
        for number, sql in QUERIES.items():
            start = time.perf_counter()
            answers[number] = engine.query("lineitem", sql)
            seconds[number] = time.perf_counter() - start

    def check() -> Rows:
        print(*(f"Q{n} {s * 1000:.0f} ms" for n, s in seconds.items()), sep=", ", file=sys.stderr)
        return [_summary(number, rows) for number, rows in answers.items()]

    while True:
        yield Run(ask, check)
