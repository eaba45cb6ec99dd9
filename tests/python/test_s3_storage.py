"""Data files, and users' own files, on a real S3 server."""

import collections
import concurrent.futures
import itertools
import re
import threading
import urllib.parse

import psycopg
import pytest
from backends import ACCESS_KEY, BUCKET, SECRET_KEY, Relay
from function_probes import column
from serving import ADMIN_PASSWORD, Server

import upwell

COLUMNS = ", ".join(f"hash(i + {n}) AS {name}" for n, name in enumerate("abcd"))
KEYS = f"{ACCESS_KEY}:{urllib.parse.quote(SECRET_KEY, safe='')}"


def fill(db, rows=20000):
    db.sql(f"CREATE OR REPLACE TABLE t AS SELECT i AS id, {COLUMNS} FROM range({rows}) r(i)")


@pytest.fixture
def relay(s3):
    """Counts requests by method."""
    with Relay(s3) as relay:
        relay.methods = collections.Counter()

        def on_request(data):
            if request := re.match(rb"([A-Z]+) /\S* HTTP/1.1", data):
                relay.methods[request[1].decode()] += 1

        relay.on_request = on_request
        yield relay


@pytest.fixture
def watched(storage, relay):
    return f"{storage}?endpoint_override=127.0.0.1:{relay.port}&scheme=http&region=us-east-1"


def test_a_single_row_update_makes_no_put(catalog, watched, relay):
    with upwell.connect(catalog, scheduler=False, storage=watched) as db:
        relay.methods.clear()
        fill(db)
        assert relay.methods == {"PUT": 1}
        relay.methods.clear()
        for n in range(50):
            db.sql("UPDATE t SET a = 0 WHERE id = ?", [n * 7])
        assert set(relay.methods) == {"GET"}
        assert column(db, "SELECT count(*) FROM t WHERE a = 0") == [50]


def test_reads_are_coalesced_and_parallel(catalog, watched, relay):
    with upwell.connect(catalog, scheduler=False, storage=watched) as db:
        fill(db, 1_000_000)
        total = "SELECT bit_xor(xor(xor(a, b), xor(c, d))) FROM t"
        expected = column(db, total)
        chunks = 4 * 16
        (files,) = column(db, "SELECT count(*) FROM upwell.files")

    with upwell.connect(catalog, scheduler=False, settings={"threads": 1}) as db:
        relay.methods.clear()
        assert column(db, total) == expected
        assert set(relay.methods) == {"GET"}
        assert relay.methods["GET"] - files <= chunks / 4
        relay.methods.clear()
        assert (column(db, total), relay.methods) == (expected, {})

    with upwell.connect(catalog, scheduler=False, settings={"threads": 1}) as db:
        # The footer and the first row group come alone. Two later requests must meet.
        numbers = itertools.count()
        together = threading.Barrier(2, timeout=30)

        def hold(data):
            if data.startswith(b"GET ") and next(numbers) in (2, 3):
                together.wait()

        relay.on_request = hold
        assert column(db, total) == expected
        assert next(numbers) > 3
        assert not together.broken


def test_keys_in_the_uri_are_used_but_never_stored_or_shown(tmp_path, storage, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong-secret")
    with_keys = storage.replace("s3://", f"s3://{KEYS}@")
    with upwell.connect(tmp_path / "db", storage=with_keys) as db:
        fill(db)
        shown = str([db.sql(f"FROM upwell.{view}").fetchall() for view in ("files", "settings")])
        assert f"{storage}/upwell-" in shown
    for other in (None, with_keys + "2", with_keys + "?secret_key=secret-key"):
        with pytest.raises(upwell.Error) as refusal:
            upwell.connect(tmp_path / "db", storage=other)
        shown += str(refusal.value)
    assert "signature" in shown.lower()
    shown += "".join(file.read_text("latin-1") for file in (tmp_path / "db").iterdir())
    assert not re.search("access-key|secret-key|wrong-secret", shown)


def test_storage_that_cannot_be_written_is_not_recorded(catalog, storage):
    with pytest.raises(upwell.StorageError, match="s3://no-such-bucket"):
        upwell.connect(catalog, storage="s3://no-such-bucket/lake")
    with upwell.connect(catalog, storage=storage) as db:
        fill(db)


def test_damage_names_the_file(catalog, storage, s3):
    with upwell.connect(catalog, scheduler=False, storage=storage) as db:
        fill(db)
    (key,) = s3.files(storage)
    whole = s3.client().open_input_file(key).read()
    for damaged in (whole[:100] + b"\0\1\2\3" + whole[104:], whole[:-9], None):
        if damaged:
            with s3.client().open_output_stream(key) as file:
                file.write(damaged)
        else:
            s3.client().delete_file(key)
        with upwell.connect(catalog, scheduler=False) as db:
            assert key.rpartition("/")[2] in db.verify()[0]
            with pytest.raises(upwell.StorageError, match=key.rpartition("/")[2]):
                db.sql("FROM t").to_arrow()


class TestVacuum:
    @pytest.mark.parametrize("spelling", ["{}/", "{}//", "{}/./", "{}/x/..", "{}?region=us-east-1"])
    def test_keeps_live_files_however_the_uri_is_spelled(self, spelling, tmp_path, storage, s3):
        with upwell.connect(tmp_path, storage=spelling.format(storage)) as db:
            fill(db)
        with upwell.connect(tmp_path, storage=storage.replace("s3:", "S3:")) as db:
            fill(db)
            db.sql("VACUUM RETAIN 0 SECONDS")
            live = column(db, "SELECT path FROM upwell.files")
            assert ([f"s3://{key}" for key in s3.files(storage)], db.verify()) == (live, [])

    def test_leaves_other_databases_alone(self, tmp_path, storage, s3):
        places = [storage, storage, f"{storage}2", f"{storage}/inner", f"s3://{BUCKET}"]
        databases = [upwell.connect(tmp_path / str(n), storage=p) for n, p in enumerate(places)]
        for db in databases:
            fill(db)
            fill(db)
        for db in databases:
            assert db.sql("VACUUM RETAIN 0 SECONDS").to_arrow()["files_removed"].to_pylist() == [1]
        for db in databases:
            assert db.verify() == []
            db.close()

    def test_reads_every_page_of_a_listing(self, tmp_path, storage, s3):
        with upwell.connect(tmp_path, scheduler=False, storage=storage) as db:
            fill(db)
            (live,) = s3.files(storage)
            folder = live.rpartition("/")[0]
            # These sort first, and fill the first page. Upwell names no file so.
            foreign = [f"{folder}/0-{n}.parquet" for n in range(1001)]
            orphan = f"{folder}/{0:016x}-{1:016x}.parquet"
            client = s3.client()
            with concurrent.futures.ThreadPoolExecutor(4) as pool:
                list(pool.map(lambda key: client.open_output_stream(key).close(), foreign))
            client.copy_file(live, orphan)
            db.sql("VACUUM")
            assert s3.files(storage) == sorted([live, *foreign])


class TestQueriesOnFiles:
    @pytest.mark.parametrize("ending", ["parquet", "csv", "csv.gz", "json"])
    def test_round_trip(self, ending, db, storage):
        db.sql("CREATE TABLE t AS SELECT i, 'é ' || i AS s FROM range(200000) r(i)")
        path = f"{storage}/a b+c%20.{ending}"
        db.sql(f"COPY t TO '{path}'")
        assert column(db, f"SELECT count(*) FROM (FROM t INTERSECT FROM '{path}')") == [200000]
        db.sql(f"COPY (FROM t LIMIT 3) TO '{path}'")
        assert db.import_files("u", path).rowcount == 3

    def test_partitions_and_patterns(self, db, storage):
        write = f"COPY (SELECT i, i % 3 AS p FROM range(30) r(i)) TO '{storage}/t'"
        db.sql(f"{write} (FORMAT parquet, PARTITION_BY p)")
        with pytest.raises(upwell.Error, match="not empty"):
            db.sql(f"{write} (FORMAT parquet, PARTITION_BY p)")
        for pattern, rows in {"**/*.parquet": 30, "t/p=[01]/*.parquet": 20, "t/p=?/**": 30}.items():
            assert column(db, f"SELECT count(*) FROM read_parquet('{storage}/{pattern}')") == [rows]
        for missing in ("*.parquet", "absent.parquet"):
            with pytest.raises(upwell.Error, match="No files found"):
                db.sql(f"FROM '{storage}/{missing}'")

    @pytest.mark.parametrize("ending", ["parquet", "csv", "csv.gz"])
    def test_a_failed_copy_leaves_the_file_as_it_was(self, ending, db, storage):
        path = f"{storage}/t.{ending}"
        db.create_table("t", {"i": [1]}).export(path)
        failing = "SELECT if(i < 900000, i, error('no')) AS i FROM range(1000000) r(i)"
        with pytest.raises(upwell.DataError):
            db.sql(f"COPY ({failing}) TO '{path}'")
        assert column(db, f"FROM '{path}'") == [1]

    def test_they_use_the_endpoint_of_the_storage(self, tmp_path, storage, watched, relay):
        with upwell.connect(tmp_path, storage=watched) as db:
            relay.methods.clear()
            db.sql(f"COPY (SELECT 1) TO '{storage}/one.csv'")
            assert relay.methods["PUT"] == 1

    def test_keys_are_refused_in_a_path(self, db, s3):
        with pytest.raises(upwell.InvalidStatementError, match="AWS_ACCESS_KEY_ID"):
            db.sql(f"CREATE VIEW v AS FROM 's3://{KEYS}@{BUCKET}/t.csv'")

    def test_only_admins_may(self, tmp_path, storage):
        with upwell.connect(tmp_path) as db:
            db.sql(f"COPY (SELECT 1 AS x) TO '{storage}/t.csv'")
            db.sql("CREATE USER ana PASSWORD 'a long password'")
            db.sql("GRANT OWNER ON WORKSPACE home TO ana")
        with Server(tmp_path) as server:
            login = {"host": "127.0.0.1", "port": server.port, "autocommit": True}
            with psycopg.connect(user="admin", password=ADMIN_PASSWORD, **login) as admin:
                assert admin.execute(f"FROM '{storage}/t.csv'").fetchall() == [(1,)]
            with psycopg.connect(user="ana", password="a long password", **login) as ana:
                for query in (f"FROM '{storage}/t.csv'", f"COPY (SELECT 2) TO '{storage}/t.csv'"):
                    with pytest.raises(psycopg.Error, match="permission"):
                        ana.execute(query)
