"""What the concurrency tests run in threads and processes. Each opens the database for itself."""

import random

import upwell


def run_until_committed(db, statement, parameters=None):
    """Return how many times it was refused first."""
    refusals = 0
    while True:
        try:
            db.sql(statement, parameters)
        except upwell.ConflictError:
            refusals += 1
        else:
            return refusals


def increment(path, barrier, key, times):
    with upwell.connect(path, scheduler=False) as db:
        barrier.wait()
        statement = "UPDATE t SET x = x + 1 WHERE k = ?"
        return sum(run_until_committed(db, statement, [key]) for _ in range(times))


def increment_from_one_snapshot(path, barrier, key):
    """Return the refusal, if there was one."""
    with upwell.connect(path, scheduler=False) as db:
        db.sql("BEGIN")
        db.sql("UPDATE t SET x = x + 1 WHERE k = ?", [key])
        barrier.wait()
        try:
            db.sql("COMMIT")
        except upwell.ConflictError as refusal:
            return str(refusal)
        return None


def append(path, barrier, key, times):
    with upwell.connect(path, scheduler=False) as db:
        barrier.wait()
        for x in range(times):
            db.sql("INSERT INTO t VALUES (?, ?)", [-1 - key, x])


def upsert_shared_keys(path, barrier, _, keys):
    with upwell.connect(path, scheduler=False) as db:
        barrier.wait()
        for key in keys:
            run_until_committed(
                db,
                "MERGE INTO t USING (SELECT ? AS k) s ON t.k = s.k"
                " WHEN MATCHED THEN UPDATE SET x = x + 1"
                " WHEN NOT MATCHED THEN INSERT VALUES (s.k, 1)",
                [key],
            )


def transfer(path, barrier, seed, times):
    """Move amounts between rows, and return every total that was seen."""
    choose = random.Random(seed)
    totals = set()
    with upwell.connect(path, scheduler=False) as db:
        barrier.wait()
        for _ in range(times):
            source, target = choose.sample(range(6), 2)
            run_until_committed(
                db,
                f"BEGIN; UPDATE t SET x = x - 7 WHERE k = {source};"
                f" UPDATE t SET x = x + 7 WHERE k = {target}; COMMIT",
            )
            totals.add(db.sql("SELECT sum(x) FROM t").fetchone()[0])
    return totals


def create_own_table(path, barrier, key):
    barrier.wait()
    with upwell.connect(path, scheduler=False) as db:
        db.sql(f"CREATE TABLE home.shared.t{key} AS SELECT {key} AS k")


def run_due(path, barrier, _):
    with upwell.connect(path, scheduler=False) as db:
        barrier.wait()
        db.sql("CALL run_due()")


def read_across_a_pause(path, barrier):
    with upwell.connect(path, read_only=True) as db:
        db.sql("BEGIN")
        db.sql("SELECT count(*) FROM t").fetchall()
        barrier.wait()
        barrier.wait()
        return db.sql("SELECT count(*), sum(k) FROM t").fetchall()


def hold_an_uncommitted_insert(path, barrier):
    with upwell.connect(path, scheduler=False) as db:
        db.sql("BEGIN")
        db.sql("INSERT INTO t SELECT i, hash(i) % 1000 FROM range(300000) r(i)")
        barrier.wait()
        barrier.wait()
        db.sql("COMMIT")
