"""Shows the first rows of a result, as text or as HTML."""

import html
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

MAX_ROWS = 10
_MAX_TEXT_CHARACTERS = 80
# A browser wraps a long cell, and a terminal cannot.
_MAX_HTML_CHARACTERS = 240


@dataclass(frozen=True)
class Preview:
    """Rows as text, with one more than MAX_ROWS if there are more."""

    names: Sequence[str]
    types: Sequence[str]
    rows: Sequence[Sequence[str | None]]

    def to_text(self) -> str:
        if self._is_plan():
            return "\n".join(plan or "" for _, plan in self.rows)
        lines = [
            ["NULL" if cell is None else _printable(cell, _MAX_TEXT_CHARACTERS) for cell in line]
            for line in self._lines()
        ]
        widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
        lines.insert(2, ["-" * width for width in widths])
        text = ["  ".join(map(_pad, line, widths)).rstrip() for line in lines]
        return "\n".join([*text, f"({self._summary()})"])

    def to_html(self) -> str:
        def row(cells: Sequence[str | None], tag: str) -> str:
            return f"<tr>{''.join(f'<{tag}>{_markup(cell)}</{tag}>' for cell in cells)}</tr>"

        if self._is_plan():
            return f"<pre>{html.escape(self.to_text())}</pre>"
        names, types, *rows = self._lines()
        head = row(names, "th") + row(types, "td")
        body = "".join(row(cells, "td") for cells in rows)
        return f"<table><thead>{head}</thead><tbody>{body}</tbody></table><p>{self._summary()}</p>"

    def _is_plan(self) -> bool:
        return list(self.names) == ["explain_key", "explain_value"]

    def _lines(self) -> list[Sequence[str | None]]:
        return [self.names, self.types, *self.rows[:MAX_ROWS]]

    def _summary(self) -> str:
        if len(self.rows) > MAX_ROWS:
            return f"first {MAX_ROWS} rows"
        return "1 row" if len(self.rows) == 1 else f"{len(self.rows)} rows"


def _markup(cell: str | None) -> str:
    return "<i>NULL</i>" if cell is None else html.escape(_printable(cell, _MAX_HTML_CHARACTERS))


def _printable(cell: str, max_characters: int) -> str:
    if len(cell) > max_characters:
        # From the middle, since a traceback or a path says most at its end.
        head = max_characters // 4
        cell = f"{cell[:head]}…{cell[head + 1 - max_characters :]}"
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in cell)


def _width(text: str) -> int:
    spacing = (each for each in text if not unicodedata.combining(each))
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in spacing)


def _pad(text: str, width: int) -> str:
    return text + " " * (width - _width(text))
