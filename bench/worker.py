"""Does one task for run.py in a process of its own, on the database in the working directory."""

import json
import os
import pkgutil
import sys
import time
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
from data import Data, orders_sql
from engines import ENTRANTS
from engines.base import Engine
from measurement import Measurement
from runs import Run
from tpch.data import TABLES
from workloads import WORKLOADS, Workload

# A run this long, for each 10 million rows, varies little and is not repeated.
SINGLE_RUN_SECONDS = 1.5
# Otherwise runs go on until there are enough for a median and this much time has passed.
MIN_RUNS = 4
ENOUGH_SECONDS = 1.5


def _process_counter(file: str, name: str) -> int:
    lines = Path("/proc/self", file).read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{name}:"))


def _reclaim_free_memory(megabytes: int) -> None:
    """A virtual machine lends free pages to its host, and is very slow to get them back."""
    memory = os.memfd_create("reclaimed")
    os.posix_fallocate(memory, 0, megabytes << 20)
    os.close(memory)


def measure(engine: Engine, workload: Workload, data: Data, with_checks: bool) -> Measurement:
    result = Measurement(engine.version)
    times = result.milliseconds
    for number, run in enumerate(workload.runs(engine, data), 1):
        if number == 1 or workload.name.startswith("backfill"):
            is_large = workload.name.startswith("load") or data.scale > 1
            _reclaim_free_memory(3072 if is_large else 1024)
        if number == 1:
            began = time.perf_counter()
        written = _process_counter("io", "wchar")
        start = time.perf_counter()
        result.answers[f"result of run {number}"] = run.timed()
        end = time.perf_counter()
        times.append((end - start) * 1000)
        result.bytes_written.append(_process_counter("io", "wchar") - written)
        result.peak_memory_bytes = _process_counter("status", "VmHWM") * 1024

        is_last = number >= workload.min_runs and (
            number == workload.max_runs
            or min(times) > SINGLE_RUN_SECONDS * 1000 * max(data.scale, 1)
            or (number >= MIN_RUNS and end - began > ENOUGH_SECONDS)
        )
        if with_checks and run.check and (number == 1 or is_last):
            result.answers[f"contents after run {number}"] = run.check()
        if is_last:
            break
    result.answers = {key: value for key, value in result.answers.items() if value is not None}
    return result


def load(engine: Engine, table: str, data: Data) -> None:
    if table == "docs":
        engine.load_arrow(table, pa.ipc.open_stream(pa.OSFile(str(data.docs_file))))
    elif table == "keyed_orders":
        engine.load_parquet(table, data.keyed_orders_file)
    elif table == "tpch":
        for name in TABLES:
            engine.load_parquet(name, data.tpch_folder / f"{name}.parquet")
    elif data.is_made_by_sql:
        engine.query(table, f"CREATE TABLE {table} AS {orders_sql(data.orders_rows)}")
    else:
        engine.load_parquet(table, data.orders_file)
    engine.tune(table)


def _loading(table: str) -> Workload:
    def runs(engine: Engine, data: Data) -> Iterator[Run]:
        yield Run(partial(load, engine, table, data))

    return Workload("load", "Load", runs, target=None, max_runs=1)


def _records(task: dict[str, Any]) -> Iterator[Any]:
    data = Data(**task["data"] | {"folder": Path(task["data"]["folder"])})
    if "function" in task:
        yield from pkgutil.resolve_name(task["function"])(
            task["settings"], data, **task["arguments"]
        )
        return
    engine = ENTRANTS[task["engine"]].open(task["settings"])
    workload = _loading(task["load"]) if "load" in task else WORKLOADS[task["workload"]]
    result = measure(engine, workload, data, task.get("check", False))
    engine.close()
    result.stored_bytes = sum(file.stat().st_size for file in Path().rglob("*") if file.is_file())
    yield result


def main() -> None:
    task = json.loads(sys.argv[1])
    with Path(task["output"]).open("w") as output:
        for record in _records(task):
            print(json.dumps(asdict(record), default=str), file=output, flush=True)


if __name__ == "__main__":
    main()
