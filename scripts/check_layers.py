#!/usr/bin/env python3
"""Checks that each folder includes only the layers below it. Usage: check_layers.py [ROOT]"""

import sys
from collections.abc import Iterator
from pathlib import Path

from includes import ROOT, includes, resolve

# From the bottom up.
LAYERS = ["base", "storage", "catalog", "table", "derived", "jobs", "sql", "api"]
FRONT_ENDS = ["cli", "python", "server"]
# The command starts the server through these.
SERVER_ENTRY = ["src/server/config.h", "src/server/serve.h"]
# Public headers that hold only plain types, which every layer shares.
BASE_HEADERS = [
    "clock.h",
    "error.h",
    "function.h",
    "job.h",
    "options.h",
    "postgres.h",
    "sqlstate.h",
    "statement.h",
    "table_parts.h",
    "user.h",
    "value.h",
]


def layer_of(file: Path) -> str:
    """`file` is relative to the root."""
    if file.parts[0] == "include":
        return "base" if file.name in BASE_HEADERS else "api"
    return file.parts[1] if file.parts[0] == "src" else file.parts[0]


def why_forbidden(file: Path, header: Path) -> str | None:
    user, used = layer_of(file), layer_of(header)
    is_public = header.parts[0] == "include"
    if file.parts[0] == "include" and not is_public:
        return "a public header includes only public headers"
    if user == "cli" and header.as_posix() in SERVER_ENTRY:
        return None
    if user in FRONT_ENDS:
        return None if is_public or used == user else "a front end uses include/upwell alone"
    if used not in LAYERS or LAYERS.index(used) > LAYERS.index(user):
        return f"{used} is not below {user}"
    return None


def faults(root: Path) -> Iterator[str]:
    files = [*(root / "include").rglob("*"), *(root / "src").rglob("*")]
    for path in sorted(path for path in files if path.suffix in (".h", ".cc")):
        file = path.relative_to(root)
        if layer_of(file) not in LAYERS + FRONT_ENDS:
            yield f"{file}: its folder is not a known layer"
            continue
        for line, name in includes(path):
            reason = None
            if header := resolve(name, path, root):
                reason = why_forbidden(file, header.relative_to(root))
            elif name.startswith("duckdb") and layer_of(file) != "sql":
                reason = "only src/sql includes DuckDB"
            if reason:
                yield f"{file}:{line}: includes {name}, but {reason}"


if __name__ == "__main__":
    found = list(faults(Path(sys.argv[1]).resolve() if len(sys.argv) > 1 else ROOT))
    sys.exit("\n".join(found) or None)
