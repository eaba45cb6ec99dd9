import subprocess
import sys
import textwrap

import pytest

import upwell


@pytest.fixture
def db(tmp_path):
    """A new database in which nothing runs unless the test asks."""
    with upwell.connect(tmp_path / "db", scheduler=False) as connection:
        yield connection


@pytest.fixture
def run_python(tmp_path):
    """Runs a program in a new interpreter in tmp_path, where a crash or a hang fails one test."""

    def run(program):
        finished = subprocess.run(
            [sys.executable, "-c", textwrap.dedent(program)],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=90,
        )
        assert (finished.returncode, finished.stderr) == (0, ""), finished.stderr
        return finished.stdout.strip()

    return run
