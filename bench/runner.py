"""Gives each workload a new process and its own copy of a loaded database."""

import json
import os
import shutil
import subprocess
import sys
import venv
from functools import cache
from pathlib import Path

from data import Data
from engines import Entrant
from measurement import Measurement
from workloads import Workload

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "upwell" / "bench"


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


class Runner:
    """Runs the workloads of one engine under `scratch`."""

    def __init__(
        self, entrant: Entrant, data: Data, settings: dict[str, str], scratch: Path
    ) -> None:
        self._entrant = entrant
        self._data = data
        self._settings = settings
        self._scratch = scratch

    def measure(self, workload: Workload) -> Measurement:
        folder = self._scratch / workload.name
        output = self._scratch / f"{workload.name}.json"
        if workload.table:
            shutil.copytree(self._loaded(workload.table), folder, copy_function=_copy_file)
        else:
            folder.mkdir()
        # Earlier work that is still on its way to the disk would slow this one's syncs.
        os.sync()
        self._work(folder, workload=workload.name, output=str(output))
        shutil.rmtree(folder)
        return Measurement(**json.loads(output.read_text()))

    def _loaded(self, table: str) -> Path:
        folder = self._scratch / f"loaded-{table}"
        if not folder.exists():
            unfinished = self._scratch / "loading"
            shutil.rmtree(unfinished, ignore_errors=True)
            unfinished.mkdir()
            self._work(unfinished, load=table)
            unfinished.rename(folder)
        return folder

    def _work(self, folder: Path, **action: str) -> None:
        task = {
            "engine": self._entrant.name,
            "settings": self._settings,
            "data_folder": str(self._data.folder),
            "orders_rows": self._data.orders_rows,
            "docs_rows": self._data.docs_rows,
            **action,
        }
        python = sys.executable if self._entrant.role in ("subject", "baseline") else peers_python()
        command = [python, HERE / "worker.py", json.dumps(task)]
        subprocess.run(command, cwd=folder, stdout=sys.stderr, check=True)
