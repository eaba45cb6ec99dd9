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


@pytest.fixture
def connect_to_ray():
    """Connects this process to the cluster, with environment variables for its workers."""
    import ray

    def connect(variables):
        ray.init(runtime_env={"env_vars": variables}, logging_level="ERROR")
        return ray

    yield connect
    ray.shutdown()


@pytest.fixture
def ray(connect_to_ray):
    return connect_to_ray({})
