"""Cases with very many of something: tables, jobs, outputs, versions or files."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa

import upwell
from sweep.clients import Client, UpwellClient
from sweep.steps import Flat, Step, numbered

_CREATE = "CREATE TABLE t AS SELECT range AS id, 0 AS n FROM range(100000)"
_UPDATE_ONE = "UPDATE t SET n = n + 1 WHERE id = $n"


def _run_each(db: Client, sql: str, times: int) -> None:
    for number in range(times):
        db.run(numbered(sql, number))


def _new_process(db: Client) -> Iterator[Step]:
    db.close()
    yield Flat("New process answers", partial(db.run_in_new_python, "FROM t WHERE id = 1"))
    db.open()


def tables(db: Client, size: int) -> Iterator[Step]:
    db.run(_CREATE)
    create = "CREATE TABLE t$n AS SELECT 1 AS id, 'a' AS name"
    yield Step("Create them", partial(_run_each, db, create, size))
    yield Flat("Create one more", "CREATE TABLE more$n (id INT)")
    yield Flat("SELECT one row", "FROM t WHERE id = $n")
    yield Flat("UPDATE one row", _UPDATE_ONE)
    yield Flat("DROP one", "DROP TABLE IF EXISTS more$n")
    yield Step("SHOW TABLES", "SHOW TABLES")
    yield Step("List their columns", "FROM information_schema.columns")
    yield from _new_process(db)
    if isinstance(db, UpwellClient):
        yield Step("List their files", "FROM upwell.files")
        yield Step("run_due()", "CALL run_due()")
        yield Step("VACUUM", "VACUUM")
        yield Step("Verify", db.connection.verify)


def jobs(db: Client, size: int) -> Iterator[Step]:
    db.run("CREATE TABLE t AS SELECT 1 AS id, 0 AS n; ALTER TABLE t ADD COLUMN twice AS n * 2")
    refresh = "REFRESH COLUMN twice ON t"
    yield Step("Run them", partial(_run_each, db, refresh, size))
    if db.run("SELECT count(*) FROM upwell.jobs")[0][0] < size:
        raise RuntimeError("The refreshes left too few jobs.")
    yield Flat("UPDATE and refresh", f"UPDATE t SET n = n + 1; {refresh}")
    yield Flat("SHOW FRESHNESS", "SHOW FRESHNESS")
    yield Flat("Open one job", partial(db.connection.open_job, 1))
    yield Flat("SELECT one job", "FROM upwell.jobs WHERE job_id = 1")
    yield Flat("run_due()", "CALL run_due()")
    yield Step("SHOW JOBS", "SHOW JOBS")
    yield Step("list_jobs()", db.connection.list_jobs)
    yield from _new_process(db)
    yield Step(
        "Archive them", "ALTER SYSTEM SET job_registry.archive_after_seconds = 1; CALL run_due()"
    )


def _update_and_wait(db: Client, output: str) -> None:
    db.run(numbered(_UPDATE_ONE, 1))
    db.connection.wait_until_fresh(output)


def view_chain(db: Client, size: int) -> Iterator[Step]:
    db.run(_CREATE)
    views = [f"v{number}" for number in range(size)]
    create = ";".join(
        f"CREATE MATERIALIZED VIEW {view} AS SELECT id, n + 1 AS n FROM {source}"
        for source, view in zip(["t", *views], views, strict=False)
    )
    yield Step("Create them, of 100,000 rows", create)
    db.run(numbered(_UPDATE_ONE, 1))
    yield Step("SHOW FRESHNESS", "SHOW FRESHNESS")
    yield Step("Refresh each in turn", ";".join(f"REFRESH MATERIALIZED VIEW {v}" for v in views))
    for view in views:
        db.run(f"ALTER MATERIALIZED VIEW {view} SET auto_refresh_enabled = true")
    yield Step("Refresh by the scheduler", partial(_update_and_wait, db, views[-1]))
    for view in views:
        db.run(f"ALTER MATERIALIZED VIEW {view} SET auto_refresh_enabled = false")
    yield Flat("UPDATE one row", _UPDATE_ONE)
    yield Step("Refresh by cascade", f"REFRESH MATERIALIZED VIEW {views[-1]} WITH (cascade = true)")


def column_chain(db: Client, size: int) -> Iterator[Step]:
    db.run(_CREATE)
    names = [f"c{number}" for number in range(size)]
    declare = ";".join(
        f"ALTER TABLE t ADD COLUMN {name} AS {source} + 1"
        for source, name in zip(["n", *names], names, strict=False)
    )
    refresh = f"REFRESH COLUMN {names[-1]} ON t"
    yield Step("Declare them", declare)
    yield Step("Fill 100,000 rows", refresh)
    yield Step("UPDATE one row", _UPDATE_ONE)
    yield Step("SHOW FRESHNESS", "SHOW FRESHNESS")
    yield Step("Refresh that row", refresh)
    db.run("ALTER SYSTEM SET column_refresh.enabled = true")
    yield Step("Refresh by the scheduler", partial(_update_and_wait, db, "t"))


def history(db: Client, size: int) -> Iterator[Step]:
    db.run(_CREATE)
    yield Step("Commit them", partial(_run_each, db, _UPDATE_ONE, size))
    began = db.run("SELECT min(committed_at)::VARCHAR FROM upwell.versions")[0][0]
    total = "SELECT sum(n) FROM t"
    yield Flat("Read the newest", total)
    yield Flat("Read one of the first", f"{total} AT (VERSION => 1 + $n)")
    yield Flat("Read one in the middle", f"{total} AT (VERSION => {size // 2} + $n)")
    yield Flat("Read the first by time", f"{total} AT (TIMESTAMP => TIMESTAMPTZ '{began}')")
    yield Flat("changes() of the last", f"FROM changes('t', {size})")
    yield Step("changes() of them all", "FROM changes('t', 1)")
    yield Step("List them", "FROM upwell.versions")
    yield from _new_process(db)
    yield Step("RESTORE the first", "RESTORE TABLE t TO VERSION 1")
    yield Step("VACUUM them", "VACUUM t RETAIN 0 SECONDS")


def appends(db: Client, size: int) -> Iterator[Step]:
    db.run("CREATE TABLE t (id BIGINT, n INT)")
    append = "INSERT INTO t SELECT $n * 1000 + range, 0 FROM range(1000)"
    yield Step("INSERT 1,000 rows each time", partial(_run_each, db, append, size))
    yield Step("Sum a column", "SELECT sum(id + n) FROM t")
    yield Flat("SELECT one row", "FROM t WHERE id = $n")
    yield Flat("UPDATE one row", _UPDATE_ONE)
    yield from _new_process(db)
    if isinstance(db, UpwellClient):
        yield Step("OPTIMIZE", "OPTIMIZE TABLE t")


@upwell.function
def shout(body: str) -> str:
    return body.upper()


def function_calls(db: Client, size: int) -> Iterator[Step]:
    texts = pa.table({"id": np.arange(size), "body": [f"text {n}" for n in range(size)]})
    db.connection.create_table("t", texts)
    db.connection.create_function(shout)
    db.run("ALTER TABLE t ADD COLUMN loud AS shout(body)")
    refresh = "REFRESH COLUMN loud ON t"
    yield Step("Fill a column row by row", refresh)
    yield Flat("UPDATE and refresh a row", f"UPDATE t SET body = 'new' WHERE id = $n; {refresh}")
    yield Step("Call it in a query", "SELECT max(shout(body)) FROM t")
