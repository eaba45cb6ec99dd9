"""Does one task for run.py in a process of its own, on the database in the working directory."""

import json
import sys
import time
from dataclasses import asdict
from pathlib import Path

import pyarrow as pa
from data import Data
from engines import ENTRANTS
from engines.base import Engine
from measurement import Measurement
from workloads import WORKLOADS, Workload

# A run this long varies little, and is not repeated.
SINGLE_RUN_SECONDS = 1.5
# Otherwise runs go on until there are enough for a median and this much time has passed.
MIN_RUNS = 4
ENOUGH_SECONDS = 1.5


def _process_counter(file: str, name: str) -> int:
    lines = Path("/proc/self", file).read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{name}:"))


def measure(engine: Engine, workload: Workload, data: Data) -> Measurement:
    result = Measurement(engine.version)
    times = result.milliseconds
    for number, run in enumerate(workload.runs(engine, data), 1):
        if number == 1:
            began = time.perf_counter()
        written = _process_counter("io", "wchar")
        start = time.perf_counter()
        result.answers[f"result of run {number}"] = run.timed()
        end = time.perf_counter()
        times.append((end - start) * 1000)
        result.bytes_written.append(_process_counter("io", "wchar") - written)
        result.peak_memory_bytes = _process_counter("status", "VmHWM") * 1024

        is_last = (
            number == workload.max_runs
            or min(times) > SINGLE_RUN_SECONDS * 1000
            or (number >= MIN_RUNS and end - began > ENOUGH_SECONDS)
        )
        if run.check and (number == 1 or is_last):
            result.answers[f"contents after run {number}"] = run.check()
        if is_last:
            break
    result.answers = {key: value for key, value in result.answers.items() if value is not None}
    return result


def load(engine: Engine, table: str, data: Data) -> None:
    if table == "orders":
        engine.load_parquet(table, data.orders_file)
    else:
        engine.load_arrow(table, pa.ipc.open_stream(pa.OSFile(str(data.docs_file))))
    engine.tune(table)


def main() -> None:
    task = json.loads(sys.argv[1])
    data = Data(Path(task["data_folder"]), task["orders_rows"], task["docs_rows"])
    engine = ENTRANTS[task["engine"]].open(task["settings"])
    if "load" in task:
        load(engine, task["load"], data)
    else:
        result = measure(engine, WORKLOADS[task["workload"]], data)
        Path(task["output"]).write_text(json.dumps(asdict(result), default=str))
    engine.close()


if __name__ == "__main__":
    main()
