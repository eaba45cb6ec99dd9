"""The checks by name."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from runner import Runner
from runs import VIEWS

from checks import age, crossover, embedding, scheduler, size
from checks.figure import Figure


@dataclass(frozen=True)
class Check:
    title: str
    figures: Callable[[Runner], Iterator[Figure]]


def _in_worker(
    function: Callable[..., Iterator[Figure]], table: str | None = "orders", **arguments: str
) -> Callable[[Runner], Iterator[Figure]]:
    return lambda runner: (Figure(**fields) for fields in runner.call(function, table, **arguments))


CHECKS = {
    "growth": Check(f"Growth (the time on {size.GROWTH} times the orders)", size.growth),
    "memory": Check("Within a memory limit (the whole process's peak, with Python)", size.memory),
    "age": Check("Age (before and after many single-row commits)", _in_worker(age.age)),
    "freshness": Check("Freshness (median, by the scheduler)", _in_worker(scheduler.freshness)),
    "idle": Check("An idle scheduler", _in_worker(scheduler.idle, table=None)),
    "embedding": Check(
        "A real model (a refresh by MiniLM over a bare loop, in turns)",
        _in_worker(embedding.embedding, table=None),
    ),
    **{
        f"crossover_{kind}": Check(
            f"Crossover of the {kind} view (auto over each kind of full refresh)",
            _in_worker(crossover.crossover, kind=kind),
        )
        for kind in VIEWS
    },
}
