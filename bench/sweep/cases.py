"""The cases of the sweep, and running them."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, field

from data import Data
from runner import Runner, TaskError

from sweep import counts, interfaces, shapes
from sweep.clients import DuckDBClient, UpwellClient
from sweep.steps import Case, Timing, time_steps

# The larger size over the smaller.
GROWTH = 4
SMALLEST_SIZE = 10

CASES = {
    case.name: case
    for case in [
        Case("columns", 1000, "column", shapes.columns),
        Case("blobs", 200, "1 MB blob", shapes.blobs),
        Case("strings", 20_000, "10 KB string", shapes.strings),
        Case("one_string", 32_000, "kilobyte", shapes.one_string),
        Case("nested", 1_000_000, "row", shapes.nested),
        Case("tables", 5000, "table", counts.tables),
        Case("jobs", 100_000, "job", counts.jobs, has_yardstick=False, cap_seconds=400),
        Case("view_chain", 50, "view", counts.view_chain, has_yardstick=False),
        Case("column_chain", 50, "column", counts.column_chain, has_yardstick=False),
        Case("history", 10_000, "version", counts.history, has_yardstick=False),
        Case("appends", 2000, "append", counts.appends),
        Case("function_calls", 1_000_000, "row", counts.function_calls, has_yardstick=False),
        Case("executemany", 20_000, "row", interfaces.execute_many),
        Case("long_script", 10_000, "statement", interfaces.long_script),
        Case("long_statement", 50_000, "value", interfaces.long_statement),
        Case("fetch", 10_000_000, "row", interfaces.fetch),
        Case("files", 1_000_000, "row", interfaces.files),
        Case("python", 1_000_000, "row", interfaces.python),
        Case("python_start", 1_000_000, "row", interfaces.python_start),
        Case("cpp_start", 1_000_000, "row", interfaces.cpp_start, has_yardstick=False),
        Case("command_start", 1_000_000, "row", interfaces.command_start, has_yardstick=False),
        Case("command_script", 1_000_000, "row", interfaces.command_script, has_yardstick=False),
    ]
}


@dataclass
class Swept:
    """One case's timings, by the titles of its steps."""

    name: str
    unit: str
    small_size: int
    large_size: int
    small: dict[str, Timing] = field(default_factory=dict)
    large: dict[str, Timing] = field(default_factory=dict)
    yardstick: dict[str, Timing] = field(default_factory=dict)


def time_case(
    settings: dict[str, str], data: Data, name: str, size: int, is_yardstick: bool
) -> Iterator[Timing]:
    db = DuckDBClient() if is_yardstick else UpwellClient(settings)
    db.open()
    yield from time_steps(db, CASES[name].steps(db, size))
    db.close()


def sweep(runner: Runner, case: Case, with_yardstick: bool, faults: list[str]) -> Swept:
    small_size = max(round(case.size * runner.data.scale / GROWTH), SMALLEST_SIZE)
    large_size = max(round(case.size * runner.data.scale), SMALLEST_SIZE * GROWTH)
    swept = Swept(case.name, case.unit, small_size, large_size)
    runs = [(swept.small, small_size, False), (swept.large, large_size, False)]
    if with_yardstick and case.has_yardstick:
        runs.append((swept.yardstick, large_size, True))
    for timings, size, is_yardstick in runs:
        label = f"{case.name} at {size:,} on {'duckdb' if is_yardstick else 'upwell'}"
        print(f"sweep           {label}", file=sys.stderr)
        arguments = {"name": case.name, "size": size, "is_yardstick": is_yardstick}
        try:
            for record in runner.call(time_case, None, case.cap_seconds, **arguments):
                timings[record["title"]] = Timing(**record)
        except TaskError as error:
            faults.append(f"{label} {error}")
    return swept
