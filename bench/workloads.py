"""What is measured. Run number N of a workload does the same thing on every engine."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from data import CUSTOMERS, EMBEDDING_SIZE, Data, make_orders
from engines import Entrant
from engines.base import Engine, Rows

TOTAL = "quantity * price"
SCAN = f"SELECT status, sum({TOTAL}) FROM orders GROUP BY status ORDER BY status"
FILTER_VIEW = "SELECT id, customer_id, quantity, price FROM orders WHERE quantity >= 10"
GROUP_VIEW = (
    f"SELECT customer_id, count(*) AS orders, sum({TOTAL}) AS total"
    " FROM orders GROUP BY customer_id"
)


@dataclass(frozen=True)
class Run:
    timed: Callable[[], int | Rows | None]
    # Sums up what the run has left in the database.
    check: Callable[[], Rows] | None = None


@dataclass(frozen=True)
class Baseline:
    """Another measurement, whose time Upwell's should exceed by no more than a factor."""

    title: str
    workload: str
    engine: str
    factor: float


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    # Yields each run, after doing what must come before it and is not timed.
    runs: Callable[[Engine, Data], Iterator[Run]]
    target: float | None
    max_runs: int
    # The table that is there at the start, if any.
    table: str | None = "orders"
    first_touch_target: float | None = None
    bytes_target: float | None = None
    baseline: Baseline | None = None
    # The engines that can do this, if not all can.
    only: tuple[str, ...] | None = None

    def runs_on(self, entrant: Entrant) -> bool:
        return (self.only is None or entrant.name in self.only) and (
            entrant.only is None or self.name in entrant.only
        )


def _sums(engine: Engine, table: str, *expressions: str) -> Callable[[], Rows]:
    # Weighting by a key shows a right value in the wrong row.
    sums = ", ".join(f"CAST(sum({e}) AS DOUBLE) AS sum{i}" for i, e in enumerate(expressions))
    return partial(engine.query, table, f"SELECT count(*), {sums} FROM {table}")


def _check_orders(engine: Engine, table: str = "orders") -> Callable[[], Rows]:
    return _sums(engine, table, "quantity", "quantity * (id % 1009)")


def _check_whole_rows(engine: Engine, table: str) -> Callable[[], Rows]:
    return _sums(
        engine,
        table,
        "quantity * (id % 1009)",
        "customer_id",
        "price",
        "ascii(note) + ascii(status)",
    )


def _some_id(data: Data, number: int) -> int:
    return (number + 1) * 2_654_435_761 % data.orders_rows


def _one_percent(number: int) -> str:
    # A range, so that an index can serve it. Customers are spread over the whole table.
    width = CUSTOMERS // 100
    return f"customer_id >= {number * width} AND customer_id < {(number + 1) * width}"


def _raise_quantity(engine: Engine, where: str | None) -> int:
    return engine.update("orders", "quantity", "quantity + 1", where)


def _update_a_thousand(engine: Engine, data: Data, number: int) -> None:
    step = max(data.orders_rows // 1000, 1)
    _raise_quantity(engine, f"id % {step} = {number % step}")


def update_one(engine: Engine, data: Data) -> Iterator[Run]:
    for number in count():
        where = f"id = {_some_id(data, number)}"
        yield Run(partial(_raise_quantity, engine, where), _check_orders(engine))


def update_scattered(engine: Engine, data: Data) -> Iterator[Run]:
    for number in count():
        yield Run(partial(_raise_quantity, engine, _one_percent(number)), _check_orders(engine))


def update_all(engine: Engine, data: Data) -> Iterator[Run]:
    while True:
        yield Run(partial(_raise_quantity, engine, None), _check_orders(engine))


def update_docs(engine: Engine, data: Data) -> Iterator[Run]:
    for number in count():
        update = partial(engine.update, "docs", "label", "label + 1", f"batch = {number}")
        yield Run(update, _sums(engine, "docs", "label", "label * (id % 1009)"))


def delete(engine: Engine, data: Data) -> Iterator[Run]:
    for number in count():
        yield Run(partial(engine.delete, "orders", _one_percent(number)), _check_orders(engine))


def merge(engine: Engine, data: Data) -> Iterator[Run]:
    rows = min(100_000, data.orders_rows)
    new_rows = rows // 10
    for number in count():
        matching = np.random.default_rng(number).choice(data.orders_rows, rows - new_rows, False)
        new = data.orders_rows + number * new_rows + np.arange(new_rows)
        source = make_orders(np.concatenate([np.sort(matching), new]), seed=number + 1)
        yield Run(partial(engine.upsert, "orders", source), _check_whole_rows(engine, "orders"))


def backfill(engine: Engine, data: Data) -> Iterator[Run]:
    for number in count():
        column = f"total{number}"
        fill = partial(engine.add_computed_column, "orders", column, TOTAL)
        yield Run(fill, _sums(engine, "orders", column, f"{column} * (id % 1009)"))


def backfill_function(engine: Engine, data: Data) -> Iterator[Run]:
    for number in count():
        column = f"total{number}"
        fill = partial(engine.add_function_column, "orders", column)
        yield Run(fill, _sums(engine, "orders", column, f"{column} * (id % 1009)"))


def embed(engine: Engine, data: Data) -> Iterator[Run]:
    import model  # Only here, since the peers' environment lacks what it needs.

    texts = model.make_texts(max(data.orders_rows // 2500, 1))
    engine.load_arrow("warm_up", texts.slice(0, 4 * model.BATCH_ROWS))
    engine.add_embedding_column("warm_up", "embedding")
    engine.load_arrow("texts", texts)
    for number in count():
        column = f"embedding{number}"
        element = f"{column}[id % {EMBEDDING_SIZE} + 1]::DOUBLE"
        fill = partial(engine.add_embedding_column, "texts", column)
        yield Run(fill, _sums(engine, "texts", f"abs({element})", f"{element} * (id % 1009)"))


def refresh_column(engine: Engine, data: Data) -> Iterator[Run]:
    engine.add_computed_column("orders", "total", TOTAL)
    for number in count():
        _update_a_thousand(engine, data, number)
        refresh = partial(engine.refresh_column, "orders", "total", TOTAL)
        yield Run(refresh, _sums(engine, "orders", "total", "total * (id % 1009)"))


def _refresh_view(sql: str, checksum: str, engine: Engine, data: Data) -> Iterator[Run]:
    engine.create_view("summary", "orders", sql)
    for number in count():
        _update_a_thousand(engine, data, number)
        refresh = partial(engine.refresh_view, "summary", "orders", sql)
        yield Run(refresh, _sums(engine, "summary", checksum))


def load_parquet(engine: Engine, data: Data) -> Iterator[Run]:
    for number in count():
        table = f"orders{number}"
        load = partial(engine.load_parquet, table, data.orders_file)
        yield Run(load, _check_whole_rows(engine, table))


def load_arrow(engine: Engine, data: Data) -> Iterator[Run]:
    source: pa.Table = pq.read_table(data.orders_file, pre_buffer=False)
    for number in count():
        table = f"orders{number}"
        yield Run(partial(engine.load_arrow, table, source), _check_whole_rows(engine, table))


def scan(engine: Engine, data: Data) -> Iterator[Run]:
    while True:
        yield Run(partial(engine.query, "orders", SCAN))


def scan_after_updates(engine: Engine, data: Data) -> Iterator[Run]:
    for number in range(50):
        _raise_quantity(engine, f"id = {_some_id(data, number)}")
    for number in range(3):
        _raise_quantity(engine, _one_percent(number))
    yield from scan(engine, data)


def select_one(engine: Engine, data: Data) -> Iterator[Run]:
    for number in count():
        yield Run(partial(engine.select_by_id, "orders", _some_id(data, number)))


WORKLOADS = {
    workload.name: workload
    for workload in [
        Workload("update_one", "UPDATE one row by id", update_one, target=3, max_runs=51),
        Workload("update_scattered", "UPDATE 1%, scattered", update_scattered, 10, 8),
        Workload("update_all", "UPDATE every row", update_all, 20, 6),
        Workload(
            "update_docs", "UPDATE label in 1% of docs", update_docs, 20, 8, "docs", bytes_target=50
        ),
        Workload("delete", "DELETE 1%, scattered", delete, 3, 8),
        Workload("merge", "MERGE 100K rows", merge, 2, 6),
        Workload("backfill", "Declare and backfill a column", backfill, 3, 4),
        Workload(
            "backfill_function",
            "Backfill by a Python function",
            backfill_function,
            2,
            4,
            baseline=Baseline("The SQL expression", "backfill", "upwell", 2),
            only=("upwell", "lancedb"),
        ),
        Workload(
            "embed",
            "Embed texts with MiniLM",
            embed,
            None,
            1,
            table=None,
            baseline=Baseline("A bare loop", "embed", "loop", 1.05),
            only=("upwell", "loop"),
        ),
        Workload("refresh_column", "Refresh it after 1,000 updates", refresh_column, 8, 6),
        Workload(
            "refresh_filter_view",
            "Refresh a filter view",
            partial(_refresh_view, FILTER_VIEW, "quantity * (id % 1009)"),
            20,
            6,
        ),
        Workload(
            "refresh_group_view",
            "Refresh a 100K-group view",
            partial(_refresh_view, GROUP_VIEW, "total * orders * (customer_id % 1009)"),
            5,
            6,
        ),
        Workload("load_parquet", "Load from Parquet", load_parquet, 1.4, 1, table=None),
        Workload("load_arrow", "Load from Arrow", load_arrow, 2, 1, table=None),
        Workload("scan", "Sum by status", scan, 2, 10, first_touch_target=1),
        Workload("scan_after_updates", "Sum by status after updates", scan_after_updates, 2, 10),
        Workload("select_one", "SELECT one row by id", select_one, 2, 51),
    ]
}
