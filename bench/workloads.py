"""What is measured beside the peers, and the targets."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import runs
from data import Data
from engines import Entrant
from engines.base import Engine
from runs import Run
from tpch.passes import passes


@dataclass(frozen=True)
class Baseline:
    """Another workload, whose time this one's should exceed by no more than a factor."""

    title: str
    workload: str
    factor: float


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    # Yields each run, after doing what must come before it and is not timed.
    runs: Callable[[Engine, Data], Iterator[Run]]
    target: float | None
    max_runs: int
    # The table that is there at the start, if any. "tpch" is all of TPC-H's.
    table: str | None = "orders"
    min_runs: int = 1
    first_touch_target: float | None = None
    bytes_target: float | None = None
    space_target: float | None = None
    baseline: Baseline | None = None
    # The engines that can do this, if not all can.
    only: tuple[str, ...] | None = None

    def runs_on(self, entrant: Entrant) -> bool:
        return (self.only is None or entrant.name in self.only) and (
            entrant.only is None or self.name in entrant.only
        )


WORKLOADS = {
    workload.name: workload
    for workload in [
        Workload("update_one", "UPDATE one row by id", runs.update_one, target=3, max_runs=51),
        Workload("update_scattered", "UPDATE 1%, scattered", runs.update_scattered, 10, 8),
        Workload("update_all", "UPDATE every row", runs.update_all, 20, 6),
        Workload(
            "update_docs",
            "UPDATE label in 1% of docs",
            runs.update_docs,
            20,
            8,
            "docs",
            bytes_target=50,
        ),
        Workload("delete", "DELETE 1%, scattered", runs.delete, 3, 8),
        Workload("merge", "MERGE 100K rows", runs.merge, 2, 6),
        Workload("update_uuid", "UPDATE one row by uuid", runs.update_uuid, 2, 51, "keyed_orders"),
        Workload("merge_uuid", "MERGE 1,000 rows by uuid", runs.merge_uuid, 2, 8, "keyed_orders"),
        Workload("backfill", "Declare and backfill a column", runs.backfill, 3, 4),
        Workload(
            "backfill_function",
            "Backfill by a Python function",
            runs.backfill_function,
            2,
            4,
            baseline=Baseline("The SQL expression", "backfill", 2),
            only=("upwell", "lancedb"),
        ),
        Workload(
            "refresh_column", "Refresh a column after 1,000 updates", runs.refresh_column, 8, 6
        ),
        Workload(
            "refresh_neighbours",
            "Refresh a column after neighbouring updates",
            runs.refresh_neighbours,
            None,
            21,
            only=("upwell",),
        ),
        Workload(
            "refresh_filter_view",
            "Refresh a filter view",
            partial(runs.refresh_view, "filter"),
            20,
            6,
        ),
        Workload(
            "refresh_group_view",
            "Refresh a 100K-group view",
            partial(runs.refresh_view, "group"),
            5,
            6,
        ),
        Workload(
            "refresh_join_view",
            "Refresh a join view, by region",
            partial(runs.refresh_view, "join"),
            10,
            6,
        ),
        Workload("load_parquet", "Load from Parquet", runs.load_parquet, 1.4, 1, table=None),
        Workload("load_arrow", "Load from Arrow", runs.load_arrow, 2, 1, table=None),
        Workload("scan", "Sum by status", runs.scan, 2, 10, first_touch_target=1),
        Workload(
            "scan_after_updates", "Sum by status after updates", runs.scan_after_updates, 2, 10
        ),
        Workload("select_one", "SELECT one row by id", runs.select_one, 2, 51),
        Workload(
            "tpch",
            "TPC-H, all 22 queries",
            passes,
            1.5,
            3,
            "tpch",
            min_runs=3,
            first_touch_target=1,
            only=("upwell", "ducklake", "ducklake-tuned", "duckdb"),
        ),
        # The target for space is against DuckLake at its defaults.
        Workload(
            "compact",
            "Compact and clean up",
            runs.compact,
            None,
            1,
            space_target=1,
            only=("upwell", "ducklake", "duckdb"),
        ),
    ]
}
