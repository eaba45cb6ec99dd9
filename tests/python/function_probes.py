"""Lets a test see and hold what its functions do in other processes, through files."""

import os
import time
from pathlib import Path


class Log:
    def __init__(self, path):
        self.path = Path(path)
        self.path.touch()

    def note(self, *values):
        with self.path.open("a") as file:
            file.write("".join(f"{value}\n" for value in values))

    def read(self):
        return sorted(map(int, self.path.read_text().split()))

    def take(self):
        """Returns what was noted since the last time."""
        values = self.read()
        os.truncate(self.path, 0)
        return values


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.01)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def numbers(db, count):
    db.sql(f"CREATE TABLE t AS SELECT i AS id, i AS x, 0 AS other FROM range({count}) r(i)")
    return db.open_table("t")


def column(db, query):
    return [value for (value,) in db.sql(query).fetchall()]


def states(db, name="y"):
    return dict(db.sql(f"SELECT cell_state({name}), count(*) FROM t GROUP BY ALL").fetchall())
