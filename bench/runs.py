"""What each workload does. Run number N of a workload does the same thing on every engine."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from data import CUSTOMERS, Data, Ids, make_customers, make_keyed_orders, make_orders
from engines.base import Engine, Query, Rows

TOTAL = "quantity * price"
SCAN = f"SELECT status, sum({TOTAL}) FROM orders GROUP BY status ORDER BY status"


@dataclass(frozen=True)
class View:
    query: Query
    checksum: str


_BY_CUSTOMER = (
    f"SELECT customer_id, count(*) AS orders, sum({TOTAL}) AS total"
    " FROM orders GROUP BY customer_id"
)
_BY_REGION = "JOIN customers USING (customer_id) GROUP BY region"

VIEWS = {
    "filter": View(
        Query("SELECT id, customer_id, quantity, price FROM orders WHERE quantity >= 10"),
        "quantity * (id % 1009)",
    ),
    "group": View(Query(_BY_CUSTOMER), "total * orders * (customer_id % 1009)"),
    "join": View(
        # The engines that can join are faster this way than in stages.
        Query(
            f"SELECT region, count(*) AS orders, sum({TOTAL}) AS total FROM orders {_BY_REGION}",
            ("orders", "customers"),
            stages=(
                _BY_CUSTOMER,
                "SELECT region, sum(orders)::BIGINT AS orders, sum(total) AS total"
                f" FROM reduced {_BY_REGION}",
            ),
        ),
        "total * orders * CAST(substr(region, 8) AS INT)",
    ),
}


@dataclass(frozen=True)
class Run:
    timed: Callable[[], int | Rows | None]
    # Sums up what the run has left in the database.
    check: Callable[[], Rows] | None = None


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


def some_id(data: Data, number: int) -> int:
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
        where = f"id = {some_id(data, number)}"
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


def _ids_to_merge(data: Data, rows: int, number: int) -> Ids:
    """Nine in ten are in the table."""
    new_rows = rows // 10
    matching = np.random.default_rng(number).choice(data.orders_rows, rows - new_rows, False)
    new = data.orders_rows + number * new_rows + np.arange(new_rows)
    return np.concatenate([np.sort(matching), new])


def merge(engine: Engine, data: Data) -> Iterator[Run]:
    rows = min(100_000, data.orders_rows)
    for number in count():
        source = make_orders(_ids_to_merge(data, rows, number), seed=number + 1)
        upsert = partial(engine.upsert, "orders", source, "id")
        yield Run(upsert, _check_whole_rows(engine, "orders"))


def update_uuid(engine: Engine, data: Data) -> Iterator[Run]:
    for number in count():
        uuid = make_keyed_orders(np.array([some_id(data, number)]), seed=0)["uuid"][0].as_py()
        update = partial(engine.update_by_uuid, "keyed_orders", "quantity", "quantity + 1", uuid)
        yield Run(update, _check_orders(engine, "keyed_orders"))


def merge_uuid(engine: Engine, data: Data) -> Iterator[Run]:
    for number in count():
        source = make_keyed_orders(_ids_to_merge(data, 1000, number), seed=number + 1)
        upsert = partial(engine.upsert, "keyed_orders", source, "uuid")
        yield Run(upsert, _check_orders(engine, "keyed_orders"))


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


def _refresh_column(engine: Engine, change: Callable[[int], object]) -> Iterator[Run]:
    engine.add_computed_column("orders", "total", TOTAL)
    for number in count():
        change(number)
        refresh = partial(engine.refresh_column, "orders", "total", TOTAL)
        yield Run(refresh, _sums(engine, "orders", "total", "total * (id % 1009)"))


def refresh_column(engine: Engine, data: Data) -> Iterator[Run]:
    return _refresh_column(engine, partial(_update_a_thousand, engine, data))


def refresh_neighbours(engine: Engine, data: Data) -> Iterator[Run]:
    def change(number: int) -> None:
        first = min(some_id(data, number), data.orders_rows - 1000)
        _raise_quantity(engine, f"id >= {first} AND id < {first + 1000}")

    return _refresh_column(engine, change)


def refresh_view(kind: str, engine: Engine, data: Data) -> Iterator[Run]:
    view = VIEWS[kind]
    if "customers" in view.query.tables:
        engine.load_arrow("customers", make_customers())
    engine.create_view("summary", view.query)
    for number in count():
        _update_a_thousand(engine, data, number)
        refresh = partial(engine.refresh_view, "summary", view.query)
        yield Run(refresh, _sums(engine, "summary", view.checksum))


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


def _update_here_and_there(engine: Engine, data: Data) -> None:
    for number in range(50):
        _raise_quantity(engine, f"id = {some_id(data, number)}")
    for number in range(3):
        _raise_quantity(engine, _one_percent(number))


def scan_after_updates(engine: Engine, data: Data) -> Iterator[Run]:
    _update_here_and_there(engine, data)
    yield from scan(engine, data)


def compact(engine: Engine, data: Data) -> Iterator[Run]:
    _update_here_and_there(engine, data)
    engine.delete("orders", _one_percent(3))
    yield Run(partial(engine.compact, "orders"), _check_whole_rows(engine, "orders"))


def select_one(engine: Engine, data: Data) -> Iterator[Run]:
    for number in count():
        yield Run(partial(engine.select_by_id, "orders", some_id(data, number)))
