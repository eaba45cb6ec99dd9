"""What a case of the sweep is made of, and how its steps are timed."""

import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from sweep.clients import Client

FLAT_RUNS = 5
# A flat step that has taken this long is not repeated.
ENOUGH_SECONDS = 0.5


@dataclass(frozen=True)
class Step:
    """Work that may take time in proportion to the size of its case."""

    title: str
    # SQL, in which $n stands for the number of the run, or a function.
    action: str | Callable[[], object]


class Flat(Step):
    """Work that should take the same time at any size. It must bear repeating."""


@dataclass(frozen=True)
class Case:
    name: str
    size: int
    unit: str
    # Given a client and a size, yields each step. What it does between steps is not timed.
    steps: Callable[[Any, int], Iterator[Step]]
    has_yardstick: bool = True
    cap_seconds: float = 40


@dataclass(frozen=True)
class Timing:
    title: str
    is_flat: bool
    # None until the step has ended.
    milliseconds: float | None = None


def numbered(sql: str, number: int) -> str:
    return sql.replace("$n", str(number))


def time_steps(db: Client, steps: Iterator[Step]) -> Iterator[Timing]:
    """Yields each step as it starts too, to show which one a time cap has stopped."""
    for step in steps:
        is_flat = isinstance(step, Flat)
        yield Timing(step.title, is_flat)
        seconds: list[float] = []
        while len(seconds) < (FLAT_RUNS if is_flat else 1) and sum(seconds) < ENOUGH_SECONDS:
            start = time.perf_counter()
            if isinstance(step.action, str):
                db.run(numbered(step.action, len(seconds)))
            else:
                step.action()
            seconds.append(time.perf_counter() - start)
        yield Timing(step.title, is_flat, statistics.median(seconds) * 1000)
