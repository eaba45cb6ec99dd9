"""Shows the first rows of a result, as text or as HTML."""

import html
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

MAX_ROWS = 10
_MAX_CELL_CHARACTERS = 40


@dataclass(frozen=True)
class Preview:
    """Rows as text, with one more than MAX_ROWS if there are more."""

    names: Sequence[str]
    types: Sequence[str]
    rows: Sequence[Sequence[str | None]]

    def to_text(self) -> str:
        if self._is_plan():
            return "\n".join(plan or "" for _, plan in self.rows)
        lines = self._cells()
        widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
        lines.insert(2, ["-" * width for width in widths])
        text = ["  ".join(map(_pad, line, widths)).rstrip() for line in lines]
        return "\n".join([*text, f"({self._summary()})"])

    def to_html(self) -> str:
        def row(cells: list[str], tag: str) -> str:
            return f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in cells)}</tr>"

        if self._is_plan():
            return f"<pre>{html.escape(self.to_text())}</pre>"
        names, types, *rows = self._cells()
        head = row(names, "th") + row(types, "td")
        body = "".join(row(cells, "td") for cells in rows)
        return f"<table><thead>{head}</thead><tbody>{body}</tbody></table><p>{self._summary()}</p>"

    def _is_plan(self) -> bool:
        return list(self.names) == ["explain_key", "explain_value"]

    def _cells(self) -> list[list[str]]:
        lines = [self.names, self.types, *self.rows[:MAX_ROWS]]
        return [[_printable(cell) for cell in line] for line in lines]

    def _summary(self) -> str:
        if len(self.rows) > MAX_ROWS:
            return f"first {MAX_ROWS} rows"
        return "1 row" if len(self.rows) == 1 else f"{len(self.rows)} rows"


def _printable(cell: str | None) -> str:
    if cell is None:
        return "NULL"
    if len(cell) > _MAX_CELL_CHARACTERS:
        cell = cell[: _MAX_CELL_CHARACTERS - 1] + "…"
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in cell)


def _width(text: str) -> int:
    spacing = (each for each in text if not unicodedata.combining(each))
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in spacing)


def _pad(text: str, width: int) -> str:
    return text + " " * (width - _width(text))
