"""The sweep as Markdown."""

from formatting import format_duration, format_number, format_table

from sweep.cases import Swept
from sweep.steps import Timing

# Growth is flagged past these: a multiple of the input's growth, and any growth of a flat step.
GROWTH_MARGIN = 1.5
FLAT_MARGIN = 2
YARDSTICK_MARGIN = 3
# A smaller gap may be noise.
LEAST_GAP_MILLISECONDS = 5

_INTRODUCTION = (
    "Each case runs at two sizes, and on plain DuckDB at the larger. A step with a time per unit\n"
    "is timed once. One without should not grow at all, and shows the median of up to five runs."
)


def _spell(timing: Timing | None) -> str:
    if timing is None:
        return ""
    return "stopped" if timing.milliseconds is None else format_number(timing.milliseconds)


def _exceeds(time: float, other: float, factor: float) -> bool:
    return time > max(other * factor, other + LEAST_GAP_MILLISECONDS)


def _row(swept: Swept, title: str) -> list[str]:
    timings = [run.get(title) for run in (swept.small, swept.large, swept.yardstick)]
    small, large, yardstick = (timing and timing.milliseconds for timing in timings)
    is_flat = (timings[0] or swept.large[title]).is_flat
    per_unit = growth = ratio = ""
    flags = []
    if large and not is_flat:
        per_unit = format_duration(large / swept.large_size)
    if large and small:
        growth = f"{large / small:.1f}x"
        allowed = FLAT_MARGIN if is_flat else GROWTH_MARGIN * swept.large_size / swept.small_size
        if _exceeds(large, small, allowed):
            flags.append("not flat" if is_flat else "outgrows its input")
    if large and yardstick:
        ratio = f"{format_number(large / yardstick)}x"
        if _exceeds(large, yardstick, YARDSTICK_MARGIN):
            flags.append("slow")
    if any(timing and timing.milliseconds is None for timing in timings[:2]):
        flags.append("stopped")
    spelled = [_spell(timing) for timing in timings]
    return [title, *spelled[:2], growth, per_unit, spelled[2], ratio, ", ".join(flags)]


def to_sections(cases: list[Swept]) -> list[str]:
    rest = ["Growth", "Per unit", "DuckDB", "Over DuckDB", "Flag"]
    sections = []
    flagged = []
    for swept in cases:
        rows = [_row(swept, title) for title in swept.small | swept.large]
        header = ["Step", f"{swept.small_size:,}", f"{swept.large_size:,}", *rest]
        if rows:
            title = f"### Sweep: {swept.name} (ms, by the number of {swept.unit}s)"
            sections.append(f"{title}\n\n{format_table(header, rows)}")
        flagged += [[f"{swept.name}: {row[0]}", *row[1:]] for row in rows if row[-1]]
    if not sections:
        return []
    summary = format_table(["Step", "Small", "Large", *rest], flagged) if flagged else "None is."
    return [_INTRODUCTION, *sections, f"### Sweep: the steps that are flagged (ms)\n\n{summary}"]
