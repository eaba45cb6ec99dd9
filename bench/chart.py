"""The ratios to the best peer as an SVG bar chart, on a logarithmic scale."""

import math
from html import escape

from comparisons import Comparison

WIDTH = 760
PLOT_LEFT, PLOT_RIGHT, PLOT_TOP = 290, 700, 84
ROW_HEIGHT, BAR_HEIGHT = 21, 13
INK, FAINT, GRID = "#1f2933", "#66737f", "#e4e8ec"
MET, MISSED, SLOWER = "#14818f", "#e0a030", "#c8503f"


def _text(x: float, y: float, text: str, anchor: str = "start", style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" {style}>{escape(text)}</text>'


def _box(x: float, middle: float, width: float, height: float, colour: str) -> str:
    size = f'width="{width:.1f}" height="{height:g}"'
    return f'<rect x="{x:.1f}" y="{middle - height / 2:.1f}" {size} fill="{colour}"/>'


def _target_mark(x: float, middle: float) -> str:
    return _box(x - 1, middle, 2, BAR_HEIGHT + 4, INK)


def _legend() -> list[str]:
    shapes = [_target_mark(28, 56), _text(38, 60, "Target")]
    for x, colour, title in ((96, MET, "Met"), (158, MISSED, "Missed"), (238, SLOWER, "Behind")):
        shapes += [_box(x, 56, 11, 11, colour), _text(x + 17, 60, title)]
    return shapes


def to_svg(comparisons: list[Comparison]) -> str:
    values = [1.0, *(c.ratio for c in comparisons), *(c.target or 1 for c in comparisons)]
    low, high = min(values) / 1.15, max(values) * 1.05
    height = ROW_HEIGHT * len(comparisons)

    def place(ratio: float) -> float:
        return PLOT_LEFT + (PLOT_RIGHT - PLOT_LEFT) * math.log(ratio / low) / math.log(high / low)

    title = "Upwell against the best peer: how many times faster, or smaller"
    shapes = [
        f'<rect width="100%" height="100%" rx="8" fill="#fff" stroke="{GRID}"/>',
        _text(24, 34, title, style='font-size="16" font-weight="600"'),
        *_legend(),
    ]
    for tick in (digit * 10.0**power for power in range(-3, 5) for digit in (1, 3)):
        if low <= tick <= high:
            colour = FAINT if tick == 1 else GRID
            shapes += [
                _box(place(tick) - 0.5, PLOT_TOP + height / 2, 1, height + 8, colour),
                _text(
                    place(tick), PLOT_TOP + height + 20, f"{tick:g}x", "middle", f'fill="{FAINT}"'
                ),
            ]
    for row, comparison in enumerate(sorted(comparisons, key=lambda c: -c.ratio)):
        middle = PLOT_TOP + (row + 0.5) * ROW_HEIGHT
        ratio, target = comparison.ratio, comparison.target or 1
        left, right = sorted((place(1), place(ratio)))
        colour = SLOWER if ratio < 1 else MET if ratio >= target else MISSED
        label = f"{ratio:.{0 if ratio >= 10 else 1 if ratio >= 1.1 else 2}f}x"
        shapes += [
            _text(PLOT_LEFT - 12, middle + 4, comparison.title, "end"),
            _box(left, middle, right - left, BAR_HEIGHT, colour),
            _target_mark(place(target), middle),
            _text(WIDTH - 20, middle + 4, label, "end", 'font-weight="600"'),
        ]
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{PLOT_TOP + height + 38}"'
        f' viewBox="0 0 {WIDTH} {PLOT_TOP + height + 38}" role="img" fill="{INK}"'
        ' font-family="Helvetica, Arial, sans-serif" font-size="12">'
    )
    return "\n".join([opening, f"<title>{title}</title>", *shapes, "</svg>\n"])
