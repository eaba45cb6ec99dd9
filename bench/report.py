"""Results as Markdown."""

from collections.abc import Callable

from engines import ENTRANTS
from measurement import Measurement, Results
from workloads import WORKLOADS, Workload


def format_number(value: float) -> str:
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def _format_bytes(count: float) -> str:
    for unit, size in (("GB", 1e9), ("MB", 1e6), ("KB", 1e3)):
        if count >= size:
            return f"{format_number(count / size)} {unit}"
    return f"{count:.0f} B"


def _table(header: list[str], rows: list[list[str]]) -> str:
    widths = [max(3, *map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    lines = []
    for first, *rest in (header, rule, *rows):
        cells = [first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def _section(
    title: str,
    results: Results,
    figure: Callable[[Measurement], float],
    spell: Callable[[float], str],
    target: Callable[[Workload], float | None] = lambda _: None,
    peer_figure: Callable[[Measurement], float] | None = None,
) -> str:
    """One figure for every engine, and how many times smaller Upwell's is than the best peer's."""
    engines = [name for name in ENTRANTS if any(name in row for row in results.values())]
    has_ratios = "upwell" in engines and any(ENTRANTS[name].role == "peer" for name in engines)
    rows = []
    for name, row in results.items():
        cells = [spell(figure(row[engine])) if engine in row else "" for engine in engines]
        peers = [(peer_figure or figure)(row[e]) for e in row if ENTRANTS[e].role == "peer"]
        ratio_cells = ["", ""]
        if "upwell" in row and peers and figure(row["upwell"]) > 0:
            ratio = min(peers) / figure(row["upwell"])
            ratio_cells[0] = f"{format_number(ratio)}x"
            if goal := target(WORKLOADS[name]):
                ratio_cells[1] = f"{goal:g}x, {'met' if ratio >= goal else 'missed'}"
        rows.append([WORKLOADS[name].title, *cells, *(ratio_cells if has_ratios else [])])
    header = ["Workload", *(ENTRANTS[engine].title for engine in engines)]
    return f"### {title}\n\n" + _table(header + (["Ratio", "Target"] if has_ratios else []), rows)


def _overheads(results: Results) -> list[str]:
    """A section for the workloads that were measured along with their baselines, if any were."""
    rows = []
    for name, row in results.items():
        workload = WORKLOADS[name]
        baseline = workload.baseline
        if not baseline or "upwell" not in row:
            continue
        if other := results.get(baseline.workload, {}).get(baseline.engine):
            ours, theirs = row["upwell"].repeated, other.repeated
            verdict = "met" if ours <= theirs * baseline.factor else "missed"
            figures = [format_number(ours), format_number(theirs), f"{ours / theirs:.3f}x"]
            rows.append(
                [workload.title, baseline.title, *figures, f"{baseline.factor:g}x, {verdict}"]
            )
    header = ["Workload", "Against", "Upwell", "Baseline", "Ratio", "At most"]
    title = "Python functions (median, ms; Upwell's time over the baseline's)"
    return [f"### {title}\n\n{_table(header, rows)}"] if rows else []


def to_markdown(description: str, results: Results) -> str:
    versions = sorted({m.version for row in results.values() for m in row.values()})
    sections = [
        f"{description}\nVersions: {', '.join(versions)}.",
        "A ratio is the best peer's figure over Upwell's. For repeated runs a peer is credited\n"
        "with its first run if that was faster. DuckDB's own file is a yardstick, not a peer.",
        _section(
            "Repeated (median, ms)",
            results,
            lambda m: m.repeated,
            format_number,
            lambda workload: workload.target,
            peer_figure=lambda m: m.best,
        ),
        *_overheads(results),
        _section(
            "First touch (the first run in a new process, ms)",
            results,
            lambda m: m.first_touch,
            format_number,
            lambda workload: workload.first_touch_target,
        ),
        _section(
            "Bytes written (median of each run's write calls, logs included)",
            results,
            lambda m: m.typical_bytes,
            _format_bytes,
            lambda workload: workload.bytes_target,
        ),
        _section(
            "Peak memory (the whole process, with Python and any source data; not its workers)",
            results,
            lambda m: m.peak_memory_bytes,
            _format_bytes,
        ),
    ]
    return "\n\n".join(sections) + "\n"
