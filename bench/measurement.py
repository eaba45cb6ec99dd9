"""The figures of one workload on one engine, and whether engines agree."""

import math
import statistics
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Measurement:
    version: str = ""
    milliseconds: list[float] = field(default_factory=list)
    bytes_written: list[int] = field(default_factory=list)
    peak_memory_bytes: int = 0
    # The size of the database once it is closed.
    stored_bytes: int = 0
    # Keyed by what was asked and after which run, so that equal keys must hold equal answers.
    answers: dict[str, Any] = field(default_factory=dict)

    @property
    def first_touch(self) -> float:
        return self.milliseconds[0]

    @property
    def repeated(self) -> float:
        """The median after the first run, or the first if there was no other."""
        return statistics.median(self.milliseconds[1:] or self.milliseconds)

    @property
    def best(self) -> float:
        """What a peer is credited with, since some slow down as their changes pile up."""
        return min(self.first_touch, self.repeated)

    @property
    def typical_bytes(self) -> float:
        return statistics.median(self.bytes_written)


# By workload, then by engine.
Results = dict[str, dict[str, Measurement]]


def _same(left: Any, right: Any) -> bool:
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(_same, left, right))
    if isinstance(left, float) and isinstance(right, float):
        # Engines add floats up in different orders.
        return math.isclose(left, right, rel_tol=1e-11)
    return bool(left == right)


def compare_answers(results: Results) -> tuple[int, list[str]]:
    """Returns how many answers could be compared, and a message for each that differs."""
    compared = 0
    differences = []
    for workload, by_engine in results.items():
        earliest: dict[str, tuple[str, Any]] = {}
        for engine, measurement in by_engine.items():
            for key, answer in measurement.answers.items():
                other, expected = earliest.setdefault(key, (engine, answer))
                compared += other != engine
                if not _same(answer, expected):
                    differences.append(
                        f"{workload}, {key}: {engine} gave {answer}, {other} gave {expected}"
                    )
    return compared, differences
