"""The results beside the peers as Markdown."""

from comparisons import FIRST_TOUCH, MEMORY, REPEATED, SPACE, WRITTEN, Metric, compare, headlines
from engines import ENTRANTS
from formatting import format_number, format_table
from measurement import Results
from workloads import WORKLOADS


def _section(metric: Metric, results: Results) -> list[str]:
    """One figure for every engine, and how many times smaller Upwell's is than the best peer's."""
    engines = [name for name in ENTRANTS if any(name in row for row in results.values())]
    has_ratios = "upwell" in engines and any(ENTRANTS[name].role == "peer" for name in engines)
    rows = []
    for name, row in results.items():
        cells = [metric.spell(metric.figure(row[e])) if e in row else "" for e in engines]
        ratio_cells = ["", ""]
        if comparison := compare(results, name, metric):
            ratio_cells[0] = f"{format_number(comparison.ratio)}x"
            if goal := comparison.target:
                ratio_cells[1] = f"{goal:g}x, {'met' if comparison.ratio >= goal else 'missed'}"
        rows.append([WORKLOADS[name].title, *cells, *(ratio_cells if has_ratios else [])])
    header = ["Workload", *(ENTRANTS[engine].title for engine in engines)]
    header += ["Ratio", "Target"] if has_ratios else []
    return [f"### {metric.heading}\n\n{format_table(header, rows)}"] if rows else []


def _losses(results: Results) -> list[str]:
    rows = [
        [c.title, c.rival, *map(c.metric.spell, (c.theirs, c.ours)), f"{c.ratio:.2f}x"]
        for role in ("peer", "yardstick")
        for c in headlines(results, role)
        if c.ratio < 1
    ]
    table = format_table(["Workload", "Winner", "Its figure", "Upwell", "Ratio"], rows)
    return [f"### Where a peer or DuckDB's own file wins (times in ms)\n\n{table}"] if rows else []


def _overheads(results: Results) -> list[str]:
    """A section for the workloads that were measured along with their baselines, if any were."""
    rows = []
    for name, row in results.items():
        workload = WORKLOADS[name]
        baseline = workload.baseline
        if not baseline or "upwell" not in row:
            continue
        if other := results.get(baseline.workload, {}).get("upwell"):
            ours, theirs = row["upwell"].repeated, other.repeated
            verdict = "met" if ours <= theirs * baseline.factor else "missed"
            figures = [format_number(ours), format_number(theirs), f"{ours / theirs:.3f}x"]
            rows.append(
                [workload.title, baseline.title, *figures, f"{baseline.factor:g}x, {verdict}"]
            )
    header = ["Workload", "Against", "Upwell", "Baseline", "Ratio", "At most"]
    title = "Python functions (median, ms; Upwell's time over the baseline's)"
    return [f"### {title}\n\n{format_table(header, rows)}"] if rows else []


def to_sections(results: Results) -> list[str]:
    if not results:
        return []
    versions = sorted({m.version for row in results.values() for m in row.values()})
    compacted = {name: row for name, row in results.items() if WORKLOADS[name].space_target}
    return [
        f"Versions: {', '.join(versions)}.",
        "A ratio is the best peer's figure over Upwell's. For repeated runs a peer is credited\n"
        "with its first run if that was faster. DuckDB's own file is a yardstick, not a peer.",
        *_section(REPEATED, results),
        *_overheads(results),
        *_section(FIRST_TOUCH, results),
        *_section(SPACE, compacted),
        *_losses(results),
        *_section(WRITTEN, results),
        *_section(MEMORY, results),
    ]
