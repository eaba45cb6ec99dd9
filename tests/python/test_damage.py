"""Damage to any file gives an error that names it, or else the right answer.

`pytest -s` shows the counts, and UPWELL_SOAK=1 raises them.
"""

import math
import random
import shutil
import signal
import sqlite3
import struct
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from children import SOAK, Child, ChildFailed, in_child

import upwell

pytestmark = pytest.mark.filterwarnings("ignore::upwell.Notice")

FLIPS = 1000 if SOAK else 30
CATALOG = Path("catalog.sqlite")

# Every kind of file and of catalog record.
SETUP = """
    CREATE TABLE big AS SELECT i AS k, hash(i) % 1000 AS x, 'kind ' || i % 5 AS kind,
      md5(i::TEXT) AS code, [i, NULL] AS pair, {f: i / 3} AS nested FROM range(6000) r(i);
    ALTER TABLE big CREATE TAG loaded;
    ALTER TABLE big ADD COLUMN y AS hash(x);
    REFRESH COLUMN y ON big;
    OPTIMIZE TABLE big ORDER BY code;
    VACUUM RETAIN 0 SECONDS;
    UPDATE big SET code = md5(code) WHERE k % 2 = 0;
    UPDATE big SET x = 1000 WHERE k % 500 = 0;
    DELETE FROM big WHERE k % 100 = 1;
    ALTER TABLE big ADD COLUMN flag INTEGER DEFAULT 77;

    CREATE TABLE small AS SELECT i AS k, 'pay ' || i AS note, i * 1.5 AS amount FROM range(30) r(i);
    ALTER TABLE small ADD COLUMN number AS substr(note, 6)::INTEGER;
    REFRESH COLUMN number ON small;
    INSERT INTO small VALUES (30, 'pay 30', 45);
    UPDATE small SET amount = -amount WHERE k % 3 = 0;
    DELETE FROM small WHERE k = 17;

    CREATE MACRO twice(n) AS n * 2;
    CREATE VIEW doubled AS SELECT k, twice(amount) AS amount FROM small;
    CREATE MATERIALIZED VIEW repeats AS
      SELECT n, count(*) AS codes
      FROM (SELECT code, count(*) AS n FROM big GROUP BY code) GROUP BY n;
    ALTER SYSTEM SET history.retain_seconds = 123456;
"""
QUERIES = [
    "SELECT count(*), sum(hash(big, _row_id)) FROM big",
    "SELECT sum(hash(b)) FROM (FROM big AT (VERSION => 'loaded')) b",
    "SELECT count(*), sum(hash(c)) FROM changes('big', 4) c",
    "FROM big WHERE k = 4321",
    "FROM big WHERE code = md5('77')",
    "SELECT k FROM big WHERE x = 1000",
    "SELECT *, _row_id, cell_state(number) FROM small",
    "FROM small WHERE k >= 29",
    "FROM small AT (VERSION => 3)",
    "FROM changes('small', 1)",
    "FROM doubled",
    "FROM repeats",
    "DESCRIBE big",
    "SELECT * EXCLUDE lag_seconds FROM upwell.freshness",
    *(
        f"FROM upwell.{name}"
        for name in ("tables", "versions", "tags", "errors", "jobs", "materialized_views")
    ),
    "SELECT value FROM upwell.settings WHERE name = 'history.retain_seconds'",
]


def attempt(call, *arguments):
    try:
        return call(*arguments)
    except upwell.Error as error:
        return error


def observe(path, queries):
    """Return each query's rows or error, and the faults that verify() finds."""
    db = attempt(upwell.connect, path, False)
    if isinstance(db, upwell.Error):
        return dict.fromkeys(queries, repr(db)), [str(db)]
    with db:

        def answer(query):
            rows = attempt(lambda: db.sql(query).fetchall())
            return repr(rows) if isinstance(rows, upwell.Error) else sorted(map(repr, rows))

        answers = {query: answer(query) for query in queries}
        faults = attempt(db.verify)
        # Nothing is old enough to go, so a file that does was lost to a misread catalog.
        attempt(db.sql, "VACUUM")
    return answers, [str(faults)] if isinstance(faults, upwell.Error) else faults


def data_files(path):
    return sorted(file.relative_to(path) for file in path.glob("data/*/*"))


class Specimen:
    """A closed database, and what it answers while it is whole."""

    def __init__(self, folder, setup, queries):
        self.whole, self.copy = folder / "whole", folder / "copy"
        with upwell.connect(self.whole, scheduler=False) as db:
            db.sql(setup)
        shutil.copytree(self.whole, self.copy)
        self.answers, faults = in_child(observe, self.copy, queries)
        assert (
            [answer for answer in self.answers.values() if isinstance(answer, str)] == faults == []
        )

    def read(self, file):
        return (self.whole / file).read_bytes()

    def judge(self, file, content):
        """Replace a file's content, or remove it for None, and say what came of that."""
        shutil.rmtree(self.copy)
        shutil.copytree(self.whole, self.copy)
        (self.copy / file).unlink()
        if content is not None:
            (self.copy / file).write_bytes(content)
        before = data_files(self.copy)
        try:
            answers, faults = in_child(observe, self.copy, list(self.answers))
        except ChildFailed as failure:
            return f"crash or hang: {str(failure)[-200:]}"
        if data_files(self.copy) != before:
            return "VACUUM removed files that are in use"
        changed = {query: got for query, got in answers.items() if got != self.answers[query]}
        for query, answer in changed.items():
            if not isinstance(answer, str):
                return f"wrong answer: {query}"
        for error in changed.values():
            if not error.startswith("StorageError") or file.name not in error:
                return f"error that does not name the file: {error}"
        if any(file.name in fault for fault in faults):
            return "reported"
        return f"verify does not name the file: {faults}" if changed or faults else "harmless"

    def check(self, damages, allowed):
        """`damages` yields a file, a description of its damage, and its content."""
        verdicts = [(self.judge(file, content), file.name, how) for file, how, content in damages]
        print(dict(Counter(verdict.partition(":")[0] for verdict, *_ in verdicts)))
        assert verdicts
        faults = [
            f"{name}, {how}: {verdict}" for verdict, name, how in verdicts if verdict not in allowed
        ]
        assert not faults, "\n".join(faults[:20])

    def flips(self, file, offsets, choose):
        for offset in offsets:
            content = bytearray(self.read(file))
            mask = choose.choice([0xFF, 1 << choose.randrange(8)])
            content[offset] ^= mask
            yield file, f"byte {offset} ^ {mask}", content

    def cuts(self, file, sizes):
        yield file, "missing", None
        for size in sizes:
            yield file, f"cut to {size} bytes", self.read(file)[:size]


@pytest.fixture(scope="module")
def specimen(tmp_path_factory):
    return Specimen(tmp_path_factory.mktemp("damage"), SETUP, QUERIES)


@pytest.fixture
def choose():
    return random.Random(9)


def test_a_flipped_byte_in_a_data_file(specimen, choose):
    files = sorted(data_files(specimen.whole), key=lambda file: file.name[:16])
    assert len(files) >= 4

    def damages():
        for n in range(FLIPS):
            file = files[n % len(files)]
            size = len(specimen.read(file))
            # The footer is small, and is the part that says how to read the rest.
            start = choose.choice([0, 0, size - 500])
            yield from specimen.flips(file, [choose.randrange(start, size)], choose)

    specimen.check(damages(), allowed={"reported"})


def test_a_flipped_byte_in_the_one_page_that_a_lookup_reads(tmp_path, choose):
    setup = "CREATE TABLE t AS SELECT i AS k, sqrt(i) AS x FROM range(60000) r(i)"
    specimen = Specimen(tmp_path, setup, ["FROM t WHERE k = 43210"])
    (file,) = data_files(specimen.whole)
    start = specimen.read(file).index(struct.pack("<d", math.sqrt(43210)))
    specimen.check(specimen.flips(file, [start, start + 7], choose), allowed={"reported"})


def test_a_truncated_or_missing_data_file(specimen, choose):
    def damages():
        for file in data_files(specimen.whole):
            size = len(specimen.read(file))
            sizes = [size - 1, *choose.sample(range(size), FLIPS // 30)]
            yield from specimen.cuts(file, [0, *sizes] if SOAK else sizes)

    specimen.check(damages(), allowed={"reported"})


def test_a_valid_data_file_in_the_place_of_another(specimen):
    files = data_files(specimen.whole)
    damages = (
        (file, f"replaced by {other.name}", specimen.read(other))
        for file, other in zip(files, files[1:] + files[:1], strict=True)
    )
    specimen.check(damages, allowed={"reported"})


def offsets_of_records(specimen, query):
    """Where the catalog keeps the values that a query of it returns."""
    with closing(sqlite3.connect(f"file:{specimen.whole / CATALOG}?immutable=1", uri=True)) as raw:
        records = [record for (record,) in raw.execute(query) if record]
    content = specimen.read(CATALOG)
    offsets = set()
    for record in records:
        # In pieces, since a long record lies in several pages.
        for start in range(0, len(record), 32):
            piece = record[start : start + 32]
            if content.count(piece) == 1:
                offsets.update(range(content.index(piece), content.index(piece) + len(piece)))
    return sorted(offsets)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT delta FROM commits",
        "SELECT change FROM commits",
        "SELECT snapshot FROM checkpoints",
        "SELECT record FROM objects",
    ],
    ids=["delta", "change", "checkpoint", "object"],
)
def test_a_flipped_byte_in_a_catalog_record(specimen, choose, query):
    offsets = choose.choices(offsets_of_records(specimen, query), k=FLIPS // 4)
    specimen.check(specimen.flips(CATALOG, offsets, choose), allowed={"reported", "harmless"})


def test_a_flipped_byte_in_data_that_is_inlined_in_the_catalog(specimen, choose):
    values = b"".join(b"pay %d" % n for n in range(30))
    start = specimen.read(CATALOG).index(values[:24])
    offsets = choose.sample(range(start, start + 24), 3)
    specimen.check(specimen.flips(CATALOG, offsets, choose), allowed={"reported"})


def test_a_flipped_byte_anywhere_in_the_catalog(specimen, choose):
    # Most zeros are free space.
    used = [offset for offset, byte in enumerate(specimen.read(CATALOG)) if byte]
    offsets = choose.sample(used, FLIPS)
    specimen.check(specimen.flips(CATALOG, offsets, choose), allowed={"reported", "harmless"})


def test_a_flipped_byte_in_the_structure_of_the_catalog(specimen, choose):
    content = specimen.read(CATALOG)
    page_size = int.from_bytes(content[16:18])
    # SQLite's file header, and each page's header and first cell pointers.
    headers = [
        *range(112),
        *(page + n for page in range(page_size, len(content), page_size) for n in range(12)),
    ]
    # Its page size, reserved space and page count decide how all the rest is read.
    offsets = headers if SOAK else [16, 20, 31, *choose.sample(headers, FLIPS // 2)]
    specimen.check(specimen.flips(CATALOG, offsets, choose), allowed={"reported", "harmless"})


def test_a_truncated_or_missing_catalog(specimen, choose):
    size = len(specimen.read(CATALOG))
    sizes = [0, 1, 100, 4096, size - 4096, size - 100, *choose.sample(range(size), FLIPS // 10)]
    specimen.check(specimen.cuts(CATALOG, sizes), allowed={"reported"})


def test_a_missing_lock_file_is_made_again(specimen):
    assert specimen.judge(Path("locks"), None) == "harmless"


def commit_and_wait(tell, path, commits):
    db = upwell.connect(path, scheduler=False)
    for n in range(commits):
        db.sql("INSERT INTO t VALUES ($1), (-$1)", [n + 1])
    tell("committed")
    signal.pause()


def count_commits(path):
    try:
        with upwell.connect(path, scheduler=False) as db:
            return db.sql("SELECT count(*) // 2, sum(n) FROM t").fetchone()
    except upwell.StorageError as error:
        return "reported" if CATALOG.name in str(error) else str(error)


@pytest.mark.parametrize("damage", ["flipped", "truncated", "missing"])
@pytest.mark.parametrize("suffix", ["-wal", "-shm"])
def test_damage_to_what_a_killed_writer_left_beside_the_catalog(tmp_path, suffix, damage):
    path = tmp_path / "db"
    with upwell.connect(path, scheduler=False) as db:
        db.sql("CREATE TABLE t (n INTEGER)")
    with Child(commit_and_wait, path, 10) as writer:
        writer.hear()
    file = path / f"{CATALOG}{suffix}"
    content = bytearray(file.read_bytes())
    if damage == "flipped":
        content[len(content) // 2] ^= 0xFF
    file.write_bytes(content[: len(content) // 2] if damage == "truncated" else content)
    if damage == "missing":
        file.unlink()
    assert in_child(count_commits, path) in [(10, 0), "reported"]


def read_notes(path):
    with upwell.connect(path, scheduler=False) as db:
        return db.sql("FROM t").fetchall()


@pytest.mark.parametrize("damage", ["flipped", "truncated"])
def test_damage_to_the_log_of_a_database_that_is_in_use(tmp_path, damage):
    with upwell.connect(tmp_path, scheduler=False) as db:
        db.sql("CREATE TABLE t AS SELECT 'pay 100' AS note")
        with open(tmp_path / f"{CATALOG}-wal", "r+b") as log:
            # Each copy, since bounds and earlier frames repeat the value.
            content = log.read()
            log.seek(0)
            log.write(content.replace(b"pay 100", b"pay 900"))
            if damage == "truncated":
                log.truncate(content.index(b"pay 100"))
        # Another process, since this one has the value in memory.
        during = in_child(attempt, read_notes, tmp_path)
    # Closing has tried to copy the log into the catalog.
    for answer in during, in_child(attempt, read_notes, tmp_path):
        assert isinstance(answer, upwell.StorageError)
        assert f"{CATALOG}-wal" in str(answer)


def test_a_commit_larger_than_the_catalogs_cache_is_not_taken_for_damage(tmp_path):
    with upwell.connect(tmp_path, scheduler=False) as db:
        db.sql("CREATE TABLE t AS SELECT 'x' || range AS note FROM range(60000)")
        db.sql("ALTER TABLE t ADD COLUMN n AS note::INTEGER WITH (max_failed_fraction = 1)")
        db.sql("REFRESH COLUMN n ON t; REFRESH COLUMN n ON t WITH (retry_failed = true)")
        db.sql("VACUUM RETAIN 0 SECONDS")
        assert (tmp_path / CATALOG).stat().st_size > 4 << 20
        assert (db.sql("SELECT count(*) FROM upwell.errors").fetchone(), db.verify()) == (
            (60000,),
            [],
        )
