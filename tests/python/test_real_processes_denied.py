"""A process that may not write its directory, or has few file descriptors."""

import os
import random
import resource
import tempfile
from contextlib import contextmanager
from pathlib import Path

import bank
import pytest
from children import SOAK, in_child
from function_probes import column

import upwell

pytestmark = pytest.mark.filterwarnings("ignore::upwell.Notice")

NOBODY = 65534
FILL = "SELECT hash(i) AS x FROM range(20000) r(i)"


@pytest.fixture
def path():
    """A closed database that every user can reach, as none can reach tmp_path."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        with upwell.connect(Path(folder, "db"), scheduler=False) as db:
            db.sql(f"CREATE TABLE t AS {FILL}")
        yield Path(folder, "db")


def set_modes(path, *, writable):
    for each in path, *path.rglob("*"):
        each.chmod((0o555 if each.is_dir() else 0o444) | (0o222 if writable else 0))


def as_a_plain_user(function, *arguments):
    """Root ignores permissions, so a child of root gives that up."""
    # Loaded first, in case the installation is closed to others.
    with tempfile.TemporaryDirectory() as folder, upwell.connect(folder, scheduler=False) as db:
        db.sql("SELECT 1").fetchall()
    if os.geteuid() == 0:
        os.setgroups([])
        os.setgid(NOBODY)
        os.setuid(NOBODY)
    return function(*arguments)


def read_everything(path):
    with upwell.connect(path, read_only=True) as db:
        with pytest.raises(upwell.PermissionDeniedError):
            db.sql("DELETE FROM t")
        return column(db, "SELECT count(DISTINCT x) FROM t"), db.verify()


def test_a_read_only_directory_can_be_read(path):
    set_modes(path, writable=False)
    assert in_child(as_a_plain_user, read_everything, path) == ([20000], [])


def test_a_read_only_directory_shows_the_commits_of_a_process_that_has_it_open(path):
    with upwell.connect(path, scheduler=False) as owner:
        owner.sql("INSERT INTO t VALUES (7)")
        set_modes(path, writable=False)
        assert in_child(as_a_plain_user, read_everything, path) == ([20001], [])


def refusal(path, statement):
    errors = (upwell.StorageError, upwell.PermissionDeniedError, upwell.JobFailedError)
    with pytest.raises(errors) as refused, upwell.connect(path) as db:
        db.sql(statement)
    return str(refused.value)


def test_a_write_to_a_read_only_directory_names_it_and_changes_nothing(path):
    set_modes(path, writable=False)
    for target, statement in [
        (path, "INSERT INTO t VALUES (7)"),
        (path, f"INSERT INTO t {FILL}"),
        (path / "new", "SELECT 1"),
    ]:
        assert str(target) in in_child(as_a_plain_user, refusal, target, statement)
    set_modes(path, writable=True)
    assert read_everything(path) == ([20000], [])


def write_beside_read_only_data(path):
    for statement in (
        f"INSERT INTO t {FILL}",
        f"CREATE TABLE u AS {FILL}",
        "OPTIMIZE TABLE t ORDER BY x",
    ):
        message = refusal(path, statement)
        assert str(path / "data") in message, message
        assert "Permission denied" in message, message
    with upwell.connect(path) as db:
        db.sql("INSERT INTO t VALUES (7)")
        return column(db, "SELECT count(*) FROM t"), column(db, "SHOW TABLES"), db.verify()


def test_a_read_only_data_folder_fails_only_the_writes_that_need_it(path):
    set_modes(path, writable=True)
    set_modes(path / "data", writable=False)
    assert in_child(as_a_plain_user, write_beside_read_only_data, path) == ([20001], ["t"], [])


@contextmanager
def spare_descriptors(count):
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    # The limit bounds their numbers, and the lowest free number is always the next.
    free = [os.open(os.devnull, os.O_RDONLY) for _ in range(count + 1)]
    for descriptor in free:
        os.close(descriptor)
    resource.setrlimit(resource.RLIMIT_NOFILE, (free[-1], before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)


def open_descriptors():
    return len(os.listdir("/proc/self/fd"))


def starve(path, is_open_already):
    """Run each kind of work with 0, 1, 2... descriptors to spare, until it succeeds."""
    bank.create(path)
    before, choose = open_descriptors(), random.Random(9)
    acknowledged, refused, errors = set(), set(), set()

    def transfer(db):
        entry = len(acknowledged | refused)
        refused.add(entry)
        assert bank.transfer(db, entry, choose, width=max(bank.WIDTHS))
        refused.remove(entry)
        acknowledged.add(entry)

    for work in (
        transfer,
        lambda db: db.sql("REFRESH COLUMN tier ON accounts"),
        lambda db: db.sql("REFRESH MATERIALIZED VIEW payers"),
        lambda db: db.sql("OPTIMIZE TABLE accounts ORDER BY code"),
        lambda db: db.sql("VACUUM RETAIN 0 SECONDS"),
        bank.check_snapshot,
    ):
        db = upwell.connect(path, scheduler=False) if is_open_already else None
        for spare in range(32):
            try:
                with spare_descriptors(spare):
                    db = db or upwell.connect(path, scheduler=False)
                    work(db)
                break
            except upwell.Error as error:
                errors.add(f"{type(error).__name__}: {error}")
        else:
            raise AssertionError(f"It never recovered: {errors}")
        db.close()
    bank.audit(path, acknowledged, refused)
    return errors, open_descriptors() - before


@pytest.mark.parametrize("is_open_already", [False, True])
def test_running_out_of_descriptors_is_a_clear_error_that_breaks_nothing(tmp_path, is_open_already):
    errors, leaked = in_child(starve, tmp_path / "db", is_open_already)
    assert errors
    assert {error for error in errors if "Too many open files" not in error} == set()
    assert leaked == 0


def handle_many_files(path, files):
    with spare_descriptors(40), upwell.connect(path, settings={"threads": 2}) as db:
        with db.transaction():
            for n in range(files):
                db.sql(f"CREATE TABLE t{n} AS {FILL}")
        union = " UNION ALL ".join(f"FROM t{n}" for n in range(files))
        db.sql(f"CREATE MATERIALIZED VIEW v AS SELECT count(DISTINCT x), count(*) FROM ({union})")
        db.sql("VACUUM RETAIN 0 SECONDS")
        return db.sql("FROM v").fetchone(), db.verify()


def test_the_count_of_files_is_not_bounded_by_descriptors(tmp_path):
    files = 400 if SOAK else 60
    assert in_child(handle_many_files, tmp_path / "db", files) == ((20000, 20000 * files), [])
    assert len(list(tmp_path.glob("db/data/*/*"))) >= files
