"""kill -9 at random moments. `pytest -s` shows the counts, and UPWELL_SOAK=1 raises them."""

import itertools
import random
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import bank
import pytest
from children import PATIENCE_SECONDS, SOAK, Child, in_child
from function_probes import column, wait_until

import upwell

KILLS = 1000 if SOAK else 20
# How often the whole crew dies together, so that the next to open must recover the catalog.
KILLS_BETWEEN_BLACKOUTS = 25 if SOAK else 7
BUSY = ("busy", None)


def write(db, entry, choose):
    return ("acknowledged" if bank.transfer(db, entry, choose) else "refused", entry)


def read(db, _, choose):
    return ("snapshots", bank.check_snapshot(db))


def one_of(*statements):
    def run(db, _, choose):
        db.sql(choose.choice(statements)).fetchall()
        return ("statements", None)

    return run


def schedule(db, _, choose):
    # Returns as a job starts, so that a kill aimed at the next turn has one to interrupt.
    while not column(db, "SELECT job_id FROM upwell.jobs WHERE state = 'in_progress'"):
        time.sleep(0.02)
    return ("polls", None)


# Each role's turn, and its longest pause between turns in seconds.
ROLES = {
    "writer": (write, 0.03),
    "reader": (read, 0.3),
    "scheduler": (schedule, 0.1),
    "refresher": (
        one_of(
            "CALL run_due()",
            "REFRESH COLUMN tier ON accounts",
            "REFRESH MATERIALIZED VIEW payers",
            "REFRESH MATERIALIZED VIEW overdrawn WITH (full = true)",
        ),
        0.2,
    ),
    "optimizer": (
        one_of(
            "OPTIMIZE TABLE accounts",
            "OPTIMIZE TABLE accounts ORDER BY code",
            "OPTIMIZE TABLE accounts ORDER BY id",
            "OPTIMIZE TABLE ledger",
            "OPTIMIZE TABLE overdrawn",
        ),
        0.2,
    ),
    "vacuumer": (
        one_of(*["VACUUM RETAIN 1 SECONDS"] * 3, "VACUUM accounts RETAIN 0 SECONDS"),
        0.2,
    ),
}
CREW = [*ROLES, "writer", "scheduler"]


def work(tell, path, role, seed):
    turn, pause = ROLES[role]
    choose = random.Random(seed)
    db = upwell.connect(path, scheduler=role == "scheduler", read_only=role == "reader")
    for entry in itertools.count(seed * 10**6):
        tell(BUSY)
        tell(turn(db, entry, choose))
        time.sleep(choose.uniform(0, pause))


def pause_briefly(choose):
    """From 0.1 to 100 ms, as likely in each tenfold range, since statements differ that much."""
    time.sleep(10 ** choose.uniform(-4, -1))


class History:
    def __init__(self):
        self.counts = Counter()
        self.entries = {"acknowledged": set(), "refused": set()}

    def note(self, messages):
        for kind, value in messages:
            self.counts[kind] += 1
            if kind in self.entries:
                self.entries[kind].add(value)
            elif kind == "snapshots":
                self.counts["views compared"] += value

    def audit(self, path):
        self.counts["views compared"] += in_child(bank.audit, path, *self.entries.values())
        self.counts["audits"] += 1


def kill_a_crew(path, history, choose, seeds, kills):
    """Kill and replace one member at a time, and then kill them all."""
    with ExitStack() as stack:

        def hire(role):
            return stack.enter_context(Child(work, path, role, next(seeds)))

        crew = [hire(role) for role in CREW]
        for _ in range(kills):
            for member in crew:
                history.note(member.unheard())
            place = choose.choice([n for n, role in enumerate(CREW) if role != "reader"])
            history.note(iter(crew[place].hear, BUSY))
            pause_briefly(choose)
            last_words = crew[place].kill()
            history.note(last_words)
            history.counts[f"{CREW[place]}s killed"] += 1
            history.counts["killed in mid-turn"] += last_words[-1:] in ([], [BUSY])
            crew[place] = hire(CREW[place])
        # However slow the machine, a reader and a writer get something done in each round.
        for role, kind in ("reader", "snapshots"), ("writer", "acknowledged"):
            while not history.counts[kind]:
                history.note([crew[CREW.index(role)].hear()])
        for member in crew:
            history.note(member.kill())


def recover(path):
    """Return the jobs' outcomes, and the files that nothing uses after a last VACUUM."""
    with upwell.connect(path) as db:
        bank.catch_up(db, PATIENCE_SECONDS)
        while column(db, "SELECT job_id FROM upwell.jobs WHERE finished_at IS NULL"):
            time.sleep(0.01)
    with upwell.connect(path, scheduler=False) as db:
        failures = column(db, "SELECT error FROM upwell.jobs WHERE state = 'failed'")
        jobs = dict(
            bank.rows(db, "SELECT kind || ' ' || state, count(*) FROM upwell.jobs GROUP BY 1")
        )
        # A view's hidden tables have files that no listing shows.
        for name in bank.VIEWS:
            db.sql(f"DROP MATERIALIZED VIEW {name}")
        db.sql("VACUUM RETAIN 0 SECONDS")
        used = {Path(file).name for file in column(db, "SELECT path FROM upwell.files") if file}
    return failures, jobs, {file.name for file in path.glob("data/*/*")} ^ used


def test_killing_writers_schedulers_and_maintenance_loses_and_breaks_nothing(tmp_path):
    path = tmp_path / "db"
    bank.create(path)
    history, choose, seeds = History(), random.Random(9), itertools.count(1)
    for done in range(0, KILLS, KILLS_BETWEEN_BLACKOUTS):
        kill_a_crew(path, history, choose, seeds, min(KILLS_BETWEEN_BLACKOUTS, KILLS - done))
        history.audit(path)
    failures, jobs, strays = in_child(recover, path)
    history.audit(path)
    print(dict(sorted(history.counts.items())), dict(sorted(jobs.items())))
    assert (failures, strays) == ([], set())


def create_databases(tell, folder):
    for n in itertools.count():
        tell(n)
        with upwell.connect(folder / str(n), scheduler=False) as db:
            db.sql("CREATE TABLE t AS SELECT hash(i) AS x FROM range(10000) r(i)")


def reopen(path):
    with upwell.connect(path, scheduler=False) as db:
        db.sql("CREATE TABLE IF NOT EXISTS t AS SELECT hash(i) AS x FROM range(10000) r(i)")
        return column(db, "SELECT count(DISTINCT x) FROM t"), db.verify()


def test_a_database_whose_creator_was_killed_opens(tmp_path):
    choose = random.Random(9)
    for attempt in range(KILLS // 4):
        folder = tmp_path / str(attempt)
        with Child(create_databases, folder) as creator:
            first = creator.hear()
            pause_briefly(choose)
            *_, last = first, *creator.kill()
        assert in_child(reopen, folder / str(last)) == ([10000], [])


def sort_without_end(_, path):
    db = upwell.connect(path, settings={"memory_limit": "40MB", "threads": 1})
    db.sql("CREATE TABLE t AS SELECT hash(i) AS x FROM range(1e9::BIGINT) r(i) ORDER BY x")


@pytest.mark.filterwarnings("ignore::upwell.Notice")
def test_spilled_files_are_removed_once_their_process_has_died(tmp_path):
    def vacuum():
        with upwell.connect(tmp_path, scheduler=False) as db:
            db.sql("VACUUM RETAIN 0 SECONDS")
        return list(tmp_path.glob("spill-*"))

    with Child(sort_without_end, tmp_path) as sorter:
        wait_until(lambda: any(tmp_path.glob("spill-*/*.tmp")))
        assert vacuum()
        sorter.kill()
    assert vacuum() == []
