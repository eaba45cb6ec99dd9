"""A figure and its target, and a check's figures as Markdown."""

from dataclasses import dataclass

from formatting import format_number, format_table


@dataclass(frozen=True)
class Figure:
    title: str
    value: float
    unit: str
    at_most: float | None = None
    # The measurements that the value comes from.
    detail: str = ""


def slowdown(title: str, before: float, after: float, at_most: float | None) -> Figure:
    detail = f"{format_number(before)} ms, then {format_number(after)} ms"
    return Figure(title, after / before, "x", at_most, detail)


def to_section(title: str, figures: list[Figure]) -> str:
    rows = []
    for figure in figures:
        target = ""
        if figure.at_most is not None:
            verdict = "met" if figure.value <= figure.at_most else "missed"
            target = f"{figure.at_most:g}{figure.unit}, {verdict}"
        value = format_number(figure.value) + figure.unit
        rows.append([figure.title, figure.detail, value, target])
    return f"### {title}\n\n" + format_table(["Figure", "From", "Upwell", "At most"], rows)
