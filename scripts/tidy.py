#!/usr/bin/env python3
"""Runs clang-tidy on C++ sources in parallel, skipping those that have passed as they stand."""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from includes import ROOT, includes, resolve

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "upwell" / "clang-tidy"
TIDY = [
    "clang-tidy",
    "--quiet",
    f"--header-filter=^{re.escape(str(ROOT))}/(include|src|tests)/",
    "--extra-arg=-Wno-unknown-warning-option",
]


def without_precompiled_header(command: str) -> list[str]:
    """Clang cannot read GCC's."""
    arguments: list[str] = []
    for argument in shlex.split(command):
        if argument.endswith("cmake_pch.hxx"):
            arguments.pop()  # The -include before it.
        elif argument != "-Winvalid-pch":
            arguments.append(argument)
    return arguments


def with_project_headers(source: Path) -> list[Path]:
    files = [source]
    for file in files:
        for _, name in includes(file):
            if (header := resolve(name, file)) and header not in files:
                files.append(header)
    return files


def stamp_for(source: Path, *settings: object) -> Path:
    """The file whose presence says that `source` has passed. Any checkout can use it."""
    digest = hashlib.sha256(repr(settings).replace(str(ROOT), "").encode())
    for file in [Path(__file__), ROOT / ".clang-tidy", *with_project_headers(source)]:
        digest.update(hashlib.sha256(file.read_bytes()).digest())
    return CACHE / digest.hexdigest()


def check(source: Path, stamp: Path, database_folder: str) -> str:
    """Returns the findings, if there are any."""
    run = subprocess.run(
        [*TIDY, "-p", database_folder, source], capture_output=True, text=True, check=False
    )
    if run.returncode != 0:
        return run.stdout or f"{source}: clang-tidy ended with {run.returncode}\n{run.stderr}"
    stamp.touch()
    return ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", type=lambda name: Path(name).resolve())
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="the build folder")
    arguments = parser.parse_args()

    database = json.loads((arguments.build / "compile_commands.json").read_text())
    for entry in database:
        entry["arguments"] = without_precompiled_header(entry.pop("command"))
    commands = {Path(entry["file"]).resolve(): entry["arguments"] for entry in database}
    version = subprocess.check_output([TIDY[0], "--version"])

    CACHE.mkdir(parents=True, exist_ok=True)
    # For a source outside the build, clang-tidy borrows a neighbour's command.
    stamps = {file: stamp_for(file, version, commands.get(file)) for file in arguments.sources}
    unchecked = [source for source, stamp in stamps.items() if not stamp.exists()]
    print(f"Checking {len(unchecked)} of {len(stamps)} files; the rest have passed", flush=True)

    status = 0
    cores = len(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(cores) as pool:
        Path(folder, "compile_commands.json").write_text(json.dumps(database))
        runs = [pool.submit(check, source, stamps[source], folder) for source in unchecked]
        try:
            for run in as_completed(runs):
                if findings := run.result():
                    print(findings, flush=True)
                    status = 1
        finally:
            pool.shutdown(cancel_futures=True)
    return status


if __name__ == "__main__":
    sys.exit(main())
