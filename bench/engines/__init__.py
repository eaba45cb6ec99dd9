"""The engines that are measured. Each is imported only in a process that runs it."""

import importlib
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from engines.base import Engine


@dataclass(frozen=True)
class Entrant:
    name: str
    title: str
    # The subject runs in this Python, and the others in the peers' own.
    role: Literal["subject", "peer", "yardstick"]
    module: str
    class_name: str
    # A second form of an engine runs only the workloads that the form can help.
    only: tuple[str, ...] | None = None

    def open(self, settings: dict[str, str]) -> "Engine":
        """Opens the database in the working directory."""
        module = importlib.import_module(f"engines.{self.module}")
        engine: Engine = getattr(module, self.class_name)(settings)
        return engine


_BY_KEY = (
    "update_one",
    "update_scattered",
    "update_docs",
    "delete",
    "merge",
    "update_uuid",
    "merge_uuid",
    "select_one",
)

ENTRANTS = {
    entrant.name: entrant
    for entrant in [
        Entrant("upwell", "Upwell", "subject", "upwell_engine", "Upwell"),
        Entrant("ducklake", "DuckLake", "peer", "duckdb_engines", "DuckLake"),
        Entrant("ducklake-tuned", "DuckLake tuned", "peer", "duckdb_engines", "TunedDuckLake"),
        Entrant("lancedb", "LanceDB", "peer", "lancedb_engines", "LanceDB"),
        Entrant(
            "lancedb-indexed", "LanceDB indexed", "peer", "lancedb_engines", "Indexed", _BY_KEY
        ),
        Entrant("delta", "delta-rs", "peer", "delta_engine", "Delta"),
        Entrant("duckdb", "DuckDB file", "yardstick", "duckdb_engines", "DuckDBFile"),
    ]
}
