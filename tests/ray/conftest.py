"""These tests need the cluster that scripts/with_ray.py starts."""

import os

import pytest
from function_probes import Log

import upwell

if "UPWELL_RAY_IS_ISOLATED" not in os.environ:
    pytest.exit("Run: python scripts/with_ray.py python -m pytest tests/ray", returncode=2)


@pytest.fixture
def db(tmp_path):
    """A new database that computes on Ray, in whichever process opens it."""
    with upwell.connect(tmp_path / "db", scheduler=False) as connection:
        connection.sql("ALTER SYSTEM SET executor = 'ray'")
        yield connection


@pytest.fixture
def calls(tmp_path):
    return Log(tmp_path / "calls")


@pytest.fixture(scope="session")
def ray():
    """Ray, with this process connected to the cluster."""
    import ray

    ray.init(runtime_env={"env_vars": {"FROM_RUNTIME_ENV": "7"}}, logging_level="ERROR")
    yield ray
    ray.shutdown()
