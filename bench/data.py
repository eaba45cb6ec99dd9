"""The tables, generated from fixed seeds and kept for later runs."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import tpch.data

FULL_ROWS = 10_000_000
CUSTOMERS = 100_000
REGIONS = 25
BATCHES = 100
EMBEDDING_SIZE = 384
STATUSES = ["new", "paid", "packed", "shipped", "returned"]

Ids = npt.NDArray[np.int64]


@cache
def _skus() -> pa.Array:
    return pa.array([f"SKU-{number:05}" for number in range(50_000)])


def make_orders(ids: Ids, seed: int) -> pa.Table:
    random = np.random.default_rng([seed, ids[0]])
    skus = _skus()
    count = len(ids)
    return pa.table(
        {
            "id": ids,
            "customer_id": random.integers(CUSTOMERS, size=count, dtype=np.int32),
            "sku": skus.take(random.integers(len(skus), size=count)),
            "status": pa.array(STATUSES).take(random.integers(len(STATUSES), size=count)),
            "quantity": random.integers(1, 11, size=count, dtype=np.int32),
            "price": random.integers(100, 100_000, size=count) / 100,
            "placed_at": np.datetime64("2024-01-01", "us") + ids * np.timedelta64(1, "s"),
            "note": [hashlib.md5(b"%d:%d" % (seed, key)).hexdigest() for key in ids.tolist()],
        }
    )


def orders_sql(rows: int) -> str:
    """Rows like those of `make_orders`, for sizes that would be slow to make and large to keep."""
    return f"""
        SELECT range AS id,
            (hash(range) % {CUSTOMERS})::INT AS customer_id,
            'SKU-' || (10000 + hash(range + 1) % 50000) AS sku,
            {STATUSES}[1 + (hash(range + 2) % {len(STATUSES)})::INT] AS status,
            (1 + hash(range + 3) % 10)::INT AS quantity,
            (100 + hash(range + 4) % 99900) / 100 AS price,
            TIMESTAMP '2024-01-01' + to_seconds(range) AS placed_at,
            hex(hash(-1 - range)) || hex(hash(range + (1::BIGINT << 40))) AS note
        FROM range({rows})"""


def make_keyed_orders(ids: Ids, seed: int) -> pa.Table:
    """Orders with a `uuid` in place of the note. It is random text that depends on the id alone."""
    digits = make_orders(ids, seed=0)["note"]
    groups = [pc.utf8_slice_codeunits(digits, *ends) for ends in pairwise((0, 8, 12, 16, 20, 32))]
    uuids = pc.binary_join_element_wise(*groups, "-")
    return make_orders(ids, seed).drop_columns("note").append_column("uuid", uuids)


def make_customers() -> pa.Table:
    regions = pa.array([f"region {number}" for number in range(REGIONS)])
    return pa.table(
        {
            "customer_id": np.arange(CUSTOMERS, dtype=np.int32),
            "name": [f"customer {number}" for number in range(CUSTOMERS)],
            "region": regions.take(np.random.default_rng(0).integers(REGIONS, size=CUSTOMERS)),
        }
    )


def make_docs(ids: Ids) -> pa.Table:
    random = np.random.default_rng(ids[0])
    count = len(ids)
    numbers = random.random(count * EMBEDDING_SIZE, dtype=np.float32)
    return pa.table(
        {
            "id": ids,
            "label": random.integers(10, size=count, dtype=np.int32),
            "batch": random.integers(BATCHES, size=count, dtype=np.int32),
            "body": [random.bytes(128).hex() for _ in range(count)],
            "embedding": pa.FixedSizeListArray.from_arrays(numbers, EMBEDDING_SIZE),
        }
    )


def id_ranges(rows: int, step: int) -> Iterator[Ids]:
    for start in range(0, rows, step):
        yield np.arange(start, min(start + step, rows), dtype=np.int64)


@dataclass(frozen=True)
class Data:
    folder: Path
    orders_rows: int
    docs_rows: int
    # Whether the engine makes the orders itself, with `orders_sql`.
    is_made_by_sql: bool = False

    @property
    def scale(self) -> float:
        """Every other size follows the number of orders."""
        return self.orders_rows / FULL_ROWS

    @property
    def keyed_orders_file(self) -> Path:
        return self.folder / f"keyed-orders-{self.orders_rows}.parquet"

    @property
    def tpch_folder(self) -> Path:
        return self.folder / f"tpch-{self.scale:g}"

    @property
    def orders_file(self) -> Path:
        return self.folder / f"orders-{self.orders_rows}.parquet"

    @property
    def docs_file(self) -> Path:
        return self.folder / f"docs-{self.docs_rows}.arrows"

    def generate(self, table: str) -> None:
        order_ids = id_ranges(self.orders_rows, 1 << 17)
        if table == "orders":
            parts = (make_orders(ids, seed=0) for ids in order_ids)
            _write_once(self.orders_file, parts, pq.ParquetWriter)
        elif table == "keyed_orders":
            parts = (make_keyed_orders(ids, seed=0) for ids in order_ids)
            _write_once(self.keyed_orders_file, parts, pq.ParquetWriter)
        elif table == "tpch" and not self.tpch_folder.exists():
            unfinished = self.folder / "tpch.unfinished"
            tpch.data.generate(unfinished, self.scale)
            unfinished.rename(self.tpch_folder)
        elif table == "docs":
            parts = (make_docs(ids) for ids in id_ranges(self.docs_rows, 1 << 13))
            _write_once(self.docs_file, parts, pa.ipc.new_stream)


def _write_once(
    file: Path,
    parts: Iterator[pa.Table],
    open_writer: Callable[[Path, pa.Schema], pq.ParquetWriter | pa.RecordBatchStreamWriter],
) -> None:
    if file.exists():
        return
    file.parent.mkdir(parents=True, exist_ok=True)
    unfinished = file.with_suffix(".unfinished")
    first = next(parts)
    with open_writer(unfinished, first.schema) as writer:
        writer.write_table(first)
        for part in parts:
            writer.write_table(part)
    unfinished.rename(file)
