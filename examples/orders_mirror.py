"""Mirror orders by a MERGE each second, under three stacked views that psql reads from the server.

A column is added on the way. Needs psql.
"""

import contextlib
import json
import os
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import upwell

ORDERS = 100_000
ROUNDS = 4
PASSWORD = secrets.token_urlsafe()

SCHEMA = """
    CREATE TABLE orders (id BIGINT NOT NULL, customer INTEGER, status VARCHAR, cents BIGINT);
    CREATE MATERIALIZED VIEW paid WITH (auto_refresh_enabled = true) AS
        SELECT id, customer, cents FROM orders WHERE status = 'paid';
    CREATE MATERIALIZED VIEW spending WITH (auto_refresh_enabled = true) AS
        SELECT customer, sum(cents) AS cents FROM paid GROUP BY customer;
    CREATE MATERIALIZED VIEW best_customers WITH (auto_refresh_enabled = true) AS
        FROM spending ORDER BY cents DESC, customer LIMIT 3
"""
# BY NAME goes on working when the table gains a column that the feed has yet to send.
MERGE = """
    MERGE INTO orders USING feed USING (id)
    WHEN MATCHED AND feed.status = 'deleted' THEN DELETE
    WHEN MATCHED THEN UPDATE BY NAME
    WHEN NOT MATCHED AND feed.status <> 'deleted' THEN INSERT BY NAME
"""
REFRESHES = """
    SELECT table_name, mode, count(*) AS refreshes, sum(rows_done) AS rows FROM upwell.jobs
    WHERE kind = 'view_refresh' AND started_by = 'auto' GROUP BY ALL ORDER BY ALL
"""


def read_feed(number: int) -> list[dict[str, object]]:
    """Stands for the source system: every order at first, and then those that have changed."""
    ids = range(ORDERS) if number == 0 else range(number, ORDERS + 10_000, 101)
    statuses = ["paid", "paid", "open"] if number == 0 else ["paid", "refunded", "deleted"]
    extra = {"channel": "app"} if number == ROUNDS else {}
    return [
        {"id": i, "customer": i % 997, "status": statuses[i % 3], "cents": i % 89 + 900 * number}
        | extra
        for i in ids
    ]


@contextlib.contextmanager
def serve(folder: str) -> Iterator[int]:
    """Runs `upwell serve`, whose scheduler refreshes the views. Gives the port that it chose."""
    program = Path(sys.executable).with_name("upwell")
    with subprocess.Popen(
        [str(program), "serve", folder, "--port", "0", "--http-port", "0"],
        env=os.environ | {"UPWELL_ADMIN_PASSWORD": secrets.token_urlsafe()},
        stderr=subprocess.PIPE,  # A server that runs for long needs a file, or a reader.
    ) as server:
        try:
            events = map(json.loads, server.stderr or [])
            yield next(event["port"] for event in events if event["event"] == "listening")
        finally:
            server.terminate()


def psql(port: int, command: str) -> None:
    login = f"host=127.0.0.1 port={port} user=ana dbname=home"
    variables = os.environ | {"PGPASSWORD": PASSWORD}
    sys.stdout.flush()
    subprocess.run(["psql", "-X", login, "-c", command], env=variables, check=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, upwell.connect(folder, scheduler=False) as db:
        db.sql(SCHEMA)
        db.open_table("orders").add(read_feed(0))
        db.open_materialized_view("best_customers").refresh(cascade=True)
        db.sql("CREATE USER ana PASSWORD ?", [PASSWORD])
        db.sql("GRANT READER ON COLLECTION main TO ana")

        with serve(folder) as port:
            for number in range(1, ROUNDS + 1):
                if number == ROUNDS - 1:
                    print("== A new column, which the feed sends from the next round on")
                    db.sql("ALTER TABLE orders ADD COLUMN channel VARCHAR DEFAULT 'web'")
                db.register("feed", read_feed(number))
                print(f"== Round {number}: {db.sql(MERGE).rowcount} orders merged")
                db.wait_until_fresh("best_customers", timeout=60)  # Only so that we see it below.
                psql(port, "SELECT * FROM best_customers")
                time.sleep(1)
            psql(port, "SELECT channel, count(*) FROM orders GROUP BY channel ORDER BY channel")
            psql(port, REFRESHES)


if __name__ == "__main__":
    main()
