"""A view's refresh in `auto` against a full one, from a small change to a change of every row."""

import math
import statistics
import time
from collections.abc import Iterator

from data import Data, make_customers
from engines.upwell_engine import Upwell
from formatting import format_number
from runs import VIEWS

from checks.figure import Figure

# One row in this many is changed.
STEPS = [10_000, 1000, 100, 30, 10, 3, 1]

# By view. `forced` keeps what an incremental refresh would need, and `twin` need not.
_REFRESHES = {
    "automatic": "REFRESH MATERIALIZED VIEW automatic",
    "forced": "REFRESH MATERIALIZED VIEW forced WITH (full = true)",
    "twin": "REFRESH MATERIALIZED VIEW twin",
}


def crossover(settings: dict[str, str], data: Data, kind: str) -> Iterator[Figure]:
    engine = Upwell(settings)
    engine.load_arrow("customers", make_customers())
    names = list(_REFRESHES)
    for name in names:
        options = "WITH (refresh_mode = 'full')" if name == "twin" else ""
        engine.execute(f"CREATE MATERIALIZED VIEW {name} {options} AS {VIEWS[kind].query.sql}")
    for step in STEPS:
        times: dict[str, list[float]] = {name: [] for name in names}
        modes = {}
        # Each goes first once, since the first to read a change has to decode it.
        for turn in range(len(names)):
            where = f"id % {step} = {turn % step}"
            engine.update("orders", "quantity", "quantity % 10 + 1", where)
            for name in names[turn:] + names[:turn]:
                start = time.perf_counter()
                modes[name] = engine.execute(_REFRESHES[name])[0][1]
                times[name].append((time.perf_counter() - start) * 1000)
        sums = [engine.execute(f"SELECT sum({VIEWS[kind].checksum}) FROM {n}")[0][0] for n in names]
        if not all(math.isclose(other, sums[0], rel_tol=1e-11) for other in sums):
            raise RuntimeError(f"The sums of {names} differ: {sums}")
        automatic, forced, twin = (statistics.median(times[name]) for name in names)
        taken = f"{modes['automatic']} {format_number(automatic)} ms"
        for title, full in [("full = true", forced), ("refresh_mode = 'full'", twin)]:
            detail = f"{taken}, against {format_number(full)} ms"
            yield Figure(f"{100 / step:.3g}% changed, {title}", automatic / full, "x", 1.2, detail)
    engine.close()
