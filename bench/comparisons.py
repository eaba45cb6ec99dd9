"""Upwell's figures against the best of the other engines'."""

from collections.abc import Callable
from dataclasses import dataclass

from engines import ENTRANTS
from formatting import format_bytes, format_number
from measurement import Measurement, Results
from workloads import WORKLOADS, Workload


@dataclass(frozen=True)
class Metric:
    """A figure of which less is better."""

    heading: str
    # Follows a workload's title where metrics are mixed.
    suffix: str
    figure: Callable[[Measurement], float]
    spell: Callable[[float], str]
    target: Callable[[Workload], float | None] = lambda _: None
    # What the other engines are credited with, if not the same figure.
    rival_figure: Callable[[Measurement], float] | None = None


REPEATED = Metric(
    "Repeated (median, ms)",
    "",
    lambda m: m.repeated,
    format_number,
    lambda workload: workload.target,
    rival_figure=lambda m: m.best,
)
FIRST_TOUCH = Metric(
    "First touch (the first run in a new process, ms)",
    ", first touch",
    lambda m: m.first_touch,
    format_number,
    lambda workload: workload.first_touch_target,
)
WRITTEN = Metric(
    "Bytes written (median of each run's write calls, logs included)",
    ", bytes written",
    lambda m: m.typical_bytes,
    format_bytes,
    lambda workload: workload.bytes_target,
)
SPACE = Metric(
    "Space (all the database's files afterwards)",
    ", space",
    lambda m: m.stored_bytes,
    format_bytes,
    lambda workload: workload.space_target,
)
MEMORY = Metric(
    "Peak memory (the whole process, with Python and any source data; not its workers)",
    ", peak memory",
    lambda m: m.peak_memory_bytes,
    format_bytes,
)


@dataclass(frozen=True)
class Comparison:
    title: str
    metric: Metric
    rival: str
    ours: float
    theirs: float
    target: float | None

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours


def compare(results: Results, name: str, metric: Metric, role: str = "peer") -> Comparison | None:
    """Against the best engine in that role, if one and Upwell were both measured."""
    row, workload = results[name], WORKLOADS[name]
    figure = metric.rival_figure or metric.figure
    rivals = [(figure(m), engine) for engine, m in row.items() if ENTRANTS[engine].role == role]
    if "upwell" not in row or not rivals or not (ours := metric.figure(row["upwell"])):
        return None
    theirs, rival = min(rivals)
    title = workload.title + metric.suffix
    return Comparison(title, metric, ENTRANTS[rival].title, ours, theirs, metric.target(workload))


def headlines(results: Results, role: str = "peer") -> list[Comparison]:
    """Every repeated time, and the other figures that have targets."""
    return [
        comparison
        for name in results
        for metric in (REPEATED, FIRST_TOUCH, WRITTEN, SPACE)
        if (comparison := compare(results, name, metric, role))
        and (metric is REPEATED or comparison.target)
    ]
