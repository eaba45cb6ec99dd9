"""Gives each task a new process and its own copy of a loaded database."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import venv
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

from data import Data
from engines import Entrant
from measurement import Measurement
from workloads import Workload

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "upwell" / "bench"
CAP_SECONDS = 400


@cache
def peers_python() -> Path:
    """Makes the peers' environment, unless it holds the pinned releases already."""
    folder = CACHE / "peers"
    python = folder / "bin" / "python"
    wanted = HERE / "requirements.txt"
    installed = folder / wanted.name
    if not installed.exists() or installed.read_text() != wanted.read_text():
        print(f"Installing the peers in {folder}", file=sys.stderr)
        venv.create(folder, clear=True, symlinks=True, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "-r", wanted], check=True)
        shutil.copyfile(wanted, installed)
    return python


def _copy_file(source: str, destination: str) -> None:
    # No engine changes a data file, so copies of a database can share them.
    if source.endswith((".parquet", ".lance")):
        os.link(source, destination)
    else:
        shutil.copyfile(source, destination)


def _warm_page_cache(files: Iterable[Path]) -> None:
    """A virtual machine may evict pages that have been idle for a while, with memory to spare."""
    for file in filter(Path.is_file, files):
        with file.open("rb") as source, open(os.devnull, "wb") as sink:
            shutil.copyfileobj(source, sink, 1 << 20)


class TaskError(Exception):
    """A worker failed, or reached its time cap. The message follows the name of its task."""


def _run_capped(command: list[str | Path], folder: Path, cap_seconds: float) -> str | None:
    """Returns what went wrong, if anything did."""
    # A group of its own, so that whatever it has started ends with it.
    with subprocess.Popen(command, cwd=folder, stdout=sys.stderr, process_group=0) as worker:
        try:
            status = worker.wait(cap_seconds)
        except subprocess.TimeoutExpired:
            return f"was stopped after {cap_seconds:g} s"
        finally:
            if worker.returncode is None:
                os.killpg(worker.pid, signal.SIGKILL)
    return f"failed with status {status}" if status else None


class Runner:
    """Runs the tasks of one engine under `scratch`."""

    def __init__(
        self, entrant: Entrant, data: Data, settings: dict[str, str], scratch: Path
    ) -> None:
        self.data = data
        self._entrant = entrant
        self._settings = settings
        self._scratch = scratch
        self._loads: dict[str, Measurement] = {}

    @contextmanager
    def varied(self, data: Data, settings: dict[str, str]) -> Iterator["Runner"]:
        """A runner with other data and further settings, whose databases go when it is left."""
        with tempfile.TemporaryDirectory(dir=self._scratch) as scratch:
            yield Runner(self._entrant, data, self._settings | settings, Path(scratch))

    def load(self, table: str) -> Measurement:
        """Makes the database that tasks on `table` get copies of, if it is not there yet."""
        if table not in self._loads:
            if not self.data.is_made_by_sql:
                self.data.generate(table)
            with self._database(None) as folder:
                (record,) = self._work(folder, CAP_SECONDS, load=table)
                folder.rename(self._scratch / f"loaded-{table}")
            self._loads[table] = Measurement(**record)
        return self._loads[table]

    def measure(self, workload: Workload, with_checks: bool = True) -> Measurement:
        if not workload.table:
            self.data.generate("orders")
            _warm_page_cache([self.data.orders_file])
        with self._database(workload.table) as folder:
            (record,) = self._work(folder, CAP_SECONDS, workload=workload.name, check=with_checks)
        return Measurement(**record)

    def call(
        self,
        function: Callable[..., Iterator[Any]],
        table: str | None,
        cap_seconds: float = CAP_SECONDS,
        **arguments: Any,
    ) -> Iterator[dict[str, Any]]:
        """Yields the fields of what `function(settings, data, **arguments)` yields in a worker."""
        name = f"{function.__module__}:{function.__name__}"
        with self._database(table) as folder:
            yield from self._work(folder, cap_seconds, function=name, arguments=arguments)

    @contextmanager
    def _database(self, table: str | None) -> Iterator[Path]:
        folder = self._scratch / "working"
        if table:
            self.load(table)
            shutil.copytree(self._scratch / f"loaded-{table}", folder, copy_function=_copy_file)
        else:
            folder.mkdir()
        # Earlier work that is still on its way to the disk would slow this one's syncs.
        os.sync()
        _warm_page_cache(folder.rglob("*"))
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def _work(self, folder: Path, cap_seconds: float, **action: Any) -> Iterator[dict[str, Any]]:
        """Yields the worker's records. If it fails, those that it did write come first."""
        output = self._scratch / "records.jsonl"
        output.write_text("")
        task = {
            "engine": self._entrant.name,
            "settings": self._settings,
            "data": asdict(self.data),
            "output": output,
            **action,
        }
        python = sys.executable if self._entrant.role == "subject" else peers_python()
        command = [python, HERE / "worker.py", json.dumps(task, default=str)]
        failure = _run_capped(command, folder, cap_seconds)
        yield from map(json.loads, output.read_text().splitlines())
        if failure:
            raise TaskError(failure)
