"""Measures what a PostgreSQL catalog and S3 storage cost, with both servers on loopback.

    .venv/bin/python bench/deployment.py [--rows 10000000] [--narrow]

Each time is given by the clock and then as this process's own processor time.
"""

import argparse
import collections
import os
import re
import statistics
import sys
import tempfile
import time
from pathlib import Path

import upwell

sys.path.append(str(Path(__file__).parents[1] / "tests/python"))
from backends import Minio, Postgres, Relay

NARROW = "i AS id, 0 AS flag"
WIDE = f"{NARROW}, hash(i) AS a, hash(i + 1) / 7 AS b, 'customer ' || i % 100000 AS c"


def report(title, work, repeats=1):
    walls, processor_began = [], time.process_time()
    for n in range(repeats):
        began = time.perf_counter()
        work(n)
        walls.append(time.perf_counter() - began)
    processor = (time.process_time() - processor_began) / repeats
    print(f"  {title}: {statistics.median(walls) * 1000:.2f} ms ({processor * 1000:.2f})")


def measure(location, storage, rows, columns):
    def connect(**options):
        return upwell.connect(location, **{"scheduler": False, "storage": storage, **options})

    with connect() as db:
        load = f"CREATE TABLE t AS SELECT {columns} FROM range({rows}) r(i)"
        report("Load", lambda _: db.sql(load))
        print(
            "  Files, and bytes:",
            db.sql("SELECT count(*), sum(bytes) FROM upwell.files").fetchall(),
        )

    def open_and_read(_):
        with connect() as db:
            db.sql("FROM t WHERE id = 5").fetchall()

    report("Open, read one row and close", open_and_read, 9)
    with connect() as db:
        report("Scan, cold", lambda _: db.sql("SELECT max(COLUMNS(*)) FROM t").fetchall())
        report("Read one row", lambda n: db.sql("FROM t WHERE id = ?", [n]).fetchall(), 500)
        update = "UPDATE t SET flag = 1 WHERE id = ?"
        report("Update one row", lambda n: db.sql(update, [n]), 500)

        db.sql("CREATE TABLE s (x INTEGER)")
        db.sql("CREATE MATERIALIZED VIEW v WITH (auto_refresh_enabled = true) AS FROM s")
        with connect(scheduler=True):
            waits = []
            for _ in range(20):
                time.sleep(0.3)
                db.sql("INSERT INTO s VALUES (1)")
                began = time.perf_counter()
                db.wait_until_fresh("v")
                waits.append(time.perf_counter() - began)
        print(f"  Another scheduler refreshes a view: {statistics.median(waits) * 1000:.1f} ms")
        db.sql("DROP MATERIALIZED VIEW v")


def count_requests(catalog, storage, postgres, s3):
    counts = collections.Counter()

    def note_s3(data):
        if request := re.match(rb"([A-Z]+) /\S* HTTP/1.1", data):
            counts[request[1].decode()] += 1

    def note_postgres(data):
        counts["round trips"] += 1
        if b"pg_advisory_xact_lock" in data:
            counts["under the lock"] -= counts["round trips"]
        if b"COMMIT" in data:
            counts["under the lock"] += counts["round trips"]

    with Relay(postgres) as to_postgres, Relay(s3) as to_s3:
        to_postgres.on_request, to_s3.on_request = note_postgres, note_s3
        url = catalog.replace(postgres.url(), postgres.url(to_postgres.port)) + "&sslmode=disable"
        place = f"{storage}?endpoint_override=127.0.0.1:{to_s3.port}&scheme=http"
        with upwell.connect(url, scheduler=False, storage=place) as db:
            for title, statements in {
                "A cold scan": ["SELECT max(COLUMNS(*)) FROM t"],
                "1,000 reads": [f"FROM t WHERE id = {n}" for n in range(1000)],
                "1,000 updates": [f"UPDATE t SET flag = 2 WHERE id = {n}" for n in range(1000)],
            }.items():
                counts.clear()
                for statement in statements:
                    db.sql(statement).fetchall()
                print(f"  {title}: {dict(counts)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--narrow", action="store_true", help="two columns, on the servers alone")
    arguments = parser.parse_args()
    columns = NARROW if arguments.narrow else WIDE
    with tempfile.TemporaryDirectory() as folder, Postgres() as postgres, Minio() as s3:
        os.environ.update(s3.environment)
        if not arguments.narrow:
            print("Embedded")
            measure(Path(folder, "db"), None, arguments.rows, columns)
        print("PostgreSQL and S3")
        catalog, storage = postgres.new_catalog(), s3.new_storage()
        measure(catalog, storage, arguments.rows, columns)
        sizes = (
            "SELECT max(length(delta)), percentile_disc(0.5) WITHIN GROUP (ORDER BY length(delta))"
        )
        print(
            "  Catalog bytes of the load, and of an update:",
            postgres.sql(f"{sizes} FROM commits", catalog),
        )
        count_requests(catalog, storage, postgres, s3)
        with upwell.connect(catalog, scheduler=False) as db:
            report("Copy to a directory", lambda _: db.copy_to(Path(folder, "copy")))


if __name__ == "__main__":
    main()
