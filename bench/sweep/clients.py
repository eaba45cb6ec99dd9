"""Upwell and plain DuckDB as the sweep uses them, on a database in the working directory."""

import os
import subprocess
import sys
import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
from engines.base import Rows

import upwell


def run_program(*command: str | Path, standard_input: str = "") -> None:
    subprocess.run(command, input=standard_input, text=True, stdout=subprocess.DEVNULL, check=True)


class Client(ABC):
    connection: Any
    # The source of a program that opens the database as `db`.
    _opening: str

    @abstractmethod
    def open(self) -> None: ...

    @abstractmethod
    def execute_many(self, sql: str, parameter_sets: Sequence[Sequence[Any]]) -> None: ...

    @abstractmethod
    def to_arrow(self, sql: str) -> pa.Table: ...

    @abstractmethod
    def to_pandas(self, sql: str) -> object: ...

    @abstractmethod
    def to_polars(self, sql: str) -> object: ...

    def run(self, sql: str, parameters: Sequence[Any] = ()) -> Rows:
        rows: Rows = self.connection.execute(sql, parameters).fetchall()
        return rows

    def run_in_new_python(self, sql: str) -> None:
        """DuckDB admits one process, so close this client first."""
        program = f"import sys\n{self._opening}\ndb.execute(sys.argv[1]).fetchall()\ndb.close()"
        run_program(sys.executable, "-c", program, sql)

    def close(self) -> None:
        self.connection.close()


class UpwellClient(Client):
    def __init__(self, settings: dict[str, str]) -> None:
        self.settings = settings
        self._opening = f"import upwell; db = upwell.connect('database', settings={settings!r})"

    def open(self) -> None:
        warnings.simplefilter("ignore", upwell.Notice)
        self.connection = upwell.connect("database", settings=self.settings)

    def execute_many(self, sql: str, parameter_sets: Sequence[Sequence[Any]]) -> None:
        self.connection.executemany(sql, parameter_sets)

    def to_arrow(self, sql: str) -> pa.Table:
        return self.connection.sql(sql).to_arrow()

    def to_pandas(self, sql: str) -> object:
        return self.connection.sql(sql).to_pandas()

    def to_polars(self, sql: str) -> object:
        return self.connection.sql(sql).to_polars()

    def command(self, verb: str, *arguments: str, standard_input: str = "") -> None:
        """Runs the installed `upwell` command on the database."""
        options = [f"--set={name}={value}" for name, value in self.settings.items()]
        program = Path(sys.executable).with_name("upwell")
        run_program(program, verb, "database", *arguments, *options, standard_input=standard_input)

    def build_cpp_client(self) -> None:
        here = Path(__file__).resolve().parent
        libraries = [Path(upwell.__file__).parent, Path(pa.__file__).parent]
        run_program(
            os.environ.get("CXX", "c++"),
            "-std=c++20",
            f"-I{here.parents[1] / 'include'}",
            here / "client.cc",
            libraries[0] / "libupwell.so",
            *(f"-Wl,-rpath,{folder}" for folder in libraries),
            "-oclient",
        )

    def run_in_cpp_client(self, sql: str) -> None:
        run_program("./client", "database", sql, *chain(*self.settings.items()))


class DuckDBClient(Client):
    """The release that Upwell embeds, with its own file and its defaults."""

    _opening = "import duckdb; db = duckdb.connect('database.duckdb')"

    def open(self) -> None:
        config = {"autoinstall_known_extensions": False}
        self.connection = duckdb.connect("database.duckdb", config=config)
        self.run("SET enable_progress_bar = false")

    def execute_many(self, sql: str, parameter_sets: Sequence[Sequence[Any]]) -> None:
        # One transaction, as Upwell's is.
        self.connection.begin().executemany(sql, parameter_sets).commit()

    def to_arrow(self, sql: str) -> pa.Table:
        return self.connection.sql(sql).to_arrow_table()

    def to_pandas(self, sql: str) -> object:
        return self.connection.sql(sql).df()

    def to_polars(self, sql: str) -> object:
        return self.connection.sql(sql).pl()
