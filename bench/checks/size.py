"""Tables that are large: against a smaller one, and against the memory allowed."""

from collections.abc import Iterator
from dataclasses import replace

from formatting import format_bytes, format_duration
from measurement import Measurement
from runner import Runner
from workloads import WORKLOADS

from checks.figure import Figure, slowdown

GROWTH = 10
_SHOULD_NOT_GROW = ["update_one", "refresh_neighbours"]
_MAY_GROW = [
    "select_one",
    "update_scattered",
    "update_all",
    "delete",
    "merge",
    "backfill",
    "refresh_column",
    "refresh_filter_view",
    "refresh_group_view",
    "refresh_join_view",
    "scan",
    "scan_after_updates",
]

MEMORY_MEGABYTES = 512
# Enough orders to take three times that on disk, as a multiple of --rows.
MEMORY_ROWS = 3.5
_WITHIN_MEMORY = [
    "update_scattered",
    "update_all",
    "merge",
    "refresh_column",
    "backfill_function",
    "refresh_group_view",
    "compact",
]


def _measure(
    runner: Runner, multiple: float, settings: dict[str, str], names: list[str]
) -> Iterator[tuple[str, Measurement]]:
    """Yields titles and measurements on a multiple of the orders: the load, then each workload."""
    rows = round(runner.data.orders_rows * multiple)
    data = replace(runner.data, orders_rows=rows, is_made_by_sql=True)
    with runner.varied(data, settings) as sized:
        yield "Load from a query", sized.load("orders")
        for name in names:
            yield WORKLOADS[name].title, sized.measure(WORKLOADS[name], with_checks=False)


def growth(runner: Runner) -> Iterator[Figure]:
    names = _SHOULD_NOT_GROW + _MAY_GROW
    small = dict(_measure(runner, 1, {}, names))
    bounds = {WORKLOADS[name].title: 1.5 for name in _SHOULD_NOT_GROW}
    for title, large in _measure(runner, GROWTH, {}, names):
        yield slowdown(title, small[title].repeated, large.repeated, bounds.get(title, GROWTH))


def memory(runner: Runner) -> Iterator[Figure]:
    # Python and the libraries alone would fill a smaller limit.
    limit = max(round(MEMORY_MEGABYTES * runner.data.scale), 256)
    # The cache is additional to memory_limit, so the two share the limit.
    settings = {"memory_limit": f"{limit * 3 // 4}MB", "cache_bytes": f"{limit // 4}MB"}
    measurements = _measure(runner, MEMORY_ROWS, settings, _WITHIN_MEMORY)
    for number, (title, measurement) in enumerate(measurements):
        if number == 0:
            stored = measurement.stored_bytes
            detail = f"{format_bytes(stored)}; {', '.join(map('='.join, settings.items()))}"
            yield Figure(
                "The table on disk, over the limit", stored / 1e6 / limit, "x", None, detail
            )
        peak = measurement.peak_memory_bytes / 1e6
        yield Figure(title, peak, " MB", limit * 1.25, format_duration(measurement.repeated))
