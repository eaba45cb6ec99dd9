import subprocess
import sys
import textwrap

import backends
import pytest
from serving import Server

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


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """An Upwell server with default options, shared by the tests of one file."""
    with Server(tmp_path_factory.mktemp("server") / "db") as running:
        yield running


@pytest.fixture(scope="session")
def postgres():
    with backends.Postgres() as server:
        yield server


@pytest.fixture(scope="session")
def s3():
    with backends.Minio() as server, pytest.MonkeyPatch.context() as patch:
        for name, value in server.environment.items():
            patch.setenv(name, value)
        yield server


@pytest.fixture
def catalog(postgres):
    """The URL of a place on PostgreSQL that has no database yet."""
    return postgres.new_catalog()


@pytest.fixture
def storage(s3):
    """The URI of an empty prefix on S3."""
    return s3.new_storage()
