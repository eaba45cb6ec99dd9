"""A refresh on Ray, with the catalog in PostgreSQL and the files in S3."""

import os

import backends
import pytest
from function_probes import Log, column, wait_until

import upwell

pytestmark = pytest.mark.filterwarnings("ignore::upwell.Notice", "ignore::DeprecationWarning")


def test_both_nodes_fill_a_column_in_the_bucket(connect_to_ray, monkeypatch, calls, tmp_path):
    workers, nodes = Log(tmp_path / "workers"), Log(tmp_path / "nodes")
    rows = 4000

    @upwell.function(batch_size=100)
    def f(x: int, body: str) -> str:
        workers.note(os.getppid())
        wait_until(lambda: len(set(workers.read())) == 4)
        nodes.note(os.environ["RAY_RAYLET_PID"])
        calls.note(x)
        return body * 20

    with backends.Postgres() as postgres, backends.Minio() as s3:
        for name, value in s3.environment.items():
            monkeypatch.setenv(name, value)
        connect_to_ray(s3.environment)
        storage = s3.new_storage()
        with upwell.connect(
            postgres.new_catalog(), storage=storage, scheduler=False, settings={"executor": "ray"}
        ) as db:
            db.sql(f"CREATE TABLE t AS SELECT i AS x, md5(i::TEXT) AS body FROM range({rows}) r(i)")
            db.create_function(f)
            t = db.open_table("t")
            t.add_columns({"y": "f(x, body)"})
            assert t.refresh_column("y").rows_done == rows
            assert (calls.take(), len(set(nodes.read()))) == (list(range(rows)), 2)
            assert len(s3.files(storage)) > rows // 100
            assert (t.count_rows("y = repeat(body, 20)"), db.verify()) == (rows, [])

            db.sql("VACUUM t RETAIN 0 SECONDS")
            assert len(s3.files(storage)) == column(db, "SELECT count(path) FROM upwell.files")[0]
            assert t.to_ray().take_all() == t.to_arrow().to_pylist()
