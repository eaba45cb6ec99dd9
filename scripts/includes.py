"""Reads the #include lines of C++ files."""

import re
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

_INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def includes(file: Path) -> Iterator[tuple[int, str]]:
    """Yields the line and the name of each."""
    for number, line in enumerate(file.read_text(encoding="utf-8").splitlines(), 1):
        if match := _INCLUDE.match(line):
            yield number, match[1]


def resolve(name: str, includer: Path, root: Path = ROOT) -> Path | None:
    """Finds the project's own header, or None for a dependency's."""
    for folder in (includer.parent, root / "src", root / "include", root / "tests", root):
        if (folder / name).is_file():
            return (folder / name).resolve()
    return None
