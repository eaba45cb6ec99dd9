"""The two tables, generated from fixed seeds and kept for later runs."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.parquet as pq

CUSTOMERS = 100_000
BATCHES = 100
EMBEDDING_SIZE = 384
STATUSES = ["new", "paid", "packed", "shipped", "returned"]

Ids = npt.NDArray[np.int64]


def make_orders(ids: Ids, seed: int) -> pa.Table:
    random = np.random.default_rng([seed, ids[0]])
    skus = pa.array([f"SKU-{number:05}" for number in range(50_000)])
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

    @property
    def orders_file(self) -> Path:
        return self.folder / f"orders-{self.orders_rows}.parquet"

    @property
    def docs_file(self) -> Path:
        return self.folder / f"docs-{self.docs_rows}.arrows"

    def generate(self, table: str) -> None:
        if table == "orders":
            parts = (make_orders(ids, seed=0) for ids in id_ranges(self.orders_rows, 1 << 17))
            _write_once(self.orders_file, parts, pq.ParquetWriter)
        else:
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
