"""64 clients that read and write while refreshes run, and check all that they are told."""

import random
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import psycopg
from serving import Server, eventually
from wire_clients import connect, memory_bytes, one

CLIENTS = 64
MIN_OPERATIONS = 10
SETUP = f"""
    ALTER SYSTEM SET column_refresh.enabled = true;
    CREATE TABLE events (client INTEGER, number INTEGER, amount INTEGER);
    ALTER TABLE events ADD COLUMN doubled AS amount * 2;
    CREATE MATERIALIZED VIEW totals WITH (auto_refresh_enabled = true)
        AS SELECT client, sum(doubled) AS total FROM events GROUP BY client;
    CREATE TABLE counters AS SELECT range AS client, 0 AS n FROM range({CLIENTS});
    ALTER TABLE counters SET conflict_scope = 'rows'"""
INSERT = "INSERT INTO events VALUES (%s, %s, %s)"
COUNT_UP = "UPDATE counters SET n = n + 1 WHERE client = %s"
AUTOMATIC_JOBS = """SELECT kind, count(*) FROM upwell.jobs
    WHERE started_by = 'auto' AND state = 'succeeded' GROUP BY kind ORDER BY kind"""


@dataclass
class Ledger:
    """What the server has acknowledged to one client."""

    amounts: list = field(default_factory=list)
    counter: int = 0
    operations: int = 0
    conflicts: int = 0


def operate(db, client, chance, ledger):
    kind, amount = chance.randrange(10), chance.randrange(1000)
    event = [client, len(ledger.amounts), amount]
    if kind < 3:
        db.execute(INSERT, event)
        ledger.amounts.append(amount)
    elif kind == 3:
        db.execute(COUNT_UP, [client])
        ledger.counter += 1
    elif kind == 4:
        with db.transaction():
            db.execute(INSERT, event)
            db.execute(COUNT_UP, [client])
        ledger.amounts.append(amount)
        ledger.counter += 1
    elif kind < 7:
        assert one(db, "SELECT n FROM counters WHERE client = %s", [client]) == ledger.counter
    elif kind < 9:
        sql = (
            "SELECT count(*), count(*) FILTER (doubled <> amount * 2) FROM events WHERE client = %s"
        )
        assert db.execute(sql, [client]).fetchone() == (len(ledger.amounts), 0)
    else:
        total = one(db, "SELECT coalesce(max(total), 0) FROM totals WHERE client = %s", [client])
        assert total <= 2 * sum(ledger.amounts)


def run_client(server, client, start, stop):
    chance, ledger = random.Random(client), Ledger()
    with connect(server) as db:
        start.wait(60)
        while not stop.is_set() or ledger.operations < MIN_OPERATIONS:
            try:
                operate(db, client, chance, ledger)
                ledger.operations += 1
            except psycopg.errors.SerializationFailure:
                ledger.conflicts += 1
    return ledger


def run_clients(server, seconds):
    """Returns each client's ledger, and the server's memory at 60 even steps."""
    start, stop, memory = threading.Barrier(CLIENTS + 1), threading.Event(), []
    with ThreadPoolExecutor(CLIENTS) as pool:
        runs = [pool.submit(run_client, server, n, start, stop) for n in range(CLIENTS)]
        try:
            start.wait(60)
            for _ in range(60):
                time.sleep(seconds / 60)
                memory.append(memory_bytes(server))
        finally:
            stop.set()
    return [run.result() for run in runs], memory


def run_load(directory, seconds):
    """Returns the ledgers, the memory, and how many automatic jobs of each kind succeeded.

    Fails unless the view catches up, and every acknowledged write outlives a kill of the server.
    """
    server = Server(directory)
    try:
        with connect(server) as db:
            for statement in SETUP.split(";"):
                db.execute(statement)
            ledgers, memory = run_clients(server, seconds)
            totals = {n: 2 * sum(own.amounts) for n, own in enumerate(ledgers) if own.amounts}
            eventually(lambda: dict(db.execute("FROM totals").fetchall()) == totals)
            assert one(db, "SELECT count(*) FROM upwell.jobs WHERE state = 'failed'") == 0
            jobs = dict(db.execute(AUTOMATIC_JOBS).fetchall())
    finally:
        server.stop(signal.SIGKILL)

    with Server(directory) as server, connect(server) as db:
        assert db.execute("FROM events ORDER BY client, number").fetchall() == [
            (client, number, amount, 2 * amount)
            for client, ledger in enumerate(ledgers)
            for number, amount in enumerate(ledger.amounts)
        ]
        counters = db.execute("SELECT n FROM counters ORDER BY client").fetchall()
        assert counters == [(ledger.counter,) for ledger in ledgers]
    return ledgers, memory, jobs
